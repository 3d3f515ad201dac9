#include "lower/vectorize/warp.h"

#include "ir/scalar.h"
#include "lower/vectorize/arithmetic.h"

#include <inttypes.h>

// The pages of streamed rows are looked up by a prefetch this many times further ahead than their lines.
enum { PAGES_FURTHER = 4 };

typedef struct WarpBuilder {
  Builder builder;
  const Warp *warp;
  WarpArguments arguments;
  FetchShare shares[2];
  Op **accumulators; // variables, row by row
} WarpBuilder;

static Op *c_address(WarpBuilder *self, Op *first, Op *stride, int accumulator) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  Op *row = build_offset(builder, first,
                         times(builder, stride, accumulator / warp->block.columns * warp->intrinsic->m));
  return build_offset(builder, row,
                      build_i64(builder, accumulator % warp->block.columns * warp->intrinsic->n));
}

static int64_t packed_at(const Distribution *distribution, int64_t row, int64_t column) {
  return distribution_packed_offset(distribution, (int64_t[]){row, column});
}

static Op *a_read(WarpBuilder *self, Op *step, int row, int64_t depth) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  const Intrinsic *intrinsic = warp->intrinsic;
  int64_t step_depth = warp->step_depths * intrinsic->k;
  Op *pointer = self->arguments.a[warp_a_addresses(warp) > 1 ? row : 0];
  if (warp->a) {
    Op *offset = plus(builder, times(builder, step, packed_at(warp->a, 0, step_depth)),
                      packed_at(warp->a, row * intrinsic->m, depth));
    return fragment_read(builder, intrinsic, ROLE_A, pointer, offset);
  }
  return fragment_read(builder, intrinsic, ROLE_A, pointer,
                       plus(builder, times(builder, step, step_depth), row * warp->a_stride + depth));
}

static Op *b_read(WarpBuilder *self, Op *step, int64_t depth, int64_t column) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  const WarpArguments *arguments = &self->arguments;
  int64_t step_depth = warp->step_depths * warp->intrinsic->k;
  Op *packed = plus(builder, times(builder, step, packed_at(warp->b, step_depth, 0)),
                    packed_at(warp->b, depth, column));
  if (!warp->b_source) return fragment_read(builder, warp->intrinsic, ROLE_B, arguments->b, packed);

  Type type = fragment_type(warp->intrinsic, ROLE_B);
  Op *row = plus(builder, times(builder, step, step_depth), depth);
  Op *fragment = build_read(builder, type_with_element(type, warp->b_source), arguments->b,
                            plus(builder, product_of(builder, row, arguments->b_stride), column));
  fragment = build_convert(builder, fragment, type.element);
  if (warp->copies_b) build_write(builder, arguments->b_copy, packed, fragment);
  return fragment;
}

static void row_prefetch(WarpBuilder *self, Op *first, Op *offset, int cache_level) {
  int64_t line = CACHE_LINE_BYTES / element_bytes(first->type.element);
  for (int64_t column = 0; column < self->warp->block.columns * self->warp->intrinsic->n; column += line)
    build_prefetch(&self->builder, first, plus(&self->builder, offset, column), cache_level);
}

static void stream_ahead(WarpBuilder *self, Op *row) {
  Builder *builder = &self->builder;
  Op *b = self->arguments.b, *stride = self->arguments.b_stride;
  int64_t rows = self->warp->rows_ahead;
  row_prefetch(self, b, product_of(builder, plus(builder, row, rows), stride), 1);
  build_prefetch(builder, b, product_of(builder, plus(builder, row, rows * PAGES_FURTHER), stride), 2);
}

static void look_ahead(WarpBuilder *self, Op *step) {
  Builder *builder = &self->builder;
  const LookAhead *ahead = &self->arguments.ahead;
  Op *first = times(builder, step, self->warp->rows_in_a_burst);
  build_if(builder, is_below(builder, first, lesser(builder, ahead->rows, ahead->share)));
  for (int64_t i = 0; i < self->warp->rows_in_a_burst; i++)
    row_prefetch(self, ahead->first, product_of(builder, plus(builder, first, i), ahead->stride), 2);
  builder_leave(builder);
}

LookAhead look_ahead_after(Builder *builder, LookAhead ahead, Op *warps) {
  Op *done = product_of(builder, warps, ahead.share);
  ahead.first = build_offset(builder, ahead.first, product_of(builder, done, ahead.stride));
  ahead.rows = difference(builder, ahead.rows, done);
  return ahead;
}

// A step's prefetches are spread over its instruction depths, of which this is number `part`.
static void fetch_lines(WarpBuilder *self, Op *step, int64_t part) {
  Builder *builder = &self->builder;
  int64_t turn = 0;
  for (int role = ROLE_A; role <= ROLE_B; role++) {
    FetchShare share = self->shares[role];
    int64_t lines = self->warp->fetches[role].lines;
    for (int64_t line = 0; line < lines; line++) {
      if (turn++ % self->warp->step_depths != part) continue;
      Op *offset = build_read(builder, type_scalar(&element_i32), share.offsets,
                              plus(builder, times(builder, step, lines), line));
      build_prefetch(builder, share.first, build_convert(builder, offset, &element_i64), 2);
    }
  }
}

// One instruction's depth of K, for every accumulator.
static void multiply(WarpBuilder *self, Op *step, int64_t depth) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  const Intrinsic *intrinsic = warp->intrinsic;
  Op **b = ARENA_ARRAY(&builder->context->arena, Op *, warp->block.columns);
  // A single row need not hold its fragments of b.
  for (int column = 0; warp->block.rows > 1 && column < warp->block.columns; column++)
    b[column] = b_read(self, step, depth, column * intrinsic->n);
  Type type = fragment_type(intrinsic, ROLE_C);
  for (int row = 0; row < warp->block.rows; row++) {
    Op *a = a_read(self, step, row, depth);
    for (int column = 0; column < warp->block.columns; column++) {
      if (!b[column]) b[column] = b_read(self, step, depth, column * intrinsic->n);
      Op *accumulator = self->accumulators[row * warp->block.columns + column];
      Op *sums = build_read(builder, type, accumulator, NULL);
      build_write(builder, accumulator, NULL, fragments_multiply(builder, intrinsic, a, b[column], sums));
    }
  }
}

static void bias_add(WarpBuilder *self) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  build_if(builder, self->arguments.adds_bias);
  for (int column = 0; column < warp->block.columns; column++) {
    Op *bias = fragment_read_sums(builder, warp->intrinsic,
                                  c_address(self, self->arguments.bias, build_i64(builder, 0), column), 0);
    for (int row = 0; row < warp->block.rows; row++) {
      Op *accumulator = self->accumulators[row * warp->block.columns + column];
      build_write(builder, accumulator, NULL,
                  sum(builder, build_read(builder, bias->type, accumulator, NULL), bias));
    }
  }
  builder_leave(builder);
}

static void warp_body(WarpBuilder *self) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  int count = warp->block.rows * warp->block.columns;
  Type type = fragment_type(warp->intrinsic, ROLE_C);
  self->accumulators = ARENA_ARRAY(&builder->context->arena, Op *, count);
  for (int i = 0; i < count; i++) self->accumulators[i] = build_variable(builder, type);
  const WarpArguments *arguments = &self->arguments;
  Op *c_stride = build_i64(builder, warp->c_stride);
  Op *clear = both(builder, arguments->clear, build_bool(builder, fragment_can_clear(warp->intrinsic)));
  // Only the negative zero leaves every bias as it is.
  uint64_t zero = warp->has_bias ? scalar_from_double(type.element, -0.0) : 0;
  for (Branch branch = branch_on(builder, clear); branch_next(&branch);)
    for (int i = 0; i < count; i++)
      build_write(builder, self->accumulators[i], NULL,
                  branch.is_taken
                      ? build_constant(builder, type, zero)
                      : fragment_read_sums(builder, warp->intrinsic,
                                           c_address(self, arguments->c, c_stride, i), warp->c_stride));
  if (warp->has_bias) bias_add(self);
  for (int role = ROLE_A; role <= ROLE_B; role++)
    if (warp->fetches[role].lines)
      self->shares[role] = fetch_share(builder, &warp->fetches[role], arguments->turns[role], arguments->b);

  // There is always a step, and saying so saves a path that only copies the accumulators.
  Op *step = build_counted_for(builder, build_i64(builder, 0),
                               greater(builder, arguments->steps, build_i64(builder, 1)), 1);
  if (warp->rows_in_a_burst) look_ahead(self, step);
  for (int64_t i = 0; i < warp->step_depths; i++) {
    fetch_lines(self, step, i);
    if (warp->rows_ahead) stream_ahead(self, plus(builder, times(builder, step, warp->step_depths), i));
    multiply(self, step, i * warp->intrinsic->k);
  }
  builder_leave(builder);
  Op *result = warp->has_result ? arguments->result : arguments->c;
  Op *stride = warp->has_result ? arguments->result_stride : c_stride;
  for (int i = 0; i < count; i++)
    fragment_write_sums(builder, warp->intrinsic, c_address(self, result, stride, i), stride,
                        build_read(builder, type, self->accumulators[i], NULL));
}

static void arguments_move_down(WarpBuilder *self, Op *warps) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  WarpArguments *arguments = &self->arguments;
  Op *rows = times(builder, warps, warp->block.rows);
  for (int i = 0; i < warp_a_addresses(warp); i++)
    arguments->a[i] =
        warp->run == RUN_DOWN_LIST
            ? row_list_address(builder, arguments->a_list, plus(builder, rows, i))
            : build_offset(builder, arguments->a[i], product_of(builder, rows, arguments->a_stride));
  arguments->c = build_offset(builder, arguments->c, times(builder, rows, warp->c_stride));
  if (warp->has_result)
    arguments->result =
        build_offset(builder, arguments->result, product_of(builder, rows, arguments->result_stride));
  if (warp->rows_in_a_burst) arguments->ahead = look_ahead_after(builder, arguments->ahead, warps);
}

static void arguments_move_across(WarpBuilder *self, Op *warps) {
  Builder *builder = &self->builder;
  const Warp *warp = self->warp;
  WarpArguments *arguments = &self->arguments;
  int64_t width = warp->block.columns * warp->intrinsic->n;
  Op *columns = times(builder, warps, width);
  arguments->b = build_offset(builder, arguments->b, times(builder, warps, packed_at(warp->b, 0, width)));
  arguments->c = build_offset(builder, arguments->c, columns);
  if (warp->has_result) arguments->result = build_offset(builder, arguments->result, columns);
  if (warp->has_bias) arguments->bias = build_offset(builder, arguments->bias, columns);
  for (int role = ROLE_A; role <= ROLE_B; role++)
    if (warp->fetches[role].lines)
      arguments->turns[role].number = sum(builder, arguments->turns[role].number, warps);
}

static void run_enter(WarpBuilder *self) {
  Op *warps = build_counted_for(&self->builder, build_i64(&self->builder, 0), self->arguments.count, 1);
  (self->warp->run == RUN_ACROSS ? arguments_move_across : arguments_move_down)(self, warps);
}

int warp_a_addresses(const Warp *warp) {
  return warp->a || warp->a_stride ? 1 : warp->block.rows;
}

enum { MAX_ARGUMENTS = sizeof(WarpArguments) / sizeof(Op *) };

// Lists the arguments that this warp takes, and returns how many.
static int arguments_list(const Warp *warp, WarpArguments *arguments, Op ***list) {
  int count = 0;
  list[count++] = &arguments->b;
  list[count++] = &arguments->c;
  list[count++] = &arguments->steps;
  list[count++] = &arguments->clear;
  if (warp->run == RUN_DOWN_LIST) {
    list[count++] = &arguments->a_list.offsets;
    list[count++] = &arguments->a_list.base;
    list[count++] = &arguments->a_list.zeros;
  } else {
    for (int i = 0; i < warp_a_addresses(warp); i++) list[count++] = &arguments->a[i];
  }
  if (warp->run != RUN_NONE) list[count++] = &arguments->count;
  if (warp->run == RUN_DOWN) list[count++] = &arguments->a_stride;
  if (warp->b_source) list[count++] = &arguments->b_stride;
  if (warp->copies_b) list[count++] = &arguments->b_copy;
  if (warp->rows_in_a_burst) {
    list[count++] = &arguments->ahead.first;
    list[count++] = &arguments->ahead.stride;
    list[count++] = &arguments->ahead.rows;
    list[count++] = &arguments->ahead.share;
  }
  for (int role = ROLE_A; role <= ROLE_B; role++) {
    if (!warp->fetches[role].lines) continue;
    list[count++] = &arguments->turns[role].first;
    list[count++] = &arguments->turns[role].stride;
    list[count++] = &arguments->turns[role].offsets;
    list[count++] = &arguments->turns[role].number;
    list[count++] = &arguments->turns[role].end;
  }
  if (warp->has_bias) {
    list[count++] = &arguments->bias;
    list[count++] = &arguments->adds_bias;
  }
  if (!warp->has_result) return count;
  list[count++] = &arguments->result;
  list[count++] = &arguments->result_stride;
  return count;
}

// Each of `arguments` is replaced by the parameter that will receive it.
static Function *warp_define(Vectorizer *vectorizer, const Warp *warp, WarpArguments arguments) {
  const Intrinsic *intrinsic = warp->intrinsic;
  const char *name = string_format(vectorizer->arena, "warp_%" PRId64 "x%" PRId64,
                                   warp->block.rows * intrinsic->m, warp->block.columns * intrinsic->n);
  Function *function = function_new(vectorizer->arena, name, FUNCTION_INNER, LEVEL_LOOP);
  function->span = vectorizer->builder->span;
  WarpBuilder self = {.builder = builder_at_end(vectorizer->lowering->context, function),
                      .warp = warp,
                      .arguments = arguments};
  Op **list[MAX_ARGUMENTS];
  int count = arguments_list(warp, &self.arguments, list);
  for (int i = 0; i < count; i++) *list[i] = build_parameter(&self.builder, (*list[i])->type, NULL);
  if (warp->run != RUN_NONE) run_enter(&self);
  warp_body(&self);
  function_sweep(vectorizer->arena, function);
  return function;
}

void warp_call(Vectorizer *vectorizer, WarpCall call) {
  const Warp *warp = &call.warp;
  void **function = map_slot(vectorizer->arena, &vectorizer->warps, warp, sizeof *warp);
  if (!*function) *function = warp_define(vectorizer, warp, call.arguments);
  Op **list[MAX_ARGUMENTS];
  Op *operands[MAX_ARGUMENTS];
  int count = arguments_list(warp, &call.arguments, list);
  for (int i = 0; i < count; i++) operands[i] = *list[i];
  build_op(vectorizer->builder, OP_CALL, (Type){0}, count, operands, ATTRIBUTE(callee, *function));
}
