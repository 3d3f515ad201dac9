// Accesses, vectors' lanes and control flow, compiled and compared with the interpreter between guard pages.
#include "ir/scalar.h"
#include "support/loop_fixture.h"
#include "support/test.h"

// start, start + 1 and so on.
static Op *positions_from(Op *start, Type shape) {
  if (!shape.rank) return start;
  uint64_t *steps = ARENA_ARRAY(&kernel->context->arena, uint64_t, type_count(shape));
  for (int64_t i = 0; i < type_count(shape); i++) steps[i] = (uint64_t)i;
  Op *iota = build_op(builder, OP_CONSTANT_TILE, type_with_element(shape, &element_i64), 0, NULL,
                      ATTRIBUTE(elements, steps));
  return build_binary(builder, OP_ADD, iota, start);
}

static Op *is_below(Op *positions, int64_t count) {
  return build_binary(builder, OP_AND, build_binary(builder, OP_LE, i64(0), positions),
                      build_binary(builder, OP_LT, positions, i64(count)));
}

// Slides a window from before a buffer to past it, so that every partial mask meets a guard page.
static void copy_through_window(Type type, bool scattered) {
  int64_t lanes = type_count(type);
  int64_t count = lanes + 3;
  Op *from = loop_kernel_buffer(kernel, "from", type.element, count, NULL);
  Op *to = loop_kernel_buffer(kernel, type_name(&kernel->context->arena, type), type.element, count, NULL);
  Op *seen = loop_kernel_buffer(kernel, "seen", type.element, (count + lanes + 1) * lanes, NULL);
  Op *start = build_counted_for(builder, i64(-lanes), i64(count + 1), 1);
  Op *positions = positions_from(start, type);
  if (scattered)
    positions = build_binary(builder, OP_SUB, i64(count), build_binary(builder, OP_MUL, positions, i64(2)));
  Op *offset = scattered ? positions : start;
  Op *mask = is_below(positions, count);
  Op *value =
      build_op(builder, OP_READ, type, OPERANDS(from, offset, mask, build_integer(builder, type, 1)), PLAIN);
  build_write(builder, seen,
              build_binary(builder, OP_MUL, build_binary(builder, OP_ADD, start, i64(lanes)), i64(lanes)),
              value);
  Op *has_gap = build_binary(builder, OP_NE, positions, i64(1));
  build_op(builder, OP_WRITE, (Type){0},
           OPERANDS(to, offset, value, build_binary(builder, OP_AND, mask, has_gap)), PLAIN);
  builder_leave(builder);
}

static const Element *const widths[] = {&element_bool, &element_u8, &element_bf16, &element_f32,
                                        &element_i64};

START_TEST(masked_off_lanes_are_not_touched) {
  static const int lane_counts[] = {1, 3, 8, 19};
  const Element *element = widths[_i / LOOP_KERNEL_TARGET_COUNT];
  copy_through_window(type_scalar(element), false);
  copy_through_window(type_vector(element, 70), false);
  for (int i = 0; i < COUNT_OF(lane_counts); i++) {
    copy_through_window(type_vector(element, lane_counts[i]), false);
    copy_through_window(type_vector(element, lane_counts[i]), true);
  }
  loop_kernel_agrees(kernel, loop_kernel_targets[_i % LOOP_KERNEL_TARGET_COUNT]);
}

START_TEST(gathers_and_scatters_need_no_mask) {
  Op *positions = loop_kernel_buffer(kernel, "positions", &element_i64, 5, (uint64_t[]){6, 0, 3, 1, 5});
  positions = build_read(builder, type_vector(&element_i64, 5), positions, NULL);
  for (int i = 0; i < COUNT_OF(widths); i++) {
    Op *value = build_read(builder, type_vector(widths[i], 5),
                           loop_kernel_buffer(kernel, "from", widths[i], 7, NULL), positions);
    build_write(builder, loop_kernel_buffer(kernel, "to", widths[i], 7, NULL),
                build_binary(builder, OP_SUB, i64(6), positions), value);
  }
  loop_kernel_agrees(kernel, loop_kernel_targets[_i]);
}

START_TEST(any_byte_but_zero_is_true) {
  Op *bytes = loop_kernel_buffer(kernel, "bytes", &element_bool, 4, (uint64_t[]){0, 1, 2, 128});
  Op *numbers = loop_kernel_buffer(kernel, "numbers", &element_i32, 5, NULL);
  Op *bools = build_read(builder, type_vector(&element_bool, 4), bytes, NULL);
  build_write(builder, numbers, NULL, build_convert(builder, bools, &element_i32));
  build_write(
      builder, numbers, i64(4),
      build_convert(builder, build_read(builder, type_scalar(&element_bool), bytes, i64(2)), &element_i32));
  loop_kernel_agrees(kernel, loop_kernel_targets[_i]);
  for (int i = 0; i < 5; i++) ck_assert_uint_eq(loop_kernel_result(kernel, numbers, i), i > 0);
}

START_TEST(lanes_move) {
  Type type = type_vector(&element_i16, 5);
  Op *data = loop_kernel_buffer(kernel, "data", &element_i16, 22, NULL);
  Op *flags = loop_kernel_buffer(kernel, "flags", &element_bool, 2, NULL);
  Op *a = build_read(builder, type, data, NULL);
  Op *b = build_read(builder, type, data, i64(5));
  build_write(builder, data, i64(10), build_shuffle(builder, a, b, 7, (int[]){9, 0, 5, 5, 4, 1, 7}));
  build_write(builder, data, i64(17), build_broadcast(builder, build_extract(builder, b, 3), type));
  Op *conditions[] = {build_binary(builder, OP_EQ, a, build_extract(builder, a, 4)),
                      build_binary(builder, OP_EQ, a, b)};
  for (int i = 0; i < 2; i++)
    build_write(builder, flags, i64(i),
                build_op(builder, OP_ANY, type_scalar(&element_bool), OPERANDS(conditions[i]), PLAIN));
  build_op(builder, OP_PREFETCH, (Type){0}, OPERANDS(data, i64(INT64_MIN / 3)), ATTRIBUTE(cache_level, 2));
  loop_kernel_agrees(kernel, loop_kernel_targets[_i]);
  ck_assert_uint_eq(loop_kernel_result(kernel, flags, 0), true);
  ck_assert_uint_eq(loop_kernel_result(kernel, flags, 1), false);
}

START_TEST(scalars_of_every_element_arrive) {
  for (int i = 0; i < 2 * ELEMENT_BUILTIN_COUNT; i++) {
    const Element *element = element_builtins[i % ELEMENT_BUILTIN_COUNT];
    build_write(builder, loop_kernel_buffer(kernel, element->name, element, 1, NULL), NULL,
                loop_kernel_scalar(kernel, element, scalar_from_integer(element, -i - 1)));
  }
  loop_kernel_agrees(kernel, loop_kernel_targets[_i]);
}

START_TEST(atomics_lose_nothing) {
  static const Element *const elements[] = {&element_u8,  &element_i16, &element_i32,
                                            &element_u64, &element_f32, &element_f64};
  Op *swapped = loop_kernel_buffer(kernel, "swapped", &element_u16, 4, (uint64_t[]){5, 6, 0, 0});
  for (int i = 0; i < 2; i++) {
    Type type = type_scalar(&element_u16);
    Op *was = build_op(
        builder, OP_COMPARE_SWAP, type,
        OPERANDS(swapped, i64(i), build_integer(builder, type, 5), build_integer(builder, type, 9)), PLAIN);
    build_write(builder, swapped, i64(2 + i), was);
  }
  builder_enter(
      builder,
      build_op(builder, OP_PARALLEL, (Type){0}, OPERANDS(i64(0), i64(5000), i64(1)), PLAIN)->blocks[0]);
  for (int i = 0; i < COUNT_OF(elements); i++)
    build_op(builder, OP_ATOMIC_WRITE_SUM, (Type){0},
             OPERANDS(loop_kernel_buffer(kernel, "sum", elements[i], 2, NULL), i64(1),
                      build_integer(builder, type_scalar(elements[i]), 3)),
             PLAIN);
  builder_leave(builder);
  loop_kernel_agrees(kernel, loop_kernel_targets[_i]);
}

static void add_to(Op *pointer, Op *offset, Op *value) {
  build_write(builder, pointer, offset,
              build_binary(builder, OP_ADD, build_read(builder, value->type, pointer, offset), value));
}

START_TEST(stepping_never_wraps) {
  static const struct {
    int64_t start, end, step;
    uint64_t iterations;
  } ranges[] = {{0, 10, 3, 4},
                {5, 5, 1, 0},
                {6, 5, 1, 0},
                {0, 9, 0, 0},
                {0, 9, -1, 0},
                {INT64_MAX - 3, INT64_MAX, 2, 2},
                {INT64_MAX - 3, INT64_MAX, 1, 3},
                {2, INT64_MAX, INT64_MAX, 1},
                {INT64_MIN, INT64_MAX, INT64_MAX, 3}};
  Op *counts =
      loop_kernel_buffer(kernel, "counts", &element_i64, COUNT_OF(ranges), (uint64_t[COUNT_OF(ranges)]){0});
  Op *sums = loop_kernel_buffer(kernel, "sums", &element_i64, COUNT_OF(ranges), NULL);
  for (int i = 0; i < COUNT_OF(ranges); i++) {
    Op *start = loop_kernel_i64(kernel, ranges[i].start);
    Op *end = loop_kernel_i64(kernel, ranges[i].end);
    Op *variable = build_for(builder, start, end,
                             ranges[i].step == 1 ? i64(1) : loop_kernel_i64(kernel, ranges[i].step));
    add_to(counts, i64(i), i64(1));
    add_to(sums, i64(i), variable);
    builder_leave(builder);
  }
  loop_kernel_agrees(kernel, loop_kernel_targets[_i]);
  for (int i = 0; i < COUNT_OF(ranges); i++)
    ck_assert_uint_eq(loop_kernel_result(kernel, counts, i), ranges[i].iterations);
}

START_TEST(break_leaves_the_nearest_loop) {
  Op *out = loop_kernel_buffer(kernel, "out", &element_i64, 1, NULL);
  Op *sum = build_variable(builder, type_scalar(&element_i64));
  build_write(builder, sum, NULL, i64(0));
  Op *outer = build_counted_for(builder, i64(0), loop_kernel_i64(kernel, 4), 1);
  Op *inner = build_counted_for(builder, i64(0), i64(100), 1);
  build_if(builder, build_binary(builder, OP_LT, outer, inner));
  build_op(builder, OP_BREAK, (Type){0}, 0, NULL, PLAIN);
  build_else(builder);
  add_to(sum, NULL, i64(1));
  builder_leave(builder);
  builder_leave(builder);
  add_to(sum, NULL, i64(100));
  builder_leave(builder);
  build_write(builder, out, NULL, build_read(builder, type_scalar(&element_i64), sum, NULL));
  loop_kernel_agrees(kernel, loop_kernel_targets[_i]);
  ck_assert_uint_eq(loop_kernel_result(kernel, out, 0), 410);
}

// If the unwritten lanes were `undef`, LLVM could take the division by them for unreachable.
START_TEST(unwritten_lanes_do_not_spread) {
  Type type = type_vector(&element_i32, 8);
  Op *data = loop_kernel_buffer(kernel, "data", &element_i32, 8, NULL);
  Op *storage = build_variable(builder, type);
  build_write(builder, storage, i64(2), build_read(builder, type_scalar(&element_i32), data, i64(1)));
  Op *quotient = build_binary(builder, OP_DIV, build_read(builder, type, data, NULL),
                              build_read(builder, type, storage, NULL));
  build_write(builder, data, NULL, build_extract(builder, quotient, 2));
  loop_kernel_agrees(kernel, loop_kernel_targets[_i]);
  ck_assert_uint_eq(loop_kernel_result(kernel, data, 0), 2);
}

START_TEST(inner_functions_take_every_kind_of_value) {
  Type type = type_vector(&element_f32, 24);
  Function *inner = function_new(&kernel->context->arena, "inner", FUNCTION_INNER, LEVEL_LOOP);
  Builder callee = builder_at_end(kernel->context, inner);
  Op *to = build_parameter(&callee, type_pointer(&element_f32), "to");
  Op *value = build_parameter(&callee, type, "value");
  Op *mask = build_parameter(&callee, type_with_element(type, &element_bool), "mask");
  Op *offset = build_counted_for(&callee, build_i64(&callee, 0),
                                 build_parameter(&callee, type_scalar(&element_i64), "end"), 24);
  build_op(&callee, OP_WRITE, (Type){0}, OPERANDS(to, offset, value, mask), PLAIN);

  Op *data = loop_kernel_buffer(kernel, "data", &element_f32, 72, NULL);
  build_op(builder, OP_CALL, (Type){0},
           OPERANDS(build_offset(builder, data, i64(24)), build_read(builder, type, data, NULL),
                    is_below(positions_from(loop_kernel_i64(kernel, -2), type), 20), i64(48)),
           ATTRIBUTE(callee, inner));
  loop_kernel_agrees(kernel, loop_kernel_targets[_i]);
}

Suite *test_suite(void) {
  const TTest *on_each_target[] = {gathers_and_scatters_need_no_mask,
                                   any_byte_but_zero_is_true,
                                   lanes_move,
                                   scalars_of_every_element_arrive,
                                   atomics_lose_nothing,
                                   stepping_never_wraps,
                                   break_leaves_the_nearest_loop,
                                   unwritten_lanes_do_not_spread,
                                   inner_functions_take_every_kind_of_value};
  Suite *suite = suite_create("codegen memory");
  TCase *tests = tcase_create("accesses and control");
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_loop_test(tests, masked_off_lanes_are_not_touched, 0,
                      COUNT_OF(widths) * LOOP_KERNEL_TARGET_COUNT);
  for (int i = 0; i < COUNT_OF(on_each_target); i++)
    tcase_add_loop_test(tests, on_each_target[i], 0, LOOP_KERNEL_TARGET_COUNT);
  suite_add_tcase(suite, tests);
  return suite;
}
