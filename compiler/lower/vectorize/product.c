// A product runs its warps one after another, a row of them at a time: the few rows of a that they share
// stay in the nearest cache, and packed b streams past. Only the part of c that is wanted and that the
// operands' padding cannot leave unchanged is computed, so an edge tile costs what it holds.
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/warp.h"

enum { CACHE_LINE_BYTES = 64, ROWS_IN_A_CALL = 2 };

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
  Interval depth;                            // in whole steps
  Op *arguments[WARP_STREAMS + MAX_STREAMS]; // of the current warp, if it is whole
} Grid;

// Whether a can be read where it lies, and if so with what layout.
static Op *rows_in_place(Grid *grid, Storage *layout) {
  Builder *builder = grid->vectorizer->builder;
  const Op *a = grid->gemm->operands[ROLE_A];
  if (a->code != OP_LOAD || !region_layout(grid->vectorizer, a->operands[0], layout) ||
      !op_equals(layout->strides[1], 1))
    return build_bool(builder, false);
  Bounds bounds = region_bounds(grid->vectorizer, a->operands[0]);
  Op *is_inside = bounds.exists;
  if (!interval_is_whole(bounds.box.axes[0], grid->rows.extent))
    is_inside = both(builder, is_inside, interval_covers(builder, bounds.box.axes[0], grid->rows.range));
  if (!interval_is_whole(bounds.box.axes[1],
                         distribution_extent(grid->gemm->as.product->distributions[ROLE_A], 1)))
    is_inside = both(builder, is_inside, interval_covers(builder, bounds.box.axes[1], grid->depth));
  return is_inside;
}

// Finds a's rows, and packs them if it must. Says whether they can ever be in place.
static bool rows_place(Grid *grid, Op **pointer, Op **stride) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  Op *a = grid->gemm->operands[ROLE_A];
  const Distribution *distribution = grid->gemm->as.product->distributions[ROLE_A];
  Storage layout = {0};
  Op *in_place = rows_in_place(grid, &layout);
  *pointer = layout.pointer;
  *stride = layout.strides[0];
  if (op_equals(in_place, 1)) return true;

  Op *packed = pack_allocate(vectorizer, a->type.element, distribution);
  for (Branch branch = branch_on(builder, in_place); branch_next(&branch);)
    if (!branch.is_taken)
      vectorize_pack(vectorizer, a, distribution, packed, (Box){{grid->rows.range, grid->depth}},
                     (int64_t[]){1, 1});
  Op *packed_stride = build_i64(builder, distribution_extent(distribution, 1));
  bool is_possible = !op_equals(in_place, 0);
  *pointer = is_possible ? build_select(builder, in_place, *pointer, packed) : packed;
  *stride = is_possible ? build_select(builder, in_place, *stride, packed_stride) : packed_stride;
  return is_possible;
}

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

static void piece_call(Grid *grid, RegisterBlock block) {
  Builder *builder = grid->vectorizer->builder;
  Warp warp = grid->warp;
  warp.block = block;
  if (block.rows != grid->rows.full || block.columns != grid->columns.full) {
    for (int i = 0; i < MAX_STREAMS; i++) warp.stream_bytes[i] = 0;
    warp.stream_count = 0;
  }
  Op *arguments[WARP_STREAMS + MAX_STREAMS];
  for (int i = 0; i < COUNT_OF(arguments); i++) arguments[i] = grid->arguments[i];
  Op *row = side_piece_start(builder, &grid->rows, block.rows);
  Op *column = side_piece_start(builder, &grid->columns, block.columns);
  Op *a_unit = warp.a ? pack_offset(builder, warp.a, 0, build_i64(builder, grid->rows.unit))
                      : arguments[WARP_A_STRIDE];
  Op *b_unit = pack_offset(builder, warp.b, 1, build_i64(builder, grid->columns.unit));
  arguments[WARP_A] = build_offset(builder, arguments[WARP_A], product_of(builder, row, a_unit));
  arguments[WARP_B] = build_offset(builder, arguments[WARP_B], product_of(builder, column, b_unit));
  arguments[WARP_C] = build_offset(builder, arguments[WARP_C],
                                   sum(builder, times(builder, row, grid->rows.unit * warp.c_stride),
                                       times(builder, column, grid->columns.unit)));
  build_op(builder, OP_CALL, (Type){0}, WARP_STREAMS + (int)warp.stream_count, arguments,
           ATTRIBUTE(callee, warp_function(grid->vectorizer, &warp)));
}

static void pieces_call(Grid *grid) {
  Builder *builder = grid->vectorizer->builder;
  for (int rows = grid->rows.full; rows; rows = piece_after(rows))
    for (Branch tall = branch_on(builder, side_has_piece(builder, &grid->rows, rows)); branch_next(&tall);)
      for (int columns = grid->columns.full; tall.is_taken && columns; columns = piece_after(columns))
        for (Branch wide = branch_on(builder, side_has_piece(builder, &grid->columns, columns));
             branch_next(&wide);)
          if (wide.is_taken) piece_call(grid, (RegisterBlock){rows, columns});
}

// Deals a stream's rows among `calls` warps, of which the current one is number `call`.
static void grid_prefetch(Grid *grid, const Stream *stream, int64_t calls, Op *call) {
  Builder *builder = grid->vectorizer->builder;
  Warp *warp = &grid->warp;
  int64_t steps = distribution_extent(warp->b, 0) / (warp->k_pack * warp->intrinsic->k);
  int64_t share = int_min(int_ceil_div(stream->most_rows, calls), ROWS_IN_A_CALL);
  for (int64_t i = 0; i < share; i++) {
    grid->arguments[WARP_STREAMS + warp->stream_count] =
        stream_row(builder, stream, plus(builder, times(builder, call, share), i), grid->arguments[WARP_B]);
    warp->stream_bytes[warp->stream_count++] =
        int_min(int_ceil_div(stream->row_bytes, steps), CACHE_LINE_BYTES);
  }
}

static void grid_prefetch_next_tile(Grid *grid, const Stream *stream) {
  Builder *builder = grid->vectorizer->builder;
  int64_t across = side_warps(&grid->columns);
  grid_prefetch(grid, stream, side_warps(&grid->rows) * across,
                sum(builder, times(builder, grid->rows.number, across), grid->columns.number));
}

static void grid_emit(Grid *grid, Op *clear) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  Op *const *operands = grid->gemm->operands;
  Warp *warp = &grid->warp;
  Op *a = vectorizer->storage[operands[ROLE_A]->id].pointer;
  Op *a_stride = build_i64(builder, 0);
  bool a_in_place = !warp->a && rows_place(grid, &a, &a_stride);
  op_is_integer(a_stride, &warp->a_stride);
  Stream next_a;
  Stream next_b;
  bool has_next_a = !a_in_place && stream_of_next_tile(vectorizer, operands[ROLE_A], &next_a);
  bool has_next_b = stream_of_next_tile(vectorizer, operands[ROLE_B], &next_b);
  a = build_offset(builder, a, warp->a ? pack_offset(builder, warp->a, 1, grid->depth.lo) : grid->depth.lo);
  Op *b = build_offset(builder, vectorizer->storage[operands[ROLE_B]->id].pointer,
                       pack_offset(builder, warp->b, 0, grid->depth.lo));

  side_loop(builder, &grid->rows);
  side_loop(builder, &grid->columns);
  Op *row = grid->rows.position;
  Op *column = grid->columns.position;
  grid->arguments[WARP_A] = build_offset(
      builder, a, warp->a ? pack_offset(builder, warp->a, 0, row) : product_of(builder, row, a_stride));
  grid->arguments[WARP_A_STRIDE] = a_stride;
  grid->arguments[WARP_B] = build_offset(builder, b, pack_offset(builder, warp->b, 1, column));
  grid->arguments[WARP_C] = build_offset(builder, vectorizer->storage[operands[ROLE_C]->id].pointer,
                                         sum(builder, times(builder, row, warp->c_stride), column));
  grid->arguments[WARP_STEPS] = quotient(builder, difference(builder, grid->depth.hi, grid->depth.lo),
                                         warp->k_pack * warp->intrinsic->k);
  grid->arguments[WARP_CLEAR] = clear;
  if (a_in_place && region_root(operands[ROLE_A]->operands[0])->code != OP_LOCAL) {
    Op *below = build_offset(builder, grid->arguments[WARP_A], times(builder, a_stride, grid->rows.full));
    Op *left = plus(builder, difference(builder, grid->rows.range.hi, row), -grid->rows.full);
    Stream next_rows =
        stream_of_rows(builder, below, a_stride, lesser(builder, left, build_i64(builder, grid->rows.full)),
                       grid->rows.full, operands[ROLE_A]->type.extents[1]);
    grid_prefetch(grid, &next_rows, side_warps(&grid->columns), grid->columns.number);
  }
  if (has_next_a) grid_prefetch_next_tile(grid, &next_a);
  if (has_next_b) grid_prefetch_next_tile(grid, &next_b);
  pieces_call(grid);
  builder_leave(builder);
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
  Op *warps_clear =
      both(builder, both(builder, has_work, reach_all), build_bool(builder, warp_can_clear(intrinsic)));
  for (Branch branch = branch_on(builder, both(builder, clear, build_unary(builder, OP_NOT, warps_clear)));
       branch_next(&branch);)
    if (branch.is_taken) vectorize_zeros(vectorizer, c);

  // A pack has whole warps from its start; rows can be taken from anywhere.
  if (!product->reads_rows) rows.lo = rounded_down(builder, rows.lo, product->warp_rows * intrinsic->m);
  columns.lo = rounded_down(builder, columns.lo, product->warp_columns * intrinsic->n);
  Grid grid = {
      .vectorizer = vectorizer,
      .gemm = gemm,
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
  for (Branch branch = branch_on(builder, has_work); branch_next(&branch);)
    if (branch.is_taken) grid_emit(&grid, clear);
}
