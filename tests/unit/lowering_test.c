// What the passes promise beyond right values: which tiles get memory, what an edge costs, and that the
// options of a product decide its code. It reads loop IR for named targets, so any machine can run it.
#include "driver/pipeline.h"
#include "ir/intrinsic.h"
#include "support/test.h"

#include <string.h>

static Context *context;

static void setup(void) {
  context = context_new();
}
static void teardown(void) {
  context_free(context);
}

static const Function *lowered(const char *target, const char *text, Level level) {
  Pipeline *pipeline = pipeline_new(context, &(PipelineOptions){.targets = target, .verify = true});
  bool is_checked =
      pipeline && pipeline_check(pipeline, source_from_text(context, "test.tile", text, strlen(text)));
  const Unit *unit = is_checked ? pipeline_lower(pipeline, level) : NULL;
  ck_assert_msg(unit, "%s", text_string(&context->messages));
  return unit->kernels[0].items[0];
}

typedef ARRAY(const Op *) Ops;

static Ops ops_of(const Function *function, Opcode code) {
  Ops ops = {0};
  FunctionList functions = function_with_callees(&context->arena, function);
  for (int i = 0; i < functions.count; i++)
    FOR_EACH_NESTED_OP (op, functions.items[i]->body)
      if (op->code == code || code == OPCODE_COUNT) ARRAY_PUSH(&context->arena, &ops, op);
  return ops;
}

static const Op *only_op(const Function *function, Opcode code) {
  Ops ops = ops_of(function, code);
  ck_assert_int_eq(ops.count, 1);
  return ops.items[0];
}

static const char *matmul(int rows, int columns, const char *options, const char *result) {
  return string_format(
      &context->arena,
      "kernel k<BM = %d, BN = %d>(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], out C: f32[M, N]) {"
      "  parallel m in 0..M step BM, n in 0..N step BN {"
      "    var acc: f32[BM, BN] = 0;"
      "    for k in 0..K step 32 { gemm(A[m:+BM, k:+32], B[k:+32, n:+BN], acc, %s); }"
      "    C[m:+BM, n:+BN] = %s;"
      "  }"
      "}",
      rows, columns, options, result);
}

static const Product *product_with(const char *target, const char *options) {
  return only_op(lowered(target, matmul(240, 256, options, "acc"), LEVEL_DISTRIBUTED), OP_GEMM)->as.product;
}

START_TEST(policy_decides_the_register_block) {
  const Product *square = product_with("haswell", "policy = square");
  ck_assert_int_eq(square->warp_rows, 6);
  ck_assert_int_eq(square->warp_columns * square->intrinsic->n, 16);
  const Product *wide = product_with("haswell", "policy = full_row");
  ck_assert(wide->warp_rows < square->warp_rows && wide->warp_columns > square->warp_columns);
  const Product *tall = product_with("haswell", "policy = full_col");
  ck_assert(tall->warp_rows > square->warp_rows && tall->warp_columns < square->warp_columns);
}
END_TEST

// With 8 lanes, `k_pack` rows of K lie together before the warp's second vector starts.
START_TEST(k_pack_decides_the_packed_layout) {
  const Product *product = product_with("haswell", string_format(&context->arena, "k_pack = %d", _i));
  const Distribution *b = product->distributions[ROLE_B];
  ck_assert_int_eq(distribution_packed_offset(b, (int64_t[]){_i - 1, 0}), (int64_t)8 * (_i - 1));
  ck_assert_int_eq(distribution_packed_offset(b, (int64_t[]){0, 8}), (int64_t)8 * _i);
  ck_assert_int_eq(distribution_packed_offset(b, (int64_t[]){_i, 0}), (int64_t)16 * _i);
}
END_TEST

static const struct {
  const char *statements;
  int tiles_in_memory;
} fusions[] = {
    {"let x = X[0:+64, 0:+64] * 2; let y = exp(x) + x; Y[0:+64, 0:+64] = max(y, 0) * v[0:+64];", 0},
    {"let x = load_tile(X[0:+64, 0:+64]); Y[0, 0] = reduce_sum(tanh(x * x));", 0},
    {"Y[0:+64, 0:+64] += reshape(transpose(f32(H[0:+64, 0:+64])), 64, 64);", 0},
    {"let e = exp(X[0:+64, 0:+64]); Y[0:+64, 0:+64] = e / reduce_sum(e);", 1},
    {"Y[0:+64, 0:+64] = X[0:+64, 0:+64] * exp(v[0:+64]);", 1},
    // X and Y may be one pointer.
    {"let x = load_tile(X[0:+64, 0:+64]); Y[0, 0] = 0; Y[0:+64, 0:+64] = x;", 1},
    {"Y[0:+64, 0:+64] = Y[1:+64, 0:+64];", 1},
    // The accumulator alone: the operands' recipes run in their packs.
    {"var c: f32[64, 64] = 0; gemm(X[0:+64, 0:+64], exp(H[0:+64, 0:+64]), c); Y[0:+64, 0:+64] = erf(c);", 1},
};

static const char *kernel_of(const char *statements) {
  return string_format(&context->arena,
                       "kernel k(N: size, X: f32[N, N], H: f16[N, N], v: f32[N], inout Y: f32[N, N]) { %s }",
                       statements);
}

START_TEST(only_some_tiles_get_memory) {
  const Function *function = lowered("haswell", kernel_of(fusions[_i].statements), LEVEL_DISTRIBUTED);
  ck_assert_int_eq(ops_of(function, OP_LOCAL).count, fusions[_i].tiles_in_memory);
}
END_TEST

START_TEST(an_invariant_pack_leaves_its_loop) {
  const char *text =
      kernel_of("for m in 0..N step 8 { gemm(X[m:+8, 0:+64], H[0:+64, 0:+64], Y[m:+8, 0:+64]); }");
  ck_assert_int_eq(only_op(lowered("haswell", text, LEVEL_DISTRIBUTED), OP_DISTRIBUTE)->parent->depth, 0);
}
END_TEST

// The widest vector that is read from a buffer, and whether any read is a gather.
static int64_t widest_read(const char *load, const char *strides, bool *gathers) {
  const char *text = string_format(
      &context->arena, "kernel k(X: f32[64, 32] stride(%s), out y: f32[1]) { y[0] = reduce_sum(%s); }",
      strides, load);
  Ops reads = ops_of(lowered("skylake-avx512", text, LEVEL_LOOP), OP_READ);
  int64_t widest = 0;
  *gathers = false;
  for (int i = 0; i < reads.count; i++) {
    if (reads.items[i]->operands[0]->code != OP_ARGUMENT) continue;
    *gathers |= reads.items[i]->operands[1]->type.rank > 0;
    if (type_count(reads.items[i]->type) > widest) widest = type_count(reads.items[i]->type);
  }
  return widest;
}

START_TEST(a_load_follows_its_strides_and_its_distribution) {
  bool gathers = true;
  ck_assert(widest_read("X[:, :]", "32, 1", &gathers) == 16 && !gathers);
  ck_assert(widest_read("X[:, :]", "1, 64", &gathers) == 16 && !gathers);
  ck_assert(widest_read("load_tile(X[:, :], distribution = [[warp(64)], [reg(8), lane(4)]])", "32, 1",
                        &gathers) == 4 &&
            !gathers);
  ck_assert(widest_read("load_tile(X[:, :], distribution = [[warp(8), lane(8)], [reg(32)]])", "32, 1",
                        &gathers) == 8 &&
            gathers);
}
END_TEST

static int64_t work_of(const Function *kernel, uint64_t m, uint64_t n, uint64_t k) {
  Argument arguments[6] = {{.bits = m}, {.bits = n}, {.bits = k}};
  const size_t counts[] = {m * k, k * n, m * n};
  for (int i = 0; i < 3; i++)
    arguments[3 + i] = (Argument){.data = ARENA_ARRAY(&context->arena, float, counts[i]),
                                  .bytes = counts[i] * sizeof(float)};
  Outcome outcome = interp_run(context, kernel, arguments);
  ck_assert_msg(outcome.status == TILE_OK, "%s", outcome.message);
  return outcome.operations;
}

START_TEST(an_edge_tile_costs_what_it_holds) {
  const Function *large = lowered("haswell", matmul(240, 256, "", "exp(acc)"), LEVEL_LOOP);
  const Function *fitted = lowered("haswell", matmul(6, 32, "", "exp(acc)"), LEVEL_LOOP);
  ck_assert_int_lt(work_of(large, 6, 32, 32), 3 * work_of(fitted, 6, 32, 32) / 2);
  ck_assert_int_lt(2 * work_of(large, 48, 32, 4), work_of(large, 48, 32, 32));
}
END_TEST

START_TEST(code_does_not_grow_with_tiles) {
  int small = ops_of(lowered("haswell", matmul(120, 128, "", "exp(acc)"), LEVEL_LOOP), OPCODE_COUNT).count;
  int large = ops_of(lowered("haswell", matmul(1920, 2048, "", "exp(acc)"), LEVEL_LOOP), OPCODE_COUNT).count;
  ck_assert_int_le(large, small + small / 10);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("lowering");
  TCase *tests = tcase_create("lowering");
  tcase_add_checked_fixture(tests, setup, teardown);
  tcase_add_test(tests, policy_decides_the_register_block);
  tcase_add_loop_test(tests, k_pack_decides_the_packed_layout, 1, 9);
  tcase_add_loop_test(tests, only_some_tiles_get_memory, 0, COUNT_OF(fusions));
  tcase_add_test(tests, an_invariant_pack_leaves_its_loop);
  tcase_add_test(tests, a_load_follows_its_strides_and_its_distribution);
  tcase_add_test(tests, an_edge_tile_costs_what_it_holds);
  tcase_add_test(tests, code_does_not_grow_with_tiles);
  suite_add_tcase(suite, tests);
  return suite;
}
