#include "lower/axes.h"

bool op_is_rearrangement(const Op *op) {
  return op->code == OP_BROADCAST || op->code == OP_RESHAPE || op->code == OP_TRANSPOSE;
}

int type_last_long_axis(Type type) {
  int axis = type.rank - 1;
  while (axis >= 0 && type.extents[axis] == 1) axis--;
  return axis;
}

int64_t type_dense_stride(Type type, int axis) {
  int64_t stride = 1;
  while (++axis < type.rank) stride *= type.extents[axis];
  return stride;
}

static int reshape_source_axis(Type result, Type source, int axis) {
  for (int candidate = 0; candidate < source.rank; candidate++)
    if (type_dense_stride(source, candidate) == type_dense_stride(result, axis) &&
        source.extents[candidate] % result.extents[axis] == 0)
      return candidate;
  return AXIS_MIXED;
}

int op_source_axis(const Op *op, int axis) {
  if (axis < 0) return axis;
  if (op->type.extents[axis] == 1) return AXIS_UNIFORM;
  Type source = op->operands[0]->type;
  int from_end = op->type.rank - axis;
  switch (op->code) {
  case OP_BROADCAST:
    return from_end <= source.rank && source.extents[source.rank - from_end] > 1 ? source.rank - from_end
                                                                                 : AXIS_UNIFORM;
  case OP_TRANSPOSE: return from_end == 1 ? axis - 1 : from_end == 2 ? axis + 1 : axis;
  case OP_RESHAPE: return reshape_source_axis(op->type, source, axis);
  default: return axis;
  }
}

int op_same_axis(const Op *op, int axis) {
  int source = op_source_axis(op, axis);
  return source >= 0 && op->operands[0]->type.extents[source] != op->type.extents[axis] ? AXIS_MIXED : source;
}

bool op_needs_dense_operand(const Op *op) {
  return op->code == OP_REPACK ||
         (op->code == OP_RESHAPE && op_source_axis(op, type_last_long_axis(op->type)) == AXIS_MIXED);
}
