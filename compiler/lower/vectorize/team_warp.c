// The warp of a team (see teams.h): a loop for each run, in which a row of B is loaded once for all the
// members that share it. Steps and columns are clamped, so not even a damaged block leads outside the panel.
#include "lower/teams.h"
#include "lower/vectorize/addressed.h"
#include "lower/vectorize/arithmetic.h"

typedef struct Team {
  const Panel *panel;
  Op *values, *columns, *b;
  int64_t steps;
} Team;

static Op *b_row(const Team *team, Op *offset) {
  Builder *builder = team->panel->grid->builder;
  const SparsePlan *plan = &team->panel->grid->product->sparse;
  Op *column = build_convert(builder, build_read(builder, type_scalar(&element_u8), team->columns, offset),
                             &element_i64);
  column = build_with(builder, int_is_power_of_two(plan->depth) ? OP_AND : OP_MIN, column, plan->depth - 1);
  return build_op(builder, OP_OFFSET, team->b->type, OPERANDS(team->b, times(builder, column, plan->columns)),
                  ATTRIBUTE(is_pinned, true));
}

// `together` has the whole step's values, or is null.
static Op *member_value(const Team *team, Op *first, Op *together, int member) {
  Builder *builder = team->panel->grid->builder;
  if (together) return build_shuffle(builder, together, together, 1, &member);
  return build_read(builder, panel_vector(team->panel, ROLE_A), team->values, plus(builder, first, member));
}

// A step's multiplies for a set of members that have the same column. `first` is the step's offset.
static void members_multiply(const Team *team, Op *first, Op *together, unsigned members) {
  const Panel *panel = team->panel;
  Op *row = b_row(team, plus(panel->grid->builder, first, __builtin_ctz(members)));
  Op *a[TEAM_ROWS] = {0};
  for (int i = 0; i < TEAM_ROWS; i++)
    if (members >> i & 1) a[i] = member_value(team, first, together, i);
  for (int column = 0; column < panel->width; column++)
    panel_multiply(panel, a, row, column * panel->grid->product->sparse.lanes, column);
}

// Loads bound a step unless all share, so one load brings its values, if there are registers for the shuffles
// that take them apart.
static void step_multiply(const Team *team, Op *first, unsigned sharers) {
  Builder *builder = team->panel->grid->builder;
  int spare = team->panel->grid->product->sparse.accumulators - TEAM_ROWS * team->panel->width;
  Op *together = NULL;
  if (spare >= TEAM_ROWS && __builtin_popcount(sharers) < TEAM_ROWS)
    together =
        build_op(builder, OP_READ, type_vector(team->values->type.element, int_power_of_two_above(TEAM_ROWS)),
                 OPERANDS(team->values, first), ATTRIBUTE(access.is_pinned, true));
  if (sharers) members_multiply(team, first, together, sharers);
  for (unsigned member = 1; member < 1 << TEAM_ROWS; member *= 2)
    if (!(sharers & member)) members_multiply(team, first, together, member);
}

static void prefetch_later_team(const Team *team, Op *pointer) {
  Builder *builder = team->panel->grid->builder;
  int64_t ahead = VALUES_AHEAD / element_bytes(team->values->type.element);
  for (int64_t i = 0; i < TEAM_ROWS * team->steps;
       i += CACHE_LINE_BYTES / element_bytes(pointer->type.element))
    build_prefetch(builder, pointer, build_i64(builder, ahead + i), 2);
}

void team_multiply(const Panel *panel, Op *row, Op *b) {
  const SparseGrid *grid = panel->grid;
  Builder *builder = grid->builder;
  Op *const *operands = grid->gemm->operands;
  int64_t depth = grid->product->sparse.depth;
  Op *kept = quotient(builder, panel->depth, GROUP_DEPTH / GROUP_KEPT);
  Team team = {panel, pack_address(grid->vectorizer, operands[OPERAND_TEAM_VALUES], row, kept),
               pack_address(grid->vectorizer, operands[OPERAND_TEAM_COLUMNS], row, kept), b,
               depth / GROUP_DEPTH * GROUP_KEPT};
  Op *ends = pack_address(grid->vectorizer, operands[OPERAND_TEAM_ENDS], quotient(builder, row, TEAM_ROWS),
                          quotient(builder, panel->depth, depth));
  ends = build_convert(builder, build_read(builder, type_scalar(&element_u32), ends, NULL), &element_i64);
  prefetch_later_team(&team, team.values);
  prefetch_later_team(&team, team.columns);

  Op *start = build_i64(builder, 0);
  for (int run = 0; run < RUN_COUNT; run++) {
    Op *end = build_i64(builder, team.steps);
    Op *field = build_with(builder, OP_SHR, ends, (int64_t)run * RUN_END_BITS);
    if (run + 1 < RUN_COUNT)
      end = lesser(builder, end, build_with(builder, OP_AND, field, (1 << RUN_END_BITS) - 1));
    step_multiply(&team, times(builder, build_counted_for(builder, start, end, 1), TEAM_ROWS),
                  run_sharers[run]);
    builder_leave(builder);
    start = end;
  }
}
