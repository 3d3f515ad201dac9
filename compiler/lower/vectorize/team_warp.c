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

// One step's multiplies for a set of members that have the same column.
static void members_multiply(const Team *team, Op *step, unsigned members) {
  const Panel *panel = team->panel;
  Builder *builder = panel->grid->builder;
  Op *row = b_row(team, plus(builder, step, __builtin_ctz(members) * team->steps));
  Op *a[TEAM_ROWS] = {0};
  for (int i = 0; i < TEAM_ROWS; i++)
    if (members >> i & 1)
      a[i] = build_read(builder, panel_vector(panel, ROLE_A), team->values,
                        plus(builder, step, i * team->steps));
  for (int column = 0; column < panel->width; column++)
    panel_multiply(panel, a, row, column * panel->grid->product->sparse.lanes, column);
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
    Op *step = build_counted_for(builder, start, end, 1);
    if (run_sharers[run]) members_multiply(&team, step, run_sharers[run]);
    for (unsigned member = 1; member < 1 << TEAM_ROWS; member *= 2)
      if (!(run_sharers[run] & member)) members_multiply(&team, step, member);
    builder_leave(builder);
    start = end;
  }
}
