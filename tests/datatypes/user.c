// The C functions of user.yaml. A number modulo 13 has the code one above it, so that zero is not code 0.
#include <stdbool.h>
#include <stdint.h>

static uint8_t code_of(int number) {
  return (uint8_t)((number % 13 + 13) % 13 + 1);
}

uint32_t fixed_add(uint32_t a, uint32_t b) {
  return a + b + 1;
}
uint8_t mod13_add(uint8_t a, uint8_t b) {
  return code_of(a + b - 2);
}
uint8_t mod13_sub(uint8_t a, uint8_t b) {
  return code_of(a - b);
}
uint8_t mod13_mul(uint8_t a, uint8_t b) {
  return code_of((a - 1) * (b - 1));
}
uint8_t mod13_neg(uint8_t a) {
  return code_of(1 - a);
}
uint8_t mod13_max(uint8_t a, uint8_t b) {
  return a > b ? a : b;
}
uint8_t mod13_min(uint8_t a, uint8_t b) {
  return a < b ? a : b;
}
uint8_t mod13_fma(uint8_t a, uint8_t b, uint8_t c) {
  return mod13_add(mod13_mul(a, b), c);
}
bool mod13_less(uint8_t a, uint8_t b) {
  return a < b;
}
uint8_t mod13_from_i8(int8_t x) {
  return code_of(x);
}
uint8_t mod13_from_double(double x) {
  return code_of((int)x);
}
double mod13_to_double(uint8_t a) {
  return a - 1;
}
