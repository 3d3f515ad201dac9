// Inlines the routines that OP_APPLY names. It runs before `legalize`, which they may need.
#include "ir/formula.h"
#include "ir/rewrite.h"
#include "lower/inline.h"
#include "lower/passes.h"

static bool applies_routine(const Op *op) {
  return op->code == OP_APPLY && !op_calls_c(op);
}

static Op *apply_op(Rewriter *rewriter, Op *op) {
  if (!applies_routine(op)) return rewrite_copy(rewriter, op);
  Op *arguments[MAX_FORMULA_OPERANDS] = {0};
  for (int i = 0; i < op->operand_count; i++) arguments[i] = rewrite_operand(rewriter, op, i);
  return routine_inline(&rewriter->builder, op->as.formula->routine, arguments);
}

const Function *pass_apply(Lowering *lowering, const Function *function) {
  FOR_EACH_NESTED_OP (op, function->body)
    if (applies_routine(op)) return function_rewrite(lowering->context, function, LEVEL_LOOP, apply_op, NULL);
  return function;
}
