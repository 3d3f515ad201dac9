// Integers must agree exactly. Floats may be added in any order, fused or not, so their allowance comes
// from the sizes of the terms of each sum. Three kinds of input keep it from hiding bugs: small integers,
// where nothing rounds and the allowance is zero; full significands, which show lost precision; and lone
// extremes among zeros, where no other term can cover for them.
#include "driver/audit_input.h"

#include "driver/call.h"
#include "ir/range.h"
#include "ir/scalar.h"
#include "support/random.h"

#include <math.h>

typedef enum {
  PATTERN_ZERO,
  PATTERN_LOWEST,
  PATTERN_HIGHEST,
  PATTERN_SMALL,
  PATTERN_RANDOM,
  PATTERN_EXTREMES,
  PATTERN_LONE_EXTREMES,
  PATTERN_COUNT
} Pattern;

enum { CORNER_INPUTS = 2 * 2 * 3, SMALL_LIMIT = 8, EXPONENT_SPREAD = 4 };

static uint64_t integer_draw(const IntrinsicOperand *operand, Pattern pattern, uint64_t *state) {
  Range range =
      operand->is_limited ? (Range){operand->low, operand->high} : range_of_element(operand->element);
  uint64_t bits = random_next(state);
  Bound extremes[] = {range.low, range.high, range.low + 1, range.high - 1, -1, 0, 1};
  Bound value;
  switch (pattern) {
  case PATTERN_ZERO: value = 0; break;
  case PATTERN_LOWEST: value = range.low; break;
  case PATTERN_HIGHEST: value = range.high; break;
  case PATTERN_SMALL: value = (Bound)(bits % (2 * SMALL_LIMIT + 1)) - SMALL_LIMIT; break;
  case PATTERN_RANDOM: value = range.low + bits % (range.high - range.low + 1); break;
  default: value = extremes[bits % COUNT_OF(extremes)];
  }
  value = value < range.low ? range.low : value > range.high ? range.high : value;
  return scalar_from_integer(operand->element, (int64_t)value);
}

static uint64_t least_normal_bits(const Element *element) {
  return UINT64_C(1) << (element->precision - 1);
}

static uint64_t largest_bits(const Element *element) {
  return scalar_from_double(element, INFINITY) - 1;
}

static uint64_t float_draw(const Element *element, Pattern pattern, uint64_t *state) {
  uint64_t bits = random_next(state), sign = UINT64_C(1) << (element->bits - 1);
  uint64_t normal = least_normal_bits(element), largest = largest_bits(element),
           one = scalar_from_double(element, 1);
  uint64_t extremes[] = {0,
                         1,
                         normal / 2,
                         normal - 1,
                         normal,
                         one,
                         one + 1,
                         one - 1,
                         largest,
                         largest + 1,
                         scalar_from_double(element, NAN)};
  switch (pattern) {
  case PATTERN_ZERO: return 0;
  case PATTERN_LOWEST: return largest | sign;
  case PATTERN_HIGHEST: return largest;
  case PATTERN_SMALL:
    return scalar_from_double(element, (double)(bits % (2 * SMALL_LIMIT + 1)) - SMALL_LIMIT);
  case PATTERN_RANDOM:
    return (one + random_next(state) % (EXPONENT_SPREAD * normal) - 2 * normal) | (bits & sign);
  default: return extremes[random_next(state) % COUNT_OF(extremes)] | (bits & sign);
  }
}

// The corners come first, with c zero to begin with, so that a failure is easy to read. After them every
// other input has one pattern for all operands, and the rest mix them.
static Pattern pattern_of(int number, Role role, uint64_t *state) {
  if (number < CORNER_INPUTS && role == ROLE_C) return (Pattern)(number / 4);
  if (number < CORNER_INPUTS) return (number >> role & 1) ? PATTERN_LOWEST : PATTERN_HIGHEST;
  if (number % 2) return (Pattern)(random_next(state) % PATTERN_COUNT);
  return (Pattern)(PATTERN_SMALL + number / 2 % (PATTERN_COUNT - PATTERN_SMALL));
}

void audit_input_fill(const AuditInput *input, const Intrinsic *intrinsic, int number) {
  uint64_t state = (uint64_t)number;
  for (int role = 0; role < ROLE_COUNT; role++) {
    const IntrinsicOperand *operand = &intrinsic->operands[role];
    Pattern pattern = pattern_of(number, role, &state);
    for (int64_t lane = operand_lanes(operand) - 1; lane >= 0; lane--) {
      bool is_blank =
          pattern == PATTERN_LONE_EXTREMES && random_next(&state) % (uint64_t)(intrinsic->k + 1) != 0;
      uint64_t bits = element_is_float(operand->element)
                          ? (is_blank ? 0 : float_draw(operand->element, pattern, &state))
                          : integer_draw(operand, pattern, &state);
      element_store(operand->element, input->operands[role], lane, bits);
    }
  }
}

// The terms of one sum.
typedef struct Terms {
  long double size;      // of the finite ones together
  long double flushable; // of those with a subnormal in them, where the entry flushes
  bool has_fraction;
} Terms;

static long double operand_at(const AuditInput *input, const Intrinsic *intrinsic, Role role, int64_t row,
                              int64_t column, bool *is_subnormal) {
  const Element *element = intrinsic->operands[role].element;
  Owner owner = distribution_owner(&intrinsic->operands[role].layout, (int64_t[]){row, column});
  double value =
      scalar_to_double(element, element_load(element, input->operands[role], owner.numbers[HOLDER_LANE]));
  *is_subnormal |= element_is_float(element) && value != 0 &&
                   fabs(value) < scalar_to_double(element, least_normal_bits(element));
  return value;
}

static void terms_add(Terms *terms, long double term, bool may_vanish) {
  if (isfinite(term)) terms->size += fabsl(term);
  if (may_vanish) terms->flushable += fabsl(term);
  terms->has_fraction |= term != floorl(term) || may_vanish;
}

static Terms terms_of_lane(const AuditInput *input, const Intrinsic *intrinsic, int64_t lane) {
  int64_t at[2];
  distribution_position(&intrinsic->operands[ROLE_C].layout, (Owner){.numbers[HOLDER_LANE] = lane}, at);
  Terms terms = {0};
  for (int64_t k = 0; k <= intrinsic->k; k++) {
    bool is_subnormal = false;
    long double term = k == intrinsic->k ? operand_at(input, intrinsic, ROLE_C, at[0], at[1], &is_subnormal)
                       : intrinsic->is_lanewise
                           ? operand_at(input, intrinsic, ROLE_A, k, at[1], &is_subnormal)
                           : operand_at(input, intrinsic, ROLE_A, at[0], k, &is_subnormal);
    if (k < intrinsic->k) term *= operand_at(input, intrinsic, ROLE_B, k, at[1], &is_subnormal);
    terms_add(&terms, term, is_subnormal && intrinsic->flushes_subnormals);
  }
  return terms;
}

bool audit_accepts(const AuditInput *input, const Intrinsic *intrinsic, int64_t lane, uint64_t got,
                   uint64_t wanted) {
  const Element *element = intrinsic->operands[ROLE_C].element;
  if (got == wanted || !element_is_float(element)) return got == wanted;
  double actual = scalar_to_double(element, got), expected = scalar_to_double(element, wanted);
  if (actual == expected || (isnan(actual) && isnan(expected))) return true;

  Terms terms = terms_of_lane(input, intrinsic, lane);
  // Each side rounds at most twice for each product, and some instructions only to within a whole unit.
  long double roundings = 3 * (long double)intrinsic->k;
  long double rounding = roundings * ldexpl(terms.size, 1 - element->precision);
  // Whether a sum overflows depends on its order, and an infinity times a flushed subnormal is NaN.
  bool may_overflow = terms.size + rounding > scalar_to_double(element, largest_bits(element));
  if (!isfinite(actual) || !isfinite(expected)) return may_overflow || isinf(terms.flushable);

  if (!terms.has_fraction && terms.size <= ldexpl(1, element->precision)) return false;
  double underflow =
      scalar_to_double(element, intrinsic->flushes_subnormals ? least_normal_bits(element) : 1);
  return fabsl((long double)actual - expected) <= rounding + terms.flushable + roundings * underflow;
}
