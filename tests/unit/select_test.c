// Which entry a product gets, and that the rewritten product has the same values: in the interpreter for
// any target, and compiled where the entry runs everywhere.
#include "lower/passes.h"
#include "support/agreement.h"
#include "support/test.h"

#include <string.h>

#define ODD_TABLE "tests/tables/odd.yaml"

typedef struct Case {
  const char *target, *entry;
  const char *a_type, *b_type, *c_type;
  const char *a, *b;  // in terms of the loaded tiles `a` and `b`; null is the tile itself
  const char *remark; // part of the explanation
  int m, n;           // of the tile; 0 is 32
} Case;

static const Case choices[] = {
    {"cascadelake", "dot_16x4_vnni", "u8", "i8", "i32",
     .remark = "not dot_16x4_avx512: it is exact only when b"},
    {"cascadelake", "dot_16x4_vnni", "u8", "i8", "i32", .a = "i32(a)", .b = "i64(b)"},
    {"cascadelake", "dot_16x4_vnni", "i8", "i8", "i32", .remark = "with A shifted into u8"},
    {"cascadelake", "dot_16x4_vnni", "u8", "u8", "i32", .remark = "with B shifted into i8", .m = 2, .n = 128},
    {"cascadelake", "dot_16x4_vnni_i8u8", "u8", "u8", "i32", .remark = "with A shifted into i8", .n = 128},
    {"cascadelake", "dot_16x4_vnni_i8u8", "i8", "u8", "i32", .remark = "i8 by u8"},
    {"cascadelake", "dot_16x4_vnni", "i8", "u8", "i32", .remark = "roles swapped", .n = 1},
    {"haswell", "dot_8x4_avx2_i8u8", "i8", "u8", "i32", .b = "b & 15", .remark = "exact, since B"},
    {"cascadelake", "dot_16x4_vnni", "i8", "u8", "i32", .b = "(b & 15) - 8", .remark = "i32 in [-8, 7]"},
    {"cascadelake", "dot_16x4_vnni", "i32", "i16", "i32", .a = "clamp(a, 0, 255)", .b = "b >> 8"},
    {"cascadelake", "dot_16x2_vnni", "u8", "i8", "i32", .a = "a + 1", .remark = "A is i32, which does not"},
    {"cascadelake", "dot_16x2_vnni", "i16", "u8", "i32", .remark = "not madd_i32_avx512: it is slower"},
    {"cascadelake", "madd_i32_avx512", "u32", "i64", "i32", .a = "a / 2"},
    {"cascadelake", "madd_f32_avx512", "i32", "f64", "f32", .a = "a % 100"},
    {"cascadelake", "madd_f32_avx512", "f32", "f32", "f32", .remark = "roles swapped", .n = 1},
    {"cascadelake", "madd_f32_avx2", "f32", "f32", "f32", .remark = "as fast, but needs more", .n = 8},
    {"cascadelake", "madd_i64_avx512", "u8", "i8", "i64", .remark = "it adds in i32, and C is i64"},
    // An inexact entry is chosen only as far as the ranges prove it exact.
    {"haswell", "dot_8x2_avx2", "u8", "i8", "i32", .remark = "it needs avx512vnni, which haswell lacks"},
    {"haswell", "dot_8x4_avx2", "u8", "i8", "i32", .b = "b >> 1", .remark = "exact, since B"},
    {"haswell", "dot_8x4_avx2", "u8", "i8", "i32", .b = "clamp(b, -64, 64)"},
    {"haswell", "dot_8x2_avx2", "u8", "i8", "i32", .b = "clamp(b, -64, 65)", .remark = "may be in [-64, 65]"},
    {"haswell", "dot_8x2_avx2", "u8", "i8", "i32", .b = "i8((b & 15) + 120)"},
    {"haswell", "dot_8x4_avx2", "i8", "u8", "i32", .b = "i8((b >> 4) - 8)", .remark = "A shifted"},
    {"haswell", "dot_8x4_avx2", "u8", "u8", "i32", .a = "a & 63", .remark = "exact, since A"},
    {"sapphirerapids", "amx_bf16", "bf16", "bf16", "f32", .a = "f32(a)"},
    {"znver4", "madd_f32_avx512", "bf16", "i8", "f32", .remark = "it flushes subnormals"},
    {"znver4", "madd_f32_avx512", "f16", "f16", "f32", .m = 5},
    {"sapphirerapids", "dot_16x4_vnni", "u8", "i8", "i32", .m = 1},
    {"neoverse-n1", "sdot", "i8", "i8", "i32", .m = 3},
    {"neoverse-n1", "udot", "u8", "u8", "i32", .m = 3},
};

// These are named, and run on this processor. The types call for every rewrite.
static const Case odd_entries[] = {
    {NULL, "outer_5x3", "f32", "f16", "f32", .m = 11, .n = 7},
    {NULL, "deep_4x3", "i16", "u8", "i32", .m = 7, .n = 9},
    {NULL, "deep_4x3", "u16", "i16", "i32", .m = 7, .n = 9, .remark = "A shifted into i16"},
    {NULL, "columns_3x2x2", "f64", "f32", "f64", .m = 7, .n = 10},
    {NULL, "single_4", "i8", "u8", "i32", .m = 5, .n = 3, .remark = "B shifted into i8"},
    {NULL, "woven_4x1", "u8", "u8", "i32", .m = 3, .n = 10},
    {NULL, "woven_4x1", "i8", "u8", "i32", .m = 6, .n = 8, .remark = "A shifted into u8"},
    {NULL, "split_2x2x4", "u8", "i8", "i32", .m = 7, .n = 9},
    {NULL, "split_2x2x4", "i8", "u8", "i32", .m = 7, .n = 9, .remark = "roles swapped"},
};

// C as a var, as a part of one that is cleared at run time, and as a region.
static const char *const bodies[][3] = {
    {"var c: TC[BM, BN] = C[m:+BM, n:+BN];", "c", "C[m:+BM, n:+BN] = c;"},
    {"var c: TC[BM + 1, BN] = 7;", "c[1:, :], clear_accum = k == 0", "C[m:+BM, n:+BN] = c[1:, :];"},
    {"", "C[m:+BM, n:+BN]", ""},
};

static const int64_t sizes[][3] = {{13, 35, 70}, {1, 1, 1}, {3, 2, 0}};

static Specimen specimen_of(Case product, int body, bool is_named) {
  Arena arena = {0};
  const char *text = string_format(
      &arena,
      "kernel product<BM = %d, BN = %d, BK = 64, TC = %s>(\n"
      "    M: size, N: size, K: size, A: %s[M, K], B: %s[N, K], inout C: TC[M, N]) {\n"
      "  for m in 0..M step BM { for n in 0..N step BN { %s\n"
      "    for k in 0..K step BK { let a = A[m:+BM, k:+BK]; let b = B[n:+BN, k:+BK];\n"
      "      gemm(%s, %s, %s, transpose_B = true%s); }\n"
      "  %s } } }",
      product.m ? product.m : 32, product.n ? product.n : 32, product.c_type, product.a_type, product.b_type,
      bodies[body][0], product.a ? product.a : "a", product.b ? product.b : "b", bodies[body][1],
      is_named ? string_format(&arena, ", intrinsic = \"%s\"", product.entry) : "", bodies[body][2]);
  Specimen specimen = specimen_new(product.target, product.target ? NULL : ODD_TABLE, text);
  arena_free(&arena);
  return specimen;
}

static void check_fits(const Op *gemm, const char *name) {
  const Intrinsic *entry = gemm->as.product->intrinsic;
  ck_assert_msg(strstr(entry->name, name), "got %s, not %s", entry->name, name);
  for (int role = 0; role < ROLE_COUNT; role++)
    ck_assert_ptr_eq(gemm->operands[role]->type.element, entry->operands[role].element);
  ck_assert_int_eq(gemm->operands[ROLE_C]->code, OP_LOCAL);
}

static void check_selection(Specimen *specimen, Case product) {
  const Function *selected = pass_select(&specimen->lowering, specimen->kernel);
  ck_assert_str_eq(specimen_messages(specimen), "");
  ck_assert_int_gt(function_count_ops(selected, OP_GEMM), 0);
  FOR_EACH_NESTED_OP (op, selected->body)
    if (op->code == OP_GEMM) check_fits(op, product.entry);
  const char *explanation = text_string(specimen->lowering.explanation);
  ck_assert_msg(!product.remark || strstr(explanation, product.remark), "%s", explanation);
  for (int s = 0; s < COUNT_OF(sizes); s++) specimen_check_lowered(specimen, selected, sizes[s]);
}

START_TEST(best_entry_is_chosen) {
  Specimen specimen = specimen_of(choices[_i], _i % COUNT_OF(bodies), false);
  check_selection(&specimen, choices[_i]);
  context_free(specimen.context);
}
END_TEST

START_TEST(odd_entry_is_adapted_to) {
  Case product = odd_entries[_i / COUNT_OF(bodies)];
  Specimen specimen = specimen_of(product, _i % COUNT_OF(bodies), true);
  check_selection(&specimen, product);
  context_free(specimen.context);
}
END_TEST

static void check_compiled(Specimen specimen) {
  Executable *code = specimen_compile(&specimen);
  for (int s = 0; s < COUNT_OF(sizes); s++) specimen_check_compiled(&specimen, code, sizes[s]);
  executable_free(code);
  context_free(specimen.context);
}

START_TEST(odd_entry_compiles) {
  check_compiled(specimen_of(odd_entries[_i], _i % COUNT_OF(bodies), true));
}
END_TEST

START_TEST(bytes_of_any_signedness_compile) {
  Case product = {"native", .a_type = _i & 1 ? "i8" : "u8", .b_type = _i & 2 ? "i8" : "u8", .c_type = "i32",
                  .n = 128};
  check_compiled(specimen_of(product, _i % COUNT_OF(bodies), false));
}
END_TEST

START_TEST(correction_shares_the_packed_b) {
  Specimen specimen =
      specimen_of((Case){"cascadelake", .a_type = "i8", .b_type = "i8", .c_type = "i32", .n = 256}, 0, false);
  const Function *distributed = lower_kernel(&specimen.lowering, specimen.kernel, LEVEL_DISTRIBUTED);
  ck_assert_int_eq(function_count_ops(distributed, OP_GEMM), 2);
  ck_assert_int_eq(function_count_ops(distributed, OP_DISTRIBUTE), 1);
  context_free(specimen.context);
}
END_TEST

static const Case complaints[] = {
    {"haswell", "dot_8x4_avx3", "u8", "i8", "i32",
     .remark = "error: unknown intrinsic 'dot_8x4_avx3'; did you mean 'dot_8x4_avx2'?"},
    {"haswell", "dot_16x4_vnni", "u8", "i8", "i32",
     .remark = "does not fit: it needs avx512vnni, which haswell lacks"},
    {"armv8-a", "dot_16x4_vnni", "u8", "i8", "i32",
     .remark = "does not fit: it is for x86_64, and armv8-a is aarch64"},
    {"haswell", "dot_8x2_avx2", "i32", "i8", "i32",
     .remark = "does not fit: A is i32, which does not convert exactly to its i16"},
    {"haswell", "dot_8x2_avx2", "u8", "i8", "f32", .remark = "does not fit: it adds in i32, and C is f32"},
    {"haswell", "dot_8x4_avx2", "u8", "i8", "i32", .n = 1,
     .remark = "warning: intrinsic 'dot_8x4_avx2' may be inexact here: it is exact only when b is in [-64, "
               "64], and B may"},
};

START_TEST(named_entry_gets_a_reason) {
  Specimen specimen = specimen_of(complaints[_i], 0, true);
  const Function *selected = pass_select(&specimen.lowering, specimen.kernel);
  const char *messages = specimen_messages(&specimen);
  ck_assert_msg(strstr(messages, "test.tile:5:") && strstr(messages, complaints[_i].remark), "%s", messages);
  ck_assert_int_eq(selected != NULL, strstr(messages, "warning") != NULL);
  context_free(specimen.context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("select");
  TCase *pass = tcase_create("pass"), *compiled = tcase_create("compiled");
  tcase_add_loop_test(pass, best_entry_is_chosen, 0, COUNT_OF(choices));
  tcase_add_loop_test(pass, odd_entry_is_adapted_to, 0, COUNT_OF(odd_entries) * COUNT_OF(bodies));
  tcase_add_test(pass, correction_shares_the_packed_b);
  tcase_add_loop_test(pass, named_entry_gets_a_reason, 0, COUNT_OF(complaints));
  tcase_add_loop_test(compiled, odd_entry_compiles, 0, COUNT_OF(odd_entries));
  tcase_add_loop_test(compiled, bytes_of_any_signedness_compile, 0, 4);
  suite_add_tcase(suite, pass);
  suite_add_tcase(suite, compiled);
  return suite;
}
