// Long division in base two. The divisor is doubled up to the dividend and halved back down, and each
// subtraction on the way is exact, since its operands are within a factor of two.
#include "lower/gpu/remainder.h"

#include "ir/scalar.h"
#include "lower/vectorize/arithmetic.h"

#include <math.h>

static Op *number(Builder *builder, Type type, double value) {
  return build_constant(builder, type, scalar_from_double(type.element, value));
}

static void enter_endless_loop(Builder *builder) {
  build_for(builder, build_i64(builder, 0), build_i64(builder, INT64_MAX), build_i64(builder, 1));
}

static void break_unless(Builder *builder, Op *condition) {
  build_if(builder, build_unary(builder, OP_NOT, condition));
  build_op(builder, OP_BREAK, (Type){0}, 0, NULL, PLAIN);
  builder_leave(builder);
}

// Of magnitudes. `is_defined` says that the dividend is finite and the divisor above zero.
static Op *magnitude_remainder(Builder *builder, Op *dividend, Op *divisor, Op *is_defined) {
  Type type = dividend->type;
  Op *rest = build_variable(builder, type), *multiple = build_variable(builder, type);
  build_write(builder, rest, NULL, dividend);
  build_write(builder, multiple, NULL, divisor);
  build_if(builder, both(builder, is_defined, is_at_most(builder, divisor, dividend)));
  enter_endless_loop(builder);
  Op *doubled = product_of(builder, build_read(builder, type, multiple, NULL), number(builder, type, 2));
  break_unless(builder, is_at_most(builder, doubled, dividend));
  build_write(builder, multiple, NULL, doubled);
  builder_leave(builder);

  enter_endless_loop(builder);
  Op *part = build_read(builder, type, multiple, NULL), *left = build_read(builder, type, rest, NULL);
  break_unless(builder, is_at_most(builder, divisor, part));
  build_write(builder, rest, NULL,
              build_select(builder, is_at_most(builder, part, left), difference(builder, left, part), left));
  build_write(builder, multiple, NULL, product_of(builder, part, number(builder, type, 0.5)));
  builder_leave(builder);
  builder_leave(builder);
  return build_read(builder, type, rest, NULL);
}

static Op *scalar_remainder(Builder *builder, Op *dividend, Op *divisor) {
  Type type = dividend->type;
  Op *zero = number(builder, type, 0);
  Op *size = build_unary(builder, OP_ABS, dividend), *modulus = build_unary(builder, OP_ABS, divisor);
  Op *is_defined = both(builder, is_below(builder, size, number(builder, type, INFINITY)),
                        is_below(builder, zero, modulus));
  Op *rest = magnitude_remainder(builder, size, modulus, is_defined);
  Op *is_negative = is_below(builder, divisor, zero);
  Op *signs_differ = build_binary(builder, OP_NE, is_below(builder, dividend, zero), is_negative);
  rest = build_select(builder, both(builder, signs_differ, is_below(builder, zero, rest)),
                      difference(builder, modulus, rest), rest);
  rest = build_select(builder, is_negative, build_unary(builder, OP_NEG, rest), rest);
  return build_select(builder, is_defined, rest, number(builder, type, NAN));
}

Op *build_float_remainder(Builder *builder, Op *dividend, Op *divisor) {
  if (!dividend->type.rank) return scalar_remainder(builder, dividend, divisor);
  int count = (int)type_count(dividend->type);
  Op **lanes = ARENA_ARRAY(&builder->context->arena, Op *, count);
  for (int lane = 0; lane < count; lane++)
    lanes[lane] = scalar_remainder(builder, build_extract(builder, dividend, lane),
                                   build_extract(builder, divisor, lane));
  return build_op(builder, OP_ASSEMBLE, dividend->type, count, lanes, PLAIN);
}
