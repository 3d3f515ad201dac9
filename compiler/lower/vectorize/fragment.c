#include "lower/vectorize/fragment.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/lanes.h"

Type fragment_type(const Intrinsic *intrinsic, Role role) {
  const IntrinsicOperand *operand = &intrinsic->operands[role];
  return type_vector(operand->element, distribution_holders(&operand->layout, HOLDER_LANE));
}

static Attribute entry_attribute(const Intrinsic *intrinsic, Role role) {
  Attribute as = ATTRIBUTE(entry.intrinsic, intrinsic);
  as.entry.role = role;
  return as;
}

Op *fragment_read(Builder *builder, const Intrinsic *intrinsic, Role role, Op *pointer, Op *offset) {
  const IntrinsicOperand *operand = &intrinsic->operands[role];
  Type type = fragment_type(intrinsic, role);
  if (!operand->load) return build_read(builder, type, pointer, offset);
  return build_op(builder, OP_FRAGMENT_READ, type,
                  OPERANDS(build_offset(builder, pointer, offset),
                           build_i64(builder, type.extents[0] / operand->declared_rows)),
                  entry_attribute(intrinsic, role));
}

static bool has_own_c_access(const Intrinsic *intrinsic) {
  const IntrinsicOperand *c = &intrinsic->operands[ROLE_C];
  return c->load && c->store && c->declared_rows == intrinsic->m &&
         distribution_lane_run(&c->layout, 1) == intrinsic->n;
}

bool fragment_can_clear(const Intrinsic *intrinsic) {
  return !has_own_c_access(intrinsic);
}

static int c_lane(const Intrinsic *intrinsic, int64_t row, int64_t column) {
  return (int)distribution_owner(&intrinsic->operands[ROLE_C].layout, (int64_t[]){row, column})
      .numbers[HOLDER_LANE];
}

Op *fragment_read_sums(Builder *builder, const Intrinsic *intrinsic, Op *pointer, int64_t stride) {
  Type type = fragment_type(intrinsic, ROLE_C);
  if (has_own_c_access(intrinsic))
    return build_op(builder, OP_FRAGMENT_READ, type, OPERANDS(pointer, build_i64(builder, stride)),
                    entry_attribute(intrinsic, ROLE_C));
  Op **rows = ARENA_ARRAY(&builder->context->arena, Op *, intrinsic->m);
  int *picks = ARENA_ARRAY(&builder->context->arena, int, type.extents[0]);
  for (int64_t row = 0; row < intrinsic->m; row++) {
    rows[row] = build_read(builder, type_vector(type.element, intrinsic->n), pointer,
                           build_i64(builder, row * stride));
    for (int64_t column = 0; column < intrinsic->n; column++)
      picks[c_lane(intrinsic, row, column)] = (int)(row * intrinsic->n + column);
  }
  return lanes_pick(builder, rows, (int)type.extents[0], picks);
}

void fragment_write_sums(Builder *builder, const Intrinsic *intrinsic, Op *pointer, Op *stride,
                         Op *fragment) {
  if (has_own_c_access(intrinsic)) {
    build_op(builder, OP_FRAGMENT_WRITE, (Type){0}, OPERANDS(pointer, stride, fragment),
             entry_attribute(intrinsic, ROLE_C));
    return;
  }
  int *picks = ARENA_ARRAY(&builder->context->arena, int, intrinsic->n);
  for (int64_t row = 0; row < intrinsic->m; row++) {
    for (int64_t column = 0; column < intrinsic->n; column++) picks[column] = c_lane(intrinsic, row, column);
    build_write(builder, pointer, times(builder, stride, row),
                lanes_pick(builder, &fragment, (int)intrinsic->n, picks));
  }
}

Op *fragments_multiply(Builder *builder, const Intrinsic *intrinsic, Op *a, Op *b, Op *c) {
  Op *operands[ROLE_COUNT] = {0};
  operands[intrinsic->operands[ROLE_A].parameter] = a;
  operands[intrinsic->operands[ROLE_B].parameter] = b;
  operands[intrinsic->operands[ROLE_C].parameter] = c;
  return build_op(builder, OP_INTRINSIC, c->type, ROLE_COUNT, operands, entry_attribute(intrinsic, ROLE_C));
}
