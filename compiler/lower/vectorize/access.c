// Turns positions in a region into an address and a mask.
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/fields.h"

// The conditions of one access, as they are collected.
typedef struct Guard {
  Op *uniform;
  Op *lanes;
  bool varies;
} Guard;

static Guard guard_new(Site *site, int rank, const Index *position) {
  Builder *builder = site->vectorizer->builder;
  Guard guard = {build_bool(builder, true), build_bool(builder, true), false};
  for (int axis = 0; axis < rank; axis++) guard.varies |= !index_is_uniform(position[axis]);
  return guard;
}

static void guard_require(Site *site, Guard *guard, Index index, Interval range) {
  Builder *builder = site->vectorizer->builder;
  Op *position = index_value(site, index);
  Op **condition = index_is_uniform(index) ? &guard->uniform : &guard->lanes;
  *condition =
      both(builder, *condition,
           both(builder, is_at_most(builder, range.lo, position), is_below(builder, position, range.hi)));
}

// For a position that comes straight from the statement's loops, and so is small and not negative.
static void guard_require_own(Site *site, Guard *guard, Index index, Interval range, int64_t extent) {
  Builder *builder = site->vectorizer->builder;
  if (interval_is_whole(range, extent) && !site->overhangs) return;
  if (!index.step || !op_equals(index.step, 1)) {
    guard_require(site, guard, index, range);
    return;
  }
  Interval lanes = {difference(builder, range.lo, index.base), difference(builder, range.hi, index.base)};
  if (site->checks == CHECKS_PROBED) {
    site->interior = (Interval){greater(builder, site->interior.lo, lanes.lo),
                                lesser(builder, site->interior.hi, lanes.hi)};
  } else if (site->checks == CHECKS_KEPT) {
    guard->lanes = both(builder, guard->lanes, lanes_before(site, lanes.hi));
    if (!op_equals(range.lo, 0))
      guard->lanes = both(builder, guard->lanes, build_unary(builder, OP_NOT, lanes_before(site, lanes.lo)));
  }
}

// An access without lanes is made once for a row, outside its loop, so it keeps its checks. Its value may
// be needed for the probe itself.
static Place guard_finish(Site *site, Guard guard, Op *pointer, Index offset) {
  Builder *builder = site->vectorizer->builder;
  if ((guard.varies || site->is_unrolled) && site->checks == CHECKS_PROBED)
    site->is_interior = both(builder, site->is_interior, guard.uniform);
  bool is_known =
      guard.varies ? site->checks != CHECKS_KEPT : site->is_unrolled && site->checks == CHECKS_PROVED;
  Op *mask = is_known ? guard.lanes : both(builder, guard.uniform, guard.lanes);
  Place place = {.pointer = pointer,
                 .offset = offset.base,
                 .mask = op_equals(mask, 1) ? NULL : mask,
                 .type = type_scalar(pointer->type.element)};
  if (!guard.varies) return place;
  place.type = type_vector(pointer->type.element, site->width);
  if (place.mask) place.mask = site_widen(site, place.mask);
  if (!offset.step || !op_equals(offset.step, 1)) place.offset = site_widen(site, index_value(site, offset));
  return place;
}

static Place place_at(Site *site, const Op *region, const Index *position, bool is_own);

// Where a gather's own position is outside, it finds -1, which is outside everything.
static Index gathered_index(Site *site, const Op *positions, const Index *position, bool is_own) {
  Builder *builder = site->vectorizer->builder;
  Place place = place_at(site, positions, position, is_own);
  Op *found = build_convert(
      builder, place_read(site, place, build_constant(builder, type_scalar(positions->type.element), 0)),
      &element_i64);
  return index_of_value(place.mask ? build_select(builder, place.mask, found, build_i64(builder, -1))
                                   : found);
}

static void position_in_parent(Site *site, Guard *guard, const Op *view, Index *position, bool is_own) {
  Vectorizer *vectorizer = site->vectorizer;
  Index parent[MAX_RANK] = {0};
  const Index *own = position;
  for (int axis = 0; axis < view->operands[0]->type.rank; axis++) {
    Subscript subscript = view_subscript(view, axis);
    if (subscript.kind == SUBSCRIPT_GATHER) {
      parent[axis] = gathered_index(site, subscript.start, own, is_own);
      guard_require(site, guard, parent[axis], region_bounds(vectorizer, view->operands[0]).box.axes[axis]);
      own += subscript.start->type.rank;
    } else {
      parent[axis] = index_uniform(vectorize_scalar(vectorizer, subscript.start));
      if (subscript.kind == SUBSCRIPT_WINDOW)
        parent[axis] = index_sum(site, parent[axis],
                                 index_scaled(site, *own++, vectorize_scalar(vectorizer, subscript.step)));
    }
  }
  for (int axis = 0; axis < MAX_RANK; axis++) position[axis] = parent[axis];
}

static Place place_at(Site *site, const Op *region, const Index *position, bool is_own) {
  Vectorizer *vectorizer = site->vectorizer;
  Bounds bounds = region_bounds(vectorizer, region);
  Guard guard = guard_new(site, region->type.rank, position);
  guard.uniform = bounds.exists;
  Index at[MAX_RANK] = {0};
  for (int axis = 0; axis < region->type.rank; axis++) {
    at[axis] = position[axis];
    if (is_own)
      guard_require_own(site, &guard, at[axis], bounds.box.axes[axis], region->type.extents[axis]);
    else
      guard_require(site, &guard, at[axis], bounds.box.axes[axis]);
  }
  for (; region->code == OP_VIEW; region = region->operands[0], is_own = false)
    position_in_parent(site, &guard, region, at, is_own);

  const Storage *storage = &vectorizer->storage[region->id];
  Index offset = index_uniform(build_i64(vectorizer->builder, 0));
  for (int axis = 0; axis < region->type.rank; axis++)
    offset = index_sum(site, offset, index_scaled(site, at[axis], storage->strides[axis]));
  Place place = guard_finish(site, guard, storage->pointer, offset);
  place.field_bits = region_field_bits(region);
  return place;
}

Place region_place(Site *site, const Op *region, const Index *position) {
  return place_at(site, region, position, true);
}

Place dense_place(Site *site, Op *pointer, int64_t count, Index position) {
  Guard guard = guard_new(site, 1, &position);
  guard_require_own(site, &guard, position, interval_whole(site->vectorizer->builder, count), count);
  return guard_finish(site, guard, pointer, position);
}

Op *place_read(Site *site, Place place, Op *pad) {
  Builder *builder = site->vectorizer->builder;
  if (place.field_bits) return fields_read(site, place, pad);
  if (!place.mask && place.offset->code == OP_BROADCAST)
    return site_widen(
        site, build_read(builder, type_scalar(place.type.element), place.pointer, place.offset->operands[0]));
  if (!place.mask) return build_read(builder, place.type, place.pointer, place.offset);
  return build_op(
      builder, OP_READ, place.type,
      OPERANDS(place.pointer, place.offset, place.mask, build_broadcast(builder, pad, place.type)), PLAIN);
}

void place_write(Site *site, Place place, Op *value) {
  Builder *builder = site->vectorizer->builder;
  if (place.field_bits) {
    fields_write(site, place, value);
    return;
  }
  Op *operands[] = {place.pointer, place.offset, build_broadcast(builder, value, place.type), place.mask};
  build_op(builder, OP_WRITE, (Type){0}, place.mask ? 4 : 3, operands, PLAIN);
}
