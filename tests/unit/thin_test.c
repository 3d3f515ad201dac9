// Products of a few rows that multiply along K lane by lane: when they are chosen, and that they are right.
#include "support/agreement.h"
#include "support/test.h"

#include <string.h>

// What goes into a tiled loop. Each part that is left out is the usual one.
typedef struct Form {
  const char *types[ROLE_COUNT];
  const char *b_declaration, *a, *b, *options, *rows, *depth, *store;
} Form;

static const char *or_else(const char *text, const char *otherwise) {
  return text ? text : otherwise;
}

static Specimen specimen_of(const char *target, Form form) {
  Arena arena = {0};
  const char *sum = or_else(form.types[ROLE_C], "i32");
  const char *text = string_format(
      &arena,
      "kernel k<BM = %s, BN = 22, BK = %s>(M: size, N: size, K: size,\n"
      "    A: %s[M, K], %s, I: u8[N], inout C: %s[M, N]) {\n"
      "  parallel m in 0..M step BM, n in 0..N step BN {\n"
      "    var acc: %s[BM, BN] = 0;\n"
      "    for k in 0..K step BK { gemm(%s, %s, acc, %s); }\n"
      "    C[m:+BM, n:+BN] = %s;\n"
      "  }\n}\n",
      or_else(form.rows, "10"), or_else(form.depth, "200"), or_else(form.types[ROLE_A], "u8"),
      or_else(form.b_declaration, string_format(&arena, "B: %s[N, K]", or_else(form.types[ROLE_B], "i8"))),
      sum, sum, or_else(form.a, "A[m:+BM, k:+BK]"), or_else(form.b, "B[n:+BN, k:+BK]"),
      or_else(form.options, "transpose_B = true"), or_else(form.store, "acc"));
  Specimen specimen = specimen_new(target, NULL, text);
  arena_free(&arena);
  return specimen;
}

static const Function *lowered(Specimen *specimen, Level level) {
  const Function *function = lower_kernel(&specimen->lowering, specimen->kernel, level);
  ck_assert_msg(function, "%s", specimen_messages(specimen));
  return function;
}

static const char *thin_entry(Specimen *specimen) {
  const Function *function = lowered(specimen, LEVEL_DISTRIBUTED);
  FOR_EACH_NESTED_OP (op, function->body)
    if (op->code == OP_GEMM_THIN) return op->as.product->intrinsic->name;
  return "none";
}

static const struct {
  const char *target, *entry;
  Form form;
} choices[] = {
    {"cascadelake", "dot_16x4_vnni", {.rows = "10"}},
    {"cascadelake", "dot_16x4_vnni", {.types = {"i8", "i8"}}},
    {"cascadelake", "dot_16x4_vnni", {.types = {"u8", "u8"}}},
    {"cascadelake", "dot_16x4_vnni", {.types = {"i8", "u8"}}},
    {"sapphirerapids", "dot_16x4_vnni", {.types = {"i8", "i8"}}},
    {"sapphirerapids", "dot_16x2_bf16", {.types = {"bf16", "bf16", "f32"}}},
    {"haswell", "dot_8x2_avx2", {.rows = "10"}},
    {"haswell", "dot_8x4_avx2", {.b = "B[n:+BN, k:+BK] >> 1"}},
    {"haswell", "dot_8x4_avx2", {.b_declaration = "B: i4[N, K / 2 * 2]"}},
    {"haswell", "madd_f32_avx2", {.types = {"f32", "f16", "f32"}}},
    {"armv8-a", "neon_smlal", {.rows = "10"}},
    {"armv8-a", "madd_f64_neon", {.types = {"f64", "f64", "f64"}}},
    {"neoverse-n1", "neon_udot", {.rows = "10"}},
    {"neoverse-v1", "neon_usdot", {.types = {"i8", "u8"}}},
    {"cascadelake", "dot_4x2_sse2", {.options = "transpose_B = true, intrinsic = \"dot_4x2_sse2\""}},
    {"sapphirerapids", "none", {.options = "transpose_B = true, intrinsic = \"amx_u8i8\""}},
    {"haswell", "none", {.options = "transpose_B = true, intrinsic = \"dot_8x4_avx2\""}},
    {"haswell", "none", {.depth = "64"}},
    {"haswell", "none", {.b_declaration = "packed B: i8[N, K]"}},
    {"haswell",
     "none",
     {.b_declaration = "B: i8[K, N]", .b = "B[k:+BK, n:+BN]", .options = "policy = square"}},
    {"haswell", "none", {.b = "B[I[n:+BN], k:+BK]"}},
    {"haswell", "none", {.b = "B[n:+BN, 0:+BK]"}},
};

START_TEST(the_entry_follows_from_the_table_and_is_right_on_any_target) {
  Specimen specimen = specimen_of(choices[_i].target, choices[_i].form);
  ck_assert_str_eq(thin_entry(&specimen), choices[_i].entry);
  bool is_thin = strcmp(choices[_i].entry, "none") != 0;
  ck_assert_int_eq(strstr(text_string(specimen.lowering.explanation), "lane by lane") != NULL, is_thin);
  if (is_thin) {
    specimen_check_lowered(&specimen, lowered(&specimen, LEVEL_DISTRIBUTED), (int64_t[]){1, 2, 9});
    specimen_check_lowered(&specimen, lowered(&specimen, LEVEL_LOOP), (int64_t[]){2, 23, 270});
  }
  context_free(specimen.context);
}

static const Form forms[] = {
    {.depth = "1024"},
    {.types = {"i8", "i8"}, .rows = "3"},
    {.types = {"bf16", "bf16", "f32"}, .depth = "256"},
    // Operands that start outside their buffers, and sums that are wanted where there is only padding.
    {.types = {"u8", "u8"},
     .a = "A[m - 1:+BM, k - 3:+BK]",
     .b = "B[n - 5:+BN, k - 7:+BK]",
     .rows = "2",
     .store = "acc + reduce_sum(acc)"},
    // Padding that is not zero.
    {.a = "A[m:+BM, k:+BK] ^ 1", .b = "B[n - 2:+BN, k - 1:+BK] ^ 5", .store = "acc + reduce_sum(acc)"},
    {.types = {"f32", "i8", "f32"}, .b = "f32(B[n:+BN, k:+BK]) * f32(reshape(I[n:+BN] & 3, BN, 1))"},
    {.b_declaration = "B: i4[N, K / 2 * 2]", .b = "B[n:+BN, k + 1:+BK]"},
    {.a = "A[I[m:+BM], k:+BK]", .rows = "2"},
    {.b_declaration = "B: i8[K, N] stride(1, K)",
     .a = "A[k:+BK, m:+BM]",
     .b = "B[k:+BK, n:+BN]",
     .options = "transpose_A = true, clear_accum = k == BK",
     .rows = "2"},
};

START_TEST(compiled_code_is_right_at_every_edge) {
  static const int64_t sizes[][3] = {{1, 1, 1},   {1, 45, 1024}, {2, 16, 333}, {3, 21, 1100},
                                     {4, 7, 256}, {7, 19, 1030}, {11, 4, 400}, {260, 3, 2}};
  Specimen specimen = specimen_of("native", forms[_i]);
  ck_assert_str_ne(thin_entry(&specimen), "none");
  Executable *code = specimen_compile(&specimen);
  for (int i = 0; i < COUNT_OF(sizes); i++) specimen_check_compiled(&specimen, code, sizes[i]);
  executable_free(code);
  context_free(specimen.context);
}

START_TEST(a_tile_of_one_row_has_no_other_route) {
  Specimen specimen = specimen_of("haswell", (Form){.rows = "1"});
  const Function *function = lowered(&specimen, LEVEL_DISTRIBUTED);
  ck_assert_int_eq(function_count_ops(function, OP_GEMM_THIN), 1);
  ck_assert_int_eq(function_count_ops(function, OP_DISTRIBUTE), 0);
  context_free(specimen.context);
}

START_TEST(a_second_route_stores_no_operand) {
  Specimen specimen = specimen_of("haswell", (Form){.b = "((B[n:+BN, k:+BK] ^ 5) + 1 ^ 9) >> 1"});
  const Function *function = lowered(&specimen, LEVEL_DISTRIBUTED);
  ck_assert_int_eq(function_count_ops(function, OP_GEMM_THIN), 1);
  ck_assert_int_eq(function_count_ops(function, OP_LOCAL), 1);
  context_free(specimen.context);
}

START_TEST(sums_may_be_their_own_factor) {
  Specimen specimen = specimen_new("haswell", NULL,
                                   "kernel k(B: i32[128, 128], inout C: i32[1, 128]) {\n"
                                   "  var x: i32[1, 128] = C[:, :];\n"
                                   "  gemm(x, B[:, :], x, transpose_B = true, clear_accum = true);\n"
                                   "  C[:, :] = x;\n}\n");
  ck_assert_str_eq(thin_entry(&specimen), "madd_i32_avx2");
  specimen_check_lowered(&specimen, lowered(&specimen, LEVEL_LOOP), NULL);
  context_free(specimen.context);
}

Suite *test_suite(void) {
  Suite *suite = suite_create("thin");
  TCase *tests = tcase_create("thin");
  tcase_set_timeout(tests, 60);
  tcase_add_loop_test(tests, the_entry_follows_from_the_table_and_is_right_on_any_target, 0,
                      COUNT_OF(choices));
  tcase_add_loop_test(tests, compiled_code_is_right_at_every_edge, 0, COUNT_OF(forms));
  tcase_add_test(tests, a_tile_of_one_row_has_no_other_route);
  tcase_add_test(tests, a_second_route_stores_no_operand);
  tcase_add_test(tests, sums_may_be_their_own_factor);
  suite_add_tcase(suite, tests);
  return suite;
}
