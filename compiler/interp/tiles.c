// Operations from values to values: element-wise arithmetic, shapes, reductions and shuffles.
#include "interp/machine.h"

#include "ir/scalar.h"

#include <string.h>

static void elementwise_run(Machine *machine, const Op *op, Value *result) {
  const Element *operand = op->operands[op->operand_count - 1]->type.element;
  for (int64_t i = 0; i < result->count; i++) {
    uint64_t operands[3] = {0};
    for (int j = 0; j < op->operand_count; j++) operands[j] = machine_operand(machine, op, j)->elements[i];
    result->elements[i] = scalar_evaluate(op->code, op->as, op->type.element, operand, operands);
  }
}

static void broadcast_run(const Op *op, const Value *source, Value *result) {
  const Type *from = &op->operands[0]->type;
  for (int64_t i = 0; i < result->count; i++) {
    int64_t rest = i;
    int64_t index = 0;
    int64_t stride = 1;
    for (int back = 1; back <= from->rank; back++) {
      int64_t extent = op->type.extents[op->type.rank - back];
      if (from->extents[from->rank - back] == extent) {
        index += rest % extent * stride;
        stride *= extent;
      }
      rest /= extent;
    }
    result->elements[i] = source->elements[index];
  }
}

static void transpose_run(const Op *op, const Value *source, Value *result) {
  int64_t rows = op->type.extents[op->type.rank - 2];
  int64_t columns = op->type.extents[op->type.rank - 1];
  for (int64_t start = 0; start < result->count; start += rows * columns)
    for (int64_t row = 0; row < rows; row++)
      for (int64_t column = 0; column < columns; column++)
        result->elements[start + row * columns + column] = source->elements[start + column * rows + row];
}

static void repack_run(const Op *op, const Value *source, Value *result) {
  int from_bytes = element_bytes(op->operands[0]->type.element);
  int to_bytes = element_bytes(op->type.element);
  for (int64_t i = 0; i < result->count; i++) {
    unsigned char bytes[sizeof(uint64_t)] = {0};
    for (int j = 0; j < to_bytes; j++) {
      int64_t byte = i * to_bytes + j;
      bytes[j] = (unsigned char)(source->elements[byte / from_bytes] >> (8 * (byte % from_bytes)));
    }
    result->elements[i] = memory_read(bytes, op->type.element);
  }
}

// The lines of a tile along one axis: each has `length` elements, `stride` apart.
typedef struct Lines {
  int64_t count, length, stride;
} Lines;

static Lines lines_along(Type type, int axis) {
  if (axis == ALL_AXES) return (Lines){1, type_count(type), 1};
  Lines lines = {type_count(type) / type.extents[axis], type.extents[axis], 1};
  for (int inner = axis + 1; inner < type.rank; inner++) lines.stride *= type.extents[inner];
  return lines;
}

static int64_t line_start(Lines lines, int64_t line) {
  return line / lines.stride * lines.stride * lines.length + line % lines.stride;
}

static uint64_t combine(Opcode code, const Element *element, uint64_t a, uint64_t b) {
  return scalar_evaluate(code, (Attribute){0}, element, element, (uint64_t[]){a, b});
}

static uint64_t line_argmax(const Element *element, const uint64_t *line, Lines lines) {
  int64_t best = 0;
  for (int64_t i = 0; i < lines.length; i++) {
    uint64_t candidate = line[i * lines.stride];
    if (combine(OP_NE, element, candidate, candidate)) return (uint64_t)i;
    if (combine(OP_LT, element, line[best * lines.stride], candidate)) best = i;
  }
  return (uint64_t)best;
}

static uint64_t line_reduce(ReduceKind kind, const Element *element, const uint64_t *line, Lines lines) {
  static const Opcode steps[] = {[REDUCE_SUM] = OP_ADD, [REDUCE_MAX] = OP_MAX, [REDUCE_MIN] = OP_MIN};
  if (kind == REDUCE_ARGMAX) return line_argmax(element, line, lines);
  uint64_t total = line[0];
  for (int64_t i = 1; i < lines.length; i++)
    total = combine(steps[kind], element, total, line[i * lines.stride]);
  return total;
}

static void reduce_run(const Op *op, const Value *source, Value *result) {
  Type type = op->operands[0]->type;
  Lines lines = lines_along(type, op->as.reduction.axis);
  for (int64_t line = 0; line < lines.count; line++)
    result->elements[line] =
        line_reduce(op->as.reduction.kind, type.element, source->elements + line_start(lines, line), lines);
}

static void cumsum_run(const Op *op, const Value *source, Value *result) {
  Lines lines = lines_along(op->type, op->as.reduction.axis);
  for (int64_t line = 0; line < lines.count; line++) {
    int64_t at = line_start(lines, line);
    result->elements[at] = source->elements[at];
    for (int64_t i = 1; i < lines.length; i++, at += lines.stride)
      result->elements[at + lines.stride] =
          combine(OP_ADD, op->type.element, result->elements[at], source->elements[at + lines.stride]);
  }
}

static void shuffle_run(const Op *op, const Value *a, const Value *b, Value *result) {
  for (int64_t i = 0; i < result->count; i++) {
    int lane = op->as.lanes[i];
    result->elements[i] = lane < a->count ? a->elements[lane] : b->elements[lane - a->count];
  }
}

static void permute_run(const Value *source, const Value *lanes, Value *result) {
  for (int64_t i = 0; i < result->count; i++)
    result->elements[i] = source->elements[lanes->elements[i] % (uint64_t)result->count];
}

static bool any_is_true(const Value *mask) {
  for (int64_t i = 0; i < mask->count; i++)
    if (mask->elements[i]) return true;
  return false;
}

static void constant_run(const Op *op, Value *result) {
  for (int64_t i = 0; i < result->count; i++)
    if (op->code == OP_IOTA)
      result->elements[i] = (uint64_t)i;
    else
      result->elements[i] = op->code == OP_CONSTANT ? op->as.bits : op->as.elements[i];
}

void interp_tile_op(Machine *machine, const Op *op) {
  Value *result = machine_value(machine, op);
  if (op->operand_count == 0) {
    constant_run(op, result);
    return;
  }
  const Value *source = machine_operand(machine, op, 0);
  switch (op->code) {
  case OP_BROADCAST: broadcast_run(op, source, result); break;
  case OP_RESHAPE:
  case OP_DISTRIBUTE:
    memcpy(result->elements, source->elements, (size_t)result->count * sizeof(uint64_t));
    break;
  case OP_TRANSPOSE: transpose_run(op, source, result); break;
  case OP_REPACK: repack_run(op, source, result); break;
  case OP_REDUCE: reduce_run(op, source, result); break;
  case OP_CUMSUM: cumsum_run(op, source, result); break;
  case OP_SHUFFLE: shuffle_run(op, source, machine_operand(machine, op, 1), result); break;
  case OP_PERMUTE: permute_run(source, machine_operand(machine, op, 1), result); break;
  case OP_EXTRACT: result->elements[0] = source->elements[machine_integer(machine, op, 1)]; break;
  case OP_ANY: result->elements[0] = any_is_true(source); break;
  default: elementwise_run(machine, op, result);
  }
}
