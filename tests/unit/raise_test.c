// Loop nests, before and after pass_raise and compiled. Those that are not products must keep their loops.
#include "lower/passes.h"
#include "support/agreement.h"
#include "support/test.h"

#define BYTES "A: u8[M, K], B: i8[N, K], inout C: i32[M, N]"
#define FLOATS "A: f32[M, K], B: f32[K, N], inout C: f32[M, N]"
#define IJK(body) "for i in 0..M { for j in 0..N { for k in 0..K { " body " } } }"
#define DOT "C[i, j] += A[i, k] * B[j, k];"

typedef struct Case {
  const char *parameters, *body;
} Case;

static const Case products[] = {
    {BYTES, IJK(DOT)},
    {BYTES, "for i in 0..M { for k in 0..K { for j in 0..N { " DOT " } } }"},
    {BYTES, "for k in 0..K { for j in 0..N { for i in 0..M { " DOT " } } }"},
    {BYTES, "parallel j in 0..N, i in 0..M { for k in 0..K { " DOT " } }"},
    {BYTES, "for k in 0..K { parallel i in 0..M { for j in 0..N { " DOT " } } }"},
    // Ranges that stop inside the buffers, and that run past them.
    {BYTES, "for i in 1..M - 1 { for j in 2..N - 1 { for k in 1..K - 2 { " DOT " } } }"},
    {BYTES, "for i in -2..M + 1 { for j in -1..N + 2 { for k in -3..K + 1 { " DOT " } } }"},
    {BYTES, "for i in 1..4 { for j in 0..3 { for k in 2..7 { " DOT " } } }"},
    {BYTES, IJK("C[i + 1, 2 * j] += A[i - 1, k * 2 + 1] * B[j, N + k];")},
    {FLOATS, IJK("C[i, j] = B[k, j] * A[i, k] + C[i, j];")},
    {"A: f64[K, M], B: f32[N, K], inout C: f64[N, M]", IJK("C[j, i] += A[k, i] * B[j, k];")},
    {"A: bf16[M, K], B: f16[K, N], inout C: f32[M, N] stride(1, M)", IJK("C[i, j] += A[i, k] * B[k, j];")},
    {"A: i16[M, K], B: i16[N, K], inout C: i64[M, N]", IJK(DOT)},
    {"A: i32[M, K], B: i32[N, K], inout C: i32[M, N]", IJK(DOT)},
    {"A: i64[M, K], B: i8[N, K], inout C: i32[M, N]", IJK("C[i, j] += i32(A[i, k] * B[j, k]);")},
    // Factors that are not zero where their buffers end.
    {BYTES, IJK("C[i, j] += (A[i, k] - 128) * (B[j, k] + 3);")},
    {FLOATS ", w: f32[K]", IJK("C[i, j] += (A[i, k] + w[k]) * (B[k, j] * w[0] + 1);")},
    {FLOATS, "for i in 0..M { let row = A[i, 1:]; let out = C[i, :N - 1];"
             "for j in 0..N { for k in 0..K { out[j] += row[k] * B[k, j]; } } }"},
    // Other loops, outside and between.
    {"A: u8[2, M, K], B: i8[2, N, K], inout C: i32[2, M, N]",
     "parallel b in 0..2, i in 0..M { for j in 0..N { for k in 0..K { C[b, i, j] += A[b, i, k] * B[1, j, k]; "
     "} } }"},
    {"X: f32[M, K], W: f32[3, K, N], inout Y: f32[M, N]",
     "for x in 0..M { for f in 0..N { for r in 0..3 { for c in 0..K { Y[x, f] += X[x + r - 1, c] * W[r, c, "
     "f]; } } } }"},
    // Statements before and after the sum.
    {FLOATS,
     "for i in 0..M { for j in 0..N { C[i, j] = 0; for k in 0..K { C[i, j] += A[i, k] * B[k, j]; } } }"},
    {FLOATS ", bias: f32[N]",
     "parallel i in 0..M { for j in 0..N { var s = bias[j];"
     "for k in 0..K { s += A[i, k] * B[k, j]; } C[i, j] = max(s, 0) + 2 * C[i, j]; } }"},
    {"A: u8[M, K], B: i8[N, K], out C: i8[N, M]",
     "for i in 0..M { for j in 0..N { var s: i32 = 0; for k in 0..K { s += A[i, k] * B[j, k]; } C[j, i] = "
     "i8(s >> 4); } }"},
    // A matrix times a vector.
    {"a: u8[K], B: i8[N, K], inout c: i32[N]", "for j in 0..N { for k in 0..K { c[j] += a[k] * B[j, k]; } }"},
    {"A: f32[M, K], x: f32[K], out y: f32[M]",
     "for i in 0..M { var s: f32 = 0; for k in 0..K { s += A[i, k] * x[k]; } y[i] = s; }"},
    // Only the loops within the triangle's are a product.
    {BYTES, "for i in 0..M { for j in 0..i { for k in 0..K { " DOT " } } }"},
};

static const Case others[] = {
    {"A: i32[M, K], B: i32[N, K], inout C: i64[M, N]", IJK(DOT)},
    {"A: u16[M, K], B: u16[N, K], inout C: i64[M, N]", IJK(DOT)},
    {BYTES, IJK("C[i, j] += i8(A[i, k] * B[j, k]);")},
    {"A: f32[M, K], B: f32[N, K], inout C: f64[M, N]", IJK(DOT)},
    {FLOATS, IJK("let p = A[i, k] * B[k, j]; C[i, j] += p;")},
    {FLOATS, IJK("C[i, j] = fma(A[i, k], B[k, j], C[i, j]);")},
    {"A: u8[M, K], B: i8[N, K], inout C: i16[M, N]", IJK("C[i, j] = i16(C[i, j] + A[i, k] * B[j, k]);")},
    {BYTES, IJK("C[i, j] += C[i, k] * B[j, k];")},
    {BYTES, IJK("C[i, j] += (C[i, j] + B[j, k]) * A[i, k];")},
    {BYTES, IJK("C[i, j] = C[i, j + 1] + A[i, k] * B[j, k];")},
    {BYTES, IJK("C[i, j] = A[i, k] * B[j, k];")},
    {BYTES, IJK("C[i, j] += A[i, k] * B[j, k] * i32(k);")},
    {BYTES, IJK("C[i, j] += A[i, k / 2] * B[j, K - k];")},
    {BYTES, IJK("C[i + j, j] += A[j, k] * B[i + k, k];")},
    {BYTES, IJK("if k == 2 { break; } " DOT)},
    {BYTES, IJK(DOT "C[i, j] = C[i, j] >> 1;")},
    {BYTES, "for i in 0..M { for j in 0..N { for k in 0..K step 2 { " DOT " } } }"},
    {BYTES, "for i in 0..M { for j in 0..N { let old = C[i, j]; for k in 0..K { C[i, j] = old + A[i, k] * "
            "B[j, k]; } } }"},
    {BYTES, "var s: i32 = 0; for i in 0..M { for j in 0..N { for k in 0..K { s += A[i, k] * B[j, k]; } C[i, "
            "j] = s; } }"},
    {BYTES, "for j in 0..N { for r in 0..2 { C[0, j + r] = 1; for k in 0..K { C[0, j + r] += A[0, k] * B[j, "
            "k]; } } }"},
};

// Each axis in turn is empty, or longer than a tile.
static const int64_t sizes[][3] = {{5, 7, 9}, {0, 2, 2}, {2, 2, 0}, {243, 3, 4}, {3, 259, 4}, {3, 4, 261}};

static Specimen specimen_of(Case nest) {
  Arena arena = {0};
  Specimen specimen = specimen_new(
      NULL, NULL,
      string_format(&arena, "kernel nest(M: size, N: size, K: size, %s) { %s }", nest.parameters, nest.body));
  arena_free(&arena);
  return specimen;
}

START_TEST(product_is_raised) {
  Specimen specimen = specimen_of(products[_i]);
  const Function *raised = pass_raise(&specimen.lowering, specimen.kernel);
  ck_assert_int_eq(function_count_ops(raised, OP_GEMM), 1);
  ck_assert_int_eq(function_count_ops(raised, OP_PARALLEL), function_count_ops(specimen.kernel, OP_PARALLEL));
  // The interpreter multiplies whole tiles, which is too slow for all the sizes.
  specimen_check_lowered(&specimen, raised, sizes[0]);
  context_free(specimen.context);
}
END_TEST

START_TEST(compiled_product_keeps_its_values) {
  Specimen specimen = specimen_of(products[_i]);
  Executable *code = specimen_compile(&specimen);
  for (int s = 0; s < COUNT_OF(sizes); s++) specimen_check_compiled(&specimen, code, sizes[s]);
  executable_free(code);
  context_free(specimen.context);
}
END_TEST

START_TEST(other_nest_is_left_alone) {
  Specimen specimen = specimen_of(others[_i]);
  const Function *raised = pass_raise(&specimen.lowering, specimen.kernel);
  ck_assert_int_eq(function_count_ops(raised, OP_GEMM), 0);
  specimen_check_lowered(&specimen, raised, sizes[0]);
  context_free(specimen.context);
}
END_TEST

START_TEST(tiles_are_no_larger_than_constant_ranges) {
  Specimen specimen =
      specimen_of((Case){BYTES, "for k in 0..1000 { for j in 2..18 { for i in 0..M { " DOT " } } }"});
  const Function *raised = pass_raise(&specimen.lowering, specimen.kernel);
  const Op *gemm = raised->body->first;
  while (gemm && gemm->code != OP_GEMM) gemm = op_following(gemm, raised->body);
  ck_assert_ptr_nonnull(gemm);
  ck_assert_str_eq(type_name(&specimen.context->arena, gemm->operands[ROLE_A]->type), "i32[240, 256]");
  ck_assert_str_eq(type_name(&specimen.context->arena, gemm->operands[ROLE_C]->type), "&i32[240, 16]");
  context_free(specimen.context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("raise");
  TCase *pass = tcase_create("pass"), *compiled = tcase_create("compiled");
  tcase_add_loop_test(pass, product_is_raised, 0, COUNT_OF(products));
  tcase_add_loop_test(pass, other_nest_is_left_alone, 0, COUNT_OF(others));
  tcase_add_test(pass, tiles_are_no_larger_than_constant_ranges);
  tcase_add_loop_test(compiled, compiled_product_keeps_its_values, 0, COUNT_OF(products));
  suite_add_tcase(suite, pass);
  suite_add_tcase(suite, compiled);
  return suite;
}
