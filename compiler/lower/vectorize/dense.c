#include "lower/vectorize/dense.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/handover.h"

enum { LEAST_STEP_DEPTHS = 2 };

Grid grid_new(Vectorizer *vectorizer, const Op *gemm, Reach reach) {
  Builder *builder = vectorizer->builder;
  const Product *product = gemm->as.product;
  const Intrinsic *intrinsic = product->intrinsic;
  const Op *c = gemm->operands[ROLE_C];
  Interval rows = reach.rows, columns = reach.columns;

  // A pack has whole warps from its start; rows can be taken from anywhere.
  if (!product->reads_rows) rows.lo = rounded_down(builder, rows.lo, product->warp_rows * intrinsic->m);
  columns.lo = rounded_down(builder, columns.lo, product->warp_columns * intrinsic->n);
  Grid grid = {
      .vectorizer = vectorizer,
      .gemm = gemm,
      .clear = reach.clear,
      .result = vectorizer->storage[c->id],
      .warp = {.intrinsic = intrinsic,
               .a = product->reads_rows ? NULL : product->distributions[ROLE_A],
               .b = product->distributions[ROLE_B],
               .step_depths = product->step_depths},
      .rows = {.range = rows, .extent = c->type.extents[0], .unit = intrinsic->m, .full = product->warp_rows},
      .columns = {.range = columns,
                  .extent = c->type.extents[1],
                  .unit = intrinsic->n,
                  .full = product->warp_columns}};
  grid.depth = interval_rounded_out(builder, reach.depth, grid_step_depth(&grid));
  op_is_integer(grid.result.strides[0], &grid.warp.c_stride);
  grid.bias = bias_apply(vectorizer, gemm, reach.is_complete);
  grid.warp.has_bias = grid.bias.first != NULL;
  if (grid.warp.has_bias) grid.clear = grid.bias.clear;
  grid.warp.has_result = handover_redirect(vectorizer, gemm, reach.is_complete, &grid.result);
  return grid;
}

int64_t grid_step_depth(const Grid *grid) {
  return grid->warp.step_depths * grid->warp.intrinsic->k;
}

void grid_enter_slices(Grid *grid, Op *length) {
  Builder *builder = grid->vectorizer->builder;
  Interval whole = grid->depth;
  grid->a_rows.depth = grid->depth = parts_enter(builder, whole, length);
  Op *is_first = build_binary(builder, OP_EQ, grid->depth.lo, whole.lo);
  grid->clear = both(builder, grid->clear, is_first);
  if (grid->bias.first) grid->bias.is_added = both(builder, grid->bias.is_added, is_first);

  const Storage *c = &grid->vectorizer->storage[grid->gemm->operands[ROLE_C]->id];
  Op *is_last = build_binary(builder, OP_EQ, grid->depth.hi, whole.hi);
  grid->result.pointer = build_select(builder, is_last, grid->result.pointer, c->pointer);
  grid->result.strides[0] = build_select(builder, is_last, grid->result.strides[0], c->strides[0]);
}

WarpCall grid_take_rows(const Grid *grid, int height) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  Op *row = side_piece_position(builder, &grid->rows, height);
  Op *zero = build_i64(builder, 0);
  WarpCall call = {
      grid->warp,
      {.c = matrix_address(builder, &vectorizer->storage[grid->gemm->operands[ROLE_C]->id], row, zero),
       .result = matrix_address(builder, &grid->result, row, zero),
       .result_stride = grid->result.strides[0],
       .steps = quotient(builder, difference(builder, grid->depth.hi, grid->depth.lo), grid_step_depth(grid)),
       .clear = grid->clear,
       .adds_bias = grid->bias.is_added}};
  call.warp.block.rows = height;
  if (!call.warp.a && !grid->a_rows.gathered) op_is_integer(grid->a_rows.stride, &call.warp.a_stride);
  for (int i = 0; i < warp_a_addresses(&call.warp); i++)
    call.arguments.a[i] = call.warp.a
                              ? pack_address(vectorizer, grid->gemm->operands[ROLE_A], row, grid->depth.lo)
                              : rows_address(vectorizer, &grid->a_rows, row, i);
  return call;
}

void grid_take_columns(const Grid *grid, WarpCall *call, int width) {
  Builder *builder = grid->vectorizer->builder;
  Op *column = side_piece_position(builder, &grid->columns, width);
  call->warp.block.columns = width;
  // Warps at an edge are most of a product's code and little of its time.
  bool is_edge = call->warp.block.rows < grid->rows.full || width < grid->columns.full;
  if (is_edge && call->warp.step_depths % (2 * grid->gemm->as.product->k_pack * LEAST_STEP_DEPTHS) == 0) {
    call->warp.step_depths /= 2;
    call->arguments.steps = times(builder, call->arguments.steps, 2);
  }
  call->arguments.c = build_offset(builder, call->arguments.c, column);
  call->arguments.result = build_offset(builder, call->arguments.result, column);
  if (call->warp.has_bias) call->arguments.bias = build_offset(builder, grid->bias.first, column);
}
