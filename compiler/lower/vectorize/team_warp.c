// The warp of a team (see teams.h): a loop for each run, in which a row of B is loaded once for all the
// members that share it. Steps and columns are clamped, so not even a damaged block leads outside the panel.
#include "lower/teams.h"
#include "lower/vectorize/addressed.h"
#include "lower/vectorize/arithmetic.h"

typedef struct Team {
  const Panel *panel;
  Op *values, *columns, *b;
} Team;

// Loads bound most steps, so their operands come in few of them.
typedef struct Step {
  Op *first;   // its offset
  Op *columns; // a byte for each member
  Op *values;  // all in one vector, or null
} Step;

static Op *b_row(const Team *team, const Step *step, int member) {
  Builder *builder = team->panel->grid->builder;
  const SparsePlan *plan = &team->panel->grid->product->sparse;
  Op *column = build_with(builder, OP_SHR, step->columns, (int64_t)member * element_u8.bits);
  column = build_with(builder, OP_AND, column, UINT8_MAX);
  column = build_with(builder, int_is_power_of_two(plan->depth) ? OP_AND : OP_MIN, column, plan->depth - 1);
  return build_op(builder, OP_OFFSET, team->b->type, OPERANDS(team->b, times(builder, column, plan->columns)),
                  ATTRIBUTE(is_pinned, true));
}

static Op *member_value(const Team *team, const Step *step, int member) {
  Builder *builder = team->panel->grid->builder;
  if (step->values) return build_shuffle(builder, step->values, step->values, 1, &member);
  return build_read(builder, panel_vector(team->panel, ROLE_A), team->values,
                    plus(builder, step->first, member));
}

// A step's multiplies for a set of members that have the same column.
static void members_multiply(const Team *team, const Step *step, unsigned members) {
  const Panel *panel = team->panel;
  Op *row = b_row(team, step, __builtin_ctz(members));
  Op *a[TEAM_ROWS] = {0};
  for (int i = 0; i < TEAM_ROWS; i++)
    if (members >> i & 1) a[i] = member_value(team, step, i);
  for (int column = 0; column < panel->width; column++)
    panel_multiply(panel, a, row, column * panel->grid->product->sparse.lanes, column);
}

// Taking a vector of values apart needs registers, and does not pay where all share and multiplies are the
// bound.
static void step_multiply(const Team *team, Op *first, unsigned sharers) {
  Builder *builder = team->panel->grid->builder;
  int64_t members = int_power_of_two_above(TEAM_ROWS);
  Op *columns = build_read(builder, type_vector(&element_u8, members), team->columns, first);
  Step step = {first,
               build_convert(builder, vector_cast(builder, columns, type_scalar(&element_u32)), &element_i64),
               NULL};
  int spare = team->panel->grid->product->sparse.accumulators - TEAM_ROWS * team->panel->width;
  if (spare >= TEAM_ROWS && __builtin_popcount(sharers) < TEAM_ROWS)
    step.values = build_op(builder, OP_READ, type_vector(team->values->type.element, members),
                           OPERANDS(team->values, first), ATTRIBUTE(access.is_pinned, true));
  if (sharers) members_multiply(team, &step, sharers);
  for (unsigned member = 1; member < 1 << TEAM_ROWS; member *= 2)
    if (!(sharers & member)) members_multiply(team, &step, member);
}

// A panel's teams follow one another. The processor's prefetcher keeps up with that, and prefetches of our
// own would only queue with the loads of the sums.
static Op *steps_address(const Panel *panel, int operand, Op *row, int64_t steps) {
  const SparseGrid *grid = panel->grid;
  Builder *builder = grid->builder;
  Op *first = pack_address(grid->vectorizer, grid->gemm->operands[operand], build_i64(builder, 0),
                           quotient(builder, panel->depth, GROUP_DEPTH / GROUP_KEPT));
  return build_offset(builder, first, times(builder, row, steps));
}

void team_multiply(const Panel *panel, Op *row, Op *b) {
  const SparseGrid *grid = panel->grid;
  Builder *builder = grid->builder;
  int64_t depth = grid->product->sparse.depth, steps = depth / GROUP_DEPTH * GROUP_KEPT;
  Team team = {panel, steps_address(panel, OPERAND_TEAM_VALUES, row, steps),
               steps_address(panel, OPERAND_TEAM_COLUMNS, row, steps), b};
  Op *ends = pack_address(grid->vectorizer, grid->gemm->operands[OPERAND_TEAM_ENDS],
                          quotient(builder, row, TEAM_ROWS), quotient(builder, panel->depth, depth));
  ends = build_convert(builder, build_read(builder, type_scalar(&element_u32), ends, NULL), &element_i64);

  Op *start = build_i64(builder, 0);
  // The last run suits any step. A narrow edge takes only that, and loses less by it than by the loops' ends.
  for (int run = panel->width < TEAM_VECTORS ? RUN_COUNT - 1 : 0; run < RUN_COUNT; run++) {
    Op *end = build_i64(builder, steps);
    Op *field = build_with(builder, OP_SHR, ends, (int64_t)run * RUN_END_BITS);
    if (run + 1 < RUN_COUNT)
      end = lesser(builder, end, build_with(builder, OP_AND, field, (1 << RUN_END_BITS) - 1));
    end = times(builder, end, TEAM_ROWS);
    step_multiply(&team, build_counted_for(builder, start, end, TEAM_ROWS), run_sharers[run]);
    builder_leave(builder);
    start = end;
    if (run < TEAM_ROWS) panel_prefetch_result(panel, row, run); // in one burst, they would hold up the loads
  }
}
