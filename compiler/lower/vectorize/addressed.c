// A sparse product by a wide B. Each kept value is multiplied by the row of B that its position names, so
// every instruction loads its own b. That only pays from the nearest cache: the grid takes one panel of B at
// a time, and passes all the rows of A over it. A position is two bits, so no code can leave its group.
#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/sparse.h"

enum {
  ENOUGH_ACCUMULATORS = 8, // to hide an instruction's latency
  MAX_ROWS = 4,            // each keeps its codes in a general register
  INSTRUCTIONS_IN_A_STEP = 256,
  INSTRUCTIONS_AT_AN_EDGE = 64,
  AHEAD_BYTES = 4096,
  MAX_PREFETCHED_ROW_BYTES = 1024,
};

typedef struct Panel {
  const SparseGrid *grid;
  int height, width; // of a warp, in instructions
  Op *column, *depth, *words;
  Op *clear;
  Storage result;
  Stream next_b;
  Op **accumulators; // variables, row by row
} Panel;

static Type vector_of(const Panel *panel, Role role) {
  const Intrinsic *entry = panel->grid->product->intrinsic;
  return type_vector(entry->operands[role].element, role == ROLE_A ? 1 : entry->n);
}

// More rows share nothing, so a warp has only as many as keep the multipliers busy.
static int warp_height(const Product *product, int width) {
  int height = 1;
  while (height < MAX_ROWS && height * width < ENOUGH_ACCUMULATORS &&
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
  Op *position = both(
      builder, unsigned_binary(builder, OP_SHR, codes, build_i64(builder, (int64_t)kept * POSITION_BITS)),
      build_i64(builder, GROUP_DEPTH - 1));
  Op *b = build_offset(builder, build_offset(builder, at->b, times(builder, steps->group, group_stride)),
                       times(builder, position, lanes));
  Op *values = build_offset(builder, at->values, times(builder, steps->group, GROUP_KEPT * lanes));
  Op *a = build_read(builder, vector_of(panel, ROLE_A), values, build_i64(builder, kept * lanes + row));
  for (int column = 0; column < panel->width; column++) {
    Op *accumulator = panel->accumulators[row * panel->width + column];
    int64_t offset = kept / GROUP_KEPT * group_stride + column * (GROUP_DEPTH * lanes);
    Op *c = build_read(builder, vector_of(panel, ROLE_C), accumulator, NULL);
    Op *vector = build_read(builder, vector_of(panel, ROLE_B), b, build_i64(builder, offset));
    build_write(builder, accumulator, NULL, entry_issue(builder, product->intrinsic, a, vector, c));
  }
}

static Op *c_offset(const Panel *panel, const Storage *c, int accumulator) {
  Builder *builder = panel->grid->builder;
  return plus(builder, times(builder, c->strides[0], accumulator / panel->width),
              accumulator % panel->width * panel->grid->product->sparse.lanes);
}

// The warps of one block of rows share out a block's worth of the values that lie ahead.
static void prefetch_values(const Panel *panel, const SparseOperands *at, const Steps *steps, Op *row) {
  Builder *builder = panel->grid->builder;
  int64_t lanes = panel->grid->product->sparse.lanes;
  int64_t bytes = element_bytes(at->values->type.element);
  int64_t block = lanes * panel->grid->gemm->operands[ROLE_A]->type.extents[1];
  Op *offset = sum(builder, times(builder, steps->group, GROUP_KEPT * lanes),
                   times(builder, modulo(builder, row, lanes), (int64_t)steps->groups * GROUP_KEPT));
  for (int64_t i = 0; i < (int64_t)panel->height * steps->groups * GROUP_KEPT; i += CACHE_LINE_BYTES / bytes)
    build_prefetch(builder, at->values, plus(builder, offset, int_round_up(AHEAD_BYTES / bytes, block) + i),
                   2);
}

// Each warp fetches one row of the B that will be packed next.
static void prefetch_next_b(const Panel *panel, const SparseOperands *at, Op *row) {
  Builder *builder = panel->grid->builder;
  if (!panel->next_b.first || panel->next_b.row_bytes > MAX_PREFETCHED_ROW_BYTES) return;
  Op *first = stream_row(builder, &panel->next_b, quotient(builder, row, panel->height), at->b);
  for (int64_t byte = 0; byte < panel->next_b.row_bytes; byte += CACHE_LINE_BYTES)
    build_prefetch(builder, first, build_i64(builder, byte), 2);
}

static void warp_emit(Panel *panel, Op *row) {
  const SparseGrid *grid = panel->grid;
  Builder *builder = grid->builder;
  SparseOperands at = sparse_operands_at(grid, row, panel->column, panel->depth);
  Type type = vector_of(panel, ROLE_C);
  int count = panel->height * panel->width;
  panel->accumulators = ARENA_ARRAY(grid->vectorizer->arena, Op *, count);
  for (int i = 0; i < count; i++) panel->accumulators[i] = build_variable(builder, type);
  for (Branch branch = branch_on(builder, panel->clear); branch_next(&branch);)
    for (int i = 0; i < count; i++)
      build_write(builder, panel->accumulators[i], NULL,
                  branch.is_taken ? build_constant(builder, type, 0)
                                  : build_read(builder, type, at.c, c_offset(panel, grid->c, i)));

  prefetch_next_b(panel, &at, row);
  int most = panel->width == grid->columns.full ? INSTRUCTIONS_IN_A_STEP : INSTRUCTIONS_AT_AN_EDGE;
  Steps steps = steps_enter(grid, at.codes, panel->words, type_scalar(&element_u32), panel->height,
                            sparse_step_groups(grid, most / (GROUP_KEPT * count)));
  prefetch_values(panel, &at, &steps, row);
  for (int kept = 0; kept < steps.groups * GROUP_KEPT; kept++)
    for (int i = 0; i < panel->height; i++) multiply(panel, &at, &steps, i, kept);
  steps_leave(grid, &steps);
  Op *result = matrix_address(builder, &panel->result, row, panel->column);
  for (int i = 0; i < count; i++)
    build_write(builder, result, c_offset(panel, &panel->result, i),
                build_read(builder, type, panel->accumulators[i], NULL));
}

// One column of warps, each of `width` instructions.
static void column_emit(const SparseGrid *grid, int width, Stream next_b) {
  Builder *builder = grid->builder;
  int64_t deepest = grid->product->sparse.depth;
  Panel panel = {.grid = grid, .height = warp_height(grid->product, width), .width = width, .next_b = next_b};
  panel.column = side_piece_position(builder, &grid->columns, width);
  panel.depth = build_counted_for(builder, grid->depth.lo, grid->depth.hi, deepest);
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
