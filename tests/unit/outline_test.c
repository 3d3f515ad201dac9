// Tasks and frames, by value: the outlined kernel, interpreted and compiled, against the kernel before.
#include "lower/frame.h"
#include "lower/split.h"
#include "support/loop_fixture.h"
#include "support/test.h"

static Op *read_i64(Op *pointer, Op *offset) {
  return build_read(builder, type_scalar(&element_i64), pointer, offset);
}

static Op *allocate(int64_t count) {
  return build_op(builder, OP_ALLOCATE, type_pointer(&element_i64), OPERANDS(i64(count)), PLAIN);
}

static Op *allocate_zeroed(Op *count) {
  return build_op(builder, OP_ALLOCATE, type_pointer(&element_i64), OPERANDS(count),
                  ATTRIBUTE(allocation.zeroed, true));
}

static void require(Op *condition, FailureKind kind, const char *message) {
  Attribute as = ATTRIBUTE(failure.message, message);
  as.failure.kind = kind;
  build_op(builder, OP_REQUIRE, (Type){0}, OPERANDS(condition), as);
}

// Enters the body, and returns its variables.
static Op **enter_parallel(int count, Op *const *bounds) {
  Block *body = build_op(builder, OP_PARALLEL, (Type){0}, count, bounds, PLAIN)->blocks[0];
  builder_enter(builder, body);
  return body->arguments.items;
}

static const Op *find_op(const Function *function, Opcode code) {
  FOR_EACH_NESTED_OP (op, function->body)
    if (op->code == code) return op;
  return NULL;
}

// Operand 0 of OP_ENTER is the kernel's, and operand 1 each task's.
static int64_t frame_bytes(int operand) {
  const Op *enter = find_op(loop_kernel_outline(kernel), OP_ENTER);
  int64_t bytes = 0;
  ck_assert(enter && op_is_integer(enter->operands[operand], &bytes));
  return bytes;
}

static const struct {
  int count;
  int64_t bounds[9];
  uint64_t iterations;
} grids[] = {
    {3, {-5, 100, 7}, 15},
    {6, {0, 3, 1, 0, 10, 1}, 30},
    {6, {0, 37, 1, 4, 5, 9}, 37},
    {9, {1, 8, 3, -2, 3, 1, 0, 64, 10}, 105},
    {6, {0, 3, 1, 0, 10, 0}, 0},
    {6, {0, 3, -1, 0, 10, 1}, 0},
    {6, {INT64_MIN, INT64_MAX, INT64_MAX, INT64_MAX - 3, INT64_MAX, 2}, 6},
    {9, {9, 0, 1, INT64_MIN, INT64_MAX, 1, 0, INT64_MAX, 1}, 0},
};

START_TEST(every_iteration_runs_once) {
  Op *bounds[9];
  for (int i = 0; i < grids[_i].count; i++) bounds[i] = loop_kernel_i64(kernel, grids[_i].bounds[i]);
  Op *totals = loop_kernel_buffer(kernel, "totals", &element_i64, 2, (uint64_t[]){0, 0});
  Op **variables = enter_parallel(grids[_i].count, bounds);
  Op *hash = i64(1);
  for (int i = 0; i < grids[_i].count / 3; i++) {
    hash = build_binary(builder, OP_MUL, build_binary(builder, OP_XOR, hash, variables[i]),
                        i64(0x2545F4914F6CDD1D));
    hash = build_binary(builder, OP_XOR, hash, build_binary(builder, OP_SHR, hash, i64(29)));
  }
  build_op(builder, OP_ATOMIC_WRITE_SUM, (Type){0}, OPERANDS(totals, i64(0), i64(1)), PLAIN);
  build_op(builder, OP_ATOMIC_WRITE_SUM, (Type){0}, OPERANDS(totals, i64(1), hash), PLAIN);
  builder_leave(builder);
  tile_set_threads(7); // so that tasks start and end in the middle of rows
  loop_kernel_agrees(kernel, "native");
  ck_assert_uint_eq(loop_kernel_result(kernel, totals, 0), grids[_i].iterations);
}

// 2^32 by 2^32 iterations wrap to none, and then nothing would fail.
START_TEST(a_count_that_overflows_still_runs) {
  Op *end = loop_kernel_i64(kernel, (int64_t)1 << 32);
  Op **variables = enter_parallel(OPERANDS(i64(0), end, i64(1), i64(0), end, i64(1)));
  require(build_binary(builder, OP_LT, variables[1], i64(0)), FAILURE_REQUIRE, "it ran");
  builder_leave(builder);
  ck_assert_int_eq(loop_kernel_agrees(kernel, "native"), TILE_ERR_REQUIRE);
}

START_TEST(tasks_see_outer_values_and_storage) {
  Type type = type_vector(&element_i64, 3);
  Op *data = loop_kernel_buffer(kernel, "data", &element_i64, 63, NULL);
  Op *vector = build_read(builder, type, data, i64(60));
  Op *mask = build_binary(builder, OP_LT, vector, build_extract(builder, vector, 1));
  Op *splat = build_broadcast(builder, loop_kernel_i64(kernel, 1000), type);
  Op *storage[] = {allocate(3), build_variable(builder, type)};
  for (int task = 0; task < 2; task++) {
    build_write(builder, storage[task], NULL, build_binary(builder, OP_MUL, vector, vector));
    Op *round = build_counted_for(builder, i64(0), i64(2), 1);
    Op *at = enter_parallel(OPERANDS(i64(30 * task), i64(30 * task + 30), i64(3)))[0];
    Op *value = build_select(builder, mask, splat, build_read(builder, type, storage[task], NULL));
    value = build_binary(builder, OP_ADD, value, build_read(builder, type, data, at));
    build_write(builder, data, at, build_binary(builder, OP_ADD, value, round));
    builder_leave(builder);
    builder_leave(builder);
  }
  loop_kernel_agrees(kernel, "native");
  const Op *launch = find_op(loop_kernel_outline(kernel), OP_LAUNCH);
  for (int i = 2; i < launch->operand_count; i++) ck_assert_int_ne(launch->operands[i]->code, OP_CONSTANT);
}

START_TEST(a_chain_of_temporaries_needs_two) {
  Op *data = loop_kernel_buffer(kernel, "data", &element_i64, 4, NULL);
  Op *at = enter_parallel(OPERANDS(i64(0), i64(4), i64(1)))[0];
  Op *previous = build_offset(builder, data, at);
  for (int i = 0; i < 200; i++) {
    Op *next = allocate(99);
    build_write(builder, next, NULL, i64(i));
    build_write(builder, next, NULL,
                build_binary(builder, OP_ADD, read_i64(previous, NULL), read_i64(next, NULL)));
    previous = next;
  }
  build_write(builder, data, at, read_i64(previous, NULL));
  builder_leave(builder);
  loop_kernel_agrees(kernel, "native");
  ck_assert_int_eq(frame_bytes(0), 0);
  ck_assert_int_eq(frame_bytes(1), 2 * 832);
}

START_TEST(storage_lives_through_loops_and_derived_pointers) {
  Op *out = loop_kernel_buffer(kernel, "out", &element_i64, 3, NULL);
  Op *derived = build_offset(builder, allocate(8), loop_kernel_i64(kernel, 0));
  build_write(builder, derived, NULL, i64(5));
  Op *round = build_counted_for(builder, i64(0), i64(3), 1);
  build_write(builder, out, round, read_i64(derived, NULL));
  build_write(builder, allocate(8), NULL, i64(6));
  builder_leave(builder);
  build_write(builder, allocate(16), NULL, i64(7));
  loop_kernel_agrees(kernel, "native");
  ck_assert_uint_eq(loop_kernel_result(kernel, out, 2), 5);
  ck_assert_int_eq(frame_bytes(0), 128);
}

// Allocations of random sizes and lives, each marked at both ends and read back when it dies.
START_TEST(live_storage_never_overlaps) {
  enum { LIVE = 100, STEPS = 300 };
  Op *out = loop_kernel_buffer(kernel, "out", &element_i64, STEPS, NULL);
  struct {
    Op *storage, *last;
  } live[LIVE] = {0};
  uint32_t seed = 1 + (uint32_t)_i;
  for (int step = 0; step < STEPS; step++) {
    seed = seed * 1664525 + 1013904223;
    int which = (int)(seed >> 8) % (_i ? LIVE : 6);
    int64_t count = 1 + (seed >> 26);
    if (live[which].storage)
      build_write(builder, out, i64(step),
                  build_binary(builder, OP_ADD, read_i64(live[which].storage, NULL),
                               read_i64(live[which].storage, live[which].last)));
    live[which].storage = allocate(count);
    live[which].last = i64(count - 1);
    build_write(builder, live[which].storage, NULL, i64(step));
    build_write(builder, live[which].storage, live[which].last, i64(step));
  }
  loop_kernel_agrees(kernel, loop_kernel_targets[0]);
}

START_TEST(the_stack_takes_the_smallest_up_to_its_limit) {
  Op *out = loop_kernel_buffer(kernel, "out", &element_i64, 11, NULL);
  Op *at = loop_kernel_i64(kernel, 0);
  Op *storage[11];
  for (int i = 0; i < 11; i++) {
    storage[i] = build_variable(builder, type_vector(&element_i64, i < 10 ? 512 : 1));
    build_write(builder, storage[i], at, i64(i));
  }
  for (int i = 0; i < 11; i++) build_write(builder, out, i64(i), read_i64(storage[i], at));
  loop_kernel_agrees(kernel, "native");
  int64_t stack = 0;
  const Block *body = loop_kernel_outline(kernel)->body;
  FOR_EACH_OP (op, body)
    if (op->code == OP_ALLOCATE) stack += 8 * (int64_t)op->operands[0]->as.bits;
  ck_assert_int_eq(stack, 3 * 4096 + 8);
  ck_assert_int_le(stack, FRAME_STACK_BYTES);
  ck_assert_int_eq(frame_bytes(0), 7 * 4096);
}

// The compiled kernel runs twice on one frame, so the second run would see what the first one wrote.
START_TEST(zeroed_storage_starts_as_zeros) {
  Op *out = loop_kernel_buffer(kernel, "out", &element_i64, 2 * 13, NULL);
  Op *count = loop_kernel_i64(kernel, 13);
  Op *fixed = allocate(8);
  build_write(builder, fixed, NULL, i64(1));
  Op *zeroed[] = {allocate_zeroed(count), allocate_zeroed(build_binary(builder, OP_ADD, count, count))};
  for (int i = 0; i < 2; i++) {
    Op *at = build_counted_for(builder, i64(0), count, 1);
    build_write(builder, build_offset(builder, out, i64(13 * i)), at, read_i64(zeroed[i], at));
    build_write(builder, zeroed[i], at, read_i64(fixed, NULL));
    builder_leave(builder);
  }
  loop_kernel_agrees(kernel, "native");
  for (int i = 0; i < 2 * 13; i++) ck_assert_uint_eq(loop_kernel_result(kernel, out, i), 0);
}

START_TEST(sizes_that_overflow_are_a_lack_of_memory) {
  static const int64_t counts[] = {(int64_t)1 << 61, (int64_t)1 << 60, (int64_t)1 << 59, INT64_MAX};
  Op *out = loop_kernel_buffer(kernel, "out", &element_i64, 1, (uint64_t[]){77});
  Op *count = loop_kernel_i64(kernel, counts[_i]);
  Op *zeroed[4];
  for (int i = 0; i < COUNT_OF(zeroed); i++) zeroed[i] = allocate_zeroed(count);
  for (int i = 0; i < COUNT_OF(zeroed); i++) build_write(builder, out, NULL, read_i64(zeroed[i], NULL));
  ck_assert_int_eq(loop_kernel_agrees(kernel, "native"), TILE_ERR_MEMORY);
  ck_assert_uint_eq(loop_kernel_result(kernel, out, 0), 77);
}

START_TEST(checks_come_before_the_frame) {
  Op *out = loop_kernel_buffer(kernel, "out", &element_i64, 1, NULL);
  Op *count = loop_kernel_i64(kernel, INT64_MAX);
  Op *fixed = allocate(8);
  require(build_binary(builder, OP_LT, count, i64(100)), FAILURE_ARGUMENT, "too many");
  build_write(builder, fixed, NULL, read_i64(allocate_zeroed(count), NULL));
  build_write(builder, out, NULL, read_i64(fixed, NULL));
  ck_assert_int_eq(loop_kernel_agrees(kernel, "native"), TILE_ERR_ARGUMENT);
}

START_TEST(a_late_failure_keeps_what_was_written) {
  Op *out = loop_kernel_buffer(kernel, "out", &element_i64, 2, (uint64_t[]){0, 0});
  build_write(builder, out, NULL, i64(1));
  Op *at = enter_parallel(OPERANDS(i64(0), i64(50), i64(1)))[0];
  require(build_binary(builder, OP_NE, at, i64(31)), FAILURE_REQUIRE, "not 31");
  builder_leave(builder);
  build_write(builder, out, i64(1), i64(1));
  ck_assert_int_eq(loop_kernel_agrees(kernel, "native"), TILE_ERR_REQUIRE);
  ck_assert_uint_eq(loop_kernel_result(kernel, out, 0), 1);
  ck_assert_uint_eq(loop_kernel_result(kernel, out, 1), 0);
}

START_TEST(a_kernel_without_tasks_or_large_storage_has_no_frame) {
  Op *small = build_variable(builder, type_scalar(&element_i64));
  build_write(builder, small, NULL, i64(3));
  build_write(builder, loop_kernel_buffer(kernel, "out", &element_i64, 1, NULL), NULL, read_i64(small, NULL));
  ck_assert_ptr_null(find_op(loop_kernel_outline(kernel), OP_ENTER));
}

// Statements that pass scalars, vectors, addresses and variables to others far ahead.
static void build_long_block(Op *data, Op *position) {
  enum { STATEMENTS = 450, DISTANCE = 150 };
  Type type = type_vector(&element_i64, 2);
  Op *scalars[STATEMENTS];
  Op *vectors[STATEMENTS];
  Op *addresses[STATEMENTS];
  Op *variables[STATEMENTS];
  for (int i = 0; i < STATEMENTS; i++) {
    int far = i / DISTANCE * DISTANCE / 2;
    scalars[i] = build_binary(builder, OP_ADD, read_i64(data, i64(i % 8)), i ? scalars[i - 1] : position);
    vectors[i] = build_read(builder, type, data, i64(i % 7));
    addresses[i] = build_offset(builder, data, build_binary(builder, OP_AND, scalars[i], i64(3)));
    variables[i] = build_variable(builder, type_scalar(&element_i64));
    build_write(builder, variables[i], NULL, scalars[far]);
    if (i == STATEMENTS / 2)
      require(build_binary(builder, OP_LE, i64(0), position), FAILURE_REQUIRE, "stays");
    build_if(builder, build_binary(builder, OP_LT, i64(-i), scalars[i]));
    build_write(builder, addresses[far], i64(i % 4),
                build_binary(builder, OP_XOR, build_binary(builder, OP_ADD, vectors[far], vectors[i]),
                             read_i64(variables[far], NULL)));
    builder_leave(builder);
  }
}

// In a task, and in a loop of the kernel that it then leaves.
START_TEST(long_blocks_are_split) {
  Op *data = loop_kernel_buffer(kernel, "data", &element_i64, 8, NULL);
  Op *position = _i ? enter_parallel(OPERANDS(i64(5), i64(6), i64(1)))[0]
                    : build_counted_for(builder, i64(0), i64(9), 1);
  build_long_block(data, position);
  if (!_i) {
    build_if(builder, build_binary(builder, OP_EQ, position, i64(2)));
    build_op(builder, OP_BREAK, (Type){0}, 0, NULL, PLAIN);
    builder_leave(builder);
    build_long_block(data, position);
  }
  builder_leave(builder);
  ck_assert_int_gt(builder->function->op_count, SPLIT_LONG_BLOCK);
  ck_assert_int_eq(loop_kernel_agrees(kernel, loop_kernel_targets[0]), TILE_OK);
  FunctionList functions = function_with_callees(&kernel->context->arena, loop_kernel_outline(kernel));
  for (int i = 0; i < functions.count; i++) {
    int length = 0;
    FOR_EACH_NESTED_OP (op, functions.items[i]->body) length++;
    ck_assert_int_le(length, SPLIT_LONG_BLOCK);
  }
}

Suite *test_suite(void) {
  Suite *suite = suite_create("outline");
  TCase *tests = tcase_create("tasks and frames");
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_loop_test(tests, every_iteration_runs_once, 0, COUNT_OF(grids));
  tcase_add_test(tests, a_count_that_overflows_still_runs);
  tcase_add_test(tests, tasks_see_outer_values_and_storage);
  tcase_add_test(tests, a_chain_of_temporaries_needs_two);
  tcase_add_test(tests, storage_lives_through_loops_and_derived_pointers);
  tcase_add_loop_test(tests, live_storage_never_overlaps, 0, 2);
  tcase_add_test(tests, the_stack_takes_the_smallest_up_to_its_limit);
  tcase_add_test(tests, zeroed_storage_starts_as_zeros);
  tcase_add_loop_test(tests, sizes_that_overflow_are_a_lack_of_memory, 0, 4);
  tcase_add_test(tests, checks_come_before_the_frame);
  tcase_add_test(tests, a_late_failure_keeps_what_was_written);
  tcase_add_test(tests, a_kernel_without_tasks_or_large_storage_has_no_frame);
  tcase_add_loop_test(tests, long_blocks_are_split, 0, 2);
  suite_add_tcase(suite, tests);
  return suite;
}
