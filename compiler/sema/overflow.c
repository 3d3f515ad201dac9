// Integers wrap everywhere but in a buffer's extents and strides, where a step that overflows makes the
// call fail. While those are checked, each operation adds its test to one condition.
#include "ir/scalar.h"
#include "sema/checker.h"

#include <math.h>

void build_require(Checker *checker, Op *condition, FailureKind kind, const char *message) {
  if (op_equals(condition, 1)) return;
  Attribute as = ATTRIBUTE(failure.message, message);
  as.failure.kind = kind;
  build_op(&checker->builder, OP_REQUIRE, (Type){0}, OPERANDS(condition), as);
}

void overflow_refuse(Checker *checker, Op *is_bad) {
  Builder *builder = &checker->builder;
  ExtentCheck *check = checker->unit.extent_check;
  if (is_bad->type.rank) {
    Attribute as = ATTRIBUTE(reduction.kind, REDUCE_MAX);
    as.reduction.axis = ALL_AXES;
    Op *any = build_op(builder, OP_REDUCE, type_scalar(&element_u8),
                       OPERANDS(build_convert(builder, is_bad, &element_u8)), as);
    is_bad = build_convert(builder, any, &element_bool);
  }
  if (builder->block == builder->function->body)
    check->is_bad = build_binary(builder, OP_OR, check->is_bad, is_bad);
  else // inside a `fn`'s branch or loop, which the condition cannot leave
    build_require(checker, build_unary(builder, OP_NOT, is_bad), FAILURE_ARGUMENT, check->failure);
}

static Op *is_negative(Builder *builder, Op *a) {
  if (a->type.element->kind != ELEMENT_SIGNED) return build_bool(builder, false);
  return build_binary(builder, OP_LT, a, build_integer(builder, a->type, 0));
}

static Op *conversion_overflows(Builder *builder, Op *a, Op *result) {
  const Element *from = a->type.element;
  const Element *to = result->type.element;
  if (from == &element_bool || element_holds(to, from)) return NULL;
  if (element_is_integer(from)) {
    Op *loses_bits = build_binary(builder, OP_NE, build_convert(builder, result, from), a);
    Op *changes_sign = build_binary(builder, OP_NE, is_negative(builder, a), is_negative(builder, result));
    return build_binary(builder, OP_OR, loses_bits, changes_sign);
  }
  // Unless it saturated, the result is less than 1 away, and below the first power of two that is too big.
  Op *wide = build_convert(builder, a, &element_f64);
  Op *error = build_unary(builder, OP_ABS,
                          build_binary(builder, OP_SUB, wide, build_convert(builder, result, &element_f64)));
  Op *limit =
      build_constant(builder, wide->type,
                     scalar_from_double(&element_f64, ldexp(1, to->bits - (to->kind == ELEMENT_SIGNED))));
  Op *is_near = build_binary(builder, OP_LT, error, build_integer(builder, wide->type, 1));
  return build_unary(builder, OP_NOT,
                     build_binary(builder, OP_AND, is_near, build_binary(builder, OP_LT, wide, limit)));
}

static Op *arithmetic_overflows(Builder *builder, Opcode code, Op *a, Op *b, Op *result) {
  if (result->type.element == &element_i64 && result->type.rank == 0)
    return build_binary(builder,
                        code == OP_ADD   ? OP_ADD_OVERFLOWS
                        : code == OP_SUB ? OP_SUB_OVERFLOWS
                                         : OP_MUL_OVERFLOWS,
                        a, b);
  if (code == OP_MUL) {
    // Dividing undoes it, but for the least value times -1, which division gets wrong in the same way.
    Op *differs = build_binary(builder, OP_NE, build_binary(builder, OP_DIV, result, a), b);
    Op *wraps = build_binary(builder, OP_AND, differs, build_convert(builder, a, &element_bool));
    Op *both_negative = build_binary(builder, OP_AND, is_negative(builder, a), is_negative(builder, b));
    return build_binary(builder, OP_OR, wraps,
                        build_binary(builder, OP_AND, both_negative, is_negative(builder, result)));
  }
  // The result lies on the wrong side of `a`.
  Op *went_back =
      code == OP_ADD ? build_binary(builder, OP_LT, result, a) : build_binary(builder, OP_LT, a, result);
  return build_binary(builder, OP_NE, went_back, is_negative(builder, b));
}

static Op *count_wraps(Builder *builder, Op *count) {
  Op *width = build_integer(builder, count->type, count->type.element->bits);
  return build_binary(builder, OP_OR, is_negative(builder, count),
                      build_binary(builder, OP_LE, width, count));
}

static Op *operation_overflows(Builder *builder, Opcode code, Op *const *operands, Op *result) {
  Op *a = operands[0];
  switch (code) {
  case OP_CONVERT: return conversion_overflows(builder, a, result);
  case OP_ADD:
  case OP_SUB:
  case OP_MUL: return arithmetic_overflows(builder, code, a, operands[1], result);
  case OP_NEG: return arithmetic_overflows(builder, OP_SUB, build_integer(builder, a->type, 0), a, result);
  case OP_ABS: return is_negative(builder, result);
  case OP_DIV: {
    if (op_is_integer(operands[1], NULL) && !op_equals(operands[1], -1)) return NULL;
    Op *both_negative =
        build_binary(builder, OP_AND, is_negative(builder, a), is_negative(builder, operands[1]));
    return build_binary(builder, OP_AND, both_negative, is_negative(builder, result));
  }
  case OP_SHL: {
    Op *loses_bits = build_binary(builder, OP_NE, build_binary(builder, OP_SHR, result, operands[1]), a);
    return build_binary(builder, OP_OR, loses_bits, count_wraps(builder, operands[1]));
  }
  default: return NULL;
  }
}

void overflow_watch(Checker *checker, Opcode code, Op *const *operands, Op *result) {
  if (!checker->unit.extent_check || !element_is_integer(result->type.element)) return;
  Op *is_bad = operation_overflows(&checker->builder, code, operands, result);
  if (is_bad) overflow_refuse(checker, is_bad);
}
