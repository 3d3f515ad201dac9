// Shorthand for arithmetic on positions, which are i64 scalars.
#pragma once

#include "lower/counting.h"
#include "lower/vectorize/vectorizer.h"
#include "support/integers.h"

static inline Op *sum(Builder *builder, Op *a, Op *b) {
  return build_binary(builder, OP_ADD, a, b);
}
static inline Op *difference(Builder *builder, Op *a, Op *b) {
  return build_binary(builder, OP_SUB, a, b);
}
static inline Op *product_of(Builder *builder, Op *a, Op *b) {
  return build_binary(builder, OP_MUL, a, b);
}
static inline Op *lesser(Builder *builder, Op *a, Op *b) {
  return build_binary(builder, OP_MIN, a, b);
}
static inline Op *greater(Builder *builder, Op *a, Op *b) {
  return build_binary(builder, OP_MAX, a, b);
}
static inline Op *is_below(Builder *builder, Op *a, Op *b) {
  return build_binary(builder, OP_LT, a, b);
}
static inline Op *is_at_most(Builder *builder, Op *a, Op *b) {
  return build_binary(builder, OP_LE, a, b);
}
static inline Op *both(Builder *builder, Op *a, Op *b) {
  return build_binary(builder, OP_AND, a, b);
}
static inline Op *plus(Builder *builder, Op *a, int64_t b) {
  return sum(builder, a, build_i64(builder, b));
}
static inline Op *times(Builder *builder, Op *a, int64_t b) {
  return product_of(builder, a, build_i64(builder, b));
}

// These are for values that are not negative.
static inline Op *quotient(Builder *builder, Op *a, int64_t b) {
  return b == 1 ? a : build_unsigned(builder, OP_DIV, a, build_i64(builder, b));
}
static inline Op *modulo(Builder *builder, Op *a, int64_t b) {
  return build_unsigned(builder, OP_MOD, a, build_i64(builder, b));
}
static inline Op *rounded_down(Builder *builder, Op *a, int64_t b) {
  return times(builder, quotient(builder, a, b), b);
}
static inline Op *rounded_up(Builder *builder, Op *a, int64_t b) {
  return rounded_down(builder, plus(builder, a, b - 1), b);
}

static inline Interval interval_whole(Builder *builder, int64_t extent) {
  return (Interval){build_i64(builder, 0), build_i64(builder, extent)};
}
static inline bool interval_is_whole(Interval range, int64_t extent) {
  return op_equals(range.lo, 0) && op_equals(range.hi, extent);
}

static inline Interval interval_intersect(Builder *builder, Interval a, Interval b, int64_t extent) {
  if (interval_is_whole(a, extent)) return b;
  return interval_is_whole(b, extent) ? a
                                      : (Interval){greater(builder, a.lo, b.lo), lesser(builder, a.hi, b.hi)};
}

static inline Op *interval_covers(Builder *builder, Interval outer, Interval inner) {
  return both(builder, is_at_most(builder, outer.lo, inner.lo), is_at_most(builder, inner.hi, outer.hi));
}

static inline Interval interval_rounded_out(Builder *builder, Interval range, int64_t grain) {
  return (Interval){rounded_down(builder, range.lo, grain), rounded_up(builder, range.hi, grain)};
}

static inline Box box_whole(Builder *builder, Type shape) {
  Box box = {0};
  for (int axis = 0; axis < shape.rank; axis++) box.axes[axis] = interval_whole(builder, shape.extents[axis]);
  return box;
}

// An `if` that leaves nothing behind when its condition is a constant:
//   for (Branch branch = branch_on(builder, condition); branch_next(&branch);) ... branch.is_taken ...
// runs its body for the true side and then the false one, each in its block, or only for the side that is.
typedef struct Branch {
  Builder *builder;
  Op *condition;
  int sides_done;
  bool is_taken;
} Branch;

static inline Branch branch_on(Builder *builder, Op *condition) {
  return (Branch){.builder = builder, .condition = condition};
}

static inline bool branch_next(Branch *branch) {
  int side = branch->sides_done++;
  if (branch->condition->code == OP_CONSTANT) {
    branch->is_taken = branch->condition->as.bits != 0;
    return side == 0;
  }
  branch->is_taken = side == 0;
  if (side == 0)
    build_if(branch->builder, branch->condition);
  else if (side == 1)
    build_else(branch->builder);
  else
    builder_leave(branch->builder);
  return side < 2;
}
