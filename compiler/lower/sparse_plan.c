#include "lower/sparse_plan.h"

#include "lower/prepack/plan.h"
#include "lower/teams.h"
#include "support/integers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
  KEPT_IN_A_WORD = WORD_DEPTH / GROUP_DEPTH * GROUP_KEPT,
  SPARE_REGISTERS = 4,  // beside an addressed warp's accumulators
  PERMUTED_COLUMNS = 4, // each costs a permutation, so more are better addressed
  SPREAD_COLUMNS = 16,  // beyond those, multiplies bound the product, and spreading A only adds to them
};

// The depth of B's panel, which with the size of the nearest cache gives its width.
static const int64_t panel_depths[POLICY_COUNT] = {
    [POLICY_SQUARE] = 96, [POLICY_FULL_ROW] = 64, [POLICY_FULL_COL] = 128};
static const double panel_share = 0.75; // of that cache

// An addressed instruction loads its own b, and shares the load of an a with a few others.
static const double load_cycles = 0.5, addressing_charge = 1.25;

typedef struct Planner {
  const Lowering *lowering;
  Arena *arena;
  const Problem *problem;
  const Product *asked;
  IntrinsicList entries;
  int64_t team_bytes;
} Planner;

// Whether its fragments are plain vectors: one row of a, and in each lane of c a run of b along K.
static bool is_lanewise(const Intrinsic *entry) {
  bool is_so = entry->m == 1 && !entry->registers &&
               distribution_lane_run(&entry->operands[ROLE_A].layout, 1) == entry->k &&
               distribution_lane_run(&entry->operands[ROLE_C].layout, 1) == entry->n;
  for (int role = 0; role < ROLE_COUNT; role++)
    is_so &= !entry->operands[role].load && !entry->operands[role].store &&
             distribution_holders(&entry->operands[role].layout, HOLDER_LANE) ==
                 (role == ROLE_A ? 1 : entry->n) * (role == ROLE_C ? 1 : entry->k);
  for (int64_t i = 0; is_so && i < entry->n * entry->k; i++)
    is_so = distribution_owner(&entry->operands[ROLE_B].layout, (int64_t[]){i % entry->k, i / entry->k})
                .numbers[HOLDER_LANE] == i;
  return is_so;
}

static bool can_address(const Match *match) {
  return match->intrinsic->k == 1 && !match->is_shifted[ROLE_A] && !match->is_shifted[ROLE_B];
}

// A lane of b is as wide as a word of codes, so each of its elements has some groups' codes beside it. B can
// be shifted once for all the rows of A, but a shifted A would double the instructions.
static bool can_spread(const Match *match) {
  const Element *element = match->intrinsic->operands[ROLE_B].element;
  return element_is_integer(element) && match->intrinsic->k > 1 &&
         match->intrinsic->k * element->bits == element_u32.bits && !match->is_shifted[ROLE_B];
}

// The fastest exact way that `suits`; its intrinsic is null if there is none.
static Match best_match(const Planner *planner, bool is_swapped, bool (*suits)(const Match *)) {
  const char *name = planner->asked->intrinsic_name;
  Match best = {0};
  for (int i = 0; i < planner->entries.count; i++) {
    const Intrinsic *entry = planner->entries.items[i];
    if ((name && strcmp(name, entry->name) != 0) ||
        entry->operands[ROLE_C].element != planner->problem->accumulator)
      continue;
    Match match =
        match_oriented(planner->arena, planner->problem, entry, planner->lowering->target, is_swapped);
    if (!match.obstacle && !match.doubt && is_lanewise(entry) && suits(&match) &&
        !(best.intrinsic && match_beats(&best, &match)))
      best = match;
  }
  return best;
}

// The exact entry that would take the expanded product in fewer than `cycles`, or null.
static const Intrinsic *faster_dense_entry(const Planner *planner, double cycles) {
  const Intrinsic *best = NULL;
  for (int i = 0; i < planner->entries.count && !planner->asked->intrinsic_name; i++) {
    Match match =
        match_entry(planner->arena, planner->problem, planner->entries.items[i], planner->lowering->target);
    if (match.obstacle || match.doubt || match.cycles >= cycles) continue;
    best = match.intrinsic;
    cycles = match.cycles;
  }
  return best;
}

static const Distribution *distribution_from(const Planner *planner, int count, const Factor *factors) {
  Distribution distribution = {.rank = 2};
  for (int i = 0; i < count; i++)
    distribution_append(&distribution, factors[i].axis, factors[i].holder, factors[i].extent);
  return bytes_intern(planner->lowering->context, &distribution, sizeof distribution);
}

// A lane has `abreast` of its row's `per_word` elements, evenly spaced.
static const Distribution *row_blocks(const Planner *planner, int64_t lanes, int64_t per_word,
                                      int64_t abreast) {
  Factor factors[] = {
      {0, HOLDER_WARP, int_ceil_div(planner->problem->m, lanes), 0},
      {1, HOLDER_REGISTER, planner->problem->k / WORD_DEPTH * (abreast > 1 ? 1 : per_word), 0},
      {0, HOLDER_LANE, lanes, 0},
      {1, HOLDER_LANE, abreast, 0},
      {1, HOLDER_REGISTER, abreast > 1 ? per_word / abreast : 1, 0}};
  return distribution_from(planner, COUNT_OF(factors), factors);
}

static Product *product_new(const Planner *planner, Route route, const Intrinsic *entry, int64_t lanes) {
  Product *product = arena_copy(planner->arena, planner->asked, sizeof *product);
  product->route = route;
  if (route == ROUTE_EXPANDED) return product;
  product->intrinsic = entry;
  product->sparse.lanes = lanes;
  product->sparse.grain = WORD_DEPTH;
  product->sparse.codes = row_blocks(planner, lanes, 1, 1);
  product->distributions[ROLE_A] =
      row_blocks(planner, lanes, KEPT_IN_A_WORD, route == ROUTE_SPREAD ? entry->k : 1);
  return product;
}

// How many vectors of B a panel may hold.
static int64_t panel_room(const Planner *planner, const Intrinsic *entry) {
  return (int64_t)(panel_share * (double)planner->lowering->target->l1_bytes) /
         (entry->n * element_bytes(entry->operands[ROLE_B].element));
}

static int accumulator_room(const Planner *planner, const Intrinsic *entry) {
  const Target *target = planner->lowering->target;
  return (int)(int_max(target->vector_registers - SPARE_REGISTERS - entry->temporaries, 1) /
               int_ceil_div(entry->n * element_bytes(entry->operands[ROLE_C].element), target->vector_bytes));
}

// The width, in vectors, of the fewest equal panels that have at most `most`.
static int64_t panel_width(const Planner *planner, const Intrinsic *entry, int64_t most) {
  int64_t vectors = int_ceil_div(planner->problem->n, entry->n);
  return int_ceil_div(vectors, int_ceil_div(vectors, int_max(most, 1)));
}

// `together` rows of b lie a vector apart.
static Product *plan_panels(const Planner *planner, const Intrinsic *entry, int64_t width, int64_t together) {
  Product *product = product_new(planner, ROUTE_ADDRESSED, entry, entry->n);
  product->sparse.accumulators = accumulator_room(planner, entry);
  product->sparse.columns = width * entry->n;
  product->sparse.depth = int_max(panel_room(planner, entry) / width / WORD_DEPTH, 1) * WORD_DEPTH;
  Factor b[] = {{1, HOLDER_WARP, int_ceil_div(planner->problem->n, product->sparse.columns), 0},
                {0, HOLDER_REGISTER, planner->problem->k / together, 0},
                {1, HOLDER_REGISTER, width, 0},
                {0, HOLDER_REGISTER, together, 0},
                {1, HOLDER_LANE, entry->n, 0}};
  product->distributions[ROLE_B] = distribution_from(planner, COUNT_OF(b), b);
  return product;
}

// A group's rows of b are together, so a position becomes an offset by a shift and a mask.
static Product *plan_addressed(const Planner *planner, const Intrinsic *entry) {
  int64_t most = int_min(panel_room(planner, entry) / panel_depths[planner->asked->policy],
                         accumulator_room(planner, entry));
  return plan_panels(planner, entry, panel_width(planner, entry, most), GROUP_DEPTH);
}

// What got no slot would be computed in every call. Few rows take much padding, in either of A's layouts.
static bool block_has_room_for_teams(const Planner *planner, const Intrinsic *entry) {
  int64_t rows = planner->problem->m;
  int64_t given = KEPT_IN_A_WORD * planner->team_bytes + element_bytes(&element_u32); // for a word of a row
  int64_t held = int_round_up(rows, entry->n) * given +
                 (int_round_up(rows, TEAM_ROWS) + TEAM_ROWS) * (given + KEPT_IN_A_WORD);
  return held <= MAX_BLOCK_GROWTH * rows * given;
}

// Null if teams would not pay. Their panels are whole, since a run's columns come from all over one.
static Product *plan_teams(const Planner *planner, const Intrinsic *entry) {
  int64_t most = accumulator_room(planner, entry) / TEAM_ROWS;
  int64_t width = panel_width(planner, entry, planner->asked->policy == POLICY_FULL_COL ? most / 2 : most);
  if (width < TEAM_VECTORS || !block_has_room_for_teams(planner, entry)) return NULL;
  Product *product = plan_panels(planner, entry, width, 1);
  SparsePlan *plan = &product->sparse;
  plan->depth = int_min(plan->depth, MAX_TEAM_DEPTH);
  while (plan->depth > WORD_DEPTH && planner->problem->k % plan->depth) plan->depth -= WORD_DEPTH;
  plan->grain = plan->depth;
  plan->has_teams = true;
  return product;
}

// A word's depth of each column of b lies together, so that the columns which B lacks cost no cache lines.
// An instruction takes `run` of them, spaced as A's are.
static Product *plan_columns(const Planner *planner, Product *product, int64_t columns, int64_t run) {
  product->sparse.columns = columns;
  Factor b[] = {{1, HOLDER_WARP, int_ceil_div(planner->problem->n, columns), 0},
                {0, HOLDER_REGISTER, planner->problem->k / WORD_DEPTH, 0},
                {1, HOLDER_REGISTER, columns, 0},
                {0, HOLDER_LANE, run, 0},
                {0, HOLDER_REGISTER, WORD_DEPTH / run, 0}};
  product->distributions[ROLE_B] = distribution_from(planner, COUNT_OF(b), b);
  return product;
}

static Product *plan_thin(const Planner *planner) {
  const Target *target = planner->lowering->target;
  int64_t n = planner->problem->n;
  Match spread = best_match(planner, true, can_spread);
  if (spread.intrinsic) {
    Product *product = product_new(planner, ROUTE_SPREAD, spread.intrinsic, spread.intrinsic->n);
    memcpy(product->sparse.is_shifted, spread.is_shifted, sizeof spread.is_shifted);
    return plan_columns(planner, product,
                        n <= UNSTAGED_COLUMNS ? n : int_min(int_round_up(n, STAGED_COLUMNS), SPREAD_COLUMNS),
                        spread.intrinsic->k);
  }
  if (planner->asked->intrinsic_name) return NULL;
  int64_t lanes = int_max(target->vector_bytes / element_bytes(planner->problem->accumulator), 1);
  return plan_columns(planner, product_new(planner, ROUTE_PERMUTED, NULL, lanes),
                      int_min(n, int_min(PERMUTED_COLUMNS, int_max(lanes / 2, 1))), 1);
}

static const char *expansion_reason(const Planner *planner, const Match *addressed) {
  const Intrinsic *entry = addressed->intrinsic;
  if (!entry)
    return planner->asked->intrinsic_name ? "the named entry cannot be addressed by the codes"
                                          : "no entry of depth 1 fits";
  double share = fmax(1, load_cycles / entry->cycles) * addressing_charge * GROUP_KEPT / GROUP_DEPTH;
  const Intrinsic *dense = faster_dense_entry(planner, addressed->cycles * share);
  return dense ? string_format(planner->arena, "%s does all the multiplies sooner than %s does half",
                               dense->name, entry->name)
               : NULL;
}

Routes routes_choose(const Lowering *lowering, const Problem *problem, const Product *asked,
                     int64_t team_bytes) {
  Planner planner = {lowering,
                     &lowering->context->arena,
                     problem,
                     asked,
                     tables_intrinsics_for(lowering->tables, lowering->target),
                     team_bytes};
  Product *expanded = product_new(&planner, ROUTE_EXPANDED, NULL, 0);
  if (problem->k % WORD_DEPTH) {
    const char *reason = string_format(planner.arena, "the tile's K is not a multiple of %d", WORD_DEPTH);
    return (Routes){.wide = expanded, .no_thin = reason, .expansion = reason};
  }
  Routes routes = {.thin = plan_thin(&planner),
                   .no_thin = "the named entry is no dot product that takes A's integers as they are"};
  if (routes.thin && problem->n <= routes.thin->sparse.columns) return (Routes){.wide = routes.thin};
  Match addressed = best_match(&planner, false, can_address);
  routes.expansion = expansion_reason(&planner, &addressed);
  routes.wide = routes.expansion ? expanded : team_bytes ? plan_teams(&planner, addressed.intrinsic) : NULL;
  if (!routes.wide) routes.wide = plan_addressed(&planner, addressed.intrinsic);
  return routes;
}

static void explain_thin(Text *text, const Product *thin, bool is_alone) {
  text_print(text, "  %s %" PRId64 " columns: A is streamed once, %" PRId64 " rows at a time, and ",
             is_alone ? "since the tile has at most" : "while B has at most", thin->sparse.columns,
             thin->sparse.lanes);
  if (thin->route == ROUTE_PERMUTED)
    text_print(text, "B's values are permuted by the codes\n");
  else
    text_print(text, "spread in registers for %s\n", thin->intrinsic->name);
}

void routes_explain(const Lowering *lowering, const Routes *routes, Span span) {
  Text *text = lowering->explanation;
  Location at = span_location(span);
  text_print(text, "%s:%d:%d: sparse product\n", at.path, at.line, at.column);
  const Product *wide = routes->wide;
  if (wide->route == ROUTE_PERMUTED || wide->route == ROUTE_SPREAD) {
    explain_thin(text, wide, true);
    return;
  }
  if (routes->thin)
    explain_thin(text, routes->thin, false);
  else
    text_print(text, "  no plan for a thin B, since %s\n", routes->no_thin);
  text_print(text, "  %s: ", routes->thin ? "otherwise" : "always");
  if (routes->expansion)
    text_print(text, "A is expanded for a dense product, since %s\n", routes->expansion);
  else
    text_print(text, "%s on the rows of B that the codes address, in panels of %" PRId64 " x %" PRId64 "%s\n",
               wide->intrinsic->name, wide->sparse.depth, wide->sparse.columns,
               wide->sparse.has_teams ? ", with teams of three rows sharing their loads" : "");
}
