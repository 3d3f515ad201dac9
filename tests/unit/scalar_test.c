// One element's arithmetic against independent answers: the C compiler's conversions, wider integers,
// the definition of "nearest", and values worked out from the language reference.
#include "ir/scalar.h"
#include "support/test.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef __int128 Wide;

enum { SAMPLES = 20000 };

// Of every magnitude.
static uint64_t random_bits(unsigned *seed) {
  uint64_t bits = 0;
  for (int i = 0; i < 4; i++) bits = bits << 16 ^ (uint64_t)rand_r(seed);
  bits >>= rand_r(seed) % 64;
  return rand_r(seed) % 2 ? bits : -bits;
}

static uint64_t f64(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static uint64_t f32(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static uint64_t apply(Opcode code, const Element *element, uint64_t a, uint64_t b) {
  return scalar_evaluate(code, (Attribute){0}, element, element, (uint64_t[]){a, b});
}

START_TEST(wide_floats_convert_as_the_hardware_does) {
  unsigned seed = 1;
  for (int i = 0; i < SAMPLES; i++) {
    uint64_t bits = random_bits(&seed);
    double value = ldexp((double)(int64_t)bits, rand_r(&seed) % 400 - 250);
    if (scalar_convert(&element_f32, &element_i64, bits) != f32((float)(int64_t)bits) ||
        scalar_convert(&element_f32, &element_u64, bits) != f32((float)bits) ||
        scalar_convert(&element_f64, &element_i64, bits) != f64((double)(int64_t)bits) ||
        scalar_convert(&element_f64, &element_u64, bits) != f64((double)bits) ||
        scalar_convert(&element_f32, &element_f64, f64(value)) != f32((float)value) ||
        scalar_convert(&element_f64, &element_f32, f32((float)value)) != f64((float)value))
      ck_abort_msg("%" PRIX64 " or %a", bits, value);
  }
}

static double narrow_value(const Element *element, uint64_t bits) {
  int fraction_bits = element->precision - 1;
  int bias = element == &element_f16 ? 15 : 127;
  int field = (int)(bits >> fraction_bits);
  double fraction = ldexp((double)(bits % (1U << fraction_bits)), -fraction_bits);
  return field ? ldexp(1 + fraction, field - bias) : ldexp(fraction, 1 - bias);
}

// Just beside each midpoint is where rounding twice goes wrong. Infinity counts as the next power of two.
START_TEST(every_midpoint_of_a_narrow_float_rounds_once) {
  const Element *element = _i ? &element_bf16 : &element_f16;
  for (uint64_t low = 0; low < (_i ? 0x7F80U : 0x7C00U); low++) {
    double middle = (narrow_value(element, low) + narrow_value(element, low + 1)) / 2;
    bool is_right = scalar_to_double(element, low) == narrow_value(element, low) &&
                    scalar_from_double(element, middle) == low + low % 2 &&
                    scalar_from_double(element, nextafter(middle, 0)) == low &&
                    scalar_from_double(element, -nextafter(middle, INFINITY)) == 0x8000 + low + 1;
    if (middle >= 4096 && middle < 0x1p63)
      is_right &= scalar_from_integer(element, (int64_t)middle - 1) == low &&
                  scalar_from_integer(element, (int64_t)middle + 1) == low + 1;
    if (!is_right) ck_abort_msg("%s %" PRIX64, element->name, low);
  }
}

START_TEST(conversions_give_the_documented_values) {
  const struct {
    const Element *to, *from;
    uint64_t bits, expected;
  } cases[] = {
      {&element_bf16, &element_f32, 0x3E89CCD5, 0x3E8A},
      {&element_bf16, &element_f32, 0x7F800001, 0x7FC0},
      {&element_f16, &element_f64, f64(1e300), 0x7C00},
      {&element_f16, &element_f64, f64(-1e-300), 0x8000},
      {&element_i8, &element_f32, f32(-1.9F), 0xFF},
      {&element_i8, &element_f32, f32(300), 127},
      {&element_i8, &element_f32, f32(-INFINITY), 0x80},
      {&element_u8, &element_f32, f32(-3), 0},
      {&element_i32, &element_f32, f32(NAN), 0},
      {&element_i64, &element_f64, f64(0x1p63), INT64_MAX},
      {&element_u64, &element_f64, f64(0x1p63), UINT64_C(1) << 63},
      {&element_u64, &element_f64, f64(0x1p64), UINT64_MAX},
      {&element_u32, &element_i8, 0xFF, UINT32_MAX},
      {&element_i8, &element_i32, 0x1280, 0x80},
      {&element_bool, &element_f32, f32(-0.0F), 0},
      {&element_bool, &element_f16, 0x7E00, 1},
      {&element_f32, &element_bool, 1, f32(1)},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    ck_assert_msg(scalar_convert(cases[i].to, cases[i].from, cases[i].bits) == cases[i].expected, "case %d",
                  i);
}

static Wide wide_floor(Wide a, Wide b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static Wide wide_answer(Opcode code, int bits, Wide a, Wide b) {
  Wide power = (Wide)1 << (int)(b - wide_floor(b, bits) * bits);
  switch (code) {
  case OP_NEG: return -a;
  case OP_ABS: return a < 0 ? -a : a;
  case OP_ADD: return a + b;
  case OP_SUB: return a - b;
  case OP_MUL: return (Wide)(int64_t)a * (int64_t)b;
  case OP_DIV: return b ? wide_floor(a, b) : 0;
  case OP_MOD: return b ? a - wide_floor(a, b) * b : 0;
  case OP_SHL: return a * power;
  case OP_SHR: return wide_floor(a, power);
  case OP_MIN: return a < b ? a : b;
  case OP_MAX: return a > b ? a : b;
  case OP_LT: return a < b;
  default: return a <= b;
  }
}

static Wide wide_of(const Element *element, uint64_t bits) {
  bool is_negative = element->kind == ELEMENT_SIGNED && bits >> (element->bits - 1);
  return is_negative ? (Wide)bits - ((Wide)1 << element->bits) : (Wide)bits;
}

START_TEST(integers_are_exact_results_wrapped) {
  static const Opcode codes[] = {OP_NEG, OP_ABS, OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MOD,
                                 OP_SHL, OP_SHR, OP_MIN, OP_MAX, OP_LT,  OP_LE};
  const Element *element = element_integer(_i % 2 ? ELEMENT_SIGNED : ELEMENT_UNSIGNED, 8 << (_i / 2));
  uint64_t mask = UINT64_MAX >> (64 - element->bits);
  uint64_t extremes[] = {0, 1, mask, mask / 2, mask / 2 + 1};
  unsigned seed = 2;
  for (int i = 0; i < SAMPLES; i++) {
    uint64_t a = i < 25 ? extremes[i / 5] : random_bits(&seed) & mask;
    uint64_t b = i < 25 ? extremes[i % 5] : random_bits(&seed) & mask;
    for (int c = 0; c < COUNT_OF(codes); c++)
      if (apply(codes[c], element, a, b) !=
          ((uint64_t)wide_answer(codes[c], element->bits, wide_of(element, a), wide_of(element, b)) & mask))
        ck_abort_msg("%s of %s %" PRIX64 ", %" PRIX64, opcode_infos[codes[c]].name, element->name, a, b);
  }
}

START_TEST(f32_arithmetic_is_not_rounded_twice) {
  unsigned seed = 3;
  for (int i = 0; i < SAMPLES; i++) {
    float a = ldexpf((float)rand_r(&seed), rand_r(&seed) % 200 - 170);
    float b = ldexpf((float)rand_r(&seed) + 1, rand_r(&seed) % 60 - 60);
    if (apply(OP_ADD, &element_f32, f32(a), f32(b)) != f32(a + b) ||
        apply(OP_MUL, &element_f32, f32(a), f32(b)) != f32(a * b) ||
        apply(OP_DIV, &element_f32, f32(a), f32(b)) != f32(a / b) ||
        apply(OP_SQRT, &element_f32, f32(a), 0) != f32(sqrtf(a)))
      ck_abort_msg("%a, %a", a, b);
  }
  uint64_t terms[] = {f32(1 + 0x1p-12F), f32(1 + 0x1p-12F), f32(0x1p-80F)};
  ck_assert(scalar_evaluate(OP_FMA, (Attribute){0}, &element_f32, &element_f32, terms) ==
            f32(1 + 0x1p-11F + 0x1p-23F));
}

START_TEST(floats_give_the_documented_values) {
  const struct {
    Opcode code;
    double a, b, expected;
  } cases[] = {{OP_MIN, NAN, 1, NAN},     {OP_MIN, 1, NAN, NAN},
               {OP_MAX, NAN, 1, NAN},     {OP_MAX, 1, NAN, NAN},
               {OP_ROUND, 2.5, 0, 2},     {OP_ROUND, -3.5, 0, -4},
               {OP_ROUND, -0.5, 0, -0.0}, {OP_ROUND, 0.49999999999999994, 0, 0},
               {OP_MOD, -7, 3, 2},        {OP_MOD, 7, -3, -2},
               {OP_MOD, 6, -3, -0.0},     {OP_NEG, 0, 0, -0.0}};
  for (int i = 0; i < COUNT_OF(cases); i++)
    ck_assert_msg(apply(cases[i].code, &element_f64, f64(cases[i].a), f64(cases[i].b)) ==
                      f64(cases[i].expected),
                  "case %d", i);
}

Suite *test_suite(void) {
  Suite *suite = suite_create("scalar");
  TCase *values = tcase_create("values");
  tcase_add_test(values, wide_floats_convert_as_the_hardware_does);
  tcase_add_loop_test(values, every_midpoint_of_a_narrow_float_rounds_once, 0, 2);
  tcase_add_test(values, conversions_give_the_documented_values);
  tcase_add_loop_test(values, integers_are_exact_results_wrapped, 0, 8);
  tcase_add_test(values, f32_arithmetic_is_not_rounded_twice);
  tcase_add_test(values, floats_give_the_documented_values);
  suite_add_tcase(suite, values);
  return suite;
}
