// The GPU's entries against the PTX manual's formulas and against plain loops, and the simulation against
// faults that are planted in lowered kernels. tests/cli/gpu.sh has the rest.
#include "driver/pipeline.h"
#include "ir/builder.h"
#include "support/product.h"
#include "support/test.h"

#include <string.h>

static Context *context;
static Pipeline *pipeline;

static void set_up(void) {
  context = context_new();
  pipeline = pipeline_new(context, &(PipelineOptions){.targets = "sm_80", .verify = true});
  ck_assert_msg(pipeline, "%s", text_string(&context->messages));
}

static void tear_down(void) {
  context_free(context);
}

static const Function *lower(const char *text) {
  bool is_checked = pipeline_check(pipeline, source_from_text(context, "kernel.tile", text, strlen(text)));
  const Unit *unit = is_checked ? pipeline_lower(pipeline, LEVEL_LOOP) : NULL;
  ck_assert_msg(unit, "%s", text_string(&context->messages));
  return unit->kernels[0].items[0];
}

// Where element `i` of a lane's fragment lies. The manual gives a, the dense b and c as formulas of a lane's
// group and its thread in that group, with a sparse a's columns counted before compression. It gives the
// sparse b and the codes as pictures; those are as in TileLang's and CUTLASS's layouts for the same shapes.
typedef struct Cell {
  int row, column;
} Cell;

static Cell manual_cell(const Intrinsic *entry, int fragment, int lane, int i) {
  int group = lane >> 2, thread = lane % 4;
  bool has_bytes = entry->operands[ROLE_A].element->bits == 8;
  switch (fragment) {
  case ROLE_A:
    if (has_bytes)
      return (Cell){i < 4 || (i >= 8 && i < 12) ? group : group + 8,
                    thread * 4 + (i & 3) + (i >= 8 ? 16 : 0)};
    return (Cell){i < 2 || (i >= 4 && i < 6) ? group : group + 8, thread * 2 + (i & 1) + (i >= 4 ? 8 : 0)};
  case ROLE_B:
    return has_bytes ? (Cell){thread * 4 + (i & 3) + i / 4 * 16, group}
                     : (Cell){thread * 2 + (i & 1) + i / 2 * 8, group};
  case ROLE_C: return (Cell){i < 2 ? group : group + 8, thread * 2 + (i & 1)};
  default:
    return has_bytes ? (Cell){group + thread % 2 * 8, thread / 2 * 2 + i} : (Cell){group + i * 8, thread % 2};
  }
}

static void check_fragment(const Intrinsic *entry, int fragment) {
  const Distribution *held = &entry->fragments[fragment];
  for (int lane = 0; lane < WARP_LANES; lane++)
    for (int i = 0; i < distribution_holders(held, HOLDER_REGISTER); i++) {
      int64_t at[MAX_RANK];
      distribution_position(held, (Owner){{[HOLDER_LANE] = lane, [HOLDER_REGISTER] = i}}, at);
      Cell cell = manual_cell(entry, fragment, lane, i);
      if (at[0] != cell.row || at[1] != cell.column)
        ck_abort_msg("%s: element %d of fragment %d is misplaced in lane %d", entry->name, i, fragment, lane);
    }
}

START_TEST(fragments_are_as_the_manual_has_them) {
  IntrinsicList entries = tables_intrinsics_for(pipeline->tables, pipeline->targets.items[0]);
  int checked = 0;
  for (int e = 0; e < entries.count; e++) {
    if (strncmp(entries.items[e]->name, "mma_", strlen("mma_")) != 0) continue;
    for (int i = 0; i < intrinsic_fragment_count(entries.items[e]); i++) check_fragment(entries.items[e], i);
    checked++;
  }
  ck_assert_int_eq(checked, 12);
}

typedef struct Simulated {
  const Function *kernel;
  Outcome outcome;
} Simulated;

static bool simulate(const void *state, ProductSizes sizes, const Matrix *matrices) {
  Simulated *simulated = (Simulated *)state;
  Argument arguments[7] = {
      {.bits = (uint64_t)sizes.m}, {.bits = (uint64_t)sizes.n}, {.bits = (uint64_t)sizes.k}};
  for (int i = 3; i < simulated->kernel->body->arguments.count; i++)
    arguments[i] = (Argument){.data = matrices[i - 3].data, .bytes = matrices[i - 3].bytes};
  simulated->outcome = interp_run(context, simulated->kernel, arguments);
  return simulated->outcome.status == TILE_OK;
}

static const struct {
  const char *entry, *a, *b, *c;
  MatrixType types[3];
} sparse_entries[] = {
    {"mma_sp_f16", "f16", "f16", "f32", {OF_f16, OF_f16, OF_f32}},
    {"mma_sp_bf16", "bf16", "bf16", "f32", {OF_bf16, OF_bf16, OF_f32}},
    {"mma_sp_i8i8", "i8", "i8", "i32", {OF_i8, OF_i8, OF_i32}},
    {"mma_sp_i8u8", "i8", "u8", "i32", {OF_i8, OF_u8, OF_i32}},
    {"mma_sp_u8i8", "u8", "i8", "i32", {OF_u8, OF_i8, OF_i32}},
    {"mma_sp_u8u8", "u8", "u8", "i32", {OF_u8, OF_u8, OF_i32}},
};

// entries_test.c does this for the dense ones.
START_TEST(sparse_entries_agree_with_plain_loops) {
  Simulated simulated = {
      .kernel = lower(string_format(
          &context->arena,
          "kernel product(M: size, N: size, K: size, A: %s[M, K / 2], B: %s[%s], inout C: %s[M, N],\n"
          "               E: u8[M, ceil_div(K, 8)]) {\n"
          "  parallel m in 0..M step 35, n in 0..N step 20 { for k in 0..K step 80 {\n"
          "    gemm_sp(A[m:+35, k / 2:+40], E[m:+35, k / 8:+10], B[%s], C[m:+35, n:+20],\n"
          "            transpose_B = %s, policy = %s, intrinsic = \"%s\");\n"
          "} } }\n",
          sparse_entries[_i].a, sparse_entries[_i].b, _i % 2 ? "N, K" : "K, N", sparse_entries[_i].c,
          _i % 2 ? "n:+20, k:+80" : "k:+80, n:+20", _i % 2 ? "true" : "false",
          policy_names[_i % POLICY_COUNT], sparse_entries[_i].entry))};
  ProductCase product = {.flags =
                             PRODUCT_IS_SPARSE | PRODUCT_ACCUMULATES | (_i % 2 ? PRODUCT_TRANSPOSES_B : 0),
                         .run = simulate,
                         .kernel = &simulated};
  memcpy(product.types, sparse_entries[_i].types, sizeof product.types);
  const char *fault = product_check(&product, (ProductSizes){37, 21, 92});
  ck_assert_msg(!fault, "%s: %s", fault, simulated.outcome.message);
}

static const Function *lower_matmul(int rows, int columns, int depth, const char *options) {
  return lower(
      string_format(&context->arena,
                    "kernel product<BM = %d, BN = %d, BK = %d>(\n"
                    "    M: size, N: size, K: size, A: f16[M, K], B: f16[K, N], out C: f32[M, N]) {\n"
                    "  parallel m in 0..M step BM, n in 0..N step BN {\n"
                    "    var acc: f32[BM, BN] = 0;\n"
                    "    for k in 0..K step BK { gemm(A[m:+BM, k:+BK], B[k:+BK, n:+BN], acc, %s); }\n"
                    "    C[m:+BM, n:+BN] = acc;\n"
                    "} }\n",
                    rows, columns, depth, options));
}

static const char *matmul_fault(const Function *kernel, ProductSizes sizes) {
  Simulated simulated = {.kernel = kernel};
  const char *fault =
      product_check(&(ProductCase){{OF_f16, OF_f16, OF_f32}, .run = simulate, .kernel = &simulated}, sizes);
  return simulated.outcome.message ? simulated.outcome.message : fault;
}

START_TEST(no_split_leaves_columns_out) {
  const char *options =
      string_format(&context->arena, "policy = %s, k_pack = %d, wg_wait = 1", policy_names[_i], 1 + 2 * _i);
  ck_assert_pstr_eq(matmul_fault(lower_matmul(16, 104, 24, options), (ProductSizes){16, 104, 24}), NULL);
}

static Op *task_op(const Function *kernel, Opcode code, int number) {
  const Block *body = function_with_callees(&context->arena, kernel).items[1]->body;
  FOR_EACH_NESTED_OP (op, body)
    if (op->code == code && number-- == 0) return op;
  return NULL;
}

static void expect_fault(const char *fault, const char *words) {
  ck_assert_msg(fault && strstr(fault, words), "expected '%s', but found: %s", words, fault);
}

static const ProductSizes deep = {32, 32, 160}; // aligned, with more iterations than slots

START_TEST(a_missing_barrier_is_a_race) {
  const Function *kernel = lower_matmul(32, 32, 32, "policy = square");
  ck_assert_pstr_eq(matmul_fault(kernel, deep), NULL);
  op_remove(task_op(kernel, OP_BARRIER, 0));
  expect_fault(matmul_fault(kernel, deep), "a race for byte");
}

START_TEST(a_copy_must_be_awaited) {
  const Function *kernel = lower_matmul(32, 32, 32, "policy = square");
  task_op(kernel, OP_AWAIT, 0)->as.groups++;
  // Buffers that are not aligned are not copied asynchronously, so these are.
  static _Alignas(16) uint16_t factor[32 * 160];
  static float c[32 * 32];
  Simulated simulated = {.kernel = kernel};
  simulate(&simulated, deep, (Matrix[]){{factor, sizeof factor}, {factor, sizeof factor}, {c, sizeof c}});
  expect_fault(simulated.outcome.message, "a copy to it has not been awaited");
}

static const char *vector_fault(const Function *kernel, int first) {
  static _Alignas(16) float x[4 + 512], y[512];
  Argument arguments[] = {{.data = x + first, .bytes = sizeof y}, {.data = y, .bytes = sizeof y}};
  return interp_run(context, kernel, arguments).message;
}

// The lanes of one warp run in order here, so no value would show these.
START_TEST(every_barrier_of_a_reversal_is_needed) {
  static const char text[] = "kernel turn(X: f32[512], inout Y: f32[512]) {\n"
                             "  var t: f32[512] = X[0:+512];\n"
                             "  Y[0:+512] = t[511:+512:-1];\n"
                             "  t[0:+512] = 1;\n"
                             "  Y[0:+512] = t[511:+512:-1] + t[0:+512];\n"
                             "}\n";
  ck_assert_pstr_eq(vector_fault(lower(text), 0), NULL);
  ck_assert(!task_op(lower(text), OP_BARRIER, 3));
  for (int i = 0; i < 3; i++) {
    const Function *kernel = lower(text);
    op_remove(task_op(kernel, OP_BARRIER, i));
    expect_fault(vector_fault(kernel, 0), "a race for byte");
  }
}

static const char copy_text[] = "kernel copy(X: f32[512], out Y: f32[512]) { Y[0:+512] = X[0:+512]; }";

START_TEST(a_vector_must_be_aligned) {
  const Function *kernel = lower(copy_text);
  ck_assert_pstr_eq(vector_fault(kernel, 1), NULL);
  Op *test = task_op(kernel, OP_IF, 0);
  Block *at_once = test->blocks[0];
  test->blocks[0] = test->blocks[1];
  test->blocks[1] = at_once;
  expect_fault(vector_fault(kernel, 1), "are not aligned");
}

START_TEST(a_barrier_must_be_reached_by_all) {
  const Function *kernel = lower(copy_text);
  Function *task = (Function *)function_with_callees(&context->arena, kernel).items[1];
  Builder builder = builder_at_end(context, task);
  Op *thread = build_op(&builder, OP_THREAD, type_scalar(&element_u32), 0, NULL, PLAIN);
  build_if(&builder, build_with(&builder, OP_LT, thread, _i ? WARP_LANES : 1));
  build_op(&builder, OP_BARRIER, (Type){0}, 0, NULL, PLAIN);
  expect_fault(vector_fault(kernel, 0), "some threads reach this and others do not");
}

Suite *test_suite(void) {
  Suite *suite = suite_create("gpu");
  TCase *tests = tcase_create("simulation");
  tcase_set_timeout(tests, 120);
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_test(tests, fragments_are_as_the_manual_has_them);
  tcase_add_loop_test(tests, sparse_entries_agree_with_plain_loops, 0, COUNT_OF(sparse_entries));
  tcase_add_loop_test(tests, no_split_leaves_columns_out, 0, POLICY_COUNT);
  tcase_add_test(tests, a_missing_barrier_is_a_race);
  tcase_add_test(tests, a_copy_must_be_awaited);
  tcase_add_test(tests, every_barrier_of_a_reversal_is_needed);
  tcase_add_test(tests, a_vector_must_be_aligned);
  tcase_add_loop_test(tests, a_barrier_must_be_reached_by_all, 0, 2);
  suite_add_tcase(suite, tests);
  return suite;
}
