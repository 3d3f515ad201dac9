#include "ir/rewrite.h"

void rewrite_block(Rewriter *rewriter, const Block *block) {
  FOR_EACH_OP (op, block) {
    rewriter->builder.span = op->span;
    Op *value = rewriter->rule(rewriter, op);
    if (value && !value->name && value->code != OP_CONSTANT) value->name = op->name;
    rewriter->values[op->id] = value;
  }
}

Op *rewrite_copy(Rewriter *rewriter, Op *op) {
  Builder *builder = &rewriter->builder;
  Op **operands = ARENA_ARRAY(&builder->context->arena, Op *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) operands[i] = rewrite_operand(rewriter, op, i);
  Op *copy = build_op(builder, op->code, op->type, op->operand_count, operands, op->as);
  for (int i = 0; i < 2 && op->blocks[i]; i++) {
    for (int a = 0; a < op->blocks[i]->arguments.count; a++) {
      const Op *argument = op->blocks[i]->arguments.items[a];
      rewriter->values[argument->id] = copy->blocks[i]->arguments.items[a];
      rewriter->values[argument->id]->name = argument->name;
    }
    builder_enter(builder, copy->blocks[i]);
    rewrite_block(rewriter, op->blocks[i]);
    builder_leave(builder);
  }
  return copy;
}

Function *function_rewrite(Context *context, const Function *function, Level level, RewriteRule *rule,
                           void *state) {
  Function *result = function_new(&context->arena, function->name, function->kind, level);
  result->span = function->span;
  result->parameters = function->parameters;
  result->takes_share = function->takes_share;
  Rewriter rewriter = {builder_at_end(context, result),
                       ARENA_ARRAY(&context->arena, Op *, function->op_count), rule, state};
  for (int i = 0; i < function->body->arguments.count; i++) {
    const Op *parameter = function->body->arguments.items[i];
    rewriter.values[parameter->id] = build_parameter(&rewriter.builder, parameter->type, parameter->name);
  }
  rewrite_block(&rewriter, function->body);
  function_sweep(&context->arena, result);
  return result;
}
