// Table entries and targets as LLVM sees them, and what an object holds.
#include "ir/scalar.h"
#include "support/loop_kernel.h"
#include "support/test.h"

#include <string.h>

static LoopKernel *kernel;
static Context *context;

static void set_up(void) {
  kernel = loop_kernel_new();
  context = kernel->context;
}

static void tear_down(void) {
  loop_kernel_free(kernel);
}

static void assert_contains(const Text *text, const char *part) {
  ck_assert_msg(strstr(text_string(text), part), "no '%s' in: %.1500s", part, text_string(text));
}

static void add_table(const char *text) {
  ck_assert_msg(tables_add(kernel->tables, source_from_text(context, "user.yaml", text, strlen(text))), "%s",
                text_string(&context->messages));
}

// The entry's name is on line 2, and `llvm` is lines 8 and on, each indented by six.
static const Intrinsic *add_entry(const char *element, const char *llvm) {
  Text text = {.arena = &context->arena};
  text_print(&text,
             "intrinsics:\n  - name: mine\n    arch: x86_64\n    cycles: 1\n    computes: |\n"
             "      kernel tested(a: %s[1], b: %s[4], inout c: f32[4]) { for i in 0..4 { c[i] += f32(a[0]) * "
             "f32(b[i]); } }\n"
             "    llvm: |\n      ",
             element, element);
  for (const char *at = llvm; *at; at++) text_print(&text, "%c%s", *at, *at == '\n' ? "      " : "");
  add_table(text_string(&text));
  IntrinsicList entries = tables_intrinsics(kernel->tables);
  return entries.items[entries.count - 1];
}

static Type operand_type(const IntrinsicOperand *operand) {
  return type_vector(operand->element, distribution_holders(&operand->layout, HOLDER_LANE));
}

// Issues the entry `times` times over, on operands that are all 0, 1 or 2.
static void use_entry(const Intrinsic *intrinsic, int times) {
  Builder *builder = &kernel->builder;
  Op *buffers[ROLE_COUNT];
  Op *operands[ROLE_COUNT];
  for (int role = 0; role < ROLE_COUNT; role++) {
    const IntrinsicOperand *operand = &intrinsic->operands[role];
    Type type = operand_type(operand);
    uint64_t *elements = ARENA_ARRAY(&context->arena, uint64_t, type_count(type));
    for (int i = 0; i < type_count(type); i++) elements[i] = scalar_from_integer(type.element, (i + 2) % 3);
    buffers[role] = loop_kernel_buffer(kernel, operand->name, type.element, type_count(type), elements);
    operands[operand->parameter] = build_read(builder, type, buffers[role], NULL);
  }
  Op **c = &operands[intrinsic->operands[ROLE_C].parameter];
  for (int i = 0; i < times; i++)
    *c = build_op(builder, OP_INTRINSIC, (*c)->type, ROLE_COUNT, operands,
                  ATTRIBUTE(entry.intrinsic, intrinsic));
  build_write(builder, buffers[ROLE_C], NULL, *c);
}

#define HEAD "define <4 x float> @tested(<1 x float> %a, <4 x float> %b, <4 x float> %c) {\n"
#define ASSEMBLY(text)                                                                                       \
  HEAD "%r = call <4 x float> asm \"" text "\", \"=x,0\"(<4 x float> %c)\nret <4 x float> %r }"

static const struct {
  const char *llvm, *place, *message;
} bad_entries[] = {
    {HEAD "%r = frobnicate %c\n}", "user.yaml:9:12: error", "expected instruction opcode"},
    {HEAD "ret <4 x float> %d }", "user.yaml:9:23: error", "undefined value '%d'"},
    {"; nothing", "user.yaml:", "does not define @tested"},
    {"define <4 x float> @tested(<4 x float> %c) { ret <4 x float> %c }", "user.yaml:8:26: error",
     "needs '<4 x float> (<1 x float>, <4 x float>, <4 x float>)'"},
    {"define <4 x i32> @tested(float %a, <4 x float> %b, <4 x i32> %c) { ret <4 x i32> %c }",
     "user.yaml:8:", "has the signature"},
    {HEAD "%r = fadd <4 x float> %r, %c\nret <4 x float> %r }", "user.yaml:8:", "is not valid"},
    {"declare void @outside()\n" HEAD "call void @outside()\nret <4 x float> %c }", "user.yaml:8:20: error",
     "uses @outside"},
    {"declare <4 x float> @llvm.x86.sse3.hadd.ps(<4 x float>, <4 x float>)\n" HEAD
     "%r = call <4 x float> @llvm.x86.sse3.hadd.ps(<4 x float> %b, <4 x float> %c)\nret <4 x float> %r }",
     "user.yaml:2:", "cannot compile 'mine'"},
    {ASSEMBLY("frobnicate $0"), "user.yaml:2:", "invalid instruction mnemonic"},
    {HEAD "%r = call <4 x float> asm \"\", \"={nowhere}\"()\nret <4 x float> %r }", "user.yaml:2:", "'mine'"},
};

START_TEST(a_bad_entry_is_a_located_error) {
  const Intrinsic *intrinsic = add_entry("f32", bad_entries[_i].llvm);
  ck_assert(!codegen_check_intrinsic(context, intrinsic));
  ck_assert_int_eq(context->error_count, 1);
  assert_contains(&context->messages, bad_entries[_i].place);
  assert_contains(&context->messages, bad_entries[_i].message);

  // It is just as safe unchecked.
  use_entry(intrinsic, 1);
  Text object = {.arena = &context->arena};
  ck_assert(!codegen_emit(context, loop_kernel_unit(kernel, "x86-64"), OUTPUT_OBJECT, &object));
  ck_assert_int_eq(context->error_count, 2);
  ck_assert_uint_eq(object.length, 0);
}

START_TEST(an_entry_that_fails_only_in_company_is_named) {
  const Intrinsic *intrinsic = add_entry("f32", ASSEMBLY("once: addps $0, $0"));
  ck_assert(codegen_check_intrinsic(context, intrinsic));
  use_entry(intrinsic, 2);
  ck_assert(!codegen_emit(context, loop_kernel_unit(kernel, "x86-64"), OUTPUT_OBJECT,
                          &(Text){.arena = &context->arena}));
  assert_contains(&context->messages, "user.yaml:2:");
  assert_contains(&context->messages, "the kernels that use 'mine'");
}

// It has the kernel's name, a scalar, LLVM's own 16-bit type, a helper, a table and Clang's attributes.
START_TEST(an_entry_may_be_spelled_freely) {
  const Intrinsic *intrinsic = add_entry(
      "bf16",
      "@shift = private constant <4 x i32> <i32 16, i32 16, i32 16, i32 16>\n"
      "define internal <4 x float> @widen(<4 x bfloat> %x) #0 {\n"
      "%bits = bitcast <4 x bfloat> %x to <4 x i16>\n%wide = zext <4 x i16> %bits to <4 x i32>\n"
      "%by = load <4 x i32>, ptr @shift\n%high = shl <4 x i32> %wide, %by\n"
      "%r = bitcast <4 x i32> %high to <4 x float>\nret <4 x float> %r }\n"
      "define dso_local <4 x float> @tested(i16 %a, <4 x bfloat> %b, <4 x float> %c) #0 {\n"
      "%one = insertelement <4 x i16> poison, i16 %a, i64 0\n"
      "%all = shufflevector <4 x i16> %one, <4 x i16> poison, <4 x i32> zeroinitializer\n"
      "%as = bitcast <4 x i16> %all to <4 x bfloat>\n"
      "%x = call <4 x float> @widen(<4 x bfloat> %as)\n%y = call <4 x float> @widen(<4 x bfloat> %b)\n"
      "%p = fmul <4 x float> %x, %y\n%r = fadd <4 x float> %p, %c\nret <4 x float> %r }\n"
      "attributes #0 = { noinline optnone \"target-cpu\"=\"znver4\" \"min-legal-vector-width\"=\"0\" }");
  ck_assert_msg(codegen_check_intrinsic(context, intrinsic), "%s", text_string(&context->messages));
  use_entry(intrinsic, 2);
  loop_kernel_agrees(kernel, loop_kernel_targets[0]);
  Text text = {.arena = &context->arena};
  ck_assert(codegen_emit(context, loop_kernel_unit(kernel, "x86-64,haswell"), OUTPUT_LLVM, &text));
  ck_assert(!strstr(text.bytes, "widen(") && !strstr(text.bytes, "znver4"));
}

static const struct {
  const char *keys, *message;
} bad_targets[] = {
    {"cpu: pentium9", "'pentium9' is not a recognized processor"},
    {"features: [warp-drive]", "'+warp-drive' is not a recognized feature"},
};

START_TEST(a_bad_target_is_a_located_error) {
  add_table(string_format(&context->arena,
                          "targets:\n  - {name: mine, extends: x86-64, %s}\n"
                          "features:\n  - {name: warp-drive, arch: x86_64, probes: []}\n",
                          bad_targets[_i].keys));
  ck_assert(!codegen_check_target(context, loop_kernel_target(kernel, "mine")));
  assert_contains(&context->messages, "user.yaml:2:");
  assert_contains(&context->messages, bad_targets[_i].message);
}

START_TEST(an_unknown_triple_is_an_error) {
  Target target = *loop_kernel_target(kernel, "x86-64");
  target.triple = "abacus-unknown-linux-gnu";
  ck_assert(!codegen_check_target(context, &target));
  assert_contains(&context->messages, "cannot compile for the target 'x86-64'");
}

START_TEST(llvm_accepts_the_shipped_tables) {
  TargetList targets = tables_targets(kernel->tables);
  IntrinsicList entries = tables_intrinsics(kernel->tables);
  ck_assert(targets.count && entries.count);
  for (int i = 0; i < targets.count; i++) codegen_check_target(context, targets.items[i]);
  for (int i = 0; i < entries.count; i++) codegen_check_intrinsic(context, entries.items[i]);
  ck_assert_msg(!context->error_count, "%.3000s", text_string(&context->messages));
}

static void write_one(void) {
  Builder *builder = &kernel->builder;
  build_write(builder, loop_kernel_buffer(kernel, "out", &element_i64, 1, NULL), NULL, build_i64(builder, 1));
}

START_TEST(a_missing_feature_is_a_status) {
  Target target = *loop_kernel_target(kernel, loop_kernel_targets[0]);
  // Bit 31 of these words is reserved on every processor.
  tile_rt_probe probe = {.source = strcmp(target.arch, "x86_64") ? TILE_RT_HWCAP2 : TILE_RT_XCR0, .bit = 31};
  Feature feature = {.name = target.features.items[0]->name, .probes = {&probe, 1, 1}};
  target.features.items = (const Feature *[]){&feature};
  target.features.count = 1;
  write_one();
  Unit unit = *loop_kernel_unit(kernel, target.name);
  unit.targets.items = (const Target *[]){&target};
  Executable *executable = executable_load(context, &unit);
  Outcome outcome = executable_run(executable, 0, &(Argument){.data = NULL});
  ck_assert_int_eq(outcome.status, TILE_ERR_CPU);
  ck_assert_ptr_nonnull(strstr(outcome.message, feature.name));
  executable_free(executable);
}

START_TEST(only_kernels_are_exported) {
  write_one();
  Unit unit = *loop_kernel_unit(kernel, "x86-64,haswell,x86-64-v4");
  unit.prefix = "my_";
  Text text = {.arena = &context->arena};
  ck_assert(codegen_emit(context, &unit, OUTPUT_ASSEMBLY, &text));
  const char *exported = strstr(text.bytes, ".globl\tmy_tested");
  ck_assert(exported && exported == strstr(text.bytes, ".globl") && !strstr(exported + 1, ".globl"));
  assert_contains(&text, "tested.haswell:");

  unit.prefix = "tile_rt_";
  ck_assert(!codegen_emit(context, &unit, OUTPUT_OBJECT, &text));
  assert_contains(&context->messages, "belongs to the runtime");
}

START_TEST(line_tables_follow_spans) {
  kernel->builder.span = (Span){source_from_text(context, "imported.tile", "\n\n  x", 5), 4, 5};
  write_one();
  Unit unit = *loop_kernel_unit(kernel, "armv8-a");
  unit.line_tables = true;
  Text text = {.arena = &context->arena};
  ck_assert(codegen_emit(context, &unit, OUTPUT_ASSEMBLY, &text));
  assert_contains(&text, "imported.tile:3:3");
}

START_TEST(the_same_input_gives_the_same_bytes) {
  use_entry(add_entry("f32", ASSEMBLY("addps $0, $0")), 2);
  Text objects[2] = {{.arena = &context->arena}, {.arena = &context->arena}};
  for (int i = 0; i < 2; i++)
    ck_assert(codegen_emit(context, loop_kernel_unit(kernel, "x86-64,haswell"), OUTPUT_OBJECT, &objects[i]));
  ck_assert_uint_eq(objects[0].length, objects[1].length);
  ck_assert_mem_eq(objects[0].bytes, objects[1].bytes, objects[0].length);
}

Suite *test_suite(void) {
  Suite *suite = suite_create("codegen tables");
  TCase *tests = tcase_create("entries, targets and objects");
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_loop_test(tests, a_bad_entry_is_a_located_error, 0, COUNT_OF(bad_entries));
  tcase_add_test(tests, an_entry_that_fails_only_in_company_is_named);
  tcase_add_test(tests, an_entry_may_be_spelled_freely);
  tcase_add_loop_test(tests, a_bad_target_is_a_located_error, 0, COUNT_OF(bad_targets));
  tcase_add_test(tests, an_unknown_triple_is_an_error);
  tcase_add_test(tests, llvm_accepts_the_shipped_tables);
  tcase_add_test(tests, a_missing_feature_is_a_status);
  tcase_add_test(tests, only_kernels_are_exported);
  tcase_add_test(tests, line_tables_follow_spans);
  tcase_add_test(tests, the_same_input_gives_the_same_bytes);
  suite_add_tcase(suite, tests);
  return suite;
}
