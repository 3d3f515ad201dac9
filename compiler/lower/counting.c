#include "lower/counting.h"

Op *build_saturating(Builder *builder, Opcode code, Op *a, Op *b) {
  Op *overflows = build_binary(builder, code == OP_ADD ? OP_ADD_OVERFLOWS : OP_MUL_OVERFLOWS, a, b);
  return build_select(builder, overflows, build_i64(builder, INT64_MAX), build_binary(builder, code, a, b));
}

Op *build_unsigned(Builder *builder, Opcode code, Op *a, Op *b) {
  Op *result = build_binary(builder, code, build_convert(builder, a, &element_u64),
                            build_convert(builder, b, &element_u64));
  return build_convert(builder, result, &element_i64);
}

// The distance between the ends may not fit in an i64, but it does in a u64.
Op *build_trip_count(Builder *builder, Op *start, Op *end, Op *step) {
  Op *zero = build_i64(builder, 0);
  Op *one = build_i64(builder, 1);
  Op *gap = build_binary(builder, OP_SUB, build_binary(builder, OP_SUB, end, start), one);
  Op *steps = build_binary(builder, OP_DIV, build_convert(builder, gap, &element_u64),
                           build_convert(builder, step, &element_u64));
  steps = build_binary(builder, OP_MIN, steps, build_integer(builder, steps->type, INT64_MAX - 1));
  Op *runs = build_binary(builder, OP_AND, build_binary(builder, OP_LT, start, end),
                          build_binary(builder, OP_LT, zero, step));
  return build_select(builder, runs,
                      build_binary(builder, OP_ADD, build_convert(builder, steps, &element_i64), one), zero);
}
