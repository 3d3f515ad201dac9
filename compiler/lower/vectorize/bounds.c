#include "lower/vectorize/bounds.h"

#include "ir/formula.h"
#include "ir/scalar.h"
#include "lower/axes.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/share.h"

#include <string.h>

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
                  : build_unsigned(builder, OP_DIV, room, build_unary(builder, OP_ABS, window.step));
  Op *count = build_unsigned(builder, OP_MIN, plus(builder, steps, 1), window.count);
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
  bounds.box = share_of_region(vectorizer, region, bounds.box);
  return bounds;
}

bool region_layout(Vectorizer *vectorizer, const Op *region, Storage *layout) {
  Builder *builder = vectorizer->builder;
  Storage parent = vectorizer->storage[region->id];
  *layout = parent;
  if (region->code != OP_VIEW) return !region_field_bits(region);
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

// What a tile is outside a box, if that is one value that is known now.
typedef struct Margin {
  bool is_known, is_everywhere;
  uint64_t bits;
  Box box;
} Margin;

static Margin tile_margin(Vectorizer *vectorizer, const Op *tile);

static Margin region_margin(Vectorizer *vectorizer, const Op *region, uint64_t bits) {
  Bounds bounds = region_bounds(vectorizer, region);
  Interval *axes = bounds.box.axes;
  for (int axis = 0; axis < region->type.rank; axis++)
    axes[axis].hi = build_select(vectorizer->builder, bounds.exists, axes[axis].hi, axes[axis].lo);
  return (Margin){.is_known = true, .bits = bits, .box = bounds.box};
}

// This is how padding is still zero after it has been decoded. The operands must agree on the box.
static Margin elementwise_margin(Vectorizer *vectorizer, const Op *tile) {
  Margin margin = {0};
  uint64_t bits[MAX_FORMULA_OPERANDS] = {0};
  for (int i = 0; i < tile->operand_count; i++) {
    if (tile->code == OP_SELECT && i == (bits[0] ? 2 : 1)) continue;
    Margin operand = tile_margin(vectorizer, tile->operands[i]);
    bits[i] = operand.bits;
    if (operand.is_everywhere) continue;
    if (!operand.is_known || (margin.is_known && memcmp(&margin.box, &operand.box, sizeof margin.box) != 0))
      return (Margin){0};
    margin = operand;
  }
  margin.bits = scalar_evaluate(tile->code, tile->as, tile->type.element,
                                tile->operands[tile->operand_count - 1]->type.element, bits);
  return margin;
}

static Margin tile_margin(Vectorizer *vectorizer, const Op *tile) {
  if (tile->code == OP_CONSTANT) return (Margin){.is_everywhere = true, .bits = tile->as.bits};
  if (!tile->type.rank) return (Margin){0};
  if (tile->code == OP_INSIDE) return region_margin(vectorizer, tile->operands[0], false);
  if (tile->code == OP_LOAD && tile->operands[1]->code == OP_CONSTANT)
    return region_margin(vectorizer, tile->operands[0], tile->operands[1]->as.bits);
  if (op_has(tile, TRAIT_ELEMENTWISE) && !op_calls_c(tile)) return elementwise_margin(vectorizer, tile);
  if (tile->code != OP_DISTRIBUTE && !op_is_rearrangement(tile)) return (Margin){0};
  Margin source = tile_margin(vectorizer, tile->operands[0]);
  Margin margin = {
      .is_known = source.is_known, .bits = source.bits, .box = box_whole(vectorizer->builder, tile->type)};
  for (int axis = 0; source.is_known && axis < tile->type.rank; axis++)
    if (op_same_axis(tile, axis) >= 0) margin.box.axes[axis] = source.box.axes[op_same_axis(tile, axis)];
  return margin;
}

Box tile_support(Vectorizer *vectorizer, const Op *tile) {
  Margin margin = tile_margin(vectorizer, tile);
  return margin.is_known && margin.bits == 0 ? margin.box : box_whole(vectorizer->builder, tile->type);
}
