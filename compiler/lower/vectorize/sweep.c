#include "lower/vectorize/sweep.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/kept.h"
#include "lower/vectorize/panels.h"

// A panel is shallower for a few warps, which wait on memory: its rows are then few enough for the
// processor's prefetcher to follow. Many warps would lose more by moving their sums.
enum { DEPTH_FOR_ONE = 32, DEPTH_FOR_FEW = 64, FEW_WARPS = 8 };

typedef struct Sweep {
  Grid grid;
  Storage source;
  Stream next_tile;
  Interval whole_depth;
  Op *slice_depth;
  Op *copy;
  Op *warps; // down a panel, with the edge as one
  Op *share; // the rows that each of them prefetches

  // Of the current panel:
  Op *panel, *next_panel;
  Op *next_rows;
} Sweep;

static bool takes_rows_of_b(const Product *product) {
  const Intrinsic *intrinsic = product->intrinsic;
  const IntrinsicOperand *b = &intrinsic->operands[ROLE_B];
  return product->k_pack == 1 && intrinsic->k == 1 && !b->load &&
         distribution_lane_run(&b->layout, 1) == intrinsic->n &&
         distribution_holders(&b->layout, HOLDER_LANE) == intrinsic->n;
}

static const Op *source_load(const Grid *grid) {
  const Op *tile = grid->gemm->operands[ROLE_B]->operands[0];
  return tile->code == OP_CONVERT ? tile->operands[0] : tile;
}

static bool converts(const Grid *grid) {
  return source_load(grid)->type.element != grid->gemm->operands[ROLE_B]->type.element;
}

static int64_t panel_columns(const Grid *grid) {
  return grid->columns.unit * grid->columns.full;
}

// Rows of a that may have to be packed are left to the other walk, unless they always are.
static bool packs_a(const Grid *grid) {
  return !grid->warp.a && op_equals(grid->a_rows.in_place, 0);
}

Op *sweep_condition(const Grid *grid) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  const Op *b = grid->gemm->operands[ROLE_B];
  if (!distribute_is_deferred(vectorizer, b) || !takes_rows_of_b(grid->gemm->as.product) ||
      source_load(grid)->code != OP_LOAD)
    return build_bool(builder, false);

  // Only warps of the full width convert.
  Interval columns = interval_rounded_out(builder, grid->columns.range,
                                          converts(grid) ? panel_columns(grid) : grid->columns.unit);
  Bounds bounds = region_bounds(vectorizer, source_load(grid)->operands[0]);
  Op *sweeps = both(builder, interval_covers(builder, bounds.box.axes[0], grid->depth),
                    both(builder, interval_covers(builder, bounds.box.axes[1], columns), bounds.exists));
  if (converts(grid))
    sweeps = both(builder, sweeps,
                  is_below(builder, columns.hi, plus(builder, grid->columns.range.hi, grid->columns.unit)));
  if (!grid->warp.a && !packs_a(grid)) sweeps = both(builder, sweeps, grid->a_rows.in_place);
  const Kept *kept = vectorizer->storage[b->id].kept;
  return kept ? both(builder, sweeps, build_unary(builder, OP_NOT, kept_pays(vectorizer, kept))) : sweeps;
}

// Equal slices, whose panels leave a quarter of the cache to a and c.
static int64_t deepest_slice(const Grid *grid) {
  int64_t depth = distribution_extent(grid->warp.b, 0);
  int64_t bytes = depth * panel_columns(grid) * element_bytes(grid->gemm->operands[ROLE_B]->type.element);
  int64_t slices = int_ceil_div(bytes, int_max(grid->vectorizer->lowering->target->l1_bytes * 3 / 4, 1));
  return int_round_up(int_ceil_div(depth, slices), grid_step_depth(grid));
}

static Op *slice_depth(const Sweep *sweep) {
  Builder *builder = sweep->grid.vectorizer->builder;
  int64_t most = deepest_slice(&sweep->grid), step = grid_step_depth(&sweep->grid);
  Op *for_few = build_select(builder, is_at_most(builder, sweep->warps, build_i64(builder, 1)),
                             build_i64(builder, int_min(int_round_up(DEPTH_FOR_ONE, step), most)),
                             build_i64(builder, int_min(int_round_up(DEPTH_FOR_FEW, step), most)));
  return build_select(builder, is_at_most(builder, sweep->warps, build_i64(builder, FEW_WARPS)), for_few,
                      build_i64(builder, most));
}

// The next panel is beside this one, or else the first of the next slice, or else of the next tile.
static void next_panel_find(Sweep *sweep) {
  const Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  Op *rows = build_i64(builder, 0);
  Op *first = sweep->source.pointer;
  if (sweep->next_tile.first) {
    rows = sweep->next_tile.rows;
    first = build_pointer_cast(builder, sweep->next_tile.first, first->type.element);
  }
  Op *column = plus(builder, grid->columns.position, panel_columns(grid));
  Op *is_beside = is_below(builder, column, grid->columns.range.hi);
  Op *row = build_select(builder, is_beside, grid->depth.lo, grid->depth.hi);
  Op *is_here = is_below(builder, row, sweep->whole_depth.hi);
  Op *here = matrix_address(builder, &sweep->source, row,
                            build_select(builder, is_beside, column, grid->columns.range.lo));
  rows = build_select(builder, is_here, difference(builder, sweep->whole_depth.hi, row), rows);
  sweep->next_panel = build_select(builder, is_here, here, first);
  sweep->next_rows = lesser(builder, rows, sweep->slice_depth);
}

static void call_look_ahead(WarpCall *call, Op *first, Op *stride, Op *rows) {
  call->warp.looks_ahead = true;
  call->arguments.ahead = first;
  call->arguments.ahead_stride = stride;
  call->arguments.rows_ahead = rows;
}

static void call_read_rows(WarpCall *call, Op *first, Op *stride) {
  call->warp.b_is_strided = true;
  call->warp.b_source = first->type.element;
  call->arguments.b = first;
  call->arguments.b_stride = stride;
}

static bool is_whole(const Grid *grid, const WarpCall *call) {
  return call->warp.block.rows == grid->rows.full && call->warp.block.columns == grid->columns.full;
}

void sweep_lend_warp(const Grid *grid, WarpCall *call) {
  if (is_whole(grid, call)) return;
  Builder *builder = grid->vectorizer->builder;
  Op *zero = build_i64(builder, 0);
  call_read_rows(call, call->arguments.b, build_i64(builder, panel_columns(grid)));
  if (call->warp.block.columns == grid->columns.full) call_look_ahead(call, call->arguments.b, zero, zero);
}

// A narrow panel has no copy, and neither has one with no whole warp.
static void sweep_call(const Sweep *sweep, int height, int width) {
  const Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  Op *stride = sweep->source.strides[0];
  WarpCall call = grid_take_rows(grid, height);
  grid_take_columns(grid, &call, width);
  Op *is_first = build_binary(builder, OP_EQ, grid->rows.number, build_i64(builder, 0));
  if (width == grid->columns.full) {
    Op *done = product_of(builder, grid->rows.number, sweep->share);
    call_look_ahead(&call, build_offset(builder, sweep->next_panel, product_of(builder, done, stride)),
                    stride, lesser(builder, difference(builder, sweep->next_rows, done), sweep->share));
  }
  if (!is_whole(grid, &call)) {
    Op *reads_source = width < grid->columns.full || converts(grid) ? build_bool(builder, true) : is_first;
    call_read_rows(&call, build_select(builder, reads_source, sweep->panel, sweep->copy),
                   build_select(builder, reads_source, stride, build_i64(builder, panel_columns(grid))));
    warp_call(grid->vectorizer, &call.warp, call.arguments);
    return;
  }
  for (Branch branch = branch_on(builder, is_first); branch_next(&branch);) {
    WarpCall own = call;
    own.arguments.b = own.arguments.b_copy = sweep->copy;
    own.warp.copies_b = branch.is_taken;
    if (branch.is_taken) call_read_rows(&own, sweep->panel, stride);
    warp_call(grid->vectorizer, &own.warp, own.arguments);
  }
}

static void sweep_panel(Sweep *sweep, int width) {
  Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  sweep->panel = matrix_address(builder, &sweep->source, grid->depth.lo,
                                side_piece_position(builder, &grid->columns, width));
  if (width == grid->columns.full) next_panel_find(sweep);
  side_loop_whole(builder, &grid->rows);
  sweep_call(sweep, grid->rows.full, width);
  builder_leave(builder);
  side_take_edge(builder, &grid->rows);
  for (int height = piece_after(grid->rows.full); height; height = piece_after(height))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->rows, height));
         branch_next(&branch);)
      if (branch.is_taken) sweep_call(sweep, height, width);
}

void sweep_emit(Grid whole) {
  Vectorizer *vectorizer = whole.vectorizer;
  Builder *builder = vectorizer->builder;
  const Op *b = whole.gemm->operands[ROLE_B];
  Sweep sweep = {
      .grid = whole,
      .next_tile = stream_of_next_tile(vectorizer, source_load(&whole), 0),
      .whole_depth = whole.depth,
      .copy = storage_allocate(vectorizer, b->type.element, deepest_slice(&whole) * panel_columns(&whole))};
  Grid *grid = &sweep.grid;
  region_layout(vectorizer, source_load(grid)->operands[0], &sweep.source);
  int64_t span = grid->rows.unit * grid->rows.full;
  sweep.warps = quotient(
      builder, plus(builder, difference(builder, grid->rows.range.hi, grid->rows.range.lo), span - 1), span);
  sweep.slice_depth = slice_depth(&sweep);
  sweep.share =
      plus(builder, build_unsigned(builder, OP_DIV, plus(builder, sweep.slice_depth, -1), sweep.warps), 1);

  grid_enter_slices(grid, sweep.slice_depth);
  if (packs_a(grid)) rows_place(vectorizer, &grid->a_rows, grid->rows.range);
  side_loop(builder, &grid->columns);
  for (int width = grid->columns.full; width; width = converts(grid) ? 0 : piece_after(width))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->columns, width));
         branch_next(&branch);)
      if (branch.is_taken) sweep_panel(&sweep, width);
  builder_leave(builder);
  builder_leave(builder);
}
