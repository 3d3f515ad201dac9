// Matrix products from source to machine code, against three plain loops. Every matrix lies at a guard
// page, and holds small integers, so that each sum is exact in any order and results can be equal.
#include "driver/guarded.h"
#include "driver/pipeline.h"
#include "driver/usage.h"
#include "support/test.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef enum { DENSE, PADDED, COLUMN_MAJOR, STRIDED, LAYOUT_COUNT } Layout;

// A kernel takes M, N and K, then A, B and C, then two strides for each matrix if it has any.
typedef struct Kernel {
  Executable *executable;
  const Usage *sizes; // M, N and K, for their tiles
  bool is_double;
  bool is_transposed[ROLE_COUNT];
  Layout layouts[ROLE_COUNT];
} Kernel;

typedef struct Matrix {
  Guarded memory;
  bool is_double;
  int64_t rows, columns;
  int64_t row_stride, column_stride;
} Matrix;

typedef struct Problem {
  const Kernel *kernel;
  Matrix matrices[ROLE_COUNT];
  Argument arguments[3 + 3 * ROLE_COUNT];
  Outcome outcome;
} Problem;

static Context *context;
static Executable *executable;

static void setup(void) {
  context = context_new();
}

static void teardown(void) {
  if (executable) executable_free(executable);
  context_free(context);
}

static void compile(Kernel *kernel, const Source *source, const char *target, int only_kernel) {
  Pipeline *pipeline = pipeline_new(context, &(PipelineOptions){.targets = target, .verify = true});
  ck_assert_msg(source && pipeline && pipeline_check(pipeline, source), "%.900s",
                text_string(&context->messages));
  pipeline->program.kernels.items += only_kernel;
  pipeline->program.kernels.count = 1;
  executable = pipeline_load(pipeline);
  ck_assert_msg(executable, "%.900s", text_string(&context->messages));
  kernel->executable = executable;
  kernel->sizes = kernel_usages(&context->arena, pipeline->program.kernels.items[0]);
}

// The example's first two kernels are its f32 and its f64 product.
static Kernel example_kernel(bool is_double) {
  const Source *source = source_read(context, SOURCE_DIR "/dsl-examples/matmul.tile", (Span){0});
  Kernel kernel = {.is_double = is_double};
  compile(&kernel, source, "native", is_double);
  return kernel;
}

// ---- Matrices

static int64_t matrix_span(const Matrix *matrix) {
  if (!matrix->rows || !matrix->columns) return 0;
  return (matrix->rows - 1) * matrix->row_stride + (matrix->columns - 1) * matrix->column_stride + 1;
}

static double memory_get(const Matrix *matrix, int64_t offset) {
  return matrix->is_double ? ((double *)matrix->memory.data)[offset] : ((float *)matrix->memory.data)[offset];
}

static void memory_set(const Matrix *matrix, int64_t offset, double value) {
  if (matrix->is_double)
    ((double *)matrix->memory.data)[offset] = value;
  else
    ((float *)matrix->memory.data)[offset] = (float)value;
}

static int64_t matrix_offset(const Matrix *matrix, int64_t row, int64_t column) {
  return row * matrix->row_stride + column * matrix->column_stride;
}

// It starts as NaN, gaps and all, which shows both a stray read and a missing write.
static Matrix matrix_new(bool is_double, int64_t rows, int64_t columns, Layout layout, GuardSide side) {
  const int64_t strides[LAYOUT_COUNT][2] = {
      {columns, 1}, {columns + 3, 1}, {1, rows + 1}, {2 * columns + 1, 2}};
  Matrix matrix = {.is_double = is_double,
                   .rows = rows,
                   .columns = columns,
                   .row_stride = strides[layout][0],
                   .column_stride = strides[layout][1]};
  int64_t span = matrix_span(&matrix);
  matrix.memory = guarded_new(span * (is_double ? sizeof(double) : sizeof(float)), side);
  ck_assert_ptr_nonnull(matrix.memory.data);
  for (int64_t i = 0; i < span; i++) memory_set(&matrix, i, NAN);
  return matrix;
}

static void matrix_randomise(const Matrix *matrix, double unit, unsigned seed) {
  for (int64_t row = 0; row < matrix->rows; row++)
    for (int64_t column = 0; column < matrix->columns; column++)
      memory_set(matrix, matrix_offset(matrix, row, column), unit * (rand_r(&seed) % 63 - 31));
}

static void matrix_transpose(Matrix *matrix) {
  *matrix = (Matrix){matrix->memory, matrix->is_double,     matrix->columns,
                     matrix->rows,   matrix->column_stride, matrix->row_stride};
}

static int64_t matrix_count_written(const Matrix *matrix) {
  int64_t count = 0;
  for (int64_t i = 0, span = matrix_span(matrix); i < span; i++) count += !isnan(memory_get(matrix, i));
  return count;
}

// ---- Problems

// The elements of A and B are multiples of `unit`.
static Problem problem_new(const Kernel *kernel, int64_t m, int64_t n, int64_t k, double unit) {
  Problem problem = {.kernel = kernel, .arguments = {{.bits = m}, {.bits = n}, {.bits = k}}};
  const int64_t extents[ROLE_COUNT][2] = {{m, k}, {k, n}, {m, n}};
  GuardSide side = (m + n + k) % 3 == 1 ? GUARD_BEFORE : GUARD_AFTER;
  for (int role = 0; role < ROLE_COUNT; role++) {
    bool flip = kernel->is_transposed[role];
    Matrix *matrix = &problem.matrices[role];
    *matrix =
        matrix_new(kernel->is_double, extents[role][flip], extents[role][!flip], kernel->layouts[role], side);
    problem.arguments[3 + role] = (Argument){.data = matrix->memory.data, .bytes = matrix->memory.bytes};
    problem.arguments[6 + 2 * role].bits = matrix->row_stride;
    problem.arguments[7 + 2 * role].bits = matrix->column_stride;
    if (flip) matrix_transpose(matrix);
    if (role != ROLE_C) matrix_randomise(matrix, unit, role + 1);
  }
  return problem;
}

static void problem_free(Problem *problem) {
  for (int role = 0; role < ROLE_COUNT; role++) guarded_free(&problem->matrices[role].memory);
}

static void *problem_run(void *data) {
  Problem *problem = data;
  problem->outcome = executable_run(problem->kernel->executable, 0, problem->arguments);
  return NULL;
}

static void problem_verify(const Problem *problem) {
  const Matrix *a = &problem->matrices[ROLE_A], *b = &problem->matrices[ROLE_B],
               *c = &problem->matrices[ROLE_C];
  ck_assert_msg(problem->outcome.status == TILE_OK, "%s", problem->outcome.message);
  for (int64_t i = 0; i < c->rows; i++) {
    for (int64_t j = 0; j < c->columns; j++) {
      double sum = 0, got = memory_get(c, matrix_offset(c, i, j));
      for (int64_t k = 0; k < a->columns; k++)
        sum += memory_get(a, matrix_offset(a, i, k)) * memory_get(b, matrix_offset(b, k, j));
      if (got != sum)
        ck_abort_msg("%" PRId64 " x %" PRId64 " x %" PRId64 ": C[%" PRId64 ", %" PRId64 "] is %g, not %g",
                     c->rows, c->columns, a->columns, i, j, got, sum);
    }
  }
  ck_assert_int_eq(matrix_count_written(c), c->rows * c->columns);
  for (int role = 0; role < ROLE_COUNT; role++) ck_assert(guarded_is_intact(&problem->matrices[role].memory));
}

// Every pair of sizes meets on every pair of axes, as in a Latin square. False if the target cannot run.
static bool kernel_verify(const Kernel *kernel) {
  enum { SIZES = 7 };
  int64_t tile_m = kernel->sizes[0].tile, tile_n = kernel->sizes[1].tile, tile_k = kernel->sizes[2].tile;
  ck_assert(tile_m > 1 && tile_n > 1 && tile_k > 1);
  const int64_t ms[SIZES] = {0, 1, 7, 13, tile_m - 1, tile_m, tile_m + 1};
  const int64_t ns[SIZES] = {0, 1, 5, 37, tile_n - 1, tile_n, tile_n + 1};
  const int64_t ks[SIZES] = {0, 1, 3, 11, tile_k - 1, tile_k, tile_k + 1};
  for (int i = 0; i < SIZES * SIZES; i++) {
    Problem problem = problem_new(kernel, ms[i / SIZES], ns[i % SIZES], ks[(i / SIZES + i + 1) % SIZES], 1);
    problem_run(&problem);
    bool can_run = problem.outcome.status != TILE_ERR_CPU;
    if (can_run) problem_verify(&problem);
    problem_free(&problem);
    if (!can_run) return false;
  }
  return true;
}

START_TEST(the_example_is_right_at_awkward_sizes) {
  Kernel kernel = example_kernel(_i);
  ck_assert(kernel_verify(&kernel));
}

// ---- Options and layouts

// Ways to start the sum. Those that clear must not read what was there, which is NaN.
// `@` stands for the operands and `#` for the options.
static const char *const bodies[] = {
    "var acc: T[BM, BN] = 0;\n"
    "for k in 0..K step BK { gemm(@, acc, #); }\n"
    "C[m:+BM, n:+BN] = acc;\n",

    "var acc: T[BM, BN] = nan;\n"
    "if true { let k = 0; gemm(@, acc, #, clear_accum = true); }\n"
    "for k in BK..K step BK { gemm(@, acc, #); }\n"
    "C[m:+BM, n:+BN] = acc;\n",

    "var acc: T[BM, BN] = nan;\n"
    "for k in 0..max(K, 1) step BK { gemm(@, acc, #, clear_accum = k == 0); }\n"
    "C[m:+BM, n:+BN] = acc;\n",

    "for k in 0..max(K, 1) step BK { gemm(@, C[m:+BM, n:+BN], #, clear_accum = k == 0); }\n",
};

enum { TILE_M = 20, TILE_N = 104, TILE_K = 24, MAX_K_PACK = 8 };

static void parameter_print(Text *text, const Kernel *kernel, Role role) {
  static const char *const names[] = {"A", "B", "inout C"};
  static const char axes[ROLE_COUNT][2] = {{'M', 'K'}, {'K', 'N'}, {'M', 'N'}};
  bool flip = kernel->is_transposed[role];
  text_print(text, "%s: T[%c, %c]", names[role], axes[role][flip], axes[role][!flip]);
  if (kernel->layouts[role] == PADDED) text_print(text, " stride(row%d, 1)", role);
  if (kernel->layouts[role] == COLUMN_MAJOR) text_print(text, " stride(1, column%d)", role);
  if (kernel->layouts[role] == STRIDED) text_print(text, " stride(row%d, column%d)", role, role);
  text_print(text, ", ");
}

static const Source *variant_source(const Kernel *kernel, Policy policy, int k_pack, const char *body) {
  Text text = {.arena = &context->arena};
  text_print(&text, "kernel variant<T = %s, BM = %d, BN = %d, BK = %d>(M: size, N: size, K: size, ",
             kernel->is_double ? "f64" : "f32", TILE_M, TILE_N, TILE_K);
  for (int role = 0; role < ROLE_COUNT; role++) parameter_print(&text, kernel, role);
  for (int role = 0; role < ROLE_COUNT; role++)
    text_print(&text, "row%d: size, column%d: size, ", role, role);
  text_print(&text, ") {\nparallel m in 0..M step BM, n in 0..N step BN {\n");
  bool flip_a = kernel->is_transposed[ROLE_A], flip_b = kernel->is_transposed[ROLE_B];
  for (const char *c = body; *c; c++) {
    if (*c == '@')
      text_print(&text, "%s, %s", flip_a ? "A[k:+BK, m:+BM]" : "A[m:+BM, k:+BK]",
                 flip_b ? "B[n:+BN, k:+BK]" : "B[k:+BK, n:+BN]");
    else if (*c == '#')
      text_print(&text, "policy = %s, k_pack = %d, transpose_A = %s, transpose_B = %s", policy_names[policy],
                 k_pack, flip_a ? "true" : "false", flip_b ? "true" : "false");
    else
      text_append(&text, c, 1);
  }
  text_print(&text, "}\n}\n");
  return source_from_text(context, "variant.tile", text.bytes, text.length);
}

// Every type, policy and k_pack together. The other choices turn at different rates, so that each meets
// many of these.
static bool variant_verify(int number, const char *target) {
  Policy policy = number / 2 % POLICY_COUNT;
  int k_pack = 1 + number / (2 * POLICY_COUNT);
  Kernel kernel = {.is_double = number % 2,
                   .is_transposed = {(number + number / 6) % 2, number / 2 % 2},
                   .layouts = {(number + number / 4) % LAYOUT_COUNT, number / 3 % LAYOUT_COUNT,
                               (number + number / 5) % LAYOUT_COUNT}};
  const char *body = bodies[(number + number / 7) % COUNT_OF(bodies)];
  compile(&kernel, variant_source(&kernel, policy, k_pack, body), target, 0);
  return kernel_verify(&kernel);
}

START_TEST(every_option_is_right) {
  ck_assert(variant_verify(_i, "native"));
}

#ifdef __x86_64__
START_TEST(narrower_vectors_are_right) {
  if (!variant_verify(_i * 13 % 48, _i < 8 ? "x86-64" : "x86-64-v3")) test_skip("this processor lacks AVX2");
}
#endif

// ---- The promises of a call

START_TEST(threads_do_not_change_a_bit) {
  Kernel kernel = example_kernel(_i);
  Problem first = problem_new(&kernel, 487, 521, 523, 0.1);
  tile_set_threads(1);
  problem_run(&first);
  const Matrix *expected = &first.matrices[ROLE_C];
  ck_assert_int_eq(matrix_count_written(expected), 487 * 521);
  for (int threads = 2; threads <= 7; threads += 5) {
    Problem other = problem_new(&kernel, 487, 521, 523, 0.1);
    tile_set_threads(threads);
    problem_run(&other);
    ck_assert(memcmp(other.matrices[ROLE_C].memory.data, expected->memory.data, expected->memory.bytes) == 0);
    problem_free(&other);
  }
  problem_free(&first);
}

static atomic_long allocation_count, live_bytes;
static atomic_bool is_out_of_memory;

static void *counting_allocate(void *unused, size_t bytes, size_t alignment) {
  (void)unused;
  void *memory;
  if (is_out_of_memory || posix_memalign(&memory, alignment, bytes) != 0) return NULL;
  allocation_count++;
  live_bytes += (long)bytes;
  return memory;
}

static void counting_release(void *unused, void *memory, size_t bytes) {
  (void)unused;
  live_bytes -= (long)bytes;
  free(memory);
}

static const tile_allocator counting_allocator = {counting_allocate, counting_release, NULL};

START_TEST(scratch_is_small_and_kept) {
  Kernel kernel = example_kernel(_i % 2);
  int threads = _i < 2 ? 1 : 3;
  tile_set_threads(threads);
  tile_set_allocator(&counting_allocator);
  Problem problem = problem_new(&kernel, 1000, 1000, 1000, 1);
  problem_run(&problem);
  long warm_count = allocation_count;
  ck_assert_int_gt(warm_count, 0);
  ck_assert_int_le(live_bytes, threads * (2L << 20));
  problem_run(&problem);
  ck_assert_int_eq(problem.outcome.status, TILE_OK);
  ck_assert_int_eq(allocation_count, warm_count);
  problem_free(&problem);
}

START_TEST(a_small_stack_is_enough) {
  Kernel kernel = example_kernel(_i);
  Problem problem = problem_new(&kernel, 241, 257, 257, 1);
  tile_set_threads(1);
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setguardsize(&attributes, 1 << 20);
  ck_assert_int_eq(pthread_attr_setstacksize(&attributes, 128 << 10), 0);
  ck_assert_int_eq(pthread_create(&thread, &attributes, problem_run, &problem), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
  problem_verify(&problem);
  problem_free(&problem);
}

static void expect_refusal(Problem problem, int position, Argument argument, tile_status status) {
  problem.arguments[position] = argument;
  problem_run(&problem);
  ck_assert_int_eq(problem.outcome.status, status);
  ck_assert_str_ne(tile_last_error(), "");
  ck_assert_int_eq(matrix_count_written(&problem.matrices[ROLE_C]), 0);
}

START_TEST(a_call_that_fails_writes_nothing) {
  Kernel kernel = example_kernel(false);
  Problem problem = problem_new(&kernel, 5, 7, 3, 1);
  for (int i = 0; i < 3; i++) {
    expect_refusal(problem, i, (Argument){.bits = (uint64_t)-1}, TILE_ERR_ARGUMENT);
    expect_refusal(problem, i, (Argument){.bits = INT64_MAX}, TILE_ERR_ARGUMENT);
    expect_refusal(problem, i, (Argument){.bits = INT64_MAX / 16}, TILE_ERR_ARGUMENT); // only in bytes
    expect_refusal(problem, 3 + i, (Argument){.data = NULL}, TILE_ERR_ARGUMENT);
  }
  is_out_of_memory = true;
  tile_set_allocator(&counting_allocator);
  expect_refusal(problem, 0, problem.arguments[0], TILE_ERR_MEMORY);
  is_out_of_memory = false;
  problem_free(&problem);

  problem = problem_new(&kernel, 5, 7, 0, 1); // empty buffers may be null
  problem.arguments[3].data = problem.arguments[4].data = NULL;
  problem_run(&problem);
  problem_verify(&problem);
  problem_free(&problem);
}

Suite *test_suite(void) {
  TCase *tests = tcase_create("matmul");
  tcase_add_checked_fixture(tests, setup, teardown);
  tcase_add_loop_test(tests, the_example_is_right_at_awkward_sizes, 0, 2);
  tcase_add_loop_test(tests, every_option_is_right, 0, 2 * POLICY_COUNT * MAX_K_PACK);
#ifdef __x86_64__
  tcase_add_loop_test(tests, narrower_vectors_are_right, 0, 16);
#endif
  tcase_add_loop_test(tests, threads_do_not_change_a_bit, 0, 2);
  tcase_add_loop_test(tests, scratch_is_small_and_kept, 0, 4);
  tcase_add_loop_test(tests, a_small_stack_is_enough, 0, 2);
  tcase_add_test(tests, a_call_that_fails_writes_nothing);
  Suite *suite = suite_create("matmul");
  suite_add_tcase(suite, tests);
  return suite;
}
