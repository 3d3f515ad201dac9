// Every element-wise operation on every element and every pair of awkward values, compiled and compared
// with the interpreter.
#include "ir/scalar.h"
#include "support/integers.h"
#include "support/loop_kernel.h"
#include "support/test.h"

#include <float.h>
#include <math.h>

typedef ARRAY(uint64_t) BitsList;

static BitsList awkward_values(Arena *arena, const Element *element) {
  static const double floats[] = {0,        0.1,    0.5,    1,        1.5,          2.5,     7,
                                  127.5,    255.9,  32768,  65520,    0x1p-25,      0x1p31,  0x1p31 - 0.5,
                                  0x1p32,   0x1p63, 0x1p64, 0x1p-149, DBL_TRUE_MIN, FLT_MAX, DBL_MAX,
                                  INFINITY, NAN};
  static const int64_t integers[] = {0,  1,  2,   3,   7,     8,        31,
                                     33, 64, 100, 255, 65536, 16777217, 0x20000020000001};
  BitsList values = {0};
  for (int sign = 1; sign >= -1; sign -= 2) {
    for (int i = 0; element_is_float(element) && i < COUNT_OF(floats); i++)
      ARRAY_PUSH(arena, &values, scalar_from_double(element, sign * floats[i]));
    for (int i = 0; !element_is_float(element) && i < COUNT_OF(integers); i++)
      ARRAY_PUSH(arena, &values, scalar_from_integer(element, sign * integers[i]));
  }
  for (int near = -1; element_is_integer(element) && near <= 1; near++)
    ARRAY_PUSH(arena, &values, ((uint64_t)1 << (element->bits - 1)) + (uint64_t)near);
  return values;
}

// A loop over all pairs of values.
typedef struct Sweep {
  LoopKernel *kernel;
  Builder *builder;
  const Target *target;
  int64_t count;
  Op *position;
  Op *inputs[3];
} Sweep;

static void sweep_begin(Sweep *sweep, Type type) {
  Arena *arena = &sweep->kernel->context->arena;
  BitsList values = awkward_values(arena, type.element);
  sweep->count = int_round_up(values.count * values.count, type_count(type));
  sweep->position = build_counted_for(sweep->builder, build_i64(sweep->builder, 0),
                                      build_i64(sweep->builder, sweep->count), type_count(type));
  for (int input = 0; input < 3; input++) {
    uint64_t *elements = ARENA_ARRAY(arena, uint64_t, sweep->count);
    for (int64_t i = 0; i < sweep->count; i++) {
      int64_t choices[] = {i, i / values.count, i * 5 + i / values.count};
      elements[i] = values.items[choices[input] % values.count];
    }
    Op *buffer = loop_kernel_buffer(sweep->kernel, "input", type.element, sweep->count, elements);
    sweep->inputs[input] = build_read(sweep->builder, type, buffer, sweep->position);
  }
}

static void record(Sweep *sweep, const char *what, Op *value) {
  Arena *arena = &sweep->kernel->context->arena;
  const char *name = string_format(arena, "%s of %s to %s", what, type_name(arena, sweep->inputs[0]->type),
                                   value->type.element->name);
  build_write(sweep->builder,
              loop_kernel_buffer(sweep->kernel, name, value->type.element, sweep->count, NULL),
              sweep->position, value);
}

static void record_all(Sweep *sweep, int arity, int count, const Opcode *codes) {
  Op **x = sweep->inputs;
  for (int i = 0; i < count; i++)
    record(sweep, opcode_infos[codes[i]].name,
           arity == 2 ? build_binary(sweep->builder, codes[i], x[0], x[1])
                      : build_op(sweep->builder, codes[i], x[0]->type, arity, x, PLAIN));
}

#define RECORD(sweep, arity, ...)                                                                            \
  record_all((sweep), (arity), COUNT_OF(((Opcode[]){__VA_ARGS__})), (Opcode[]){__VA_ARGS__})

static bool is_narrow_float(const Element *element) {
  return element_is_float(element) && element->bits == 16;
}

// What `legalize` leaves.
static bool converts(const Target *target, const Element *from, const Element *to) {
  if (!is_narrow_float(from) && !is_narrow_float(to)) return true;
  return target->converts_f16 &&
         ((from == &element_f16 && to == &element_f32) || (from == &element_f32 && to == &element_f16));
}

static void record_moves(Sweep *sweep) {
  Op **x = sweep->inputs;
  const Element *from = x[0]->type.element;
  for (int i = 0; i < ELEMENT_BUILTIN_COUNT; i++) {
    const Element *to = element_builtins[i];
    if (converts(sweep->target, from, to)) record(sweep, "convert", build_convert(sweep->builder, x[0], to));
    if (to->bits == from->bits && to != &element_bool && from != &element_bool)
      record(sweep, "bitcast", build_bitcast(sweep->builder, x[0], to));
  }
  Op *mask = loop_kernel_buffer(sweep->kernel, "mask", &element_bool, sweep->count, NULL);
  mask = build_read(sweep->builder, type_with_element(x[0]->type, &element_bool), mask, sweep->position);
  record(sweep, "select", build_select(sweep->builder, mask, x[0], x[1]));
}

static void record_integer_operations(Sweep *sweep) {
  static const int64_t divisors[] = {8, 7, -3, -1, 0};
  Op *a = sweep->inputs[0];
  RECORD(sweep, 2, OP_SHL, OP_SHR);
  for (int i = 0; i < COUNT_OF(divisors); i++) {
    Op *divisor = build_integer(sweep->builder, a->type, divisors[i]);
    record(sweep, "div by a constant", build_binary(sweep->builder, OP_DIV, a, divisor));
    record(sweep, "mod by a constant", build_binary(sweep->builder, OP_MOD, a, divisor));
  }
  if (type_equal(a->type, type_scalar(&element_i64)))
    RECORD(sweep, 2, OP_ADD_OVERFLOWS, OP_SUB_OVERFLOWS, OP_MUL_OVERFLOWS);
}

static void record_float_operations(Sweep *sweep) {
  Builder *builder = sweep->builder;
  Op **x = sweep->inputs;
  RECORD(sweep, 1, OP_SQRT, OP_FLOOR, OP_CEIL, OP_ROUND);
  RECORD(sweep, 3, OP_FMA);
  record(sweep, "unfused", build_binary(builder, OP_ADD, build_binary(builder, OP_MUL, x[1], x[2]), x[0]));
  // Small whole numbers give one result whether or not the operation fuses.
  Op *small[3];
  for (int i = 0; i < 3; i++)
    small[i] = build_convert(builder, build_convert(builder, x[i], &element_i8), x[i]->type.element);
  record(sweep, "muladd", build_op(builder, OP_MULADD, x[0]->type, 3, small, PLAIN));
}

static void check_type(const char *target, Type type) {
  LoopKernel *kernel = loop_kernel_new();
  Sweep sweep = {.kernel = kernel, .builder = &kernel->builder, .target = loop_kernel_target(kernel, target)};
  sweep_begin(&sweep, type);
  record_moves(&sweep);
  const Element *element = type.element;
  if (!element_is_float(element)) {
    RECORD(&sweep, 1, OP_NOT);
    RECORD(&sweep, 2, OP_AND, OP_OR, OP_XOR);
  }
  if (!is_narrow_float(element)) RECORD(&sweep, 2, OP_EQ, OP_NE);
  if (!is_narrow_float(element) && element != &element_bool) {
    RECORD(&sweep, 1, OP_NEG, OP_ABS);
    RECORD(&sweep, 2, OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MOD, OP_MIN, OP_MAX, OP_LT, OP_LE);
    (element_is_float(element) ? record_float_operations : record_integer_operations)(&sweep);
  }
  builder_leave(sweep.builder);
  ck_assert_int_eq(loop_kernel_agrees(kernel, target), TILE_OK);
  loop_kernel_free(kernel);
}

START_TEST(operations_agree_with_the_interpreter) {
  const char *target = loop_kernel_targets[_i % LOOP_KERNEL_TARGET_COUNT];
  const Element *element = element_builtins[_i / LOOP_KERNEL_TARGET_COUNT];
  check_type(target, type_scalar(element));
  check_type(target, type_vector(element, 3));
  check_type(target, type_vector(element, 16));
}

Suite *test_suite(void) {
  Suite *suite = suite_create("codegen arithmetic");
  TCase *tests = tcase_create("operations");
  tcase_add_loop_test(tests, operations_agree_with_the_interpreter, 0,
                      ELEMENT_BUILTIN_COUNT * LOOP_KERNEL_TARGET_COUNT);
  suite_add_tcase(suite, tests);
  return suite;
}
