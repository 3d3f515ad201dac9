// A product runs its warps one after another, a row of them at a time: the few rows of a that they share
// stay in the nearest cache, and packed b streams past. Only the part of c that is wanted and that the
// operands' padding cannot leave unchanged is computed, so an edge tile costs what it holds.
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/handover.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/rows.h"
#include "lower/vectorize/warp.h"

enum { ROWS_IN_A_CALL = 2 };

// One side of the grid of warps.
typedef struct Side {
  Interval range;
  int64_t extent;
  int64_t unit; // the instruction's extent
  int full;     // instructions in a whole warp
  Op *position; // of the current warp
  Op *number;   // how many came before it
  Op *count;    // instructions in it
} Side;

typedef struct Grid {
  Vectorizer *vectorizer;
  const Op *gemm;
  Warp warp;
  Side rows, columns;
  Interval depth; // in whole steps
  Op *clear;
  Rows a_rows;    // if a is read by rows
  Storage result; // where the warps write
  Stream next_a, next_b;
} Grid;

static int64_t side_warps(const Side *side) {
  return int_ceil_div(side->extent, side->unit * side->full);
}

static void side_loop(Builder *builder, Side *side) {
  int64_t span = side->unit * side->full;
  side->position = build_counted_for(builder, side->range.lo, side->range.hi, span);
  side->number = quotient(builder, difference(builder, side->position, side->range.lo), span);
  Op *left =
      quotient(builder, plus(builder, difference(builder, side->range.hi, side->position), side->unit - 1),
               side->unit);
  side->count = lesser(builder, left, build_i64(builder, side->full));
}

// A warp at an edge is cut into pieces by the bits of its count. This says whether it has one of `size`.
static Op *side_has_piece(Builder *builder, const Side *side, int size) {
  int64_t lo = 0;
  int64_t hi = 0;
  if (op_is_integer(side->range.lo, &lo) && op_is_integer(side->range.hi, &hi)) {
    int64_t total = int_ceil_div(int_max(hi - lo, 0), side->unit);
    if (size == side->full ? total < size : !(total % side->full & size)) return build_bool(builder, false);
    if (total % side->full == 0) return build_bool(builder, true);
  }
  Op *is_full = build_binary(builder, OP_EQ, side->count, build_i64(builder, side->full));
  if (size == side->full) return is_full;
  return both(builder, build_unary(builder, OP_NOT, is_full),
              build_convert(builder, both(builder, side->count, build_i64(builder, size)), &element_bool));
}

// The larger pieces come first.
static Op *side_piece_start(Builder *builder, const Side *side, int size) {
  return size == side->full ? build_i64(builder, 0)
                            : both(builder, side->count, build_i64(builder, -2 * (int64_t)size));
}

static int piece_after(int size) {
  return (int)int_power_of_two_above(size) / 2;
}

static Op *side_piece_position(Builder *builder, const Side *side, int size) {
  return sum(builder, side->position, times(builder, side_piece_start(builder, side, size), side->unit));
}

static int64_t warp_steps(const Warp *warp) {
  return distribution_extent(warp->b, 0) / (warp->k_pack * warp->intrinsic->k);
}

// Deals a stream's rows among `calls` warps, of which the current one is number `call`.
static void warp_prefetch(Builder *builder, Warp *warp, WarpArguments *arguments, const Stream *stream,
                          int64_t calls, Op *call) {
  int64_t steps = warp_steps(warp);
  int64_t share = int_min(int_ceil_div(stream->most_rows, calls), ROWS_IN_A_CALL);
  for (int64_t i = 0; i < share; i++) {
    arguments->streams[warp->stream_count] =
        stream_row(builder, stream, plus(builder, times(builder, call, share), i), arguments->b);
    warp->stream_bytes[warp->stream_count++] =
        int_min(int_ceil_div(stream->row_bytes, steps), CACHE_LINE_BYTES);
  }
}

// Rows that are read in place are left to the processor's prefetcher, which does as well.
static void grid_prefetch(const Grid *grid, Warp *warp, WarpArguments *arguments) {
  Builder *builder = grid->vectorizer->builder;
  int64_t across = side_warps(&grid->columns);
  Op *call = sum(builder, times(builder, grid->rows.number, across), grid->columns.number);
  warp_prefetch(builder, warp, arguments, &grid->next_a, side_warps(&grid->rows) * across, call);
  warp_prefetch(builder, warp, arguments, &grid->next_b, side_warps(&grid->rows) * across, call);
}

static Op *packed_address(const Grid *grid, Role role, Op *row, Op *column) {
  Builder *builder = grid->vectorizer->builder;
  const Op *pack = grid->gemm->operands[role];
  Op *offset = sum(builder, pack_offset(builder, pack->as.distribution, 0, row),
                   pack_offset(builder, pack->as.distribution, 1, column));
  return build_offset(builder, grid->vectorizer->storage[pack->id].pointer, offset);
}

static Op *matrix_address(Builder *builder, const Storage *matrix, Op *row, Op *column) {
  return build_offset(
      builder, build_offset(builder, matrix->pointer, product_of(builder, row, matrix->strides[0])), column);
}

// One row of warps, each of `height` instructions.
static void grid_row(Grid *grid, int height) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  Op *row = side_piece_position(builder, &grid->rows, height);
  grid->warp.block.rows = height;
  WarpArguments arguments = {.clear = grid->clear, .result_stride = grid->result.strides[0]};
  arguments.steps = quotient(builder, difference(builder, grid->depth.hi, grid->depth.lo),
                             grid->warp.k_pack * grid->warp.intrinsic->k);
  for (int i = 0; i < warp_a_addresses(&grid->warp); i++)
    arguments.a[i] = grid->warp.a ? packed_address(grid, ROLE_A, row, grid->depth.lo)
                                  : rows_address(vectorizer, &grid->a_rows, plus(builder, row, i));

  side_loop(builder, &grid->columns);
  for (int width = grid->columns.full; width; width = piece_after(width)) {
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->columns, width));
         branch_next(&branch);) {
      if (!branch.is_taken) continue;
      Warp warp = grid->warp;
      warp.block.columns = width;
      Op *column = side_piece_position(builder, &grid->columns, width);
      arguments.b = packed_address(grid, ROLE_B, grid->depth.lo, column);
      arguments.c =
          matrix_address(builder, &vectorizer->storage[grid->gemm->operands[ROLE_C]->id], row, column);
      arguments.result = matrix_address(builder, &grid->result, row, column);
      if (height == grid->rows.full && width == grid->columns.full) grid_prefetch(grid, &warp, &arguments);
      warp_call(vectorizer, &warp, arguments);
    }
  }
  builder_leave(builder);
}

static void grid_emit(Grid *grid) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  Op *const *operands = grid->gemm->operands;
  if (!grid->warp.a) {
    grid->a_rows = rows_place(vectorizer, operands[ROLE_A], grid->gemm->as.product->distributions[ROLE_A],
                              grid->rows.range, grid->depth);
    if (!grid->a_rows.gathered) op_is_integer(grid->a_rows.stride, &grid->warp.a_stride);
  }
  int64_t warp_bytes = warp_steps(&grid->warp) * CACHE_LINE_BYTES;
  if (grid->warp.a || op_equals(grid->a_rows.in_place, 0))
    grid->next_a = stream_of_next_tile(vectorizer, operands[ROLE_A], warp_bytes);
  grid->next_b = stream_of_next_tile(vectorizer, operands[ROLE_B], warp_bytes);

  side_loop(builder, &grid->rows);
  for (int height = grid->rows.full; height; height = piece_after(height))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->rows, height));
         branch_next(&branch);)
      if (branch.is_taken) grid_row(grid, height);
  builder_leave(builder);
}

void vectorize_product(Vectorizer *vectorizer, const Op *gemm) {
  Builder *builder = vectorizer->builder;
  const Product *product = gemm->as.product;
  const Intrinsic *intrinsic = product->intrinsic;
  Op *c = gemm->operands[ROLE_C];
  const Storage *storage = &vectorizer->storage[c->id];
  Box a = tile_support(vectorizer, gemm->operands[ROLE_A]);
  Box b = tile_support(vectorizer, gemm->operands[ROLE_B]);
  Interval rows = interval_intersect(builder, storage->wanted.axes[0], a.axes[0], c->type.extents[0]);
  Interval columns = interval_intersect(builder, storage->wanted.axes[1], b.axes[1], c->type.extents[1]);
  Interval depth = interval_intersect(builder, a.axes[1], b.axes[0], gemm->operands[ROLE_A]->type.extents[1]);
  Op *has_work =
      both(builder, is_below(builder, depth.lo, depth.hi),
           both(builder, is_below(builder, rows.lo, rows.hi), is_below(builder, columns.lo, columns.hi)));

  // The warps clear what they reach, which leaves out whatever the operands' padding let them skip.
  Op *clear = vectorize_scalar(vectorizer, gemm->operands[3]);
  Op *reach_all = both(builder, interval_covers(builder, rows, storage->wanted.axes[0]),
                       interval_covers(builder, columns, storage->wanted.axes[1]));
  Op *is_complete = both(builder, has_work, reach_all);
  Op *warps_clear = both(builder, is_complete, build_bool(builder, warp_can_clear(intrinsic)));
  for (Branch branch = branch_on(builder, both(builder, clear, build_unary(builder, OP_NOT, warps_clear)));
       branch_next(&branch);)
    if (branch.is_taken) vectorize_zeros(vectorizer, c);

  // A pack has whole warps from its start; rows can be taken from anywhere.
  if (!product->reads_rows) rows.lo = rounded_down(builder, rows.lo, product->warp_rows * intrinsic->m);
  columns.lo = rounded_down(builder, columns.lo, product->warp_columns * intrinsic->n);
  Grid grid = {
      .vectorizer = vectorizer,
      .gemm = gemm,
      .clear = clear,
      .result = *storage,
      .warp = {.intrinsic = intrinsic,
               .a = product->reads_rows ? NULL : product->distributions[ROLE_A],
               .b = product->distributions[ROLE_B],
               .k_pack = product->k_pack},
      .rows = {.range = rows, .extent = c->type.extents[0], .unit = intrinsic->m, .full = product->warp_rows},
      .columns = {.range = columns,
                  .extent = c->type.extents[1],
                  .unit = intrinsic->n,
                  .full = product->warp_columns},
      .depth = interval_rounded_out(builder, depth, product->k_pack * intrinsic->k)};
  op_is_integer(storage->strides[0], &grid.warp.c_stride);
  grid.warp.has_result = handover_redirect(vectorizer, gemm, is_complete, &grid.result);
  for (Branch branch = branch_on(builder, has_work); branch_next(&branch);)
    if (branch.is_taken) grid_emit(&grid);
}
