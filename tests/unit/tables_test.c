// The loader: what a good table means, however it is spelt, and where a bad one is blamed.
#include "support/test.h"
#include "tables/tables.h"

#include <string.h>

static const Host haswell = {
    "x86_64-pc-linux-gnu", "haswell",
    "+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+cx16,+sahf,+popcnt,+crc32,"
    "+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+movbe,+xsave,+unheard-of,-avx512f,-avxvnni"};

static Context *context;
static Tables *tables;

static void set_up(void) {
  context = context_new();
  tables = tables_new(context, haswell);
  ck_assert_str_eq(text_string(&context->messages), "");
}

static void tear_down(void) {
  context_free(context);
}

static bool add(const char *text) {
  return tables_add(tables, source_from_text(context, "t.yaml", text, strlen(text)));
}

static void add_good(const char *text) {
  ck_assert_msg(add(text), "%s", text_string(&context->messages));
}

static void expect_message(const char *text) {
  ck_assert_msg(strstr(text_string(&context->messages), text), "no \"%s\" in:\n%.1000s", text,
                text_string(&context->messages));
}

static const Intrinsic *entry_named(const char *name) {
  IntrinsicList entries = tables_intrinsics(tables);
  for (int i = 0; i < entries.count; i++)
    if (!strcmp(entries.items[i]->name, name)) return entries.items[i];
  ck_abort_msg("no entry '%s'", name);
}

static const Target *target_named(const char *name) {
  TargetList targets = tables_resolve_targets(tables, name);
  ck_assert_int_eq(targets.count, 1);
  return targets.items[0];
}

static const char *resolved(const char *names) {
  TargetList targets = tables_resolve_targets(tables, names);
  Text text = {.arena = &context->arena};
  for (int i = 0; i < targets.count; i++) text_print(&text, i ? " %s" : "%s", targets.items[i]->name);
  return text_string(&text);
}

static const char *repeated(const char *piece, int count) {
  Text text = {.arena = &context->arena};
  for (int i = 0; i < count; i++) text_append(&text, piece, strlen(piece));
  return text_string(&text);
}

#define HEAD "kernel d(x: u8[2], y: i8[3, 2], inout z: i32[3])"
#define BODY "for i in 0..3 { for k in 0..2 { z[i] += i32(x[k]) * i32(y[i, k]); } }"
#define KERNEL HEAD " { " BODY " }"
#define DECODE "datatypes: [{name: t, bits: 8, decodes_to: i8, decode: "
#define EXTERN "datatypes: [{name: t, bits: 8, extern: ["
#define START "intrinsics:\n  - name: e\n    arch: x86_64\n    cycles: 1\n    llvm: text\n"
#define ENTRY START "    computes: '" KERNEL "'\n"
#define VARIED "intrinsics:\n  - arch: any\n    cycles: 1\n    llvm: text\n"
#define ROW "targets:\n  - name: t\n    extends: haswell\n"

static const char *const spellings[] = {
    ENTRY "    features: [avx2]\n    exact_when: {y: [-3, 4]}\n",
    "\xEF\xBB\xBF# caf\xC3\xA9\r\nintrinsics:\r\n- name: e\r\n  arch: x86_64\r\n  cycles: 1.0\r\n  llvm: "
    "|-\r\n    text\r\n"
    "  computes: |\r\n    " HEAD "\r\n    { " BODY
    " }\r\n  features:\r\n  - avx2\r\n  exact_when:\r\n    y: [-3, 4]",
    "{\"intrinsics\": [{\"name\": \"e\", \"arch\": \"x86_64\", \"cycles\": 1, \"llvm\": \"text\", "
    "\"features\": [\"avx2\"],"
    "\"exact_when\": {\"y\": [-3, 4]}, \"computes\": \"" HEAD " {\\n\\t" BODY "\\n}\"}]}",
    "---\ntargets:\ndatatypes: []\n" START "    computes: >\n      " HEAD "\n      { " BODY " }\n"
    "    features: [&wide avx2]\n    exact_when: {y: [-3, +4]}\nfeatures: [{name: f, arch: x86_64, implies: "
    "[*wide], probes: []}]\n...\n",
    VARIED "    computes: '" KERNEL "'\n    features: [avx$(V)]\n    exact_when: {y: [-$(LOW), 4]}\n"
           "    variants: [{name: e, arch: x86_64, V: 2, LOW: 3}]\n",
};

START_TEST(every_spelling_loads_the_same) {
  add_good(spellings[_i]);
  const Intrinsic *entry = entry_named("e");
  ck_assert_str_eq(entry->arch, "x86_64");
  ck_assert_str_eq(entry->function, "d");
  ck_assert_str_eq(entry->llvm->text, "text");
  ck_assert(entry->features.count == 1 && !strcmp(entry->features.items[0], "avx2"));
  ck_assert(entry->cycles == 1 && entry->m == 1 && entry->n == 3 && entry->k == 2);
  const IntrinsicOperand *b = &entry->operands[ROLE_B];
  ck_assert(b->is_limited && b->low == -3 && b->high == 4 && !entry->operands[ROLE_A].is_limited);
}

// A backquote, which is taken out, marks where the first error must point.
static const struct {
  const char *text, *message;
} mistakes[] = {
    {"intrinsics: [a, b`}", "invalid YAML"},
    {"intrinsics:\n`\t- a", "invalid YAML"},
    {"# `\xFF\n", "invalid YAML"},
    {"targets: []\n`---\ntargets: []\n", "one YAML document"},
    {"`- a\n", "expected a table"},
    {"{`[a]: b}", "a key must be a word"},
    {"intrinsics: `\"a\\0\"", "NUL"},
    {"intrinsics: `*nothing", "no anchor"},
    {"intrinsics: &loop [`*loop]", "no anchor"},
    {"`intrinsic: []", "did you mean 'intrinsics'"},
    {"targets: []\n`targets: []", "duplicate key 'targets'"},
    {"intrinsics: `{name: e}", "expected a list"},
    {"intrinsics: [`e]", "expected an intrinsic"},
    {"datatypes:\n  - `name: i4\n", "missing key 'bits'"},
    {"datatypes: [{name: t, bits: `3}]", "unknown number of bits '3'"},
    {"datatypes: [{name: `f32, bits: 32}]", "built-in name"},
    {"datatypes: [{name: `exp, bits: 8}]", "built-in name"},
    {"datatypes: [{name: `for, bits: 8}]", "built-in name"},
    {"datatypes: [{name: `a-b, bits: 8}]", "letters, digits"},
    {"datatypes: [{name: t, bits: 8}, {name: `t, bits: 8}]", "defined twice"},
    {"datatypes: [{name: t, bits: 8, code: `128}]", "from 129 to 255"},
    {"datatypes: [{name: t, bits: 8, code: 200}, {name: u, bits: 8, code: `200}]", "already belongs to 't'"},
    {"datatypes: [`{name: t, bits: 1, values: [0, 1]}]", "missing key 'decodes_to'"},
    {"datatypes: [{name: t, bits: 1, decodes_to: `i4, values: [0, 1]}]", "unknown built-in number type"},
    {"datatypes: [{name: t, bits: 1, decodes_to: u8, values: [0, `256]}]", "from 0 to 255"},
    {"datatypes: [{name: t, bits: 1, decodes_to: f16, values: [0, `1e6]}]", "within the range of f16"},
    {"datatypes: [{name: t, bits: 2, decodes_to: f32, values: `[0, 1]}]", "has 4 values"},
    {"datatypes: [`{name: t, bits: 8, decodes_to: i8}]", "missing key 'decode' or 'values'"},
    {DECODE "'`fn f(b) { return b; }'}]", "expected a fn called 'decode'"},
    {DECODE "'fn decode(b) { return `c; }'}]", "unknown name 'c'"},
    {DECODE "'fn `decode(a, b) { return b; }'}]", "parameters"},
    {DECODE "'fn `decode(b) { return f32(b); }'}]", "must return i8, not f32"},
    {DECODE "'fn decode(b) { return reduce_sum(iota(`3)); }'}]", "only scalars"},
    {DECODE "'fn decode(b) { `for i in 0..b {} return b; }'}]", "constant range"},
    {EXTERN "{op: `plus, function: f}]}]", "unknown operation 'plus'"},
    {EXTERN "{op: add, function: `a.b}]}]", "not the name of a C function"},
    {EXTERN "`{op: cast, function: f}]}]", "either 'from' or 'to'"},
    {EXTERN "{op: cast, from: `float, function: f}]}]", "unknown type 'float'"},
    {EXTERN "{op: add, function: f, arch: `mips}]}]", "unknown architecture"},
    {EXTERN "{op: add, function: f}, `{op: add, function: g}]}]", "defined twice"},
    {"intrinsics:\n  - `{name: e, arch: any, cycles: 1, llvm: text}", "missing key 'computes'"},
    {START "    `compute: text\n", "did you mean 'computes'"},
    {START "    computes: `[a]\n", "expected text"},
    {START "    computes: `const N = 1;\n", "exactly one kernel"},
    {ENTRY "    features: [avx2, `avx512vni]", "did you mean 'avx512vnni'"},
    {ENTRY "    features: [`neon]", "belongs to the architecture 'aarch64'"},
    {ENTRY "    features: `avx2", "expected a list"},
    {ENTRY "    temporaries: `-1", "from 0 to 64"},
    {ENTRY "    registers: `99999999999999999999", "an integer"},
    {ENTRY "    subnormals: `flush_them_all", "'flushed'"},
    {ENTRY "    exact_when: {`w: [0, 1]}", "unknown operand 'w'"},
    {ENTRY "    exact_when: {`z: [0, 1]}", "only a factor"},
    {ENTRY "    exact_when: {y: `64}", "expected a range"},
    {ENTRY "    exact_when: {y: [5, `4]}", "from 5 to 127"},
    {ENTRY "    exact_when: {x: [`-1, 4]}", "from 0 to 255"},
    {ENTRY "    store: {`x: f}", "only read"},
    {ENTRY "    load: `f", "expected a mapping"},
    {ENTRY "  - {name: `e, arch: any, cycles: 1, llvm: text, computes: '" KERNEL "'}", "defined twice"},
    {"intrinsics: [{name: `a*/b, arch: any, cycles: 1, llvm: text, computes: '" KERNEL "'}]", "a name of"},
    {"intrinsics: [{name: e, arch: `x86-64, cycles: 1, llvm: text, computes: '" KERNEL "'}]", "'x86_64'"},
    {"intrinsics: [{name: e, arch: any, cycles: `0, llvm: text, computes: '" KERNEL "'}]", "positive"},
    {"intrinsics: [{name: e, arch: any, cycles: `nan, llvm: text, computes: '" KERNEL "'}]", "positive"},
    // Tile text, in each way of quoting it.
    {START "    computes: &k | # z\n      " HEAD " {\n\n        z[0] += `oops;\n      }\n", "oops"},
    {START "    computes: |\r\n      // \xC3\xA9\xE2\x82\xAC\r\n      " HEAD
           " {\r\n        z[0] += `oops; }\r\n",
     "oops"},
    {START "    computes: >-\n      " HEAD "\n      { z[0]\n      += `oops; }\n", "oops"},
    {START "    computes: '/* it''s */ " HEAD "\n      { z[0] += `oops; }'\n", "oops"},
    {START "    computes: \"/* \\u20AC\\\"\\x41 */\\n" HEAD "\\\n      {\\tz[0] += `oops; }\"\n", "oops"},
    // Variants.
    {VARIED "    variants: [{name: e, LONG_NAME: 3}]\n    computes: |\n      " HEAD
            " { z[$(LONG_NAME)] += `oops; }",
     "in this variant"},
    {VARIED "    variants: [{name: e, X: oops}]\n    computes: |\n      " HEAD " { z[0] += `$(X); }", "oops"},
    {VARIED "    variants: [{name: e, WIDTH: 3}]\n    computes: |\n      a `$(WIDHT)",
     "did you mean 'WIDTH'"},
    {ENTRY "    variants: [{N: `[1]}]", "must be text"},
    {ENTRY "    variants: [{`cycle: 1}]", "did you mean 'cycles'"},
    {ENTRY "    variants: [{variants: `[]}]", "of its own"},
    {ENTRY "    variants: `[]", "at least one"},
    {ENTRY "    variants: [`3]", "expected a variant"},
    // Targets and features.
    {ROW "    vector_bytes: `48", "power of two"},
    {ROW "    converts_f16: `maybe", "'true'"},
    {ROW "    triple: `aarch64-linux-gnu", "is for 'x86_64'"},
    {ROW "    features: [`+avx2]", "a name of"},
    {ROW "  - {name: `t, extends: haswell}", "defined twice"},
    {"targets: [{name: t, extends: `haswel}]", "did you mean 'haswell'"},
    {"targets: [{name: `native, extends: haswell}]", "cannot be defined"},
    {"targets: [`{name: t, triple: x86_64-linux-gnu, cpu: x86-64}]", "missing key 'vector_bytes'"},
    {"targets: [{name: t, triple: `riscv64-linux-gnu, cpu: generic, vector_bytes: 16, vector_registers: 32,"
     " l1_bytes: 4096, l2_bytes: 4096}]",
     "not for 'riscv64'"},
    {"targets: [{name: g, arch: x86_64, members: [`armv8-a]}]", "is not for 'x86_64'"},
    {"targets: [{name: g, arch: x86_64, members: `[]}]", "at least one"},
    {"features: [{name: f, arch: x86_64, implies: [`g], probes: []}]", "unknown feature 'g'"},
    {"features: [{name: f, arch: x86_64, probes: [`{source: eax, bit: 1}]}]", "missing key 'leaf'"},
    {"features: [{name: f, arch: x86_64, probes: [{source: eax, leaf: 7, bit: `32}]}]", "from 0 to 31"},
};

START_TEST(a_mistake_is_reported_at_its_place) {
  const char *text = mistakes[_i].text;
  const char *mark = strchr(text, '`');
  int line = 1, column = 1;
  for (const char *at = text; at < mark; at++) {
    line += *at == '\n';
    column = *at == '\n' ? 1 : column + 1;
  }
  ck_assert(!add(string_format(&context->arena, "%.*s%s", (int)(mark - text), text, mark + 1)));
  const char *place = string_format(&context->arena, "t.yaml:%d:%d: error: ", line, column);
  const char *messages = text_string(&context->messages);
  ck_assert_msg(!strncmp(messages, place, strlen(place)), "not at %s\n%s", place, messages);
  expect_message(mistakes[_i].message);
}

START_TEST(independent_mistakes_are_all_reported_once) {
  ck_assert(!add(START "    compute: text\n    features: [avx3]\n" ROW "    l1_bytes: large\n"));
  ck_assert_int_eq(context->error_count, 3);
}

START_TEST(an_alias_bomb_is_refused) {
  Text text = {.arena = &context->arena};
  text_print(&text, "intrinsics:\n- &n0 [x, x]\n");
  for (int i = 1; i < 100; i++) text_print(&text, "- &n%d [*n%d, *n%d]\n", i, i - 1, i - 1);
  ck_assert(!add(text_string(&text)));
  expect_message("with its aliases written out");
}

START_TEST(a_bomb_of_variants_is_refused) {
  ck_assert(!add(string_format(&context->arena, START "    computes: %s\n    variants: [{X: %s}]",
                               repeated("$(X)", 100000), repeated("x", 100000))));
  expect_message("with its variants written out");
}

START_TEST(deep_nesting_is_refused) {
  static const char *const openings[] = {"[", "{a: ", "- ", "? "};
  ck_assert(!add(repeated(openings[_i], 500000)));
  expect_message("nested deeper");
}

START_TEST(an_empty_file_adds_nothing) {
  int count = tables_intrinsics(tables).count;
  add_good("");
  add_good("# Nothing yet.\nintrinsics:\n");
  ck_assert_int_eq(tables_intrinsics(tables).count, count);
}

START_TEST(a_later_entry_replaces_an_earlier_one) {
  int count = tables_intrinsics(tables).count;
  ck_assert_int_eq(entry_named("dot_16x4_vnni")->n, 16);
  add_good("intrinsics: [{name: dot_16x4_vnni, arch: any, cycles: 2, llvm: text, computes: '" KERNEL "'}]");
  ck_assert_int_eq(tables_intrinsics(tables).items[count - 1]->n, 3);
  ck_assert_int_eq(tables_intrinsics(tables).count, count);
}

START_TEST(inline_assembly_is_not_substituted) {
  add_good(ENTRY "    variants: [{N: 7, llvm: '$0 ${1:x} $$ $(a$|b$) $(N)'}]");
  ck_assert_str_eq(entry_named("e")->llvm->text, "$0 ${1:x} $$ $(a$|b$) 7");
}

START_TEST(keys_attach_to_operands_by_name) {
  const Intrinsic *entry = entry_named("amx_bf16");
  ck_assert(entry->m == 16 && entry->n == 16 && entry->k == 32 && entry->registers == 8);
  ck_assert(entry->flushes_subnormals && !entry_named("amx_u8i8")->flushes_subnormals);
  ck_assert_str_eq(entry->operands[ROLE_A].load, "load_factor");
  ck_assert_str_eq(entry->operands[ROLE_C].store, "store_sums");
  ck_assert_ptr_null(entry->operands[ROLE_B].store);
}

START_TEST(targets_resolve_best_first) {
  ck_assert_str_eq(resolved("portable"), "sapphirerapids cascadelake x86-64-v4 alderlake x86-64-v3 x86-64");
  ck_assert_str_eq(resolved("x86-64,znver2,haswell,x86-64,skylake-avx512"),
                   "skylake-avx512 znver2 haswell x86-64");
  tables = tables_new(context, (Host){"aarch64-unknown-linux-gnu", "generic", "+neon"});
  ck_assert_str_eq(resolved("portable"), "neoverse-v1 neoverse-n1 armv8-a");
}

START_TEST(a_wrong_list_of_targets_is_explained) {
  static const char *const cases[][2] = {{"haswel", "did you mean 'haswell'"},
                                         {"haswell,", "unknown target ''"},
                                         {"sm_80,haswell", "cannot hold both"},
                                         {"haswell,armv8-a", "cannot hold both"}};
  ck_assert_str_eq(resolved(cases[_i][0]), "");
  expect_message(cases[_i][1]);
}

START_TEST(rows_and_groups_replace_each_other) {
  add_good("targets: [{name: portable, extends: haswell}, {name: znver2, arch: x86_64, members: [x86-64]}]");
  ck_assert_str_eq(resolved("portable,znver2"), "portable x86-64");
}

START_TEST(features_bring_all_that_they_imply) {
  add_good("features:\n  - {name: f, arch: x86_64, implies: [g], probes: [{source: ecx, leaf: 0x80000001, "
           "bit: 3}]}\n"
           "  - {name: g, arch: x86_64, implies: [f, avx512vbmi], probes: []}\n"
           "targets: [{name: t, extends: x86-64, features: [f]}]");
  const Target *target = target_named("t");
  ck_assert(target_has_feature(target, "ssse3") && target_has_feature(target, "fma"));
  ck_assert(!target_has_feature(target, "avx512vl") && !target_has_feature(target_named("x86-64"), "f"));
  int index = 0;
  while (strcmp(target->features.items[index]->name, "f") != 0) index++;
  const Feature *f = target->features.items[index];
  ck_assert(f->probes.count == 1 && f->probes.items[0].leaf == 0x80000001 && f->probes.items[0].bit == 3);

  add_good("features: [{name: g, arch: x86_64, implies: [gfni], probes: []}]");
  ck_assert(target_has_feature(target_named("t"), "gfni"));
}

// No emulator refuses tiles to a process that has not asked, as Linux does.
START_TEST(a_target_with_tiles_asks_for_permission) {
  enum { TILE_DATA_STATE = 18 };
  const Target *target = target_named("sapphirerapids");
  bool asks = false;
  for (int i = 0; i < target->features.count; i++) {
    const Feature *feature = target->features.items[i];
    for (int j = 0; j < feature->probes.count; j++)
      asks |= feature->probes.items[j].source == TILE_RT_PERMISSION &&
              feature->probes.items[j].bit == TILE_DATA_STATE;
  }
  ck_assert(asks);
}

START_TEST(native_has_the_features_of_the_host_and_the_sizes_of_a_row) {
  const Target *native = target_named("native");
  ck_assert_int_eq(native->features.count, target_named("haswell")->features.count);
  ck_assert(native->vector_bytes == 32 && native->masked_bytes == 4 && native->converts_f16);
  ck_assert_str_eq(native->cpu, "haswell");
  add_good("features: [{name: unheard-of, arch: x86_64, probes: []}]");
  ck_assert(target_has_feature(target_named("native"), "unheard-of"));
}

START_TEST(native_drops_a_feature_whose_foundation_is_hidden) {
  tables = tables_new(context, (Host){"x86_64-pc-linux-gnu", "x86-64", "+avx512vnni,+sse2,-avx512f,+sse4a"});
  const Target *native = target_named("native");
  ck_assert(!target_has_feature(native, "avx512vnni") && !target_has_feature(native, "avx"));
  ck_assert(target_has_feature(native, "sse4a") && native->vector_bytes == 16);
}

Suite *test_suite(void) {
  Suite *suite = suite_create("tables");
  TCase *tests = tcase_create("loader");
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_loop_test(tests, every_spelling_loads_the_same, 0, COUNT_OF(spellings));
  tcase_add_loop_test(tests, a_mistake_is_reported_at_its_place, 0, COUNT_OF(mistakes));
  tcase_add_test(tests, independent_mistakes_are_all_reported_once);
  tcase_add_test(tests, an_alias_bomb_is_refused);
  tcase_add_test(tests, a_bomb_of_variants_is_refused);
  tcase_add_loop_test(tests, deep_nesting_is_refused, 0, 4);
  tcase_add_test(tests, an_empty_file_adds_nothing);
  tcase_add_test(tests, a_later_entry_replaces_an_earlier_one);
  tcase_add_test(tests, inline_assembly_is_not_substituted);
  tcase_add_test(tests, keys_attach_to_operands_by_name);
  tcase_add_test(tests, targets_resolve_best_first);
  tcase_add_loop_test(tests, a_wrong_list_of_targets_is_explained, 0, 4);
  tcase_add_test(tests, rows_and_groups_replace_each_other);
  tcase_add_test(tests, features_bring_all_that_they_imply);
  tcase_add_test(tests, a_target_with_tiles_asks_for_permission);
  tcase_add_test(tests, native_has_the_features_of_the_host_and_the_sizes_of_a_row);
  tcase_add_test(tests, native_drops_a_feature_whose_foundation_is_hidden);
  suite_add_tcase(suite, tests);
  return suite;
}
