// The values are sorted, and between each two neighbours lies a threshold: the least x that is given to the
// upper one. Thresholds are found exactly here, so the generated code only compares and never rounds.
#include "sema/nearest.h"

#include "ir/scalar.h"

#include <math.h>
#include <stdlib.h>

typedef struct Rung {
  long double value; // holds every value of every built-in type
  uint64_t bits, code;
} Rung;

static long double value_of(const Element *element, uint64_t bits) {
  if (element_is_float(element)) return scalar_to_double(element, bits);
  return element->kind == ELEMENT_SIGNED ? (long double)scalar_to_integer(element, bits) : (long double)bits;
}

static int rung_compare(const void *a, const void *b) {
  const Rung *first = a;
  const Rung *second = b;
  if (first->value != second->value) return first->value < second->value ? -1 : 1;
  return first->code < second->code ? -1 : 1;
}

// Bits to a number that grows with their value, and back.
static uint64_t rank_of(const Element *element, uint64_t bits) {
  uint64_t sign = UINT64_C(1) << (element->bits - 1);
  if (element->kind == ELEMENT_UNSIGNED) return bits;
  return element_is_float(element) && bits & sign ? bits ^ (2 * sign - 1) : bits ^ sign;
}

static uint64_t bits_of_rank(const Element *element, uint64_t rank) {
  uint64_t sign = UINT64_C(1) << (element->bits - 1);
  if (element->kind == ELEMENT_UNSIGNED) return rank;
  return element_is_float(element) && !(rank & sign) ? rank ^ (2 * sign - 1) : rank ^ sign;
}

// For an x between the two. What rounding takes from their sum is kept, to settle what looks like a tie.
static bool upper_is_nearer(Rung lower, Rung upper, long double x) {
  if (isinf(lower.value) || isinf(upper.value))
    return isinf(upper.value) ? x == upper.value : x > lower.value;
  long double sum = lower.value + upper.value;
  long double part = sum - lower.value;
  long double lost = (lower.value - (sum - part)) + (upper.value - part);
  if (2 * x != sum) return 2 * x > sum;
  return lost < 0 || (lost == 0 && upper.code < lower.code);
}

static uint64_t threshold_between(const Element *element, Rung lower, Rung upper) {
  uint64_t low = rank_of(element, lower.bits);
  uint64_t high = rank_of(element, upper.bits);
  while (high - low > 1) {
    uint64_t middle = low + (high - low) / 2;
    if (upper_is_nearer(lower, upper, value_of(element, bits_of_rank(element, middle))))
      high = middle;
    else
      low = middle;
  }
  return bits_of_rank(element, high);
}

Op *build_nearest_code(Builder *builder, const Datatype *type, Op *x) {
  const Element *element = type->decodes_to;
  const Element *compared = element_is_short_float(element) ? &element_f32 : element;
  Rung *rungs = ARENA_ARRAY(&builder->context->arena, Rung, datatype_mask(type) + 1);
  size_t count = 0;
  uint64_t nan_code = 0;
  for (uint64_t code = datatype_mask(type) + 1; code-- > 0;) {
    rungs[count] = (Rung){value_of(element, type->values[code]), type->values[code], code};
    if (isnan(rungs[count].value))
      nan_code = code;
    else
      count++;
  }
  qsort(rungs, count, sizeof *rungs, rung_compare);

  Type codes = type_scalar(&element_i32);
  x = build_convert(builder, x, compared);
  Op *code = build_constant(builder, codes, rungs[0].code);
  for (size_t lower = 0, upper = 1; upper < count; upper++) {
    if (rungs[upper].value == rungs[lower].value) continue;
    Op *threshold =
        build_constant(builder, type_scalar(element), threshold_between(element, rungs[lower], rungs[upper]));
    code = build_select(builder, build_binary(builder, OP_LE, build_convert(builder, threshold, compared), x),
                        build_constant(builder, codes, rungs[upper].code), code);
    lower = upper;
  }
  return build_select(builder, build_binary(builder, OP_NE, x, x), build_constant(builder, codes, nan_code),
                      code);
}
