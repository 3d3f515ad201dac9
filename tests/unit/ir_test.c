// The verifier, the printer and the interpreter's own checks, on functions built by hand. The other
// tests rely on these to notice a wrong pass, so here each is shown to be able to fail.
#include "interp/interp.h"
#include "ir/builder.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "support/test.h"

#include <string.h>

// for i in 0..n { if 2 < i { x[i] = i32(i) * i32(n); break; } }, in loop IR.
typedef struct Example {
  Context *context;
  Builder builder;
  Op *n, *x, *i, *branch, *product, *write, *exit;
} Example;

static Example example_new(void) {
  Example example = {.context = context_new()};
  example.builder = builder_at_end(
      example.context, function_new(&example.context->arena, "example", FUNCTION_KERNEL, LEVEL_LOOP));
  Builder *builder = &example.builder;
  example.n = build_parameter(builder, type_scalar(&element_i64), "n");
  example.x = build_parameter(builder, type_pointer(&element_i32), "x");
  example.i = build_for(builder, build_i64(builder, 0), example.n, build_i64(builder, 1));
  example.branch = build_if(builder, build_binary(builder, OP_LT, build_i64(builder, 2), example.i));
  Op *left = build_convert(builder, example.i, &element_i32);
  example.product = build_binary(builder, OP_MUL, left, build_convert(builder, example.n, &element_i32));
  build_write(builder, example.x, example.i, example.product);
  example.write = builder->block->last;
  example.exit = build_op(builder, OP_BREAK, (Type){0}, 0, NULL, PLAIN);
  builder_leave(builder);
  builder_leave(builder);
  return example;
}

static void mix_elements(Example *example) {
  example->product->operands[1] = example->n;
}
static void drop_an_operand(Example *example) {
  example->product->operand_count = 1;
}
static void write_another_element(Example *example) {
  example->write->operands[2] = example->n;
}
static void use_itself(Example *example) {
  example->product->operands[0] = example->product;
}
static void use_after_its_block(Example *example) {
  build_write(&example->builder, example->x, NULL, example->product);
}
static void use_in_the_other_branch(Example *example) {
  builder_enter(&example->builder, example->branch->blocks[1]);
  build_write(&example->builder, example->x, NULL, example->product);
}
static void use_a_removed_value(Example *example) {
  op_remove(example->product);
}
static void share_an_id(Example *example) {
  example->exit->id = example->write->id;
}
static void lose_a_link(Example *example) {
  example->exit->previous = example->product;
}
static void break_out_of_parallel(Example *example) {
  example->i->parent->owner->code = OP_PARALLEL;
}
static void use_another_level(Example *example) {
  example->builder.function->level = LEVEL_TILE;
}
static void keep_a_region(Example *example) {
  build_local(&example->builder, type_vector(&element_f32, 4), "v");
}
static void take_a_vector_for_a_scalar(Example *example) {
  example->product->type = type_vector(&element_i32, 1);
}
static void add_narrow_floats(Example *example) {
  Op *half = build_convert(&example->builder, example->n, &element_f16);
  build_binary(&example->builder, OP_ADD, half, half);
}

static const struct {
  void (*apply)(Example *example);
  const char *complaint;
} mistakes[] = {
    {mix_elements, "mul(i32, i64) -> i32: it takes and gives numbers of one type"},
    {drop_an_operand, "wrong number of operands"},
    {write_another_element, "write(*i32, i64, i64)"},
    {use_itself, "not in scope"},
    {use_after_its_block, "not in scope"},
    {use_in_the_other_branch, "not in scope"},
    {use_a_removed_value, "not in scope"},
    {share_an_id, "no id of its own"},
    {lose_a_link, "not linked"},
    {break_out_of_parallel, "in no loop that it may leave"},
    {use_another_level, "does not belong to the function's level"},
    {keep_a_region, "in loop IR"},
    {take_a_vector_for_a_scalar, "-> i32[1]"},
    {add_narrow_floats, "no 16-bit floats"},
};

START_TEST(the_verifier_names_each_mistake) {
  Example example = example_new();
  ck_assert_pstr_eq(function_verify(&example.context->arena, example.builder.function), NULL);
  mistakes[_i].apply(&example);
  const char *fault = function_verify(&example.context->arena, example.builder.function);
  ck_assert_msg(fault && strstr(fault, mistakes[_i].complaint), "%s", fault ? fault : "it was accepted");
  context_free(example.context);
}

START_TEST(the_printer_numbers_values_in_order) {
  Example example = example_new();
  Text text = {.arena = &example.context->arena};
  function_print(&text, example.builder.function);
  ck_assert_str_eq(text_string(&text), "// loop IR\n"
                                       "kernel @example(%n.1: i64, %x.2: *i32) {\n"
                                       "  for %3 in 0..%n.1 {\n"
                                       "    %4: bool = lt 2, %3\n"
                                       "    if %4 {\n"
                                       "      %5: i32 = convert %3\n"
                                       "      %6: i32 = convert %n.1\n"
                                       "      %7: i32 = mul %5, %6\n"
                                       "      write %x.2, %3, %7\n"
                                       "      break\n"
                                       "    }\n"
                                       "  }\n"
                                       "}\n");
  context_free(example.context);
}

// 1 or 0 if the builder knows, and otherwise -1.
static int known_order(Builder *builder, Opcode code, Op *a, Op *b) {
  const Op *order = build_binary(builder, code, a, b);
  return order->code == OP_CONSTANT ? (int)order->as.bits : -1;
}

START_TEST(a_loop_decides_only_the_comparisons_that_its_range_does) {
  Example example = example_new();
  Builder *builder = &example.builder;
  Op *zero = build_i64(builder, 0), *one = build_i64(builder, 1), *n = example.n;
  Op *i = build_for(builder, zero, n, one);
  Op *from_i = build_for(builder, i, n, one);
  Op *from_n = build_for(builder, n, one, one);
  Op *from_below = build_for(builder, build_i64(builder, -1), n, one);
  const int orders[] = {
      known_order(builder, OP_LT, i, n),         known_order(builder, OP_LE, zero, from_i),
      known_order(builder, OP_LT, from_i, zero), known_order(builder, OP_LE, n, i),
      known_order(builder, OP_LT, zero, i),      known_order(builder, OP_LE, i, zero),
      known_order(builder, OP_LE, zero, from_n), known_order(builder, OP_LT, from_below, zero)};
  ck_assert_mem_eq(orders, ((int[]){1, 1, 0, 0, -1, -1, -1, -1}), sizeof orders);
  context_free(example.context);
}

static Outcome example_run(const Example *example, int64_t n, void *x, size_t bytes) {
  return interp_run(example->context, example->builder.function,
                    (Argument[]){{.bits = (uint64_t)n}, {.data = x, .bytes = bytes}});
}

START_TEST(an_access_past_its_allocation_is_a_fault) {
  Example example = example_new();
  int32_t x[5] = {0};
  ck_assert(example_run(&example, 5, x, 4 * sizeof x[0] - 1).is_fault);
  ck_assert_int_eq(x[3], 0);
  ck_assert_int_eq(example_run(&example, 5, x, 4 * sizeof x[0]).status, TILE_OK);
  ck_assert_mem_eq(x, ((int32_t[]){0, 0, 0, 15, 0}), sizeof x);
  context_free(example.context);
}

START_TEST(masked_lanes_touch_nothing_and_fresh_storage_is_not_zero) {
  Example example = example_new();
  Builder *builder = &example.builder;
  Type pair = type_vector(&element_i32, 2);
  Op *fresh = build_read(builder, pair, build_variable(builder, pair), NULL);
  static const uint64_t second_only[] = {0, 1};
  Op *mask = build_op(builder, OP_CONSTANT_TILE, type_vector(&element_bool, 2), 0, NULL,
                      ATTRIBUTE(elements, second_only));
  build_op(builder, OP_WRITE, (Type){0}, OPERANDS(example.x, build_i64(builder, -1), fresh, mask), PLAIN);
  int32_t x[2] = {0};
  ck_assert_int_eq(example_run(&example, 0, &x[1], sizeof x[1]).status, TILE_OK);
  ck_assert(x[0] == 0 && x[1] != 0);
  context_free(example.context);
}

Suite *test_suite(void) {
  Suite *suite = suite_create("ir");
  TCase *checks = tcase_create("checks");
  tcase_add_loop_test(checks, the_verifier_names_each_mistake, 0, COUNT_OF(mistakes));
  tcase_add_test(checks, the_printer_numbers_values_in_order);
  tcase_add_test(checks, a_loop_decides_only_the_comparisons_that_its_range_does);
  tcase_add_test(checks, an_access_past_its_allocation_is_a_fault);
  tcase_add_test(checks, masked_lanes_touch_nothing_and_fresh_storage_is_not_zero);
  suite_add_tcase(suite, checks);
  return suite;
}
