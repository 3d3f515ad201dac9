// The matrix product, in the order of K, with each product and each sum rounded to C's element. Most of
// an edge tile is padding, so a zero times a finite number is skipped: that changes no value, at most
// the sign of a zero, which the language leaves to the order of the sum.
#include "interp/machine.h"

#include "ir/scalar.h"

#include <math.h>
#include <stdlib.h>

// An element in C's type, ready for arithmetic.
typedef union Number {
  uint64_t integer;
  double real;
} Number;

static Number number_of(const Element *to, const Element *from, uint64_t bits) {
  bits = scalar_convert(to, from, bits);
  return element_is_float(to) ? (Number){.real = scalar_to_double(to, bits)} : (Number){.integer = bits};
}

static uint64_t number_bits(const Element *element, Number number) {
  return element_is_float(element) ? scalar_from_double(element, number.real)
                                   : scalar_convert(element, &element_u64, number.integer);
}

static bool number_is_zero(const Element *element, Number number) {
  return element_is_float(element) ? number.real == 0 : number.integer == 0;
}

static bool number_is_finite(const Element *element, Number number) {
  return !element_is_float(element) || isfinite(number.real);
}

static void row_add(const Element *element, Number *sums, Number factor, const Number *row, int64_t count) {
  if (element == &element_f32)
    for (int64_t n = 0; n < count; n++)
      sums[n].real = (float)sums[n].real + (float)(factor.real * row[n].real);
  else if (element == &element_f64)
    for (int64_t n = 0; n < count; n++) sums[n].real += factor.real * row[n].real;
  else
    for (int64_t n = 0; n < count; n++) sums[n].integer += factor.integer * row[n].integer;
}

// The bits of A[m, k]. In a sparse product they are those of the value whose position is k, or zero.
static uint64_t left_element(const Machine *machine, const Op *op, int64_t m, int64_t k) {
  const uint64_t *row =
      machine_operand(machine, op, ROLE_A)->elements + m * op->operands[ROLE_A]->type.extents[1];
  if (op->code != OP_GEMM_SP) return row[k];
  Type type = op->operands[OPERAND_CODES]->type;
  int64_t group = k / 4;
  int bits = type.element->bits;
  uint64_t code =
      machine_operand(machine, op, OPERAND_CODES)->elements[m * type.extents[1] + 4 * group / bits] >>
          4 * group % bits &
      15;
  if ((code & 3) == (uint64_t)k % 4) return row[2 * group];
  return code >> 2 == (uint64_t)k % 4 ? row[2 * group + 1] : 0;
}

// Adds column k of A times row k of B to every row of the sums. `row` is room for that row of B.
static void outer_product_add(const Machine *machine, const Op *op, int64_t k, Number *row, Number *sums) {
  const Type *a = &op->operands[0]->type;
  const Type *b = &op->operands[1]->type;
  const Element *element = op->operands[2]->type.element;
  int64_t columns = b->extents[1];
  int64_t used = 0;
  bool is_finite = true;
  for (int64_t n = 0; n < columns; n++) {
    row[n] = number_of(element, b->element, machine_operand(machine, op, 1)->elements[k * columns + n]);
    if (!number_is_zero(element, row[n])) used = n + 1;
    is_finite = is_finite && number_is_finite(element, row[n]);
  }
  for (int64_t m = 0; m < a->extents[0]; m++) {
    Number factor = number_of(element, a->element, left_element(machine, op, m, k));
    if (is_finite && number_is_zero(element, factor)) continue;
    row_add(element, sums + m * columns, factor, row, number_is_finite(element, factor) ? used : columns);
  }
}

void interp_product(Machine *machine, const Op *op, uint64_t *c) {
  Type type = op->operands[2]->type;
  int64_t count = type_count(type);
  Number *sums = calloc((size_t)(count + type.extents[1]), sizeof *sums);
  if (!sums) {
    machine_fail(machine, TILE_ERR_MEMORY, "not enough memory");
    return;
  }
  for (int64_t i = 0; i < count; i++) sums[i] = number_of(type.element, type.element, c[i]);
  for (int64_t k = 0; k < op->operands[ROLE_B]->type.extents[0]; k++)
    outer_product_add(machine, op, k, sums + count, sums);
  for (int64_t i = 0; i < count; i++) c[i] = number_bits(type.element, sums[i]);
  free(sums);
}
