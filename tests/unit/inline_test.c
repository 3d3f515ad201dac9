// Inlines a routine with nested branches at several widths, and compares each lane with the same logic in C.
#include "interp/interp.h"
#include "ir/verify.h"
#include "lower/inline.h"
#include "sema/sema.h"
#include "support/test.h"

static const char routine_source[] = "fn tangle(x) {\n"
                                     "  var y = x;\n"
                                     "  if y % 2 == 0 {\n"
                                     "    var half = y / 2;\n"
                                     "    y = 1;\n"
                                     "    if x % 3 == 0 { half += 100; } else { y += 1000; }\n"
                                     "    y += half;\n"
                                     "  } else if x > 8 {\n"
                                     "    y = -y;\n"
                                     "  }\n"
                                     "  return y;\n"
                                     "}\n";

static int tangle(int x) {
  if (x % 2) return x > 8 ? -x : x;
  return 1 + x / 2 + (x % 3 ? 1000 : 100);
}

enum { COUNT = 24 };

// A kernel in loop IR that applies the routine to its one buffer, in place.
static const Function *kernel_applying(Context *context, const Function *routine, Type type) {
  static const Parameter parameter = {.name = "X", .access = ACCESS_INOUT, .element = &element_i32};
  Function *kernel = function_new(&context->arena, "apply", FUNCTION_KERNEL, LEVEL_LOOP);
  kernel->parameters = &parameter;
  Builder builder = builder_at_end(context, kernel);
  Op *buffer = build_parameter(&builder, type_pointer(&element_i32), "X");
  Op *i = build_counted_for(&builder, build_i64(&builder, 0), build_i64(&builder, COUNT), type_count(type));
  Op *x = build_read(&builder, type, buffer, i);
  build_write(&builder, buffer, i, routine_inline(&builder, routine, &x));
  builder_leave(&builder);
  return kernel;
}

START_TEST(each_lane_takes_its_own_branches) {
  Context *context = context_new();
  Library *library = library_load(
      context, source_from_text(context, "tangle.tile", routine_source, sizeof routine_source - 1));
  ck_assert_ptr_nonnull(library);
  const Function *routine = library_routine(library, "tangle", 1, (const Element *[]){&element_i32});
  ck_assert_ptr_nonnull(routine);
  const Function *kernel =
      kernel_applying(context, routine, _i ? type_vector(&element_i32, _i) : type_scalar(&element_i32));
  ck_assert_pstr_eq(function_verify(&context->arena, kernel), NULL);

  int32_t values[COUNT];
  for (int i = 0; i < COUNT; i++) values[i] = i * 7 / 3;
  Outcome outcome = interp_run(context, kernel, &(Argument){.data = values, .bytes = sizeof values});
  ck_assert_msg(outcome.status == TILE_OK && !outcome.is_fault, "%s", outcome.message);
  for (int i = 0; i < COUNT; i++) ck_assert_int_eq(values[i], tangle(i * 7 / 3));
  context_free(context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("inline");
  TCase *tests = tcase_create("inline");
  tcase_add_loop_test(tests, each_lane_takes_its_own_branches, 0, 5);
  suite_add_tcase(suite, tests);
  return suite;
}
