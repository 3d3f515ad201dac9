// Random integer expressions are evaluated, and every value must lie in the range that was claimed for it.
#include "ir/builder.h"
#include "ir/range.h"
#include "ir/scalar.h"
#include "support/random.h"
#include "support/test.h"

enum { EXPRESSIONS = 1500, OPS = 12, INPUTS = 40 };

static const Element *const integers[] = {&element_i8,  &element_u8,  &element_i16, &element_u16,
                                          &element_i32, &element_u32, &element_i64, &element_u64};
static const Opcode binaries[] = {OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MOD, OP_SHL,
                                  OP_SHR, OP_AND, OP_OR,  OP_XOR, OP_MIN, OP_MAX};
static const Opcode unaries[] = {OP_NEG, OP_NOT, OP_ABS};

#define PICK(array, state) ((array)[random_next(state) % COUNT_OF(array)])

// Mostly near a power of two, where bounds go wrong.
static uint64_t bits_draw(const Element *element, uint64_t *state) {
  uint64_t bits = random_next(state);
  if (bits % 4) bits = (UINT64_C(1) << random_next(state) % element->bits) + random_next(state) % 3 - 1;
  if (random_next(state) % 3 == 0) bits %= 9;
  return scalar_from_integer(element, (int64_t)(random_next(state) % 3 ? bits : -bits));
}

static Op *op_draw(Builder *builder, Op *a, Op *b, uint64_t *state) {
  const Element *element = a->type.element;
  b = random_next(state) % 2 ? build_convert(builder, b, element)
                             : build_constant(builder, a->type, bits_draw(element, state));
  switch (random_next(state) % 10) {
  case 0: return build_unary(builder, PICK(unaries, state), a);
  case 1: return build_convert(builder, a, PICK(integers, state));
  case 2: return build_bitcast(builder, a, element_integer(ELEMENT_UNSIGNED, element->bits));
  case 3: return build_select(builder, build_binary(builder, OP_LT, a, b), b, a);
  default: return build_binary(builder, PICK(binaries, state), a, b);
  }
}

static void check_evaluation(const Function *function, const Range *ranges, uint64_t *values,
                             uint64_t *state) {
  for (int i = 0; i < function->body->arguments.count; i++) {
    const Op *parameter = function->body->arguments.items[i];
    values[parameter->id] = bits_draw(parameter->type.element, state);
  }
  FOR_EACH_OP (op, function->body) {
    uint64_t operands[3] = {0};
    for (int i = 0; i < op->operand_count; i++) operands[i] = values[op->operands[i]->id];
    values[op->id] = op->code == OP_CONSTANT
                         ? op->as.bits
                         : scalar_evaluate(op->code, op->as, op->type.element,
                                           op->operands[op->operand_count - 1]->type.element, operands);
    if (!range_contains(ranges[op->id], range_of_constant(op->type.element, values[op->id])))
      ck_abort_msg("%s on %s leaves its range", opcode_infos[op->code].name, op->type.element->name);
  }
}

START_TEST(values_stay_in_their_ranges) {
  uint64_t state = 0;
  int narrowed = 0;
  for (int e = 0; e < EXPRESSIONS; e++) {
    Context *context = context_new();
    Function *function = function_new(&context->arena, "f", FUNCTION_ROUTINE, LEVEL_TILE);
    Builder builder = builder_at_end(context, function);
    Op *ops[OPS];
    for (int i = 0; i < OPS; i++)
      ops[i] = i < 2 ? build_parameter(&builder, type_scalar(PICK(integers, &state)), NULL)
                     : op_draw(&builder, ops[i - 1 - e % 2], ops[random_next(&state) % i], &state);
    const Range *ranges = function_ranges(&context->arena, function);
    uint64_t *values = ARENA_ARRAY(&context->arena, uint64_t, function->op_count);
    for (int i = 0; i < INPUTS; i++) check_evaluation(function, ranges, values, &state);
    narrowed += !range_contains(ranges[ops[OPS - 1]->id], range_of_element(ops[OPS - 1]->type.element));
    context_free(context);
  }
  ck_assert_int_gt(narrowed, EXPRESSIONS / 4);
}
END_TEST

// A later store can reach an earlier load round a loop.
START_TEST(a_local_has_a_range_once_all_its_stores_are_seen) {
  Context *context = context_new();
  Function *function = function_new(&context->arena, "f", FUNCTION_ROUTINE, LEVEL_TILE);
  Builder builder = builder_at_end(context, function);
  Type i32 = type_scalar(&element_i32);
  Op *local = build_local(&builder, i32, "x");
  build_store(&builder, local, build_integer(&builder, i32, 5));
  Op *early = build_load(&builder, local, NULL);
  build_store(&builder, local, build_integer(&builder, i32, 9));
  Op *late = build_load(&builder, local, build_integer(&builder, i32, -3));
  const Range *ranges = function_ranges(&context->arena, function);
  ck_assert_str_eq(range_name(&context->arena, ranges[early->id]), "[-2147483648, 2147483647]");
  ck_assert_str_eq(range_name(&context->arena, ranges[late->id]), "[-3, 9]");
  context_free(context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("range");
  TCase *tests = tcase_create("ranges");
  tcase_add_test(tests, values_stay_in_their_ranges);
  tcase_add_test(tests, a_local_has_a_range_once_all_its_stores_are_seen);
  suite_add_tcase(suite, tests);
  return suite;
}
