// A product runs its warps one after another, a row of them at a time: the few rows of a that they share
// stay in the nearest cache, and packed b streams past. Only the part of c that is wanted and that the
// operands' padding cannot leave unchanged is computed, so an edge tile costs what it holds.
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/grid.h"
#include "lower/vectorize/handover.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/rows.h"
#include "lower/vectorize/warp.h"

enum { ROWS_IN_A_CALL = 2 };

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
    arguments.a[i] = grid->warp.a
                         ? pack_address(vectorizer, grid->gemm->operands[ROLE_A], row, grid->depth.lo)
                         : rows_address(vectorizer, &grid->a_rows, plus(builder, row, i));

  side_loop(builder, &grid->columns);
  for (int width = grid->columns.full; width; width = piece_after(width)) {
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->columns, width));
         branch_next(&branch);) {
      if (!branch.is_taken) continue;
      Warp warp = grid->warp;
      warp.block.columns = width;
      Op *column = side_piece_position(builder, &grid->columns, width);
      arguments.b = pack_address(vectorizer, grid->gemm->operands[ROLE_B], grid->depth.lo, column);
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
  Reach reach = product_reach(vectorizer, gemm, warp_can_clear(intrinsic));
  Interval rows = reach.rows, columns = reach.columns;

  // A pack has whole warps from its start; rows can be taken from anywhere.
  if (!product->reads_rows) rows.lo = rounded_down(builder, rows.lo, product->warp_rows * intrinsic->m);
  columns.lo = rounded_down(builder, columns.lo, product->warp_columns * intrinsic->n);
  Grid grid = {
      .vectorizer = vectorizer,
      .gemm = gemm,
      .clear = reach.clear,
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
      .depth = interval_rounded_out(builder, reach.depth, product->k_pack * intrinsic->k)};
  op_is_integer(storage->strides[0], &grid.warp.c_stride);
  grid.warp.has_result = handover_redirect(vectorizer, gemm, reach.is_complete, &grid.result);
  for (Branch branch = branch_on(builder, reach.has_work); branch_next(&branch);)
    if (branch.is_taken) grid_emit(&grid);
}
