#include "lower/vectorize/bounds.h"

#include "lower/axes.h"
#include "lower/vectorize/arithmetic.h"

typedef struct Window {
  Op *start, *count, *step;
} Window;

// How many of a window's first positions come before it passes `bound`. Between two i64 values the
// distance always fits a u64, which is why nothing here overflows.
static Op *positions_before(Builder *builder, Window window, Op *is_backward, Op *bound) {
  Op *zero = build_i64(builder, 0);
  Op *is_before = build_select(builder, is_backward, is_at_most(builder, bound, window.start),
                               is_below(builder, window.start, bound));
  Op *room = build_select(builder, is_backward, difference(builder, window.start, bound),
                          plus(builder, difference(builder, bound, window.start), -1));
  Op *steps = op_equals(window.step, 1)
                  ? room
                  : unsigned_binary(builder, OP_DIV, room, build_unary(builder, OP_ABS, window.step));
  Op *count = unsigned_binary(builder, OP_MIN, plus(builder, steps, 1), window.count);
  count = build_select(builder, build_binary(builder, OP_EQ, window.step, zero), window.count, count);
  return build_select(builder, is_before, count, zero);
}

static Interval window_range(Vectorizer *vectorizer, Subscript subscript, Interval parent) {
  Builder *builder = vectorizer->builder;
  Window window = {vectorize_scalar(vectorizer, subscript.start),
                   vectorize_scalar(vectorizer, subscript.count),
                   vectorize_scalar(vectorizer, subscript.step)};
  Op *is_backward = is_below(builder, window.step, build_i64(builder, 0));
  Op *entry = build_select(builder, is_backward, parent.hi, parent.lo);
  Op *exit = build_select(builder, is_backward, parent.lo, parent.hi);
  return (Interval){positions_before(builder, window, is_backward, entry),
                    positions_before(builder, window, is_backward, exit)};
}

// From 0, one unsigned comparison makes both tests.
static Op *interval_holds(Builder *builder, Interval range, Op *position) {
  if (op_equals(range.lo, 0))
    return is_below(builder, build_convert(builder, position, &element_u64),
                    build_convert(builder, range.hi, &element_u64));
  return both(builder, is_at_most(builder, range.lo, position), is_below(builder, position, range.hi));
}

Bounds region_bounds(Vectorizer *vectorizer, const Op *region) {
  Builder *builder = vectorizer->builder;
  Bounds bounds = {.exists = build_bool(builder, true), .box = box_whole(builder, region->type)};
  if (region->code != OP_VIEW) {
    for (int axis = 0; region->code != OP_LOCAL && axis < region->type.rank; axis++)
      bounds.box.axes[axis].hi =
          vectorize_scalar(vectorizer, region->operands[(region->code == OP_BUFFER) + axis]);
    return bounds;
  }
  Bounds parent = region_bounds(vectorizer, region->operands[0]);
  bounds.exists = parent.exists;
  Interval *own = bounds.box.axes;
  for (int axis = 0; axis < region->operands[0]->type.rank; axis++) {
    Subscript subscript = view_subscript(region, axis);
    Interval range = parent.box.axes[axis];
    if (subscript.kind == SUBSCRIPT_WINDOW) {
      *own++ = window_range(vectorizer, subscript, range);
    } else if (subscript.kind == SUBSCRIPT_GATHER) {
      Bounds positions = region_bounds(vectorizer, subscript.start);
      for (int i = 0; i < subscript.start->type.rank; i++) *own++ = positions.box.axes[i];
    } else {
      Op *position = vectorize_scalar(vectorizer, subscript.start);
      bounds.exists = both(builder, bounds.exists, interval_holds(builder, range, position));
    }
  }
  return bounds;
}

bool region_layout(Vectorizer *vectorizer, const Op *region, Storage *layout) {
  Builder *builder = vectorizer->builder;
  Storage parent = vectorizer->storage[region->id];
  *layout = parent;
  if (region->code != OP_VIEW) return true;
  if (!region_layout(vectorizer, region->operands[0], &parent)) return false;
  Op *offset = build_i64(builder, 0);
  Op **stride = layout->strides;
  for (int axis = 0; axis < region->operands[0]->type.rank; axis++) {
    Subscript subscript = view_subscript(region, axis);
    if (subscript.kind == SUBSCRIPT_GATHER) return false;
    offset = sum(builder, offset,
                 product_of(builder, vectorize_scalar(vectorizer, subscript.start), parent.strides[axis]));
    if (subscript.kind == SUBSCRIPT_WINDOW)
      *stride++ = product_of(builder, vectorize_scalar(vectorizer, subscript.step), parent.strides[axis]);
  }
  layout->pointer = build_offset(builder, parent.pointer, offset);
  return true;
}

bool load_pads_with_zeros(const Op *load) {
  return load->operands[1]->code == OP_CONSTANT && load->operands[1]->as.bits == 0;
}

Box tile_support(Vectorizer *vectorizer, const Op *tile) {
  Builder *builder = vectorizer->builder;
  Box box = box_whole(builder, tile->type);
  if (tile->code == OP_LOAD && load_pads_with_zeros(tile)) {
    Bounds bounds = region_bounds(vectorizer, tile->operands[0]);
    box = bounds.box;
    for (int axis = 0; axis < tile->type.rank; axis++)
      box.axes[axis].hi = build_select(builder, bounds.exists, box.axes[axis].hi, box.axes[axis].lo);
  } else if (tile->code == OP_CONVERT || tile->code == OP_BITCAST || tile->code == OP_DISTRIBUTE ||
             op_is_rearrangement(tile)) {
    Box source = tile_support(vectorizer, tile->operands[0]);
    for (int axis = 0; axis < tile->type.rank; axis++)
      if (op_same_axis(tile, axis) >= 0) box.axes[axis] = source.axes[op_same_axis(tile, axis)];
  }
  return box;
}
