// Small arithmetic on extents. Divisors are positive and dividends are not negative.
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline int64_t int_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}
static inline int64_t int_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}
static inline int64_t int_ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}
static inline int64_t int_round_up(int64_t a, int64_t multiple) {
  return int_ceil_div(a, multiple) * multiple;
}
static inline bool int_is_power_of_two(int64_t a) {
  return a > 0 && (a & (a - 1)) == 0;
}

static inline int64_t int_power_of_two_above(int64_t a) {
  int64_t power = 1;
  while (power < a) power *= 2;
  return power;
}

// The largest one.
static inline int64_t int_power_of_two_dividing(int64_t a) {
  return a & -a;
}
