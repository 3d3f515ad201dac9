#include "lower/vectorize/warp.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/lanes.h"

#include <inttypes.h>

typedef struct WarpBuilder {
  Builder builder;
  const Warp *warp;
  Op *arguments[WARP_STREAMS + MAX_STREAMS];
  Op **accumulators; // variables, row by row
} WarpBuilder;

static Type fragment_type(const Intrinsic *intrinsic, Role role) {
  const IntrinsicOperand *operand = &intrinsic->operands[role];
  return type_vector(operand->element, distribution_holders(&operand->layout, HOLDER_LANE));
}

static Attribute entry_attribute(const Intrinsic *intrinsic, Role role) {
  Attribute as = ATTRIBUTE(entry.intrinsic, intrinsic);
  as.entry.role = role;
  return as;
}

// A fragment that lies in one piece.
static Op *fragment_read(Builder *builder, const Intrinsic *intrinsic, Role role, Op *pointer, Op *offset) {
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

// Registers that have a load of their own may have no cheap way to be zeroed or merged.
bool warp_can_clear(const Intrinsic *intrinsic) {
  return !has_own_c_access(intrinsic);
}

static int c_lane(const Intrinsic *intrinsic, int64_t row, int64_t column) {
  return (int)distribution_owner(&intrinsic->operands[ROLE_C].layout, (int64_t[]){row, column})
      .numbers[HOLDER_LANE];
}

static Op *c_read(Builder *builder, const Warp *warp, Op *pointer) {
  const Intrinsic *intrinsic = warp->intrinsic;
  Type type = fragment_type(intrinsic, ROLE_C);
  if (has_own_c_access(intrinsic))
    return build_op(builder, OP_FRAGMENT_READ, type, OPERANDS(pointer, build_i64(builder, warp->c_stride)),
                    entry_attribute(intrinsic, ROLE_C));
  Op **rows = ARENA_ARRAY(&builder->context->arena, Op *, intrinsic->m);
  int *picks = ARENA_ARRAY(&builder->context->arena, int, type.extents[0]);
  for (int64_t row = 0; row < intrinsic->m; row++) {
    rows[row] = build_read(builder, type_vector(type.element, intrinsic->n), pointer,
                           build_i64(builder, row * warp->c_stride));
    for (int64_t column = 0; column < intrinsic->n; column++)
      picks[c_lane(intrinsic, row, column)] = (int)(row * intrinsic->n + column);
  }
  return lanes_pick(builder, rows, (int)type.extents[0], picks);
}

static void c_write(Builder *builder, const Warp *warp, Op *pointer, Op *fragment) {
  const Intrinsic *intrinsic = warp->intrinsic;
  if (has_own_c_access(intrinsic)) {
    build_op(builder, OP_FRAGMENT_WRITE, (Type){0},
             OPERANDS(pointer, build_i64(builder, warp->c_stride), fragment),
             entry_attribute(intrinsic, ROLE_C));
    return;
  }
  int *picks = ARENA_ARRAY(&builder->context->arena, int, intrinsic->n);
  for (int64_t row = 0; row < intrinsic->m; row++) {
    for (int64_t column = 0; column < intrinsic->n; column++) picks[column] = c_lane(intrinsic, row, column);
    build_write(builder, pointer, build_i64(builder, row * warp->c_stride),
                lanes_pick(builder, &fragment, (int)intrinsic->n, picks));
  }
}

static Op *c_address(WarpBuilder *self, int accumulator) {
  const Warp *warp = self->warp;
  int64_t row = accumulator / warp->block.columns * warp->intrinsic->m;
  int64_t column = accumulator % warp->block.columns * warp->intrinsic->n;
  return build_offset(&self->builder, self->arguments[WARP_C],
                      build_i64(&self->builder, row * warp->c_stride + column));
}

static int64_t packed_at(const Distribution *distribution, int64_t row, int64_t column) {
  return distribution_packed_offset(distribution, (int64_t[]){row, column});
}

static Op *a_read(WarpBuilder *self, Op *step, int row, int64_t depth) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  const Intrinsic *intrinsic = warp->intrinsic;
  int64_t step_depth = warp->k_pack * intrinsic->k;
  Op *pointer = self->arguments[WARP_A];
  if (warp->a) {
    Op *offset = plus(builder, times(builder, step, packed_at(warp->a, 0, step_depth)),
                      packed_at(warp->a, row * intrinsic->m, depth));
    return fragment_read(builder, intrinsic, ROLE_A, pointer, offset);
  }
  Op *stride = warp->a_stride ? build_i64(builder, warp->a_stride) : self->arguments[WARP_A_STRIDE];
  return fragment_read(builder, intrinsic, ROLE_A,
                       build_offset(builder, pointer, times(builder, stride, row)),
                       plus(builder, times(builder, step, step_depth), depth));
}

// One instruction's depth of K, for every accumulator.
static void multiply(WarpBuilder *self, Op *step, int64_t depth) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  const Intrinsic *intrinsic = warp->intrinsic;
  Op **b = ARENA_ARRAY(&builder->context->arena, Op *, warp->block.columns);
  Op *b_step = times(builder, step, packed_at(warp->b, warp->k_pack * intrinsic->k, 0));
  for (int column = 0; column < warp->block.columns; column++)
    b[column] = fragment_read(builder, intrinsic, ROLE_B, self->arguments[WARP_B],
                              plus(builder, b_step, packed_at(warp->b, depth, column * intrinsic->n)));
  Type type = fragment_type(intrinsic, ROLE_C);
  for (int row = 0; row < warp->block.rows; row++) {
    Op *operands[ROLE_COUNT];
    operands[intrinsic->operands[ROLE_A].parameter] = a_read(self, step, row, depth);
    for (int column = 0; column < warp->block.columns; column++) {
      Op *accumulator = self->accumulators[row * warp->block.columns + column];
      operands[intrinsic->operands[ROLE_B].parameter] = b[column];
      operands[intrinsic->operands[ROLE_C].parameter] = build_read(builder, type, accumulator, NULL);
      build_write(
          builder, accumulator, NULL,
          build_op(builder, OP_INTRINSIC, type, ROLE_COUNT, operands, entry_attribute(intrinsic, ROLE_C)));
    }
  }
}

static void warp_body(WarpBuilder *self) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  int count = warp->block.rows * warp->block.columns;
  Type type = fragment_type(warp->intrinsic, ROLE_C);
  self->accumulators = ARENA_ARRAY(&builder->context->arena, Op *, count);
  for (int i = 0; i < count; i++) self->accumulators[i] = build_variable(builder, type);
  Op *clear =
      both(builder, self->arguments[WARP_CLEAR], build_bool(builder, warp_can_clear(warp->intrinsic)));
  for (Branch branch = branch_on(builder, clear); branch_next(&branch);)
    for (int i = 0; i < count; i++)
      build_write(builder, self->accumulators[i], NULL,
                  branch.is_taken ? build_constant(builder, type, 0)
                                  : c_read(builder, warp, c_address(self, i)));

  // There is always a step, and saying so saves a path that only copies the accumulators.
  Op *step = build_counted_for(builder, build_i64(builder, 0),
                               greater(builder, self->arguments[WARP_STEPS], build_i64(builder, 1)), 1);
  for (int64_t i = 0; i < warp->k_pack; i++) {
    for (int64_t stream = i; stream < warp->stream_count; stream += warp->k_pack)
      build_op(
          builder, OP_PREFETCH, (Type){0},
          OPERANDS(self->arguments[WARP_STREAMS + stream], times(builder, step, warp->stream_bytes[stream])),
          ATTRIBUTE(cache_level, 2));
    multiply(self, step, i * warp->intrinsic->k);
  }
  builder_leave(builder);
  for (int i = 0; i < count; i++)
    c_write(builder, warp, c_address(self, i), build_read(builder, type, self->accumulators[i], NULL));
}

const Function *warp_function(Vectorizer *vectorizer, const Warp *warp) {
  void **known = map_slot(vectorizer->arena, &vectorizer->warps, warp, sizeof *warp);
  if (*known) return *known;
  const Intrinsic *intrinsic = warp->intrinsic;
  const char *name = string_format(vectorizer->arena, "warp_%" PRId64 "x%" PRId64,
                                   warp->block.rows * intrinsic->m, warp->block.columns * intrinsic->n);
  Function *function = function_new(vectorizer->arena, name, FUNCTION_INNER, LEVEL_LOOP);
  function->span = vectorizer->builder->span;
  WarpBuilder self = {.builder = builder_at_end(vectorizer->lowering->context, function), .warp = warp};
  self.arguments[WARP_A] =
      build_parameter(&self.builder, type_pointer(intrinsic->operands[ROLE_A].element), "a");
  self.arguments[WARP_A_STRIDE] = build_parameter(&self.builder, type_scalar(&element_i64), "a_stride");
  self.arguments[WARP_B] =
      build_parameter(&self.builder, type_pointer(intrinsic->operands[ROLE_B].element), "b");
  self.arguments[WARP_C] =
      build_parameter(&self.builder, type_pointer(intrinsic->operands[ROLE_C].element), "c");
  self.arguments[WARP_STEPS] = build_parameter(&self.builder, type_scalar(&element_i64), "steps");
  self.arguments[WARP_CLEAR] = build_parameter(&self.builder, type_scalar(&element_bool), "clear");
  for (int i = 0; i < warp->stream_count; i++)
    self.arguments[WARP_STREAMS + i] = build_parameter(&self.builder, type_pointer(&element_u8), "stream");
  warp_body(&self);
  function_sweep(vectorizer->arena, function);
  return *known = function;
}
