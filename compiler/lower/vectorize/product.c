// A product runs its warps one after another, a row of them at a time: the few rows of a that they share
// stay in the nearest cache, and b streams past. Only the part of c that is wanted and that the operands'
// padding cannot leave unchanged is computed, so an edge tile costs what it holds.
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bias.h"
#include "lower/vectorize/grid.h"
#include "lower/vectorize/handover.h"
#include "lower/vectorize/panels.h"
#include "lower/vectorize/rows.h"
#include "lower/vectorize/warp.h"

// A b that is streamed in place is taken this many rows at a time, which the processor's prefetcher can
// follow.
enum { SLICE_DEPTH = 32 };

typedef struct Grid {
  Vectorizer *vectorizer;
  const Op *gemm;
  Warp warp;
  Side rows, columns;
  Interval depth; // in whole steps
  Op *clear;
  BiasRow bias;
  Storage result; // where the warps write
  Rows a_rows;    // if a is read by rows
  Panels b;
  Stream a_now;   // if a's memory is read a row of warps at a time
  Stream next[2]; // by role
  Fetch fetches[2];
} Grid;

static int64_t warp_steps(const Warp *warp) {
  return distribution_extent(warp->b, 0) / (warp->step_depths * warp->intrinsic->k);
}

static void fetches_plan(Grid *grid) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  Op *const *operands = grid->gemm->operands;
  int64_t steps = warp_steps(&grid->warp);
  int64_t across = side_warps(&grid->columns);
  for (int role = ROLE_A; role <= ROLE_B; role++) {
    Stream *next = &grid->next[role];
    *next = stream_of_next_tile(vectorizer, operands[role], steps * CACHE_LINE_BYTES);
    bool is_by_rows = role == ROLE_A && !grid->warp.a && !grid->a_rows.is_packed_whole && next->first &&
                      !next->is_transposed;
    if (next->first)
      next->rows = build_select(builder, grid->b.is_streamed, build_i64(builder, 0), next->rows);
    if (is_by_rows) grid->a_now = stream_of_tile(vectorizer, operands[role]);
    grid->fetches[role] =
        is_by_rows ? fetch_plan(vectorizer, next, grid->rows.full, steps, across)
                   : fetch_plan(vectorizer, next, next->most_rows, steps, side_warps(&grid->rows) * across);
  }
  for (Branch branch = branch_on(builder, grid->b.in_place); branch_next(&branch);)
    for (int role = ROLE_A; !branch.is_taken && role <= ROLE_B; role++)
      fetch_prepare(vectorizer, &grid->fetches[role], &grid->next[role]);
}

// A row of warps fetches the rows of a for the one after it, which may be in the next tile.
static FetchShare share_of_next_rows(const Grid *grid, Op *spare) {
  Builder *builder = grid->vectorizer->builder;
  Op *row = plus(builder, grid->rows.position, grid->rows.full);
  Op *is_here = is_below(builder, row, grid->rows.range.hi);
  Stream rows = grid->next[ROLE_A];
  Op *here = build_offset(builder, grid->a_now.first, product_of(builder, row, rows.stride));
  rows.first = build_select(builder, is_here, here, rows.first);
  rows.rows = lesser(builder,
                     build_select(builder, is_here, difference(builder, grid->rows.range.hi, row), rows.rows),
                     build_i64(builder, grid->rows.full));
  return fetch_share(builder, &grid->fetches[ROLE_A], &rows, grid->columns.number, spare);
}

// A whole tile is fetched by the last warps, since the cache would drop it again if it came early.
static FetchShare share_of_next_tile(const Grid *grid, Role role, Op *spare) {
  Builder *builder = grid->vectorizer->builder;
  Op *across = side_full_warps(builder, &grid->columns);
  Op *idle = difference(builder, product_of(builder, side_full_warps(builder, &grid->rows), across),
                        fetch_calls(builder, &grid->fetches[role], &grid->next[role]));
  Op *call = sum(builder, product_of(builder, grid->rows.number, across), grid->columns.number);
  return fetch_share(builder, &grid->fetches[role], &grid->next[role],
                     difference(builder, call, greater(builder, idle, build_i64(builder, 0))), spare);
}

// The first row of warps fetches the next slice of a streamed b.
static Op *slice_lookahead(const Grid *grid) {
  Builder *builder = grid->vectorizer->builder;
  Op *is_due = build_binary(builder, OP_EQ, grid->rows.number, build_i64(builder, 0));
  return build_select(builder, both(builder, grid->b.is_streamed, is_due),
                      times(builder, grid->b.stride, SLICE_DEPTH), build_i64(builder, 0));
}

// Only whole warps prefetch, and only they are worth a second form for a packed b.
static void grid_call(const Grid *grid, Warp warp, WarpArguments arguments) {
  Builder *builder = grid->vectorizer->builder;
  warp.b_is_strided = grid->b.stride != NULL;
  if (warp.block.rows < grid->rows.full || warp.block.columns < grid->columns.full) {
    warp_call(grid->vectorizer, &warp, arguments);
    return;
  }
  for (Branch branch = branch_on(builder, grid->b.in_place); branch_next(&branch);) {
    warp.b_is_strided = warp.looks_ahead = branch.is_taken;
    if (branch.is_taken) arguments.ahead = slice_lookahead(grid);
    for (int role = ROLE_A; !branch.is_taken && role <= ROLE_B; role++) {
      warp.fetched_lines[role] = grid->fetches[role].lines;
      if (!warp.fetched_lines[role]) continue;
      arguments.fetches[role] = role == ROLE_A && grid->a_now.first
                                    ? share_of_next_rows(grid, arguments.b)
                                    : share_of_next_tile(grid, role, arguments.b);
    }
    warp_call(grid->vectorizer, &warp, arguments);
  }
}

// One row of warps, each of `height` instructions.
static void grid_row(Grid *grid, int height) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  Op *row = side_piece_position(builder, &grid->rows, height);
  Warp warp = grid->warp;
  warp.block.rows = height;
  WarpArguments arguments = {.b_stride = grid->b.stride,
                             .clear = grid->clear,
                             .adds_bias = grid->bias.is_added,
                             .result_stride = grid->result.strides[0]};
  arguments.steps = quotient(builder, difference(builder, grid->depth.hi, grid->depth.lo),
                             warp.step_depths * warp.intrinsic->k);
  for (int i = 0; i < warp_a_addresses(&warp); i++)
    arguments.a[i] = warp.a ? pack_address(vectorizer, grid->gemm->operands[ROLE_A], row, grid->depth.lo)
                            : rows_address(vectorizer, &grid->a_rows, plus(builder, row, i));

  side_loop(builder, &grid->columns);
  for (int width = grid->columns.full; width; width = piece_after(width)) {
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->columns, width));
         branch_next(&branch);) {
      if (!branch.is_taken) continue;
      warp.block.columns = width;
      Op *column = side_piece_position(builder, &grid->columns, width);
      arguments.b = panels_address(vectorizer, &grid->b, grid->depth.lo, column);
      arguments.c =
          matrix_address(builder, &vectorizer->storage[grid->gemm->operands[ROLE_C]->id], row, column);
      arguments.result = matrix_address(builder, &grid->result, row, column);
      if (warp.has_bias) arguments.bias = build_offset(builder, grid->bias.first, column);
      grid_call(grid, warp, arguments);
    }
  }
  builder_leave(builder);
}

// Enters a loop over slices of the depth, and narrows the grid to one. Only a streamed b has several.
static void slices_enter(Grid *grid) {
  Builder *builder = grid->vectorizer->builder;
  Interval whole = grid->depth;
  grid->depth = parts_enter(builder, whole, grid->b.is_streamed,
                            int_round_up(SLICE_DEPTH, grid->warp.step_depths * grid->warp.intrinsic->k),
                            distribution_extent(grid->warp.b, 0));
  panels_pack(grid->vectorizer, &grid->b, grid->depth);
  grid->a_rows.depth = grid->depth;
  Op *is_first = build_binary(builder, OP_EQ, grid->depth.lo, whole.lo);
  grid->clear = both(builder, grid->clear, is_first);
  if (grid->bias.first) grid->bias.is_added = both(builder, grid->bias.is_added, is_first);

  const Storage *c = &grid->vectorizer->storage[grid->gemm->operands[ROLE_C]->id];
  Op *is_last = build_binary(builder, OP_EQ, grid->depth.hi, whole.hi);
  grid->result.pointer = build_select(builder, is_last, grid->result.pointer, c->pointer);
  grid->result.strides[0] = build_select(builder, is_last, grid->result.strides[0], c->strides[0]);
}

static void grid_emit(Grid *grid) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  grid->b = panels_place(vectorizer, grid->gemm, grid->rows.range, (Box){{grid->depth, grid->columns.range}});
  if (!grid->warp.a) {
    grid->a_rows = rows_place_by_warps(vectorizer, grid->gemm, grid->rows.range, grid->depth);
    if (!grid->a_rows.gathered) op_is_integer(grid->a_rows.stride, &grid->warp.a_stride);
  }
  fetches_plan(grid);

  if (grid->b.is_deferred) slices_enter(grid);
  // All the rows take a panel of a slice while it is still in the nearest cache.
  if (grid->b.stride)
    grid->columns.range =
        parts_enter(builder, grid->columns.range, both(builder, grid->b.is_streamed, grid->b.in_place),
                    grid->columns.unit * grid->columns.full, grid->columns.extent + grid->columns.unit);
  side_loop(builder, &grid->rows);
  if (!grid->warp.a)
    rows_enter(vectorizer, &grid->a_rows,
               (Interval){grid->rows.position, sum(builder, grid->rows.position, grid->rows.count)});
  for (int height = grid->rows.full; height; height = piece_after(height))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->rows, height));
         branch_next(&branch);)
      if (branch.is_taken) grid_row(grid, height);
  builder_leave(builder);
  if (grid->b.stride) builder_leave(builder);
  if (grid->b.is_deferred) builder_leave(builder);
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
               .step_depths = product->step_depths},
      .rows = {.range = rows, .extent = c->type.extents[0], .unit = intrinsic->m, .full = product->warp_rows},
      .columns = {.range = columns,
                  .extent = c->type.extents[1],
                  .unit = intrinsic->n,
                  .full = product->warp_columns},
      .depth = interval_rounded_out(builder, reach.depth, product->step_depths * intrinsic->k)};
  op_is_integer(storage->strides[0], &grid.warp.c_stride);
  grid.bias = bias_apply(vectorizer, gemm, reach.is_complete);
  grid.warp.has_bias = grid.bias.first != NULL;
  if (grid.warp.has_bias) grid.clear = grid.bias.clear;
  grid.warp.has_result = handover_redirect(vectorizer, gemm, reach.is_complete, &grid.result);
  for (Branch branch = branch_on(builder, reach.has_work); branch_next(&branch);)
    if (branch.is_taken) grid_emit(&grid);
}
