// Packing a b that is contiguous along K means transposing it, which takes longer than multiplying it by a
// few rows. Those rows can instead meet b's columns where they lie, lane by lane. How many rows a tile has is
// mostly known only at run time, so the two routes become the sides of an `if`. Each is right for any size.
#include "lower/thin.h"

#include "ir/formula.h"
#include "lower/axes.h"
#include "lower/timeline.h"
#include "lower/vectorize/arithmetic.h"

#include <inttypes.h>

enum {
  LEAST_DEPTH = 128, // of a tile that is worth the code of a second route
  MOST_RECIPE = 12,  // operations in b, which is written out once for each column of a block
};

// Every sum ends with a fold, so more rows pay only if there are more instructions along K. More than one
// block of them evaluates b again, which must then be cheap.
static const struct {
  int64_t rows, least_steps;
  bool needs_plain_b;
} limits[] = {{2, 0, false}, {4, 4, false}, {8, 16, true}};

static const double shift_cycles = 0.33; // to flip the top bits of a vector

ThinPlanner thin_planner_new(const Lowering *lowering, const Function *function, IntrinsicList entries,
                             const Range *ranges) {
  Arena *arena = &lowering->context->arena;
  ThinPlanner planner = {lowering, entries, ranges, ARENA_ARRAY(arena, int, function->op_count),
                         ARENA_ARRAY(arena, bool, function->op_count)};
  for (int i = 0; i < function->body->arguments.count; i++)
    planner.reads_packed[function->body->arguments.items[i]->id] = function->parameters[i].is_packed;
  FOR_EACH_NESTED_OP (op, function->body)
    for (int i = 0; i < op->operand_count; i++) {
      planner.uses[op->operands[i]->id]++;
      planner.reads_packed[op->id] |= planner.reads_packed[op->operands[i]->id];
    }
  return planner;
}

// Whether a region is cut from a parameter without gathers, and has its elements side by side along `axis`.
static bool is_contiguous(const Op *region, int axis) {
  if (region->code != OP_VIEW)
    return region->code == OP_BUFFER && op_equals(region->operands[1 + region->type.rank + axis], 1);
  int source = -1;
  for (int parent_axis = 0; parent_axis < region->operands[0]->type.rank; parent_axis++) {
    Subscript subscript = view_subscript(region, parent_axis);
    if (subscript.kind == SUBSCRIPT_GATHER) return false;
    if (subscript.kind == SUBSCRIPT_WINDOW && axis-- == 0 && op_equals(subscript.step, 1))
      source = parent_axis;
  }
  return source >= 0 && is_contiguous(region->operands[0], source);
}

typedef struct Recipe {
  int operations, streams;
} Recipe;

// Whether a tile is light work on loads that are each contiguous along `axis`, or the same all along it.
static bool recipe_streams(Recipe *recipe, const Op *tile, int axis) {
  if (!type_is_tile(tile->type) || tile->code == OP_CONSTANT) return true;
  if (++recipe->operations > MOST_RECIPE) return false;
  if (tile->code == OP_LOAD) {
    recipe->streams += axis != AXIS_UNIFORM;
    return !tile->as.distribution && (axis == AXIS_UNIFORM || is_contiguous(tile->operands[0], axis));
  }
  bool is_light = op_has(tile, TRAIT_ELEMENTWISE) && tile->code != OP_MATH && !op_calls_c(tile);
  if (!is_light && !op_is_rearrangement(tile)) return false;
  if (tile->code == OP_RESHAPE && axis != AXIS_UNIFORM) return false;
  for (int i = 0; i < tile->operand_count; i++)
    if (!recipe_streams(recipe, tile->operands[i], op_source_axis(tile, axis))) return false;
  return true;
}

// A pack under an `if` can be neither shared with another product nor hoisted out of a loop.
static bool is_packed_once(const ThinPlanner *planner, const Op *gemm, Role role) {
  const Op *tile = gemm->operands[role];
  for (; op_keeps_values(tile, planner->ranges); tile = tile->operands[0])
    if (planner->uses[tile->id] > 1) return false;
  return planner->uses[tile->id] == 1 && !loop_between(tile, gemm);
}

static bool may_pay(const ThinPlanner *planner, const Op *gemm, const Problem *problem, const Match *wide) {
  const Op *a = gemm->operands[ROLE_A], *b = gemm->operands[ROLE_B];
  if (gemm->as.product->route || problem->k < LEAST_DEPTH || planner->reads_packed[a->id] ||
      planner->reads_packed[b->id] || !is_packed_once(planner, gemm, ROLE_B))
    return false;
  bool packs_a = wide->is_swapped || wide->intrinsic->m > 1;
  if (problem->m > limits[0].rows && packs_a && !is_packed_once(planner, gemm, ROLE_A)) return false;
  Recipe recipe = {0};
  return recipe_streams(&recipe, b, 0) && recipe.streams;
}

// Both operands have the same lanes, so swapping them is free. Shifting b is corrected once for each row,
// but shifting a would have to be for each column.
static Match lanewise_choose(const ThinPlanner *planner, const Op *gemm, const Problem *problem,
                             const Match *wide) {
  Arena scratch = {0}; // for the reasons why others do not fit
  Match best = {0};
  for (int i = 0; i < planner->entries.count; i++) {
    const Intrinsic *entry = planner->entries.items[i];
    if (!entry->lanewise || (gemm->as.product->intrinsic_name && entry != wide->intrinsic)) continue;
    for (int is_swapped = 1; is_swapped >= 0; is_swapped--) {
      Match match = match_oriented(&scratch, problem, entry->lanewise, planner->lowering->target, is_swapped);
      if (match.obstacle || match.doubt || match.is_shifted[is_swapped]) continue;
      match.cycles =
          (entry->cycles + shift_cycles * match.is_shifted[!is_swapped]) / (double)(entry->n * entry->k);
      if (!best.intrinsic || match.cycles <= best.cycles) best = match;
    }
  }
  arena_free(&scratch);
  return best;
}

// A shifted b keeps its values, in the element of the other signedness.
static Op *build_factor(Rewriter *rewriter, const Op *gemm, const Range *ranges, const Match *match,
                        Role source) {
  Role role = match->is_swapped ? ROLE_B - source : source;
  const Element *element = match->intrinsic->operands[role].element;
  if (match->is_shifted[role])
    element =
        element_integer(element->kind == ELEMENT_SIGNED ? ELEMENT_UNSIGNED : ELEMENT_SIGNED, element->bits);
  return build_convert(&rewriter->builder, adapt_values(rewriter, gemm, ranges, source), element);
}

static void build_thin(Rewriter *rewriter, const Op *gemm, const Range *ranges, const Match *match,
                       bool is_spare) {
  Builder *builder = &rewriter->builder;
  Product *product = arena_copy(&builder->context->arena, gemm->as.product, sizeof *product);
  product->intrinsic = match->intrinsic;
  product->is_swapped = match->is_swapped;
  product->is_spare = is_spare;
  Op *a = build_factor(rewriter, gemm, ranges, match, ROLE_A);
  Op *b = build_factor(rewriter, gemm, ranges, match, ROLE_B);
  Op *c = rewrite_operand(rewriter, gemm, ROLE_C), *clear = rewrite_operand(rewriter, gemm, 3);
  const Element *element = match->intrinsic->operands[ROLE_C].element;
  Op *sums =
      c->code == OP_LOCAL && c->type.element == element ? c : adapt_stage(builder, c, clear, element, false);
  build_op(builder, OP_GEMM_THIN, (Type){0}, OPERANDS(a, b, sums, clear), ATTRIBUTE(product, product));
  if (sums != c)
    build_store(builder, c, build_convert(builder, build_load(builder, sums, NULL), c->type.element));
}

static bool is_plain(const Op *tile) {
  while (tile->code == OP_CONVERT || tile->code == OP_TRANSPOSE) tile = tile->operands[0];
  return tile->code == OP_LOAD;
}

// The part of the tile that lies outside A's buffer does not count.
static Op *build_is_thin(Rewriter *rewriter, const Op *gemm, const Intrinsic *entry, int64_t *most_rows) {
  Builder *builder = &rewriter->builder;
  Op *a = rewrite_operand(rewriter, gemm, ROLE_A);
  Op *is_thin = build_bool(builder, false);
  for (int i = 0; i < COUNT_OF(limits); i++) {
    int64_t depth = limits[i].least_steps * entry->n * entry->k;
    if (depth > a->type.extents[1] || (limits[i].needs_plain_b && !is_plain(gemm->operands[ROLE_B]))) break;
    Op *fits = a->type.extents[0] <= limits[i].rows ? build_bool(builder, true)
                                                    : build_ends_within(builder, a, 0, limits[i].rows);
    if (depth)
      fits = both(builder, fits, build_unary(builder, OP_NOT, build_ends_within(builder, a, 1, depth - 1)));
    is_thin = build_binary(builder, OP_OR, is_thin, fits);
    *most_rows = limits[i].rows;
  }
  return is_thin;
}

// The wide route comes second, where vectorize/handover.c looks for it.
static void build_routes(const ThinPlanner *planner, Rewriter *rewriter, const Op *gemm, const Match *thin,
                         const Match *wide) {
  int64_t most_rows = 0;
  Op *is_thin = build_is_thin(rewriter, gemm, thin->intrinsic, &most_rows);
  if (planner->lowering->explanation && !op_equals(is_thin, false))
    text_print(planner->lowering->explanation,
               "  but up to %" PRId64 " rows need no pack: they take %s lane by lane along K\n", most_rows,
               thin->intrinsic->name);
  for (Branch branch = branch_on(&rewriter->builder, is_thin); branch_next(&branch);)
    if (branch.is_taken)
      build_thin(rewriter, gemm, planner->ranges, thin, !op_equals(is_thin, true));
    else
      adapt_gemm(rewriter, gemm, planner->ranges, wide);
}

void thin_route(const ThinPlanner *planner, Rewriter *rewriter, const Op *gemm, const Match *wide) {
  Problem problem = problem_of_gemm(gemm, planner->ranges);
  Match thin =
      may_pay(planner, gemm, &problem, wide) ? lanewise_choose(planner, gemm, &problem, wide) : (Match){0};
  if (thin.intrinsic)
    build_routes(planner, rewriter, gemm, &thin, wide);
  else
    adapt_gemm(rewriter, gemm, planner->ranges, wide);
}
