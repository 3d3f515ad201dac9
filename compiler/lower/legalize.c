// Replaces what the target has no instruction for, and LLVM would turn into a library call for each lane,
// with the routines of intrinsics/*.tile: the math functions, conversions of 16-bit floats, and on old
// targets rounding to an integer and the f32 fma. A routine is named for its operation and its element.
#include "ir/rewrite.h"
#include "lower/gpu/remainder.h"
#include "lower/inline.h"
#include "lower/passes.h"

#include <assert.h>

enum { MAX_ARGUMENTS = 3 };

typedef struct Legalizer {
  Lowering *lowering;
  Map callees; // from each inner function to its legal form
} Legalizer;

static const Lowering *lowering_of(const Rewriter *rewriter) {
  return ((const Legalizer *)rewriter->state)->lowering;
}

// Outside a `parallel`, a kernel for a GPU runs on its host.
static const Target *target_here(const Rewriter *rewriter) {
  const Target *target = lowering_of(rewriter)->target;
  return target_is_gpu(target) && !block_parallel(rewriter->builder.block) ? target->host : target;
}

static Op *expand_routine(Rewriter *rewriter, const char *name, int count, Op *const *arguments) {
  const Element *elements[MAX_ARGUMENTS] = {0};
  for (int i = 0; i < count; i++) elements[i] = arguments[i]->type.element;
  const Function *routine = tables_routine(lowering_of(rewriter)->tables, name, count, elements);
  assert(routine && "the routines are built into the compiler");
  return routine_inline(&rewriter->builder, routine, arguments);
}

static Op *expand_operation(Rewriter *rewriter, const Op *op, const char *operation) {
  Op *arguments[MAX_ARGUMENTS] = {0};
  for (int i = 0; i < op->operand_count; i++) arguments[i] = rewrite_operand(rewriter, op, i);
  const char *name =
      string_format(&rewriter->builder.context->arena, "%s_%s", operation, op->type.element->name);
  return expand_routine(rewriter, name, op->operand_count, arguments);
}

// From f32 to a 16-bit float, or back.
static Op *convert_one_step(Rewriter *rewriter, Op *value, const Element *to) {
  const Element *from = value->type.element;
  if (target_here(rewriter)->converts_f16 && (from == &element_f16 || to == &element_f16))
    return build_convert(&rewriter->builder, value, to);
  const char *name = string_format(&rewriter->builder.context->arena, "%s_from_%s", to->name, from->name);
  return expand_routine(rewriter, name, OPERANDS(value));
}

// An f32 that rounds to the same value of the 16-bit float `to` as `value` does.
static Op *f32_rounding_alike(Rewriter *rewriter, Op *value, const Element *to) {
  Builder *builder = &rewriter->builder;
  const Element *from = value->type.element;
  // An integer that f32 does not hold is infinite in f16 however it is rounded.
  if (element_is_integer(from) && !element_holds(&element_f32, from) && to != &element_f16)
    value = element_holds(&element_f64, from)
                ? build_convert(builder, value, &element_f64)
                : expand_routine(rewriter, "odd_f64_from_integer", OPERANDS(value));
  if (value->type.element == &element_f64)
    return expand_routine(rewriter, "odd_f32_from_f64", OPERANDS(value));
  return build_convert(builder, value, &element_f32);
}

static Op *legalize_convert(Rewriter *rewriter, Op *value, const Element *to) {
  if (element_is_short_float(value->type.element)) value = convert_one_step(rewriter, value, &element_f32);
  if (element_is_short_float(to))
    return convert_one_step(rewriter, f32_rounding_alike(rewriter, value, to), to);
  return build_convert(&rewriter->builder, value, to);
}

static RewriteRule legalize_op;

static Op *legalize_call(Rewriter *rewriter, Op *call) {
  Legalizer *legalizer = rewriter->state;
  Context *context = legalizer->lowering->context;
  void **callee = map_slot(&context->arena, &legalizer->callees, &call->as, sizeof call->as);
  if (!*callee) *callee = function_rewrite(context, call->as.callee, LEVEL_LOOP, legalize_op, legalizer);
  Op *copy = rewrite_copy(rewriter, call);
  copy->as.callee = *callee;
  return copy;
}

static Op *legalize_op(Rewriter *rewriter, Op *op) {
  const Target *target = target_here(rewriter);
  switch (op->code) {
  case OP_CALL: return legalize_call(rewriter, op);
  case OP_MATH: return expand_operation(rewriter, op, math_names[op->as.math]);
  case OP_CONVERT: return legalize_convert(rewriter, rewrite_operand(rewriter, op, 0), op->type.element);
  case OP_FLOOR:
  case OP_CEIL:
  case OP_ROUND:
    if (target->rounds_floats) break;
    return expand_operation(rewriter, op, opcode_infos[op->code].name);
  case OP_FMA:
    // There is no wider type to do an f64's in.
    if (target->has_fma || op->type.element != &element_f32) break;
    return expand_operation(rewriter, op, opcode_infos[op->code].name);
  case OP_MOD:
    if (!target_is_gpu(target) || !element_is_float(op->type.element)) break;
    return build_float_remainder(&rewriter->builder, rewrite_operand(rewriter, op, 0),
                                 rewrite_operand(rewriter, op, 1));
  default: break;
  }
  return rewrite_copy(rewriter, op);
}

const Function *pass_legalize(Lowering *lowering, const Function *function) {
  return function_rewrite(lowering->context, function, LEVEL_LOOP, legalize_op,
                          &(Legalizer){.lowering = lowering});
}
