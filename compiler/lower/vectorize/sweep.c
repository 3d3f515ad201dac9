#include "lower/vectorize/sweep.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/kept.h"
#include "lower/vectorize/panels.h"

// A panel is shallower for a few warps, which wait on memory: its rows are then few enough for the
// processor's prefetcher to follow. Many warps would lose more by moving their sums.
enum { DEPTH_FOR_ONE = 32, DEPTH_FOR_FEW = 64, FEW_WARPS = 8 };

enum { PAGE_BYTES = 4096, MOST_STREAMS = 8 };

// The first cache's prefetcher follows rows that lie this close. If the second cache holds them as they lie,
// they need no copy, and the sums stay in registers for the whole depth. Many warps still repay the copy of
// a panel that is a small part of its rows.
enum { CLOSE_ROW_BYTES = 1024, CLOSE_ROW_PANELS = 4 };

typedef struct Sweep {
  Grid grid;
  Storage source;
  Stream next_tile;
  Interval whole_depth;
  Op *slice_depth;
  Op *copy, *is_copied;
  Op *is_single_row; // and wide enough for sweep_single_row
  Op *warps;         // down a panel, with the edge as one
  RowList a_list;    // if its rows are gathered
  Op *panel;         // the current one, in the source
  LookAhead ahead;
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

static Op *rows_lie_beyond(const Grid *grid, int64_t bytes) {
  Builder *builder = grid->vectorizer->builder;
  Op *stride = stream_of_tile(grid->vectorizer, source_load(grid)).stride;
  int64_t room = grid->vectorizer->lowering->target->l2_bytes / 2;
  int64_t furthest = int_min(bytes, room / distribution_extent(grid->warp.b, 0));
  return is_below(builder, build_i64(builder, furthest), build_unary(builder, OP_ABS, stride));
}

static Op *needs_copy(const Sweep *sweep) {
  const Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  if (converts(grid)) return build_bool(builder, true);
  int64_t panel_bytes = panel_columns(grid) * element_bytes(source_load(grid)->type.element);
  return build_select(builder, is_at_most(builder, sweep->warps, build_i64(builder, FEW_WARPS)),
                      rows_lie_beyond(grid, CLOSE_ROW_BYTES),
                      rows_lie_beyond(grid, int_min(CLOSE_ROW_BYTES, CLOSE_ROW_PANELS * panel_bytes)));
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
  if (!kept) return sweeps;
  Op *is_far = build_unary(builder, OP_NOT, panels_are_near(vectorizer, b));
  return both(builder, sweeps,
              build_unary(builder, OP_NOT, both(builder, kept_pays(vectorizer, kept), is_far)));
}

// In instructions: whole panels, with sums in half of the registers. It is 0 if that is not several, or if a
// single row is a whole warp: that would copy the panels that are left, which are too deep for the copy.
static int single_row_width(const Grid *grid) {
  const Target *target = grid->vectorizer->lowering->target;
  int64_t panel_bytes = panel_columns(grid) * element_bytes(grid->warp.intrinsic->operands[ROLE_C].element);
  int64_t panels = int_min(grid->columns.extent / panel_columns(grid),
                           (int64_t)target->vector_registers / 2 * target->vector_bytes / panel_bytes);
  return panels > 1 && !grid->warp.a && grid->rows.full > 1 ? (int)panels * grid->columns.full : 0;
}

static Op *is_single_row(const Grid *grid) {
  Builder *builder = grid->vectorizer->builder;
  int64_t columns = single_row_width(grid) * grid->columns.unit;
  Op *is_wide = is_at_most(builder, plus(builder, grid->columns.range.lo, columns), grid->columns.range.hi);
  Op *is_single = build_binary(builder, OP_EQ, plus(builder, grid->rows.range.lo, 1), grid->rows.range.hi);
  return both(builder, build_bool(builder, columns > 0), both(builder, is_single, is_wide));
}

// Equal slices, whose panels leave a quarter of the cache to a and c.
static int64_t deepest_slice(const Grid *grid) {
  int64_t depth = distribution_extent(grid->warp.b, 0);
  int64_t bytes = depth * panel_columns(grid) * element_bytes(grid->gemm->operands[ROLE_B]->type.element);
  int64_t slices = int_ceil_div(bytes, int_max(grid->vectorizer->lowering->target->l1_bytes * 3 / 4, 1));
  return int_round_up(int_ceil_div(depth, slices), grid_step_depth(grid));
}

// How a single row reads a b whose rows lie far apart.
typedef struct Streaming {
  int64_t slice_depth, rows_ahead;
} Streaming;

// Memory serves the tile's rows faster whole than in parts, so warps that cannot span them take turns at a
// few. The processor's own prefetcher follows rows as long as a page.
static Streaming single_row_streaming(const Grid *grid) {
  int64_t width = single_row_width(grid) * grid->columns.unit;
  int64_t row_bytes = grid->columns.extent * element_bytes(source_load(grid)->type.element);
  int64_t rows_ahead = int_min(int_ceil_div(PAGE_BYTES, row_bytes), MOST_STREAMS);
  if (width + panel_columns(grid) > grid->columns.extent)
    return (Streaming){distribution_extent(grid->warp.b, 0), rows_ahead};
  return row_bytes >= PAGE_BYTES ? (Streaming){MOST_STREAMS, 0} : (Streaming){rows_ahead, rows_ahead};
}

static Op *slice_depth(const Sweep *sweep) {
  Builder *builder = sweep->grid.vectorizer->builder;
  int64_t most = deepest_slice(&sweep->grid), step = grid_step_depth(&sweep->grid);
  Op *for_few = build_select(builder, is_at_most(builder, sweep->warps, build_i64(builder, 1)),
                             build_i64(builder, int_min(int_round_up(DEPTH_FOR_ONE, step), most)),
                             build_i64(builder, int_min(int_round_up(DEPTH_FOR_FEW, step), most)));
  Op *to_copy = build_select(builder, is_at_most(builder, sweep->warps, build_i64(builder, FEW_WARPS)),
                             for_few, build_i64(builder, most));
  Op *whole = build_i64(builder, distribution_extent(sweep->grid.warp.b, 0));
  int64_t if_far = int_round_up(single_row_streaming(&sweep->grid).slice_depth, step);
  Op *for_single_row = build_select(builder, rows_lie_beyond(&sweep->grid, CLOSE_ROW_BYTES),
                                    build_i64(builder, if_far), whole);
  return build_select(builder, sweep->is_single_row, for_single_row,
                      build_select(builder, sweep->is_copied, to_copy, whole));
}

// The next panel is beside this one, or else the first of the next slice, or else of the next tile.
static void next_panel_find(Sweep *sweep) {
  const Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  Op *rows = build_i64(builder, 0);
  Op *first = sweep->source.pointer;
  if (sweep->next_tile.first) {
    rows = sweep->next_tile.rows;
    first = build_offset(builder, build_pointer_cast(builder, sweep->next_tile.first, first->type.element),
                         grid->columns.range.lo);
  }
  Op *column = plus(builder, grid->columns.position, panel_columns(grid));
  Op *is_beside = is_below(builder, column, grid->columns.range.hi);
  Op *row = build_select(builder, is_beside, grid->depth.lo, grid->depth.hi);
  Op *is_here = is_below(builder, row, sweep->whole_depth.hi);
  Op *here = matrix_address(builder, &sweep->source, row,
                            build_select(builder, is_beside, column, grid->columns.range.lo));
  rows = build_select(builder, is_here, difference(builder, sweep->whole_depth.hi, row), rows);
  sweep->ahead.first = build_select(builder, is_here, here, first);
  sweep->ahead.rows = lesser(builder, rows, sweep->slice_depth);
}

// A run of warps can go down such rows, or down a list.
static bool has_strided_rows(const Grid *grid) {
  return !grid->warp.a && !grid->a_rows.gathered;
}

// A warp that may be alone has to prefetch as fast as it reads. Those of a run take shorter bursts, which do
// not hold up their loads.
static void call_set_b(const Grid *grid, WarpCall *call, Op *first, Op *stride, LookAhead ahead) {
  call->warp.b_source = first->type.element;
  call->arguments.b = first;
  call->arguments.b_stride = stride;
  call->arguments.ahead = ahead;
  if (call->warp.block.columns == grid->columns.full) call->warp.rows_in_a_burst = call->warp.step_depths;
}

static void call_make_run(const Grid *grid, WarpCall *call, Op *count) {
  call->warp.rows_in_a_burst = int_ceil_div(call->warp.rows_in_a_burst, 2);
  call->warp.run = has_strided_rows(grid) ? RUN_DOWN : RUN_NONE;
  call->arguments.count = count;
  call->arguments.a_stride = grid->a_rows.stride;
}

void sweep_lend_warp(const Grid *grid, WarpCall *call) {
  bool is_tall = call->warp.block.rows == grid->rows.full;
  if (is_tall && call->warp.block.columns == grid->columns.full) return;
  Builder *builder = grid->vectorizer->builder;
  Op *b = call->arguments.b, *zero = build_i64(builder, 0);
  call_set_b(grid, call, b, build_i64(builder, panel_columns(grid)), (LookAhead){b, zero, zero, zero});
  if (is_tall) call_make_run(grid, call, build_i64(builder, 1));
}

// `reads_copy` is a constant if the two differ in type.
static WarpCall sweep_call(const Sweep *sweep, int height, int width, Op *reads_copy) {
  const Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  WarpCall call = grid_take_rows(grid, height);
  grid_take_columns(grid, &call, width);
  Op *first = op_equals(reads_copy, true) ? sweep->copy : sweep->panel;
  if (!converts(grid)) first = build_select(builder, reads_copy, sweep->copy, sweep->panel);
  call_set_b(
      grid, &call, first,
      build_select(builder, reads_copy, build_i64(builder, panel_columns(grid)), sweep->source.strides[0]),
      look_ahead_after(builder, sweep->ahead, grid->rows.number));
  return call;
}

static void sweep_first_warp(Sweep *sweep) {
  Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  side_move_to_warp(builder, &grid->rows, build_i64(builder, 0));
  WarpCall call = sweep_call(sweep, grid->rows.full, grid->columns.full, build_bool(builder, false));
  call.warp.copies_b = true;
  call.arguments.b_copy = sweep->copy;
  warp_call(grid->vectorizer, call);
}

static void sweep_whole_warps(Sweep *sweep, int width, Op *has_copy) {
  Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  Op *first = build_convert(builder, has_copy, &element_i64);
  bool is_listed = sweep->a_list.offsets != NULL, is_run = is_listed || has_strided_rows(grid);
  (is_run ? side_move_to_warp : side_loop_whole)(builder, &grid->rows, first);
  WarpCall call =
      sweep_call(sweep, grid->rows.full, width, converts(grid) ? build_bool(builder, true) : has_copy);
  call_make_run(grid, &call, difference(builder, side_full_warps(builder, &grid->rows), first));
  if (is_listed) {
    call.warp.run = RUN_DOWN_LIST;
    call.arguments.a_list = sweep->a_list;
    call.arguments.a_list.offsets = build_offset(builder, sweep->a_list.offsets, grid->rows.position);
  }
  warp_call(grid->vectorizer, call);
  if (!is_run) builder_leave(builder);
}

// A narrow panel has no copy, and neither has one with no whole warp.
static void sweep_panel(Sweep *sweep, int width) {
  Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  Op *no = build_bool(builder, false), *whole_warps = side_full_warps(builder, &grid->rows);
  Op *has_copy = width < grid->columns.full
                     ? no
                     : both(builder, sweep->is_copied, is_below(builder, build_i64(builder, 0), whole_warps));
  sweep->panel = matrix_address(builder, &sweep->source, grid->depth.lo,
                                side_piece_position(builder, &grid->columns, width));
  next_panel_find(sweep);
  for (Branch branch = branch_on(builder, has_copy); branch_next(&branch);)
    if (branch.is_taken) sweep_first_warp(sweep);
  sweep_whole_warps(sweep, width, has_copy);

  side_move_to_warp(builder, &grid->rows, whole_warps);
  for (int height = piece_after(grid->rows.full); height; height = piece_after(height))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->rows, height));
         branch_next(&branch);)
      if (branch.is_taken)
        warp_call(grid->vectorizer, sweep_call(sweep, height, width, converts(grid) ? no : has_copy));
}

// A single row has registers for several panels abreast, and memory serves longer rows faster. This takes
// what it can in that way, and leaves the grid with the other columns.
static void sweep_single_row(Sweep *sweep) {
  Grid *grid = &sweep->grid;
  Builder *builder = grid->vectorizer->builder;
  Grid wide = *grid;
  wide.columns.full = single_row_width(grid);
  wide.columns.range.hi =
      build_select(builder, sweep->is_single_row, grid->columns.range.hi, grid->columns.range.lo);
  side_move_to_warp(builder, &wide.rows, build_i64(builder, 0));
  wide.rows.full = 1;
  side_loop_whole(builder, &wide.columns, build_i64(builder, 0));
  WarpCall call = grid_take_rows(&wide, 1);
  grid_take_columns(&wide, &call, wide.columns.full);
  call.warp.step_depths = 1;
  call.warp.rows_ahead = single_row_streaming(grid).rows_ahead;
  call.warp.b_source = sweep->source.pointer->type.element;
  call.arguments.steps = difference(builder, grid->depth.hi, grid->depth.lo);
  call.arguments.b = matrix_address(builder, &sweep->source, grid->depth.lo, wide.columns.position);
  call.arguments.b_stride = sweep->source.strides[0];
  warp_call(grid->vectorizer, call);
  builder_leave(builder);
  side_move_to_warp(builder, &wide.columns, side_full_warps(builder, &wide.columns));
  grid->columns.range.lo = wide.columns.position;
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
  sweep.is_copied = needs_copy(&sweep);
  sweep.is_single_row = is_single_row(grid);
  sweep.slice_depth = slice_depth(&sweep);
  sweep.ahead.stride = sweep.source.strides[0];
  sweep.ahead.share =
      plus(builder, build_unsigned(builder, OP_DIV, plus(builder, sweep.slice_depth, -1), sweep.warps), 1);

  grid_enter_slices(grid, sweep.slice_depth);
  if (packs_a(grid)) rows_place(vectorizer, &grid->a_rows, grid->rows.range);
  if (grid->a_rows.gathered && !packs_a(grid))
    sweep.a_list = rows_list(vectorizer, &grid->a_rows, grid->rows.range);
  if (!op_equals(sweep.is_single_row, false)) sweep_single_row(&sweep);
  side_loop(builder, &grid->columns);
  for (int width = grid->columns.full; width; width = converts(grid) ? 0 : piece_after(width))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->columns, width));
         branch_next(&branch);)
      if (branch.is_taken) sweep_panel(&sweep, width);
  builder_leave(builder);
  builder_leave(builder);
}
