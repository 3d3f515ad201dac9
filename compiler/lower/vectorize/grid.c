#include "lower/vectorize/grid.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"

Reach product_reach(Vectorizer *vectorizer, const Op *gemm, bool warps_can_clear) {
  Builder *builder = vectorizer->builder;
  Op *c = gemm->operands[ROLE_C];
  const Storage *storage = &vectorizer->storage[c->id];
  Box a = tile_support(vectorizer, gemm->operands[ROLE_A]);
  Box b = tile_support(vectorizer, gemm->operands[ROLE_B]);
  if (gemm->code == OP_GEMM_SP)
    a.axes[1] = (Interval){times(builder, a.axes[1].lo, GROUP_DEPTH / GROUP_KEPT),
                           times(builder, a.axes[1].hi, GROUP_DEPTH / GROUP_KEPT)};
  Interval rows = interval_intersect(builder, storage->wanted.axes[0], a.axes[0], c->type.extents[0]);
  Interval columns = interval_intersect(builder, storage->wanted.axes[1], b.axes[1], c->type.extents[1]);
  Interval depth = interval_intersect(builder, a.axes[1], b.axes[0], gemm->operands[ROLE_B]->type.extents[0]);
  Op *has_work =
      both(builder, is_below(builder, depth.lo, depth.hi),
           both(builder, is_below(builder, rows.lo, rows.hi), is_below(builder, columns.lo, columns.hi)));

  // The warps clear what they reach, which leaves out whatever the operands' padding let them skip.
  Op *clear = vectorize_scalar(vectorizer, gemm->operands[3]);
  Op *reach_all = both(builder, interval_covers(builder, rows, storage->wanted.axes[0]),
                       interval_covers(builder, columns, storage->wanted.axes[1]));
  Op *is_complete = both(builder, has_work, reach_all);
  Op *warps_clear = both(builder, is_complete, build_bool(builder, warps_can_clear));
  for (Branch branch = branch_on(builder, both(builder, clear, build_unary(builder, OP_NOT, warps_clear)));
       branch_next(&branch);)
    if (branch.is_taken) vectorize_zeros(vectorizer, c);
  return (Reach){rows, columns, depth, has_work, is_complete, clear};
}

int64_t side_warps(const Side *side) {
  return int_ceil_div(side->extent, side->unit * side->full);
}

Op *side_full_warps(Builder *builder, const Side *side) {
  return quotient(builder, plus(builder, difference(builder, side->range.hi, side->range.lo), side->unit - 1),
                  side->unit * side->full);
}

static void side_move(Builder *builder, Side *side, Op *position) {
  side->position = position;
  side->number = quotient(builder, difference(builder, position, side->range.lo), side->unit * side->full);
  Op *left = quotient(builder, plus(builder, difference(builder, side->range.hi, position), side->unit - 1),
                      side->unit);
  side->count = lesser(builder, left, build_i64(builder, side->full));
}

void side_loop(Builder *builder, Side *side) {
  Op *span = build_i64(builder, side->unit * side->full);
  side_move(builder, side, build_coarse_for(builder, side->range.lo, side->range.hi, span));
}

void side_move_to_warp(Builder *builder, Side *side, Op *number) {
  side_move(builder, side, sum(builder, side->range.lo, times(builder, number, side->unit * side->full)));
  side->number = number;
}

void side_loop_whole(Builder *builder, Side *side, Op *first) {
  side_move_to_warp(builder, side,
                    build_coarse_for(builder, first, side_full_warps(builder, side), build_i64(builder, 1)));
}

Op *side_has_piece(Builder *builder, const Side *side, int size) {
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

int piece_after(int size) {
  return (int)int_power_of_two_above(size) / 2;
}

Op *side_piece_position(Builder *builder, const Side *side, int size) {
  return sum(builder, side->position, times(builder, side_piece_start(builder, side, size), side->unit));
}

Interval parts_enter(Builder *builder, Interval range, Op *length) {
  Op *start = build_coarse_for(builder, range.lo, range.hi, length);
  return (Interval){start, lesser(builder, sum(builder, start, length), range.hi)};
}

Op *pack_address(Vectorizer *vectorizer, const Op *distribute, Op *row, Op *column) {
  Builder *builder = vectorizer->builder;
  Op *offset = sum(builder, pack_offset(builder, distribute->as.distribution, 0, row),
                   pack_offset(builder, distribute->as.distribution, 1, column));
  return build_offset(builder, vectorizer->storage[distribute->id].pointer, offset);
}

Op *matrix_address(Builder *builder, const Storage *matrix, Op *row, Op *column) {
  return build_offset(
      builder, build_offset(builder, matrix->pointer, product_of(builder, row, matrix->strides[0])), column);
}
