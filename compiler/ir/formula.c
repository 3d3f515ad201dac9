#include "ir/formula.h"

#include "ir/packing.h"
#include "ir/scalar.h"
#include "support/integers.h"

#include <string.h>

Formula *formula_of_routine(Arena *arena, const char *name, const Function *routine) {
  Formula *formula = ARENA_NEW(arena, Formula);
  *formula = (Formula){.name = name,
                       .span = routine->span,
                       .operand_count = routine->body->arguments.count,
                       .routine = routine,
                       .range = function_ranges(arena, routine)[routine->body->last->operands[0]->id]};
  FOR_EACH_OP (op, routine->body) {
    if (!op_has(op, TRAIT_ELEMENTWISE)) continue;
    // Narrow integers are computed as i32 only in name: LLVM narrows them again.
    formula->operations += op->code != OP_CONVERT && op->code != OP_BITCAST;
    if (element_is_float(op->type.element))
      formula->widest_bytes = (int)int_max(formula->widest_bytes, element_bytes(op->type.element));
  }
  return formula;
}

static uint64_t routine_evaluate(const Function *routine, const uint64_t *arguments) {
  uint64_t values[MAX_FORMULA_OPERATIONS];
  for (int i = 0; i < routine->body->arguments.count; i++)
    values[routine->body->arguments.items[i]->id] = arguments[i];
  FOR_EACH_OP (op, routine->body) {
    uint64_t operands[MAX_FORMULA_OPERANDS] = {0};
    for (int i = 0; i < op->operand_count; i++) operands[i] = values[op->operands[i]->id];
    if (op->code == OP_RETURN) return operands[0];
    values[op->id] = op->code == OP_CONSTANT
                         ? op->as.bits
                         : scalar_evaluate(op->code, op->as, op->type.element,
                                           op->operands[op->operand_count - 1]->type.element, operands);
  }
  return 0;
}

// Every supported ABI passes integers of any width in the same registers, so one cast serves them all.
// Only a conversion has a float or a double, as its one argument or as its result.
static uint64_t c_call(const Formula *formula, const Element *result, const Element *operand,
                       const uint64_t *operands) {
  uint64_t words[MAX_FORMULA_OPERANDS] = {0};
  for (int i = 0; i < formula->operand_count; i++)
    words[i] =
        operand->kind == ELEMENT_SIGNED ? (uint64_t)scalar_to_integer(operand, operands[i]) : operands[i];
  if (result == &element_f32)
    return scalar_from_double(result, ((float (*)(uint64_t))formula->address)(words[0]));
  if (result == &element_f64)
    return scalar_from_double(result, ((double (*)(uint64_t))formula->address)(words[0]));
  uint64_t bits = 0;
  if (operand == &element_f32)
    bits = ((uint64_t (*)(float))formula->address)((float)scalar_to_double(operand, words[0]));
  else if (operand == &element_f64)
    bits = ((uint64_t (*)(double))formula->address)(scalar_to_double(operand, words[0]));
  else
    bits = ((uint64_t (*)(uint64_t, uint64_t, uint64_t))formula->address)(words[0], words[1], words[2]);
  bits &= UINT64_MAX >> (64 - result->bits);
  return result == &element_bool ? bits != 0 : bits;
}

uint64_t formula_evaluate(const Formula *formula, const Element *result, const Element *operand,
                          const uint64_t *operands) {
  return formula->routine ? routine_evaluate(formula->routine, operands)
                          : c_call(formula, result, operand, operands);
}

Op *build_apply(Builder *builder, const Formula *formula, const Element *result, Op *const *operands) {
  Op *shaped[MAX_FORMULA_OPERANDS] = {0};
  for (int i = 0; i < formula->operand_count; i++)
    shaped[i] = build_broadcast(builder, operands[i], operands[0]->type);
  return build_op(builder, OP_APPLY, type_with_element(operands[0]->type, result), formula->operand_count,
                  shaped, ATTRIBUTE(formula, formula));
}

bool op_calls_c(const Op *op) {
  return op->code == OP_APPLY && !op->as.formula->routine;
}

static bool calls_are_alike(const Op *a, const Op *b) {
  return strcmp(a->as.formula->name, b->as.formula->name) == 0 && a->operand_count == b->operand_count &&
         a->type.element == b->type.element && a->operands[0]->type.element == b->operands[0]->type.element;
}

static void calls_add(Arena *arena, CallList *calls, const Function *function) {
  FunctionList functions = function_with_callees(arena, function);
  for (int f = 0; f < functions.count; f++) {
    FOR_EACH_NESTED_OP (op, functions.items[f]->body) {
      if (op_calls_c(op)) ARRAY_PUSH(arena, calls, op);
      if (op->code == OP_ATOMIC_ADD && op->as.formula) calls_add(arena, calls, op->as.formula->routine);
    }
  }
}

CallList kernels_all_c_calls(Arena *arena, const FunctionList *kernels) {
  CallList calls = {0};
  for (int k = 0; k < kernels->count; k++)
    for (Part part = 0; part < PART_COUNT; part++)
      if (kernel_part(kernels->items[k], part))
        calls_add(arena, &calls, kernel_part(kernels->items[k], part));
  return calls;
}

CallList kernels_c_calls(Arena *arena, const FunctionList *kernels) {
  CallList all = kernels_all_c_calls(arena, kernels);
  CallList firsts = {0};
  for (int i = 0; i < all.count; i++) {
    bool is_new = true;
    for (int j = 0; is_new && j < firsts.count; j++) is_new = !calls_are_alike(firsts.items[j], all.items[i]);
    if (is_new) ARRAY_PUSH(arena, &firsts, all.items[i]);
  }
  return firsts;
}
