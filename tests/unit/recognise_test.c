// What the recogniser reads from a description is checked by value: a plain product through the layouts
// that it found must give what the interpreter gives on the description.
#include "driver/call.h"
#include "ir/scalar.h"
#include "sema/sema.h"
#include "support/random.h"
#include "support/test.h"
#include "tables/recognise.h"

#include <string.h>

#define BYTES "a: u8[4], b: i8[8, 4], inout c: i32[8]"
#define EACH(body) "for i in 0..8 { for k in 0..4 { " body " } }"

static const struct {
  const char *parameters, *body;
  int m, n, k;
  const char *a; // the name of the operand in that role
} products[] = {
    {BYTES, EACH("c[i] += i32(a[k]) * i32(b[i, k]);"), 1, 8, 4, "a"},
    {"inout z: i32[8], y: i8[4, 8], x: u8[4]",
     "for k in 0..4 { parallel i in 0..8 { z[i] = y[k, i] * x[k] + z[i]; } }", 1, 8, 4, "x"},
    {BYTES, "for i in 0..8 { var s: i32 = 0; for k in 0..4 { s += a[3 - k] * b[i, 3 - k]; } c[i] += s; }", 1,
     8, 4, "a"},
    {BYTES, "c[:] += reshape(reduce_sum(b[:, :] * a[:], axis = 1), 8);", 1, 8, 4, "a"},
    {BYTES, "for i in 0..9 { for k in 0..9 { if k == 6 { break; } atomic_add(c[i], a[k] * b[i, k]); } }", 1,
     8, 4, "a"},
    {BYTES, "for i in 0..8 { c[i] += reduce_sum(a[i32([2, 0, 3, 1])] * b[i, i32([2, 0, 3, 1])]); }", 1, 8, 4,
     "a"},
    {"a: u8[4], b: i8[8, 4], inout c: i64[8]", "for i in 0..8 { c[i] += reduce_sum(a[:] * b[i, :]); }", 1, 8,
     4, "a"},
    {"a: f32[8, 4], b: f32[4], inout c: f32[8]", EACH("c[i] = fma(a[i, k], b[k], c[i]);"), 1, 8, 4, "b"},
    {"a: f16[2, 8], b: bf16[3, 8], inout c: f32[2, 3]",
     "gemm(a[:, :], b[:, :], c[:, :], transpose_B = true);", 2, 3, 8, "a"},
    {"a: f64[5], b: f64[3], inout c: f64[3, 5]", "c[:, :] += transpose(reshape(a[:], 5, 1) * b[:]);", 3, 5, 1,
     "b"},
    {"a: i16[3], b: i16[3], inout c: i32[1]", "for k in 0..3 { c[0] += b[k] * a[k]; }", 1, 1, 3, "a"},
    {"a: i8[3, 12], b: i8[3, 5, 4], inout c: i32[15]",
     "for m in 0..3 { for n in 0..5 { for k in 0..12 { c[5 * m + n] += a[m, k] * b[k / 4, n, k % 4]; } } }",
     3, 5, 12, "a"},
    {"a: f32[4], b: f32[6], inout c: f32[2, 2, 2, 3]",
     "for m in 0..4 { for n in 0..6 { c[m % 2, n / 3, m / 2, n % 3] += a[m] * b[n]; } }", 4, 6, 1, "a"},
};

static const struct {
  const char *parameters, *body, *reason;
} others[] = {
    {"a: u8[4], inout c: i32[8]", "c[0] += a[0];", "takes three buffers"},
    {"a: u8[4], inout b: i8[8, 4], inout c: i32[8]", "", "takes three buffers"},
    {"a: u8, b: i8[8], inout c: i32[8]", "c[:] += a * b[:];", "'a' must be a buffer"},
    {"a: u8[1], b: i8[8], out c: i32[8]", "c[:] = a[0] * b[:];", "'c' must be 'inout'"},
    {"a: u8[4], b: i8[8, 4] stride(1, 8), inout c: i32[8]", "", "takes no 'stride'"},
    {"a: u8[4], b: i8[1 << 30], inout c: i32[8]", "", "more elements than any register"},
    {"a: u8[0], b: i8[8], inout c: i32[8]", "", "positive constant extents"},
    {BYTES, "", "element 0 of 'c' gets no product"},
    {BYTES, "for i in 0..8 { c[i] = reduce_sum(a[:] * b[i, :]); }", "loses its old value"},
    {BYTES, EACH("c[i] += c[i] + a[k] * b[i, k];"), "old value more than once"},
    {BYTES, EACH("c[i] += a[k] + b[i, k];"), "neither multiplied nor"},
    {BYTES, EACH("c[i] += a[k] * a[k];"), "not of one element from each"},
    {BYTES, EACH("c[i] -= a[k] * b[i, k];"), "it applies 'sub'"},
    {BYTES, EACH("c[i] += 2 * a[k] * b[i, k];"), "multiplies by a constant"},
    {BYTES, EACH("c[i] += a[k] * b[i, k] + 1;"), "adds a constant"},
    {BYTES, EACH("c[i] += (a[k] + a[0]) * b[i, k];"), "multiplies a sum"},
    {BYTES, EACH("c[i] += i8(a[k]) * b[i, k];"), "from i8 to i32 can change"},
    {BYTES, EACH("c[i] += i8(a[k] * b[i, k]);"), "in i8 before widening to i32, and so can wrap"},
    {"a: i32[4], b: i32[8, 4], inout c: i64[8]", EACH("c[i] += a[k] * b[i, k];"), "before widening to i64"},
    {"a: f32[4], b: f32[8, 4], inout c: f64[8]", EACH("c[i] += a[k] * b[i, k];"), "so can round"},
    {BYTES, EACH("c[i] += a[k] * b[i, a[k]];"), "depends on an operand"},
    {BYTES, EACH("if k <= i { c[i] += a[k] * b[i, k]; }"), "another number of products"},
    {BYTES, EACH("c[i] += a[k] * b[i, (k + i) % 4];"), "in another way than element 0"},
    {BYTES, EACH("c[i] += a[k] * b[i, 3 - k];"), "'b' do not lie in regular steps"},
    {BYTES, EACH("c[i] += a[k] * b[i, k] + a[k] * b[i, k];"), "'b' has 32 elements"},
    {"a: f32[8], b: f32[8], inout c: f32[8]", "c[:] += a[:] * b[:];", "'c' has 8 elements"},
    {BYTES, "for i in 0..1 << 60 { c[0] = c[0]; }", "more work than any instruction"},
    {BYTES, "for i in 0..100 { c[0] += c[0]; }", "more products than any instruction"},
};

static bool recognise(Context *context, Intrinsic *entry, const char *parameters, const char *body) {
  const char *text = string_format(&context->arena, "kernel entry(%s) { %s }", parameters, body);
  Program program =
      sema_check(context, source_from_text(context, "entry.tile", text, strlen(text)), &(SemaOptions){0});
  ck_assert_msg(context->error_count == 0, "%s", text_string(&context->messages));
  *entry = (Intrinsic){.computes = program.kernels.items[0]};
  return intrinsic_recognise(context, entry);
}

static double value_at(const Intrinsic *entry, const Argument *arguments, Role role, int64_t row,
                       int64_t column) {
  const IntrinsicOperand *operand = &entry->operands[role];
  int64_t lane = distribution_owner(&operand->layout, (int64_t[]){row, column}).numbers[HOLDER_LANE];
  return scalar_to_double(operand->element,
                          element_load(operand->element, arguments[operand->parameter].data, lane));
}

static void arguments_fill(Arena *arena, const Intrinsic *entry, Argument *arguments) {
  uint64_t state = 0;
  for (int role = 0; role < ROLE_COUNT; role++) {
    const IntrinsicOperand *operand = &entry->operands[role];
    int64_t lanes = distribution_holders(&operand->layout, HOLDER_LANE);
    size_t bytes = (size_t)lanes * element_bytes(operand->element);
    void *data = arena_allocate(arena, bytes);
    for (int64_t i = 0; i < lanes; i++)
      element_store(operand->element, data, i,
                    scalar_from_integer(operand->element, (int64_t)(random_next(&state) % 100)));
    arguments[operand->parameter] = (Argument){.data = data, .bytes = bytes};
  }
}

START_TEST(product_is_read_by_its_meaning) {
  Context *context = context_new();
  Intrinsic entry;
  ck_assert_msg(recognise(context, &entry, products[_i].parameters, products[_i].body), "%s",
                text_string(&context->messages));
  ck_assert(entry.m == products[_i].m && entry.n == products[_i].n && entry.k == products[_i].k);
  ck_assert_str_eq(entry.operands[ROLE_A].name, products[_i].a);
  Argument before[ROLE_COUNT], after[ROLE_COUNT];
  arguments_fill(&context->arena, &entry, before);
  arguments_fill(&context->arena, &entry, after);
  ck_assert_int_eq(interp_run(context, entry.computes, after).status, TILE_OK);
  for (int m = 0; m < entry.m; m++)
    for (int n = 0; n < entry.n; n++) {
      double sum = value_at(&entry, before, ROLE_C, m, n);
      for (int k = 0; k < entry.k; k++)
        sum += value_at(&entry, before, ROLE_A, m, k) * value_at(&entry, before, ROLE_B, k, n);
      ck_assert_double_eq(value_at(&entry, after, ROLE_C, m, n), sum);
    }
  context_free(context);
}
END_TEST

START_TEST(other_description_gets_a_located_reason) {
  Context *context = context_new();
  Intrinsic entry;
  ck_assert(!recognise(context, &entry, others[_i].parameters, others[_i].body));
  const char *message = text_string(&context->messages);
  ck_assert_msg(strstr(message, "entry.tile:1:") && strstr(message, others[_i].reason), "%s", message);
  ck_assert_int_eq(context->error_count, 1);
  context_free(context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("recognise");
  TCase *tests = tcase_create("descriptions");
  tcase_add_loop_test(tests, product_is_read_by_its_meaning, 0, COUNT_OF(products));
  tcase_add_loop_test(tests, other_description_gets_a_located_reason, 0, COUNT_OF(others));
  suite_add_tcase(suite, tests);
  return suite;
}
