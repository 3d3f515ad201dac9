// Every value of the routine becomes a vector as long as the arguments, and every `var` a variable that
// holds one. Lanes may disagree at an `if`, so each of its branches runs if any lane takes it, and changes
// the variables in those lanes alone. The other lanes compute it too, on values that it was not written for,
// which is harmless because no operation can fail. Routines use `select` for common choices and keep `if`
// for slow paths, so branches are marked as rare, and cost the common case one test.
#include "lower/inline.h"

typedef struct Inliner {
  Builder *builder;
  Type shape;  // of the arguments
  Op **values; // by the id of the routine's operation
} Inliner;

static Op *inline_block(Inliner *inliner, const Block *block, Op *active);

static Op *inline_operand(const Inliner *inliner, const Op *op, int index) {
  return inliner->values[op->operands[index]->id];
}

static Type widened_type(const Inliner *inliner, const Op *op) {
  return type_with_element(inliner->shape, op->type.element);
}

static void inline_branch(Inliner *inliner, const Block *branch, Op *taken, Op *active) {
  Builder *builder = inliner->builder;
  if (!branch->first) return;
  if (taken->type.rank) {
    active = active ? build_binary(builder, OP_AND, active, taken) : taken;
    taken = build_op(builder, OP_ANY, type_scalar(&element_bool), OPERANDS(active), PLAIN);
  }
  builder_enter(builder,
                build_op(builder, OP_IF, (Type){0}, OPERANDS(taken), ATTRIBUTE(is_rare, true))->blocks[0]);
  inline_block(inliner, branch, active);
  builder_leave(builder);
}

static void inline_store(Inliner *inliner, const Op *store, Op *active) {
  Builder *builder = inliner->builder;
  Op *variable = inline_operand(inliner, store, 0);
  Op *value = inline_operand(inliner, store, 1);
  // Idle lanes never see a variable that is declared in the same branch.
  if (active && store->operands[0]->parent != store->parent)
    value = build_select(builder, active, value, build_read(builder, value->type, variable, NULL));
  build_write(builder, variable, NULL, value);
}

static Op *inline_elementwise(Inliner *inliner, const Op *op) {
  Op *operands[3] = {0};
  for (int i = 0; i < op->operand_count; i++) operands[i] = inline_operand(inliner, op, i);
  return build_op(inliner->builder, op->code, widened_type(inliner, op), op->operand_count, operands, op->as);
}

static Op *inline_op(Inliner *inliner, const Op *op, Op *active) {
  Builder *builder = inliner->builder;
  switch (op->code) {
  case OP_LOCAL: return build_variable(builder, widened_type(inliner, op));
  case OP_LOAD: return build_read(builder, widened_type(inliner, op), inline_operand(inliner, op, 0), NULL);
  case OP_STORE: inline_store(inliner, op, active); return NULL;
  case OP_IF: {
    Op *condition = inline_operand(inliner, op, 0);
    inline_branch(inliner, op->blocks[0], condition, active);
    inline_branch(inliner, op->blocks[1], build_unary(builder, OP_NOT, condition), active);
    return NULL;
  }
  case OP_RETURN: return inline_operand(inliner, op, 0);
  default: return inline_elementwise(inliner, op);
  }
}

// `active` says which lanes run the block, and is null for all. Gives the value of the last operation.
static Op *inline_block(Inliner *inliner, const Block *block, Op *active) {
  Op *value = NULL;
  FOR_EACH_OP (op, block) inliner->values[op->id] = value = inline_op(inliner, op, active);
  return value;
}

Op *routine_inline(Builder *builder, const Function *routine, Op *const *arguments) {
  Inliner inliner = {builder, arguments[0]->type,
                     ARENA_ARRAY(&builder->context->arena, Op *, routine->op_count)};
  for (int i = 0; i < routine->body->arguments.count; i++)
    inliner.values[routine->body->arguments.items[i]->id] = arguments[i];
  return inline_block(&inliner, routine->body, NULL);
}
