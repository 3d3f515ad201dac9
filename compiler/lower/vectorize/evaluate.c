// Follows a tile's recipe at one vector of positions. Rearrangements change the positions on the way
// down, and element-wise operations apply on the way back, so no tile ever exists in between.
#include "lower/axes.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/packed.h"
#include "lower/vectorize/prefetch.h"

void site_begin_probe(Site *site, int64_t extent) {
  site->checks = CHECKS_PROBED;
  site->is_interior = build_bool(site->vectorizer->builder, true);
  site->interior = interval_whole(site->vectorizer->builder, extent);
}

// The builder shares arithmetic but not reads, so the site does.
static Op *evaluate_load(Site *site, const Op *load, const Index *position) {
  Vectorizer *vectorizer = site->vectorizer;
  struct {
    const Op *load;
    int width, checks;
    Index position[MAX_RANK];
  } key = {.load = load, .checks = site->is_unrolled ? (int)site->checks : 0};
  for (int axis = 0; axis < load->type.rank; axis++) {
    key.position[axis] = position[axis];
    if (index_is_uniform(position[axis])) continue;
    key.width = site->width;
    key.checks = (int)site->checks;
  }
  void **slot = map_slot(vectorizer->arena, &site->loads, &key, sizeof key);
  Op *known = *slot;
  if (known && block_contains(known->parent, vectorizer->builder->block)) return known;
  Place place = region_place(site, load->operands[0], position);
  if (load_prefetches(site, load)) place_prefetch_next_task(site, load->operands[0], place);
  return *slot = place_read(site, place, vectorize_scalar(vectorizer, load->operands[1]));
}

static Op *evaluate_elementwise(Site *site, const Op *op, const Index *position) {
  Op *operands[3] = {0};
  Type type = type_scalar(op->type.element);
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = site_evaluate(site, op->operands[i], position);
    if (operands[i]->type.rank) type = type_vector(op->type.element, site->width);
  }
  for (int i = 0; i < op->operand_count; i++)
    operands[i] = build_broadcast(site->vectorizer->builder, operands[i], type);
  return build_op(site->vectorizer->builder, op->code, type, op->operand_count, operands, op->as);
}

static Op *evaluate_iota(Site *site, Index index) {
  Builder *builder = site->vectorizer->builder;
  if (!index.step) return build_convert(builder, index_value(site, index), &element_i32);
  Op *steps =
      product_of(builder, lane_numbers(site, &element_i32), build_convert(builder, index.step, &element_i32));
  return sum(builder, build_convert(builder, index.base, &element_i32), steps);
}

// The row-major position, counted in `unit`s, that the axes with dense strides in [unit, end) make up.
static Index flat_index(Site *site, Type shape, const Index *position, int64_t unit, int64_t end) {
  Builder *builder = site->vectorizer->builder;
  Index flat = index_uniform(build_i64(builder, 0));
  for (int axis = 0; axis < shape.rank; axis++) {
    int64_t stride = type_dense_stride(shape, axis);
    if (shape.extents[axis] > 1 && stride >= unit && stride < end)
      flat = index_sum(site, flat, index_scaled(site, position[axis], build_i64(builder, stride / unit)));
  }
  return flat;
}

// A reshape regroups runs of axes, and the runs end wherever both shapes have the same dense stride.
static Index reshaped_index(Site *site, const Op *reshape, const Index *position, int source_axis) {
  Builder *builder = site->vectorizer->builder;
  Type source = reshape->operands[0]->type;
  int64_t stride = type_dense_stride(source, source_axis);
  int64_t extent = source.extents[source_axis];
  int64_t unit = 1;
  int64_t end = type_count(source);
  for (int theirs = 0; theirs < source.rank; theirs++) {
    for (int ours = 0; ours < reshape->type.rank; ours++) {
      int64_t shared = type_dense_stride(source, theirs);
      if (shared != type_dense_stride(reshape->type, ours)) continue;
      if (shared <= stride)
        unit = int_max(unit, shared);
      else
        end = int_min(end, shared);
    }
  }
  Index index = flat_index(site, reshape->type, position, unit, end);
  if (stride > unit) index = index_of_value(quotient(builder, index_value(site, index), stride / unit));
  if (stride * extent < end) index = index_of_value(modulo(builder, index_value(site, index), extent));
  return index;
}

static Op *evaluate_rearranged(Site *site, const Op *op, const Index *position) {
  Type source = op->operands[0]->type;
  Index moved[MAX_RANK] = {0};
  for (int axis = 0; axis < source.rank; axis++)
    moved[axis] = op->code == OP_RESHAPE && source.extents[axis] > 1
                      ? reshaped_index(site, op, position, axis)
                      : index_uniform(build_i64(site->vectorizer->builder, 0));
  for (int axis = 0; op->code != OP_RESHAPE && axis < op->type.rank; axis++)
    if (op_source_axis(op, axis) >= 0) moved[op_source_axis(op, axis)] = position[axis];
  return site_evaluate(site, op->operands[0], moved);
}

// The operand's bytes lie in row-major order, so they can be read as any shape and element.
static Op *evaluate_reinterpreted(Site *site, const Op *op, const Index *position) {
  Builder *builder = site->vectorizer->builder;
  Op *pointer = site->vectorizer->storage[op->operands[0]->operands[0]->id].pointer;
  pointer = build_pointer_cast(builder, pointer, op->type.element);
  int64_t count = type_count(op->type);
  Place place = dense_place(site, pointer, count, flat_index(site, op->type, position, 1, count));
  return place_read(site, place, build_constant(builder, type_scalar(op->type.element), 0));
}

static Op *evaluate_op(Site *site, const Op *tile, const Index *position) {
  Vectorizer *vectorizer = site->vectorizer;
  switch (tile->code) {
  case OP_CONSTANT:
    return build_constant(vectorizer->builder, type_scalar(tile->type.element), tile->as.bits);
  case OP_IOTA: return evaluate_iota(site, position[0]);
  case OP_LOAD: return evaluate_load(site, tile, position);
  case OP_PACKED: return packed_gather(site, tile, position);
  case OP_INSIDE: {
    Op *mask = region_place(site, tile->operands[0], position).mask;
    return mask ? mask : build_bool(vectorizer->builder, true);
  }
  default: break;
  }
  if (op_needs_dense_operand(tile)) return evaluate_reinterpreted(site, tile, position);
  return op_is_rearrangement(tile) ? evaluate_rearranged(site, tile, position)
                                   : evaluate_elementwise(site, tile, position);
}

// A scalar is no recipe: it was computed where it stands. Each step of a recipe keeps its own line.
Op *site_evaluate(Site *site, const Op *tile, const Index *position) {
  if (!tile->type.rank) return vectorize_scalar(site->vectorizer, tile);
  Builder *builder = site->vectorizer->builder;
  Span statement = builder->span;
  if (span_is_users(tile->span)) builder->span = tile->span;
  Op *value = evaluate_op(site, tile, position);
  builder->span = statement;
  return value;
}

Op *vectorize_element(Vectorizer *vectorizer, const Op *scalar) {
  return evaluate_op(&(Site){.vectorizer = vectorizer}, scalar, (Index[MAX_RANK]){0});
}
