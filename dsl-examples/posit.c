// A small library for the posits of the 2022 standard. It computes in doubles, which are wide enough that
// rounding their results gives what rounding the exact ones would.
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline double posit_to_double(int bits, uint64_t code) {
  uint64_t word = code << (64 - bits);
  if (!(word << 1)) return word ? NAN : 0;
  uint64_t sign = word & UINT64_C(1) << 63;
  uint64_t body = (sign ? -word : word) << 1;
  int run = __builtin_clzll(body >> 63 ? ~body : body);
  int regime = body >> 63 ? run - 1 : -run;
  word = sign | (((uint64_t)(1023 + 4 * regime) << 52) + (body << run << 1 >> 10));
  double value;
  memcpy(&value, &word, sizeof value);
  return value;
}

static inline uint64_t posit_from_double(int bits, double value) {
  uint64_t not_a_real = UINT64_C(1) << (bits - 1);
  if (value == 0 || !isfinite(value)) return value == 0 ? 0 : not_a_real;
  uint64_t word;
  memcpy(&word, &value, sizeof word);
  uint64_t rest = (word & INT64_MAX) + (UINT64_C(1) << 52); // the exponent's bias is now a multiple of four
  int regime = (int)(rest >> 54) - 256;
  uint64_t code = regime < 0 ? 1 : not_a_real - 1;
  if (regime >= 2 - bits && regime < bits - 2) {
    int run = regime < 0 ? -regime : regime + 1;
    uint64_t lead = regime < 0 ? UINT64_C(1) << (63 - run) : ~(UINT64_MAX >> run);
    bool is_cut = rest << 10 << (63 - run) != 0;
    uint64_t string = lead | rest << 10 >> (run + 1) | is_cut;
    code = string >> (65 - bits);
    code += (string << (bits - 1) | (code & 1)) > UINT64_C(1) << 63;
  }
  return value < 0 ? -code : code;
}

uint16_t p16_from_double(double x) {
  return (uint16_t)posit_from_double(16, x);
}
uint16_t p16_from_float(float x) {
  return p16_from_double(x);
}
float p16_to_float(uint16_t a) {
  return (float)posit_to_double(16, a);
}
uint16_t p16_add(uint16_t a, uint16_t b) {
  return p16_from_double(posit_to_double(16, a) + posit_to_double(16, b));
}
uint16_t p16_mul(uint16_t a, uint16_t b) {
  return p16_from_double(posit_to_double(16, a) * posit_to_double(16, b));
}
bool p16_less(uint16_t a, uint16_t b) {
  return (int16_t)a < (int16_t)b;
}

uint8_t p8_from_double(double x) {
  return (uint8_t)posit_from_double(8, x);
}
float p8_to_float(uint8_t a) {
  return (float)posit_to_double(8, a);
}
uint8_t p8_add(uint8_t a, uint8_t b) {
  return p8_from_double(posit_to_double(8, a) + posit_to_double(8, b));
}
uint8_t p8_mul(uint8_t a, uint8_t b) {
  return p8_from_double(posit_to_double(8, a) * posit_to_double(8, b));
}
