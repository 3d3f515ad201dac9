// Extents are worked out when a call starts, before the body runs, but that of a `scratch` may use a name
// from the body. If the name's value comes from constants and integer parameters alone, it is computed
// again at the start, with an extent's checks for overflow.
#include "sema/checker.h"

enum { MAX_ELEMENTWISE_OPERANDS = 3 };

static bool is_integer_parameter(const Function *function, const Op *argument) {
  if (argument->parent != function->body || !function->parameters) return false;
  const Parameter *parameter = &function->parameters[argument->as.index];
  return !parameter->datatype && !element_is_float(argument->type.element);
}

// Null if it needs anything else.
static Op *op_at_entry(Checker *checker, Op *op, int depth) {
  Builder *builder = &checker->builder;
  if (op->code == OP_ARGUMENT) return is_integer_parameter(builder->function, op) ? op : NULL;
  if (op->code == OP_CONSTANT) return build_constant(builder, op->type, op->as.bits);
  if (!op_has(op, TRAIT_ELEMENTWISE) || depth > MAX_NESTING || !checker_spend(checker, op->span, 1))
    return NULL;
  Map *copies = &checker->unit.extent_check->copies;
  Op *copy = map_find(copies, &op->id, sizeof op->id);
  if (copy) return copy;
  Op *operands[MAX_ELEMENTWISE_OPERANDS] = {0};
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = op_at_entry(checker, op->operands[i], depth + 1);
    if (!operands[i]) return NULL;
  }
  copy = build_op(builder, op->code, op->type, op->operand_count, operands, op->as);
  overflow_watch(checker, op->code, operands, copy);
  *map_slot(checker->arena, copies, &op->id, sizeof op->id) = copy;
  return copy;
}

bool value_move_to_entry(Checker *checker, Value *value) {
  switch (value->kind) {
  case VALUE_REGION: return value->region.op->code == OP_BUFFER || value->region.op->code == OP_SCRATCH;
  case VALUE_TYPED: value->op = op_at_entry(checker, value->op, 0); return value->op != NULL;
  case VALUE_CHOICE: {
    Choice *choice = arena_copy(checker->arena, value->choice, sizeof *choice);
    value->choice = choice;
    choice->condition = op_at_entry(checker, choice->condition, 0);
    return choice->condition && checker_spend(checker, value->span, 4) &&
           value_move_to_entry(checker, &choice->sides[0]) && value_move_to_entry(checker, &choice->sides[1]);
  }
  default: return true;
  }
}
