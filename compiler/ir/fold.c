// Constant folding and identities. There are none for floats, where x + 0 is not x.
#include "ir/fold.h"

#include "ir/formula.h"
#include "ir/scalar.h"

enum { MAX_ELEMENTWISE_OPERANDS = 3 };

static Op *fold_constants(Builder *builder, const Op *draft) {
  uint64_t bits[MAX_ELEMENTWISE_OPERANDS] = {0};
  for (int i = 0; i < draft->operand_count; i++) {
    if (draft->operands[i]->code != OP_CONSTANT) return NULL;
    bits[i] = draft->operands[i]->as.bits;
  }
  const Element *operand = draft->operands[draft->operand_count - 1]->type.element;
  return build_constant(builder, draft->type,
                        scalar_evaluate(draft->code, draft->as, draft->type.element, operand, bits));
}

// What is done to every copy of a broadcast value is done once, before the broadcast.
static Op *fold_broadcast_operands(Builder *builder, const Op *draft) {
  const Op *source = NULL;
  for (int i = 0; i < draft->operand_count; i++) {
    const Op *operand = draft->operands[i];
    if (operand->code == OP_CONSTANT) continue;
    if (operand->code != OP_BROADCAST) return NULL;
    if (source && !type_same_shape(source->type, operand->operands[0]->type)) return NULL;
    source = operand->operands[0];
  }
  if (!source) return NULL;
  Op *operands[MAX_ELEMENTWISE_OPERANDS] = {0};
  for (int i = 0; i < draft->operand_count; i++) {
    const Op *operand = draft->operands[i];
    operands[i] = operand->code == OP_BROADCAST
                      ? operand->operands[0]
                      : build_constant(builder, type_with_element(source->type, operand->type.element),
                                       operand->as.bits);
  }
  Type type = type_with_element(source->type, draft->type.element);
  return build_broadcast(
      builder, build_op(builder, draft->code, type, draft->operand_count, operands, draft->as), draft->type);
}

static bool is_commutative(Opcode code) {
  return code == OP_ADD || code == OP_MUL || code == OP_AND || code == OP_OR || code == OP_XOR ||
         code == OP_MIN || code == OP_MAX;
}

static bool is_all_ones(const Op *op) {
  return op->code == OP_CONSTANT && op->as.bits == scalar_from_integer(op->type.element, -1);
}

static Op *fold_equal_operands(Builder *builder, const Op *draft) {
  switch (draft->code) {
  case OP_AND:
  case OP_OR:
  case OP_MIN:
  case OP_MAX: return draft->operands[0];
  case OP_SUB:
  case OP_XOR:
  case OP_NE:
  case OP_LT: return build_constant(builder, draft->type, 0);
  case OP_EQ:
  case OP_LE: return build_constant(builder, draft->type, 1);
  default: return NULL;
  }
}

// (x + 1) + 2 is x + 3, and (x + y) - x is y.
static Op *fold_after_sum(Builder *builder, Opcode code, const Op *sum, Op *b) {
  Op *x = sum->operands[0], *y = sum->operands[1];
  if (code == OP_ADD && b->code == OP_CONSTANT && y->code == OP_CONSTANT)
    return build_binary(builder, OP_ADD, x, build_binary(builder, OP_ADD, y, b));
  return code == OP_SUB && x == b ? y : NULL;
}

// The start, end and step of the loop whose variable this is, or null.
static Op *const *variable_range(const Op *op) {
  const Op *loop = op->code == OP_ARGUMENT ? op->parent->owner : NULL;
  return loop ? &loop->operands[3 * (ptrdiff_t)op->as.index] : NULL;
}

// Loops only count up. Most windows start at a loop's variable, and so have no edge at their start.
static bool is_natural(const Op *op) {
  int64_t value = 0;
  for (Op *const *range; (range = variable_range(op));) op = range[0];
  return op_is_integer(op, &value) && value >= 0;
}

static bool is_known_below(const Op *a, const Op *b) {
  return variable_range(a) && variable_range(a)[1] == b;
}

static bool is_known_at_most(const Op *a, const Op *b) {
  return is_known_below(a, b) || (op_equals(a, 0) && is_natural(b));
}

static Op *fold_order(Builder *builder, const Op *draft) {
  const Op *a = draft->operands[0], *b = draft->operands[1];
  bool is_strict = draft->code == OP_LT;
  if (is_strict ? is_known_below(a, b) : is_known_at_most(a, b))
    return build_constant(builder, draft->type, true);
  if (is_strict ? is_known_at_most(b, a) : is_known_below(b, a))
    return build_constant(builder, draft->type, false);
  return NULL;
}

static Op *fold_integers(Builder *builder, const Op *draft) {
  Op *a = draft->operands[0];
  Op *b = draft->operands[1];
  if (a == b) return fold_equal_operands(builder, draft);
  if (a->code == OP_CONSTANT && is_commutative(draft->code)) return build_binary(builder, draft->code, b, a);
  Op *shorter = a->code == OP_ADD ? fold_after_sum(builder, draft->code, a, b) : NULL;
  if (shorter) return shorter;
  bool by_zero = op_equals(b, 0);
  switch (draft->code) {
  case OP_ADD:
  case OP_SUB:
  case OP_SHL:
  case OP_SHR:
  case OP_XOR: return by_zero ? a : NULL;
  case OP_MUL:
  case OP_DIV: return by_zero ? b : op_equals(b, 1) ? a : NULL;
  case OP_MOD: return by_zero || op_equals(b, 1) ? build_constant(builder, draft->type, 0) : NULL;
  case OP_AND: return by_zero ? b : is_all_ones(b) ? a : NULL;
  case OP_OR: return by_zero ? a : is_all_ones(b) ? b : NULL;
  case OP_LT:
  case OP_LE: return fold_order(builder, draft);
  default: return NULL;
  }
}

static Op *fold_convert(Builder *builder, const Op *draft) {
  Op *value = draft->operands[0];
  const Element *to = draft->type.element;
  const Element *middle = value->type.element;
  if (to == middle) return value;
  if (value->code != OP_CONVERT) return NULL;
  const Element *from = value->operands[0]->type.element;
  // Loop IR reaches 16-bit floats through f32 on purpose.
  bool is_legalized = builder->function->level == LEVEL_LOOP && middle == &element_f32;
  if (is_legalized && from != to && (element_is_short_float(from) || element_is_short_float(to))) return NULL;
  // An exact step can go, unless it turns an integer's wrapping into a float's saturation.
  bool saturates = !element_is_float(from) && element_is_float(middle) && !element_is_float(to);
  if (!element_holds(middle, from) || saturates) return NULL;
  return build_convert(builder, value->operands[0], to);
}

static Op *fold_elementwise(Builder *builder, const Op *draft) {
  Op *const *operands = draft->operands;
  if (draft->code == OP_BITCAST && type_equal(draft->type, operands[0]->type)) return operands[0];
  Op *folded = op_calls_c(draft) ? NULL : fold_constants(builder, draft);
  if (!folded) folded = fold_broadcast_operands(builder, draft);
  if (folded) return folded;
  switch (draft->code) {
  case OP_CONVERT: return fold_convert(builder, draft);
  case OP_APPLY: return NULL;
  case OP_NOT: return operands[0]->code == OP_NOT ? operands[0]->operands[0] : NULL;
  case OP_SELECT:
    if (operands[0]->code == OP_CONSTANT) return operands[operands[0]->as.bits ? 1 : 2];
    return operands[1] == operands[2] ? operands[1] : NULL;
  default:
    return draft->operand_count == 2 && !element_is_float(operands[0]->type.element)
               ? fold_integers(builder, draft)
               : NULL;
  }
}

static Op *fold_rearrangement(Builder *builder, const Op *draft) {
  Op *value = draft->operands[0];
  if (value->code == OP_CONSTANT) return build_constant(builder, draft->type, value->as.bits);
  if (value->code == OP_BROADCAST && value->operands[0]->type.rank == 0)
    return build_broadcast(builder, value->operands[0], draft->type);
  if (draft->code == OP_TRANSPOSE) return value->code == OP_TRANSPOSE ? value->operands[0] : NULL;
  if (type_equal(draft->type, value->type)) return value;
  if (value->code == draft->code)
    return build_op(builder, draft->code, draft->type, OPERANDS(value->operands[0]), PLAIN);
  return NULL;
}

static Op *fold_shuffle(const Op *draft) {
  int64_t count = draft->type.extents[0];
  if (count != draft->operands[0]->type.extents[0]) return NULL;
  int first = draft->as.lanes[0];
  for (int lane = 0; lane < count; lane++)
    if (draft->as.lanes[lane] != first + lane) return NULL;
  return first == 0 ? draft->operands[0] : first == count ? draft->operands[1] : NULL;
}

Op *op_fold(Builder *builder, const Op *draft) {
  if (op_has(draft, TRAIT_ELEMENTWISE)) return fold_elementwise(builder, draft);
  switch (draft->code) {
  case OP_BROADCAST:
  case OP_RESHAPE:
  case OP_TRANSPOSE: return fold_rearrangement(builder, draft);
  case OP_SHUFFLE: return fold_shuffle(draft);
  case OP_OFFSET: return op_equals(draft->operands[1], 0) ? draft->operands[0] : NULL;
  case OP_EXTRACT:
  case OP_ANY: {
    const Op *vector = draft->operands[0];
    if (vector->code == OP_CONSTANT) return build_constant(builder, draft->type, vector->as.bits);
    return vector->code == OP_BROADCAST ? vector->operands[0] : NULL;
  }
  default: return NULL;
  }
}
