#include "lower/vectorize/packed.h"

#include "ir/distribution.h"
#include "lower/vectorize/arithmetic.h"

// `keeps_zeros` asks for a recipe that leaves the padding zero.
static bool is_in_order(const Op *tile, const Distribution *distribution, bool keeps_zeros) {
  if (tile->code == OP_PACKED) return tile->as.distribution == distribution;
  if (keeps_zeros && tile->code != OP_CONVERT && tile->code != OP_BITCAST) return false;
  if (tile->code == OP_BROADCAST) return !tile->operands[0]->type.rank;
  bool is_so = tile->code == OP_CONSTANT || op_has(tile, TRAIT_ELEMENTWISE);
  for (int i = 0; is_so && i < tile->operand_count; i++)
    is_so = is_in_order(tile->operands[i], distribution, keeps_zeros);
  return is_so;
}

const Op *packed_source(const Op *tile) {
  const Op *source = tile->code == OP_PACKED ? tile : NULL;
  for (int i = 0; !source && i < tile->operand_count; i++)
    if (type_is_tile(tile->operands[i]->type)) source = packed_source(tile->operands[i]);
  return source;
}

bool distribute_is_in_order(const Vectorizer *vectorizer, const Op *distribute) {
  const Distribution *distribution = distribute->as.distribution;
  bool is_padded = false;
  for (int axis = 0; axis < distribution->rank; axis++)
    is_padded |= vectorizer->storage[distribute->id].needs_zeros[axis] &&
                 distribution_extent(distribution, axis) > distribute->type.extents[axis];
  return packed_source(distribute) && is_in_order(distribute->operands[0], distribution, is_padded);
}

Op *packed_evaluate(Vectorizer *vectorizer, const Op *tile, Op *offset, int64_t width) {
  Builder *builder = vectorizer->builder;
  Type type = type_vector(tile->type.element, width);
  if (tile->code == OP_PACKED)
    return build_read(builder, type, vectorize_scalar(vectorizer, tile->operands[0]), offset);
  if (tile->code == OP_BROADCAST)
    return build_broadcast(builder, vectorize_scalar(vectorizer, tile->operands[0]), type);
  Op *operands[3] = {0};
  for (int i = 0; i < tile->operand_count; i++)
    operands[i] = packed_evaluate(vectorizer, tile->operands[i], offset, width);
  return build_op(builder, tile->code, type, tile->operand_count, operands, tile->as);
}

Op *packed_decode(Vectorizer *vectorizer, const Op *distribute) {
  Builder *builder = vectorizer->builder;
  const Op *tile = distribute->operands[0];
  const Distribution *distribution = distribute->as.distribution;
  if (tile->code == OP_PACKED) return vectorize_scalar(vectorizer, tile->operands[0]);
  int64_t count = distribution_extent(distribution, 0) * distribution_extent(distribution, 1);
  int64_t width = int_max(vectorizer->lowering->target->vector_bytes / element_bytes(tile->type.element), 1);
  while (count % width) width /= 2;
  Op *pointer = pack_allocate(vectorizer, tile->type.element, distribution);
  Op *offset = build_counted_for(builder, build_i64(builder, 0), build_i64(builder, count), width);
  build_write(builder, pointer, offset, packed_evaluate(vectorizer, tile, offset, width));
  builder_leave(builder);
  return pointer;
}

// A position past the tile's end is one whose value nobody uses.
Op *packed_gather(Site *site, const Op *packed, const Index *position) {
  Builder *builder = site->vectorizer->builder;
  Op *offset = build_i64(builder, 0);
  for (int axis = 0; axis < packed->type.rank; axis++) {
    Op *inside = lesser(builder, index_value(site, position[axis]),
                        build_i64(builder, packed->type.extents[axis] - 1));
    offset = sum(builder, offset, pack_offset(builder, packed->as.distribution, axis, inside));
  }
  return build_read(builder, type_with_element(offset->type, packed->type.element),
                    vectorize_scalar(site->vectorizer, packed->operands[0]), offset);
}

void vectorize_pack_statement(Vectorizer *vectorizer, const Op *pack) {
  const Distribution *distribution = pack->as.distribution;
  Box box = {0};
  for (int axis = 0; axis < 2; axis++)
    box.axes[axis] = interval_whole(vectorizer->builder, distribution_extent(distribution, axis));
  vectorize_pack(vectorizer, pack->operands[1], distribution, vectorize_scalar(vectorizer, pack->operands[0]),
                 box, (int64_t[]){1, 1});
}
