// A sparse product by a wide B. Each kept value is multiplied by the row of B that its position names, so
// every instruction loads its own b. That only pays from the nearest cache: the grid takes one panel of B at
// a time, and passes all the rows of A over it. A position is two bits, so no code can leave its group.
#include "lower/vectorize/addressed.h"

#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"

enum {
  ENOUGH_ACCUMULATORS = 8, // to hide an instruction's latency
  INSTRUCTIONS_IN_A_STEP = 256,
  INSTRUCTIONS_AT_AN_EDGE = 64,
  MAX_PREFETCHED_ROW_BYTES = 1024,
  VALUES_AHEAD = 4096, // in bytes
};

Type panel_vector(const Panel *panel, Role role) {
  const Intrinsic *entry = panel->grid->product->intrinsic;
  return type_vector(entry->operands[role].element, role == ROLE_A ? 1 : entry->n);
}

// The sums are read first: a b that is read last of all may become the instruction's memory operand.
void panel_multiply(const Panel *panel, Op *const *a, Op *b, int64_t offset, int column) {
  Builder *builder = panel->grid->builder;
  Op *const *accumulators = panel->accumulators + column;
  Op *sums[MAX_WARP_ROWS] = {0};
  for (ptrdiff_t row = 0; row < panel->height; row++)
    if (a[row])
      sums[row] = build_read(builder, panel_vector(panel, ROLE_C), accumulators[row * panel->width], NULL);
  b = build_read(builder, panel_vector(panel, ROLE_B), b, build_i64(builder, offset));
  for (ptrdiff_t row = 0; row < panel->height; row++)
    if (a[row])
      build_write(builder, accumulators[row * panel->width], NULL,
                  entry_issue(builder, panel->grid->product->intrinsic, a[row], b, sums[row]));
}

// Outside a team more rows share nothing, so a warp has only as many as keep the multipliers busy.
static int warp_height(const Product *product, int width) {
  if (product->sparse.has_teams) return TEAM_ROWS;
  int height = 1;
  while (height < MAX_WARP_ROWS && height * width < ENOUGH_ACCUMULATORS &&
         2 * height * width <= product->sparse.accumulators &&
         product->sparse.lanes % (2 * (int64_t)height) == 0)
    height *= 2;
  return height;
}

// Kept value number `kept` of a step, in one row.
static void multiply(const Panel *panel, const SparseOperands *at, const Steps *steps, int row, int kept) {
  Builder *builder = panel->grid->builder;
  const Product *product = panel->grid->product;
  int64_t lanes = product->sparse.lanes;
  int64_t group_stride = GROUP_DEPTH * product->sparse.columns;
  Op *codes = build_convert(builder, build_read(builder, steps->type, steps->codes[row], NULL), &element_i64);
  Op *position =
      both(builder, build_unsigned(builder, OP_SHR, codes, build_i64(builder, (int64_t)kept * POSITION_BITS)),
           build_i64(builder, GROUP_DEPTH - 1));
  Op *b = build_offset(builder, build_offset(builder, at->b, times(builder, steps->group, group_stride)),
                       times(builder, position, lanes));
  Op *values = build_offset(builder, at->values, times(builder, steps->group, GROUP_KEPT * lanes));
  Op *a[MAX_WARP_ROWS] = {0};
  a[row] = build_read(builder, panel_vector(panel, ROLE_A), values, build_i64(builder, kept * lanes + row));
  for (int column = 0; column < panel->width; column++)
    panel_multiply(panel, a, b, kept / GROUP_KEPT * group_stride + column * (GROUP_DEPTH * lanes), column);
}

// The warps of one block of rows share out a block's worth of the values that lie ahead.
static void prefetch_values(const Panel *panel, const SparseOperands *at, const Steps *steps, Op *row) {
  Builder *builder = panel->grid->builder;
  int64_t lanes = panel->grid->product->sparse.lanes;
  int64_t bytes = element_bytes(at->values->type.element);
  int64_t block = sparse_block_size(panel->grid, ROLE_A);
  Op *offset = sum(builder, times(builder, steps->group, GROUP_KEPT * lanes),
                   times(builder, modulo(builder, row, lanes), (int64_t)steps->groups * GROUP_KEPT));
  for (int64_t i = 0; i < (int64_t)panel->height * steps->groups * GROUP_KEPT; i += CACHE_LINE_BYTES / bytes)
    build_prefetch(builder, at->values, plus(builder, offset, int_round_up(VALUES_AHEAD / bytes, block) + i),
                   2);
}

// Each warp fetches one row of the B that will be packed next.
static void prefetch_next_b(const Panel *panel, Op *row) {
  Builder *builder = panel->grid->builder;
  const Stream *next = &panel->next_b;
  if (!next->first || next->row_bytes > MAX_PREFETCHED_ROW_BYTES) return;
  Op *warp = quotient(builder, row, panel->height);
  build_if(builder, is_below(builder, warp, next->rows));
  Op *first = build_offset(builder, next->first, product_of(builder, warp, next->stride));
  for (int64_t byte = 0; byte < next->row_bytes; byte += CACHE_LINE_BYTES)
    build_prefetch(builder, first, build_i64(builder, byte), 2);
  builder_leave(builder);
}

static void rows_multiply(const Panel *panel, Op *row, const SparseOperands *at) {
  const SparseGrid *grid = panel->grid;
  for (int i = 0; i < panel->height; i++) panel_prefetch_result(panel, row, i);
  int most = panel->width == grid->columns.full ? INSTRUCTIONS_IN_A_STEP : INSTRUCTIONS_AT_AN_EDGE;
  Op *codes[MAX_WARP_ROWS];
  for (int i = 0; i < panel->height; i++)
    codes[i] = build_offset(grid->builder, at->codes, build_i64(grid->builder, i));
  Steps steps = steps_enter(grid, codes, panel->words, type_scalar(&element_u32), panel->height,
                            sparse_step_groups(grid, most / (GROUP_KEPT * panel->height * panel->width)));
  prefetch_values(panel, at, &steps, row);
  for (int kept = 0; kept < steps.groups * GROUP_KEPT; kept++)
    for (int i = 0; i < panel->height; i++) multiply(panel, at, &steps, i, kept);
  steps_leave(grid, &steps);
}

// Where an accumulator lies in `c`. A member that the last team lacks stands in the place of the last row.
static Op *accumulator_address(const Panel *panel, const Storage *c, Op *first_row, int accumulator) {
  const SparseGrid *grid = panel->grid;
  Builder *builder = grid->builder;
  Op *row = plus(builder, first_row, accumulator / panel->width);
  if (grid->product->sparse.has_teams) row = lesser(builder, row, plus(builder, grid->rows.hi, -1));
  return build_offset(builder, matrix_address(builder, c, row, panel->column),
                      build_i64(builder, accumulator % panel->width * grid->product->sparse.lanes));
}

void panel_prefetch_result(const Panel *panel, Op *first_row, int row) {
  Builder *builder = panel->grid->builder;
  Type type = panel_vector(panel, ROLE_C);
  build_if(builder, build_binary(builder, OP_NE, build_pointer_bits(builder, panel->result.pointer),
                                 build_pointer_bits(builder, panel->grid->c->pointer)));
  Op *first = accumulator_address(panel, &panel->result, first_row, row * panel->width);
  for (int64_t i = 0; i < panel->width * type_count(type);
       i += CACHE_LINE_BYTES / element_bytes(type.element))
    build_prefetch(builder, first, build_i64(builder, i), 2);
  builder_leave(builder);
}

static void warp_emit(Panel *panel, Op *row) {
  const SparseGrid *grid = panel->grid;
  Builder *builder = grid->builder;
  SparseOperands at = sparse_operands_at(grid, row, panel->column, panel->depth);
  Type type = panel_vector(panel, ROLE_C);
  int count = panel->height * panel->width;
  panel->accumulators = ARENA_ARRAY(grid->vectorizer->arena, Op *, count);
  for (int i = 0; i < count; i++) panel->accumulators[i] = build_variable(builder, type);
  for (Branch branch = branch_on(builder, panel->clear); branch_next(&branch);)
    for (int i = 0; i < count; i++)
      build_write(builder, panel->accumulators[i], NULL,
                  branch.is_taken
                      ? build_constant(builder, type, 0)
                      : build_read(builder, type, accumulator_address(panel, grid->c, row, i), NULL));

  prefetch_next_b(panel, row);
  if (grid->product->sparse.has_teams)
    team_multiply(panel, row, at.b);
  else
    rows_multiply(panel, row, &at);
  // The rows go upwards, so that the last one overwrites whatever stood in its place.
  for (int first = count - panel->width; first >= 0; first -= panel->width)
    for (int i = first; i < first + panel->width; i++)
      build_write(builder, accumulator_address(panel, &panel->result, row, i), NULL,
                  build_read(builder, type, panel->accumulators[i], NULL));
}

// One column of warps, each of `width` instructions.
static void column_emit(const SparseGrid *grid, int width, Stream next_b) {
  Builder *builder = grid->builder;
  int64_t deepest = grid->product->sparse.depth;
  Panel panel = {.grid = grid, .height = warp_height(grid->product, width), .width = width, .next_b = next_b};
  panel.column = side_piece_position(builder, &grid->columns, width);
  panel.depth = build_coarse_for(builder, grid->depth.lo, grid->depth.hi, build_i64(builder, deepest));
  panel.words = quotient(
      builder, lesser(builder, difference(builder, grid->depth.hi, panel.depth), build_i64(builder, deepest)),
      WORD_DEPTH);
  panel.clear = both(builder, grid->clear, build_binary(builder, OP_EQ, panel.depth, grid->depth.lo));
  Op *is_last = is_at_most(builder, grid->depth.hi, plus(builder, panel.depth, deepest));
  panel.result.pointer = build_select(builder, is_last, grid->result.pointer, grid->c->pointer);
  panel.result.strides[0] = build_select(builder, is_last, grid->result.strides[0], grid->c->strides[0]);
  warp_emit(&panel, build_counted_for(builder, grid->rows.lo, grid->rows.hi, panel.height));
  builder_leave(builder);
  builder_leave(builder);
}

void addressed_emit(SparseGrid *grid) {
  Builder *builder = grid->builder;
  Stream next_b =
      stream_of_next_tile(grid->vectorizer, grid->gemm->operands[ROLE_B], MAX_PREFETCHED_ROW_BYTES);
  sparse_columns_enter(grid);
  for (int width = grid->columns.full; width; width = piece_after(width))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->columns, width));
         branch_next(&branch);)
      if (branch.is_taken) column_emit(grid, width, next_b);
  builder_leave(builder);
}
