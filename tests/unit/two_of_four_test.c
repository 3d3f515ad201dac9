// 2:4 products on each route and in each type, against plain loops and between guard pages.
#include "support/engine.h"
#include "support/product.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

typedef struct Subject {
  Engine *engine;
  const char *kernel;
} Subject;

static bool subject_run(const void *state, ProductSizes sizes, const Matrix *matrices) {
  const Subject *subject = state;
  Call call = {.side = sizes.m % 2 ? GUARD_BEFORE : GUARD_AFTER};
  call_add_scalar(&call, (uint64_t)sizes.m);
  call_add_scalar(&call, (uint64_t)sizes.n);
  call_add_scalar(&call, (uint64_t)sizes.k);
  enum { A, B, C, CODES };
  uint8_t *copies[4];
  for (const int *which = (const int[]){A, CODES, B, C, -1}; *which >= 0; which++) {
    copies[*which] = call_add_buffer(&call, matrices[*which].bytes);
    if (matrices[*which].bytes) memcpy(copies[*which], matrices[*which].data, matrices[*which].bytes);
  }
  engine_run(subject->engine, subject->kernel, &call);
  if (matrices[C].bytes) memcpy(matrices[C].data, copies[C], matrices[C].bytes);
  call_free(&call);
  return true;
}

static const ProductSizes sizes[] = {{1, 1, 4},    {0, 3, 8},    {2, 3, 0},      {37, 1, 260},  {17, 3, 100},
                                     {33, 15, 68}, {5, 17, 516}, {19, 151, 132}, {1030, 2, 12}, {35, 16, 548},
                                     {35, 8, 292}, {150, 5, 40}, {150, 4, 36}};

static void expect_right(Engine *engine, const char *kernel, const MatrixType *types) {
  Subject subject = {engine, kernel};
  ProductCase product = {{types[0], types[1], types[2]}, PRODUCT_IS_SPARSE, subject_run, &subject};
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    const char *fault = product_check(&product, sizes[i]);
    ck_assert_msg(!fault, "%s on %s at %d x %d x %d: %s", kernel, engine->name, (int)sizes[i].m,
                  (int)sizes[i].n, (int)sizes[i].k, fault);
  }
}

static const MatrixType floats[] = {OF_f32, OF_f32, OF_f32}, bytes[] = {OF_i8, OF_i8, OF_i32};

START_TEST(the_example_is_right) {
  Engine *engine = engine_from_file((EngineKind)_i, "dsl-examples/matmul_2of4.tile");
  if (!engine) return;
  expect_right(engine, "matmul_2of4", floats);
  expect_right(engine, "matmul_2of4_f16", (MatrixType[]){OF_f16, OF_f16, OF_f32});
  expect_right(engine, "matmul_2of4_i8", bytes);
  engine_free(engine);
}
END_TEST

START_TEST(the_packed_example_is_right) {
  Engine *engine = engine_from_file((EngineKind)_i, "dsl-examples/matmul_2of4_packed.tile");
  if (!engine) return;
  expect_right(engine, "matmul_2of4_packed", floats);
  expect_right(engine, "matmul_2of4_thin", floats);
  expect_right(engine, "matmul_2of4_packed_i8", bytes);
  expect_right(engine, "matmul_2of4_thin_i8", bytes);
  engine_free(engine);
}
END_TEST

static const struct {
  const char *settings, *access, *options;
  MatrixType types[3];
} variants[] = {
    {"S = bf16, T = bf16, Acc = f32, BK = 64", "packed", "", {OF_bf16, OF_bf16, OF_f32}},
    {"S = f16, T = f32, Acc = f32, BK = 256", "packed", ", policy = full_col", {OF_f16, OF_f32, OF_f32}},
    {"S = f32, T = f32, Acc = f32, BK = 24", "packed", "", {OF_f32, OF_f32, OF_f32}},
    {"S = f64, T = f64, Acc = f64, BK = 32", "", ", k_pack = 8", {OF_f64, OF_f64, OF_f64}},
    {"S = u8, T = i8, Acc = i32, BK = 64", "", ", k_pack = 1", {OF_u8, OF_i8, OF_i32}},
    {"S = u8, T = u8, Acc = i32, BK = 96", "packed", "", {OF_u8, OF_u8, OF_i32}},
    {"S = i8, T = u8, Acc = i32, BK = 32", "", "", {OF_i8, OF_u8, OF_i32}},
    {"S = i16, T = i16, Acc = i32, BK = 64", "", "", {OF_i16, OF_i16, OF_i32}},
    {"S = i32, T = i8, Acc = i32, BK = 64",
     "",
     ", intrinsic = \"madd_i32_generic\"",
     {OF_i32, OF_i8, OF_i32}},
};

static Engine *variant_engine(EngineKind kind, int variant) {
  char text[1024];
  (void)snprintf(text, sizeof text,
                 "kernel product<%s>(M: size, N: size, K: size,\n"
                 "    %s A: S[M, K / 2], %s E: u8[M, ceil_div(K, 8)], B: T[K, N], out C: Acc[M, N]) {\n"
                 "  parallel m in 0..M step 24, n in 0..N step 72 {\n"
                 "    var acc: Acc[24, 72] = 0;\n"
                 "    for k in 0..K step BK {\n"
                 "      gemm_sp(A[m:+24, k / 2:+BK / 2], E[m:+24, k / 8:+BK / 8], B[k:+BK, n:+72], acc%s);\n"
                 "    }\n"
                 "    C[m:+24, n:+72] = acc;\n"
                 "  }\n"
                 "}\n",
                 variants[variant].settings, variants[variant].access, variants[variant].access,
                 variants[variant].options);
  return engine_from_text(kind, text);
}

// Each runs natively and on one older target.
START_TEST(every_type_is_right) {
  Engine *engine =
      variant_engine((EngineKind)(_i % 2 ? ENGINE_NATIVE : ENGINE_BASELINE + _i / 2 % 2), _i / 2);
  if (!engine) return;
  expect_right(engine, "product", variants[_i / 2].types);
  engine_free(engine);
}
END_TEST

Suite *test_suite(void) {
  TCase *tests = tcase_create("two_of_four");
  tcase_add_loop_test(tests, the_example_is_right, ENGINE_NATIVE, ENGINE_COUNT);
  tcase_add_loop_test(tests, the_packed_example_is_right, ENGINE_NATIVE, ENGINE_COUNT);
  tcase_add_loop_test(tests, every_type_is_right, 0, 2 * COUNT_OF(variants));
  Suite *suite = suite_create("two_of_four");
  suite_add_tcase(suite, tests);
  return suite;
}
