// The meaning of one element's arithmetic, shared by constant folding and the interpreter. Integers are
// computed in 64 unsigned bits and cut to their width. Floats are computed in double, which has more
// than twice the precision of f32, so rounding the result again gives what rounding once would.
#include "ir/scalar.h"

#include "ir/formula.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static uint64_t low_bits(int count) {
  return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static uint64_t sign_bit(const Element *element) {
  return UINT64_C(1) << (element->bits - 1);
}

static int64_t sign_extend(const Element *element, uint64_t bits) {
  return (int64_t)((bits ^ sign_bit(element)) - sign_bit(element));
}

static bool is_negative(const Element *element, uint64_t bits) {
  return element->kind == ELEMENT_SIGNED && (bits & sign_bit(element));
}

static uint64_t magnitude_of(const Element *element, uint64_t bits) {
  return is_negative(element, bits) ? -bits & low_bits(element->bits) : bits;
}

// The fields of a float format.
static int fraction_bits(const Element *element) {
  return element->precision - 1;
}
static int exponent_bias(const Element *element) {
  return (1 << (element->bits - element->precision - 1)) - 1;
}
static uint64_t infinity_bits(const Element *element) {
  return (sign_bit(element) - 1) & ~low_bits(fraction_bits(element));
}

static uint64_t shift_right_to_even(uint64_t value, int count) {
  if (count > 64) return 0;
  uint64_t kept = count == 64 ? 0 : value >> count;
  uint64_t lost = value & low_bits(count);
  uint64_t half = UINT64_C(1) << (count - 1);
  return kept + (lost > half || (lost == half && (kept & 1)));
}

// The float nearest to magnitude * 2^scale. Every conversion comes here with its exact value, so each
// rounds once.
static uint64_t float_round(const Element *to, bool negative, uint64_t magnitude, int scale) {
  uint64_t sign = negative ? sign_bit(to) : 0;
  if (magnitude == 0) return sign;
  int bias = exponent_bias(to);
  int exponent = scale + 63 - __builtin_clzll(magnitude);
  if (exponent > bias) return sign | infinity_bits(to);
  if (exponent < 1 - bias) exponent = 1 - bias;
  int excess = exponent - fraction_bits(to) - scale;
  uint64_t significand = excess > 0 ? shift_right_to_even(magnitude, excess) : magnitude << -excess;
  // The hidden bit, and a carry out of rounding, add themselves to the exponent field.
  return sign | (((uint64_t)(exponent + bias - 1) << fraction_bits(to)) + significand);
}

static uint64_t float_to_float(const Element *to, const Element *from, uint64_t bits) {
  bool negative = bits & sign_bit(from);
  uint64_t fraction = bits & low_bits(fraction_bits(from));
  if ((bits & infinity_bits(from)) == infinity_bits(from)) {
    uint64_t payload = fraction << (64 - fraction_bits(from)) >> (64 - fraction_bits(to));
    uint64_t quiet = fraction ? UINT64_C(1) << (fraction_bits(to) - 1) : 0;
    return (negative ? sign_bit(to) : 0) | infinity_bits(to) | quiet | payload;
  }
  int field = (int)((bits & infinity_bits(from)) >> fraction_bits(from));
  uint64_t hidden = field ? UINT64_C(1) << fraction_bits(from) : 0;
  return float_round(to, negative, hidden | fraction,
                     (field ? field : 1) - exponent_bias(from) - fraction_bits(from));
}

static uint64_t integer_saturate(const Element *to, double value) {
  if (isnan(value)) return 0;
  bool is_signed = to->kind == ELEMENT_SIGNED;
  double limit = ldexp(1, to->bits - is_signed);
  if (value >= limit) return low_bits(to->bits - is_signed);
  if (!is_signed) return value < 0 ? 0 : (uint64_t)value;
  return value <= -limit ? sign_bit(to) : (uint64_t)(int64_t)value & low_bits(to->bits);
}

double scalar_to_double(const Element *element, uint64_t bits) {
  if (element == &element_f32) {
    uint32_t word = (uint32_t)bits;
    float single;
    memcpy(&single, &word, sizeof single);
    return single;
  }
  bits = scalar_convert(&element_f64, element, bits);
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

uint64_t scalar_from_double(const Element *element, double value) {
  if (element == &element_f32) {
    float single = (float)value;
    uint32_t word;
    memcpy(&word, &single, sizeof word);
    return word;
  }
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return scalar_convert(element, &element_f64, bits);
}

int64_t scalar_to_integer(const Element *element, uint64_t bits) {
  return (int64_t)scalar_convert(&element_i64, element, bits);
}

uint64_t scalar_from_integer(const Element *element, int64_t value) {
  return scalar_convert(element, &element_i64, (uint64_t)value);
}

uint64_t scalar_convert(const Element *to, const Element *from, uint64_t bits) {
  if (to->kind == ELEMENT_BOOL) return (element_is_float(from) ? bits & ~sign_bit(from) : bits) != 0;
  if (to == from) return bits;
  if (element_is_float(from))
    return element_is_float(to) ? float_to_float(to, from, bits)
                                : integer_saturate(to, scalar_to_double(from, bits));
  if (from->kind == ELEMENT_BOOL) bits = bits != 0;
  if (element_is_float(to)) return float_round(to, is_negative(from, bits), magnitude_of(from, bits), 0);
  return (from->kind == ELEMENT_SIGNED ? (uint64_t)sign_extend(from, bits) : bits) & low_bits(to->bits);
}

static bool integer_less(const Element *element, uint64_t a, uint64_t b) {
  return element->kind == ELEMENT_SIGNED ? sign_extend(element, a) < sign_extend(element, b) : a < b;
}

static uint64_t integer_divide(const Element *element, uint64_t a, uint64_t b) {
  if (b == 0) return 0;
  uint64_t dividend = magnitude_of(element, a);
  uint64_t divisor = magnitude_of(element, b);
  if (is_negative(element, a) == is_negative(element, b)) return dividend / divisor;
  return -(dividend / divisor + (dividend % divisor != 0));
}

static uint64_t integer_shift_right(const Element *element, uint64_t a, uint64_t count) {
  return is_negative(element, a) ? ~((~a & low_bits(element->bits)) >> count) : a >> count;
}

// The caller cuts the result to its width.
static uint64_t integer_evaluate(Opcode code, const Element *element, const uint64_t *x) {
  uint64_t count_mask = (uint64_t)element->bits - 1;
  int64_t ignored;
  switch (code) {
  case OP_NEG: return -x[0];
  case OP_NOT: return element->kind == ELEMENT_BOOL ? !x[0] : ~x[0];
  case OP_ABS: return magnitude_of(element, x[0]);
  case OP_ADD: return x[0] + x[1];
  case OP_SUB: return x[0] - x[1];
  case OP_MUL: return x[0] * x[1];
  case OP_DIV: return integer_divide(element, x[0], x[1]);
  case OP_MOD: return x[1] ? x[0] - integer_divide(element, x[0], x[1]) * x[1] : 0;
  case OP_SHL: return x[0] << (x[1] & count_mask);
  case OP_SHR: return integer_shift_right(element, x[0], x[1] & count_mask);
  case OP_AND: return x[0] & x[1];
  case OP_OR: return x[0] | x[1];
  case OP_XOR: return x[0] ^ x[1];
  case OP_MIN: return integer_less(element, x[1], x[0]) ? x[1] : x[0];
  case OP_MAX: return integer_less(element, x[0], x[1]) ? x[1] : x[0];
  case OP_EQ: return x[0] == x[1];
  case OP_NE: return x[0] != x[1];
  case OP_LT: return integer_less(element, x[0], x[1]);
  case OP_LE: return !integer_less(element, x[1], x[0]);
  case OP_ADD_OVERFLOWS: return __builtin_add_overflow((int64_t)x[0], (int64_t)x[1], &ignored);
  case OP_SUB_OVERFLOWS: return __builtin_sub_overflow((int64_t)x[0], (int64_t)x[1], &ignored);
  case OP_MUL_OVERFLOWS: return __builtin_mul_overflow((int64_t)x[0], (int64_t)x[1], &ignored);
  default: abort(); // the verifier allows nothing else on integers
  }
}

static long double math_evaluate(MathFunction function, long double x) {
  static long double (*const library[MATH_COUNT])(long double) = {
      [MATH_EXP] = expl,   [MATH_EXP2] = exp2l, [MATH_LOG] = logl, [MATH_LOG2] = log2l,
      [MATH_TANH] = tanhl, [MATH_ERF] = erfl,   [MATH_SIN] = sinl, [MATH_COS] = cosl};
  return function == MATH_RSQRT ? 1 / sqrtl(x) : library[function](x);
}

static double float_modulo(double a, double b) {
  double rest = fmod(a, b);
  if (rest == 0) return copysign(0, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

// Whatever the rounding mode is.
static double round_to_even(double x) {
  return fabs(x - trunc(x)) == 0.5 ? 2 * round(x / 2) : round(x);
}

static double float_unary(Opcode code, Attribute as, double a) {
  switch (code) {
  case OP_SQRT: return sqrt(a);
  case OP_FLOOR: return floor(a);
  case OP_CEIL: return ceil(a);
  case OP_ROUND: return round_to_even(a);
  default: return (double)math_evaluate(as.math, a);
  }
}

static uint64_t float_binary(Opcode code, const Element *element, const uint64_t *x) {
  double a = scalar_to_double(element, x[0]);
  double b = scalar_to_double(element, x[1]);
  switch (code) {
  case OP_ADD: return scalar_from_double(element, a + b);
  case OP_SUB: return scalar_from_double(element, a - b);
  case OP_MUL: return scalar_from_double(element, a * b);
  case OP_DIV: return scalar_from_double(element, a / b);
  case OP_MOD: return scalar_from_double(element, float_modulo(a, b));
  case OP_MIN: return isnan(b) || b < a ? x[1] : x[0];
  case OP_MAX: return isnan(b) || b > a ? x[1] : x[0];
  case OP_EQ: return a == b;
  case OP_NE: return a != b;
  case OP_LT: return a < b;
  case OP_LE: return a <= b;
  default: abort(); // the verifier allows nothing else on floats
  }
}

static uint64_t float_fused(const Element *element, const uint64_t *x) {
  double a = scalar_to_double(element, x[0]);
  double b = scalar_to_double(element, x[1]);
  double c = scalar_to_double(element, x[2]);
  return scalar_from_double(element,
                            element == &element_f64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c));
}

static uint64_t float_evaluate(Opcode code, Attribute as, const Element *element, const uint64_t *x) {
  switch (code) {
  case OP_NEG: return x[0] ^ sign_bit(element);
  case OP_ABS: return x[0] & ~sign_bit(element);
  case OP_MULADD:
  case OP_FMA: return float_fused(element, x);
  case OP_SQRT:
  case OP_FLOOR:
  case OP_CEIL:
  case OP_ROUND:
  case OP_MATH: return scalar_from_double(element, float_unary(code, as, scalar_to_double(element, x[0])));
  default: return float_binary(code, element, x);
  }
}

uint64_t scalar_evaluate(Opcode code, Attribute as, const Element *result, const Element *operand,
                         const uint64_t *operands) {
  if (code == OP_SELECT) return operands[operands[0] ? 1 : 2];
  if (code == OP_APPLY) return formula_evaluate(as.formula, result, operand, operands);
  if (code == OP_LOOKUP) return as.table.entries[operands[0] % (uint64_t)as.table.count];
  if (code == OP_CONVERT) return scalar_convert(result, operand, operands[0]);
  if (code == OP_BITCAST) return result->kind == ELEMENT_BOOL ? operands[0] != 0 : operands[0];
  if (element_is_float(operand)) return float_evaluate(code, as, operand, operands);
  return integer_evaluate(code, operand, operands) & low_bits(result->bits);
}
