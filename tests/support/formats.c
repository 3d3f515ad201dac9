#include "support/formats.h"

#include "support/test.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

static double small_float(int exponent_bits, int fraction_bits, uint32_t code) {
  int fraction = (int)(code & ((1U << fraction_bits) - 1));
  int exponent = (int)(code >> fraction_bits & ((1U << exponent_bits) - 1));
  int bias = (1 << (exponent_bits - 1)) - 1;
  double magnitude = exponent ? ldexp(1 + ldexp(fraction, -fraction_bits), exponent - bias)
                              : ldexp(fraction, 1 - bias - fraction_bits);
  return code >> (exponent_bits + fraction_bits) ? -magnitude : magnitude;
}

// The standard's own formula, which needs no two's complement. Bits past the end are zeros.
double posit_value(int bits, uint32_t code) {
  int sign = (int)(code >> (bits - 1));
  if (!(code & ((1U << (bits - 1)) - 1))) return sign ? NAN : 0;
  int at = bits - 2;
  uint32_t first = code >> at & 1;
  int run = 0;
  for (; at >= 0 && (code >> at & 1) == first; at--) run++;
  int exponent = 0;
  for (int i = 0; i < 2; i++) exponent = 2 * exponent + (--at >= 0 ? (int)(code >> at & 1) : 0);
  double fraction = at > 0 ? ldexp(code & ((1U << at) - 1), -at) : 0;
  int regime = first ? run - 1 : -run;
  return ldexp(1 - 3 * sign + fraction, (1 - 2 * sign) * (4 * regime + exponent + sign));
}

static double normal_quantile(double probability) {
  double low = -8, high = 8;
  for (int i = 0; i < 64; i++) {
    double middle = (low + high) / 2;
    *(erfc(-middle / sqrt(2)) / 2 < probability ? &low : &high) = middle;
  }
  return low;
}

// Seven quantiles below the median and eight above it, evenly spaced in probability. The published table was
// computed in f32, so it agrees with this to six digits.
static double normal_float(int code) {
  const double top = 0.9677083;
  double share = code < 7 ? (code - 7) / 7.0 : (code - 7) / 8.0;
  return code == 7 ? 0 : normal_quantile(0.5 + share * (top - 0.5)) / normal_quantile(top);
}

double format_value(const char *name, uint32_t code) {
  if (!strcmp(name, "u4")) return code;
  if (!strcmp(name, "i4")) return code < 8 ? code : code - 16.0;
  if (!strcmp(name, "i2")) return code < 2 ? code : code - 4.0;
  if (!strcmp(name, "nf4")) return normal_float((int)code);
  if (!strcmp(name, "f4e2m1")) return small_float(2, 1, code);
  if (!strcmp(name, "f8e4m3")) return (code & 0x7F) == 0x7F ? NAN : small_float(4, 3, code);
  if (!strcmp(name, "f8e5m2") && (code & 0x7F) == 0x7C) return code == 0x7C ? INFINITY : -INFINITY;
  if (!strcmp(name, "f8e5m2")) return (code & 0x7F) > 0x7C ? NAN : small_float(5, 2, code);
  if (!strcmp(name, "e8m0")) return code == 255 ? NAN : ldexp(1, (int)code - 127);
  bool is_short = !strcmp(name, "posit8");
  if (!is_short) ck_assert_str_eq(name, "posit16");
  return posit_value(is_short ? 8 : 16, code);
}

uint32_t row_code(const uint8_t *row, int bits, int64_t position) {
  uint32_t code = 0;
  for (int64_t i = 0, at = position * bits; i < bits; i++, at++) code |= (row[at / 8] >> at % 8 & 1U) << i;
  return code;
}

void row_set_code(uint8_t *row, int bits, int64_t position, uint32_t code) {
  for (int64_t i = 0, at = position * bits; i < bits; i++, at++)
    row[at / 8] = (uint8_t)((row[at / 8] & ~(1U << at % 8)) | (code >> i & 1) << at % 8);
}

int64_t row_bytes(int bits, int64_t length) {
  return (length * bits + 7) / 8;
}
