// Whole distances. The largest stands for no way at all.
#include <stdint.h>

uint32_t distance_shorter(uint32_t a, uint32_t b) {
  return a < b ? a : b;
}
uint32_t distance_joined(uint32_t a, uint32_t b) {
  return a > UINT32_MAX - b ? UINT32_MAX : a + b;
}
uint32_t distance_from_double(double x) {
  return x >= 0 && x < UINT32_MAX ? (uint32_t)x : UINT32_MAX;
}
