// Constants with no type: integers are exact, to 127 bits and a sign, and the rest are f64.
#include "ir/scalar.h"
#include "sema/checker.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EXACT_BITS = 128 };

static ExactMagnitude magnitude_of(Exact integer) {
  return integer < 0 ? -(ExactMagnitude)integer : (ExactMagnitude)integer;
}

static double as_real(Value constant) {
  return constant.kind == VALUE_REAL ? constant.real : (double)constant.integer;
}

// Rounds to an odd f64, from which rounding to a narrower float gives what rounding once would.
static double round_to_odd(Exact integer) {
  ExactMagnitude magnitude = magnitude_of(integer);
  int exponent = 0;
  for (; magnitude >> element_f64.precision; exponent++) magnitude = magnitude >> 1 | (magnitude & 1);
  return ldexp(integer < 0 ? -(double)magnitude : (double)magnitude, exponent);
}

uint64_t constant_bits(Value constant, const Element *element) {
  if (constant.kind == VALUE_REAL || element == &element_f64)
    return scalar_from_double(element, as_real(constant));
  if (element_is_integer(element)) return scalar_from_integer(element, (int64_t)constant.integer);
  return scalar_from_double(element, round_to_odd(constant.integer));
}

Value constant_as_whole(Value value) {
  bool is_whole = value.kind == VALUE_REAL && value.real == floor(value.real) &&
                  fabs(value.real) < ldexp(1, EXACT_BITS - 1);
  return is_whole ? value_integer((Exact)value.real, value.span) : value;
}

bool constant_fits(Value constant, const Element *element) {
  if (element_is_float(element))
    return constant.kind == VALUE_REAL || !isinf(scalar_to_double(element, constant_bits(constant, element)));
  if (constant.kind == VALUE_REAL || element == &element_bool) return false;
  bool is_signed = element->kind == ELEMENT_SIGNED;
  Exact limit = (Exact)1 << (element->bits - is_signed);
  return constant.integer < limit && constant.integer >= (is_signed ? -limit : 0);
}

static const char *real_text(Arena *arena, double real) {
  if (isnan(real)) return "nan";
  const char *text = string_format(arena, "%.*g", DBL_DIG, real);
  if (strtod(text, NULL) != real) text = string_format(arena, "%.*g", DBL_DECIMAL_DIG, real);
  return strpbrk(text, ".en") ? text : string_format(arena, "%s.0", text);
}

const char *constant_text(Checker *checker, Value constant) {
  if (constant.kind == VALUE_REAL) return real_text(checker->arena, constant.real);
  char digits[EXACT_BITS / 3 + 2] = {0};
  char *first = &digits[sizeof digits - 1];
  ExactMagnitude magnitude = magnitude_of(constant.integer);
  do *--first = (char)('0' + (int)(magnitude % 10));
  while (magnitude /= 10);
  return string_format(checker->arena, "%s%s", constant.integer < 0 ? "-" : "", first);
}

static bool divide_overflows(Opcode code, Exact a, Exact b, Exact *result) {
  *result = 0;
  if (b == 0) return false;
  if (b == -1) return code == OP_DIV && __builtin_sub_overflow((Exact)0, a, result);
  bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
  *result = code == OP_DIV ? a / b - rounds_down : a % b + (rounds_down ? b : 0);
  return false;
}

static bool shift_overflows(Opcode code, Exact a, Exact count, Exact *result) {
  int bounded = count < EXACT_BITS ? (int)count : EXACT_BITS - 1;
  *result = code == OP_SHR ? a >> bounded : (Exact)((ExactMagnitude)a << bounded);
  return code == OP_SHL && a != 0 && (count != bounded || *result >> bounded != a);
}

static bool integer_overflows(Opcode code, Exact a, Exact b, Exact *result) {
  switch (code) {
  case OP_NEG: return __builtin_sub_overflow((Exact)0, a, result);
  case OP_ABS: return __builtin_add_overflow(magnitude_of(a), 0U, result);
  case OP_ADD: return __builtin_add_overflow(a, b, result);
  case OP_SUB: return __builtin_sub_overflow(a, b, result);
  case OP_MUL: return __builtin_mul_overflow(a, b, result);
  case OP_DIV:
  case OP_MOD: return divide_overflows(code, a, b, result);
  case OP_SHL:
  case OP_SHR: return shift_overflows(code, a, b, result);
  case OP_NOT: *result = ~a; break;
  case OP_AND: *result = a & b; break;
  case OP_OR: *result = a | b; break;
  case OP_XOR: *result = a ^ b; break;
  case OP_MIN: *result = a < b ? a : b; break;
  case OP_MAX: *result = a > b ? a : b; break;
  case OP_EQ: *result = a == b; break;
  case OP_NE: *result = a != b; break;
  case OP_LT: *result = a < b; break;
  default: *result = a <= b; break;
  }
  return false;
}

static Value truth(Checker *checker, bool holds, Span span) {
  return value_constant(build_bool(&checker->builder, holds), span);
}

static Value apply_to_integers(Checker *checker, Operator op, Span span, Exact a, Exact b) {
  if ((op.code == OP_SHL || op.code == OP_SHR) && b < 0)
    return checker_error(checker, span, "a constant with no type cannot be shifted by a negative count");
  Exact result = 0;
  if (integer_overflows(op.code, a, b, &result))
    return checker_error(checker, span, "this constant overflows: it needs more than 127 bits");
  return operator_compares(op) ? truth(checker, result != 0, span) : value_integer(result, span);
}

Value constant_apply(Checker *checker, Operator op, Span span, int count, const Value *operands) {
  bool is_real = !(op.flags & ON_INTEGERS);
  for (int i = 0; i < count; i++) is_real |= operands[i].kind == VALUE_REAL;
  if (!is_real) return apply_to_integers(checker, op, span, operands[0].integer, operands[count - 1].integer);
  uint64_t bits[MAX_OPERANDS] = {0};
  for (int i = 0; i < count; i++) bits[i] = constant_bits(operands[i], &element_f64);
  const Element *element = operator_compares(op) ? &element_bool : &element_f64;
  uint64_t result = scalar_evaluate(op.code, ATTRIBUTE(math, op.math), element, &element_f64, bits);
  if (operator_compares(op)) return truth(checker, result != 0, span);
  return value_real(scalar_to_double(&element_f64, result), span);
}
