// tile_spmm against plain loops, with every array between guard pages and the inputs read-only.
#include "driver/guarded.h"
#include "sparse/tile_sparse.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARRAYS = 32, GAP_BYTE = 0xA5 };

static Guarded arrays[MAX_ARRAYS];
static int array_count;
static unsigned short seed[3];

static int random_below(int bound) {
  return (int)(nrand48(seed) % bound);
}

static void *array_new(size_t bytes) {
  ck_assert_int_lt(array_count, MAX_ARRAYS);
  arrays[array_count] = guarded_new(bytes, random_below(2) ? GUARD_AFTER : GUARD_BEFORE);
  ck_assert_ptr_nonnull(arrays[array_count].data);
  return memset(arrays[array_count++].data, GAP_BYTE, bytes);
}

static void *array_of(const void *contents, size_t bytes) {
  return memcpy(array_new(bytes), contents, bytes);
}
#define ARRAY_OF(type, ...) (type *)array_of((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void arrays_release(void) {
  for (; array_count; guarded_free(&arrays[array_count]))
    ck_assert(guarded_is_intact(&arrays[--array_count]));
}

// ---- Elements

static size_t dtype_bytes(tile_dtype dtype) {
  return dtype == TILE_I8 ? 1 : dtype == TILE_F16 ? 2 : 4;
}

static double element_get(tile_dtype dtype, const void *values, int64_t at) {
  switch (dtype) {
  case TILE_F32: return ((const float *)values)[at];
  case TILE_F16: return ((const _Float16 *)values)[at];
  case TILE_I8: return ((const int8_t *)values)[at];
  default: return ((const int32_t *)values)[at];
  }
}

static void element_set(tile_dtype dtype, void *values, int64_t at, double value) {
  switch (dtype) {
  case TILE_F32: ((float *)values)[at] = (float)value; break;
  case TILE_F16: ((_Float16 *)values)[at] = (_Float16)value; break;
  case TILE_I8: ((int8_t *)values)[at] = (int8_t)value; break;
  default: ((uint32_t *)values)[at] = (uint32_t)(int64_t)value;
  }
}

// Sums of these are exact, in any order.
static double element_random(tile_dtype dtype) {
  return dtype == TILE_I8 ? random_below(256) - 128 : (random_below(17) - 8) / (dtype == TILE_I32 ? 1. : 4.);
}

static int64_t position(tile_order order, int64_t ld, int64_t row, int64_t column) {
  return order == TILE_ROW_MAJOR ? row * ld + column : column * ld + row;
}

// The last line has no gap after it.
static size_t dense_bytes(tile_dtype dtype, tile_order order, int64_t ld, int64_t rows, int64_t cols) {
  return rows && cols ? (position(order, ld, rows - 1, cols - 1) + 1) * dtype_bytes(dtype) : 0;
}

static size_t c_bytes(const tile_spmm_args *args) {
  return dense_bytes(args->c.dtype, args->c.order, args->c.ld, args->c.rows, args->c.cols);
}

// ---- Random problems

static tile_csr_matrix csr_random(tile_dtype dtype, int64_t rows, int64_t cols, int longest) {
  int32_t *offsets = array_new((rows + 1) * sizeof *offsets);
  offsets[0] = 0;
  for (int64_t i = 0; i < rows; i++)
    offsets[i + 1] =
        offsets[i] + (!cols || !random_below(5) ? 0 : random_below(random_below(30) && i ? 20 : longest));
  int32_t *columns = array_new(offsets[rows] * sizeof *columns);
  void *values = array_new(offsets[rows] * dtype_bytes(dtype));
  for (int32_t p = 0; p < offsets[rows]; p++) {
    columns[p] = random_below((int)cols);
    element_set(dtype, values, p, element_random(dtype));
  }
  return (tile_csr_matrix){rows, cols, offsets[rows], offsets, columns, values, dtype};
}

static tile_dense_output dense_random(tile_dtype dtype, int64_t rows, int64_t cols) {
  tile_order order = random_below(2);
  int64_t ld = (order == TILE_ROW_MAJOR ? cols : rows) + random_below(2) * random_below(9);
  void *values = array_new(dense_bytes(dtype, order, ld, rows, cols));
  for (int64_t i = 0; i < rows * cols; i++)
    element_set(dtype, values, position(order, ld, i / cols, i % cols), element_random(dtype));
  return (tile_dense_output){rows, cols, ld, values, dtype, order};
}

static void operands_choose(tile_spmm_args *args, int64_t n) {
  tile_dtype dtype = args->a.dtype;
  args->transpose_b = random_below(2);
  tile_dense_output b =
      args->transpose_b ? dense_random(dtype, n, args->a.cols) : dense_random(dtype, args->a.cols, n);
  args->b = (tile_dense_input){b.rows, b.cols, b.ld, b.values, b.dtype, b.order};
  args->c = dense_random(dtype == TILE_I8 ? TILE_I32 : dtype, args->a.rows, n);
}

static tile_dtype scalar_dtype(const tile_spmm_args *args) {
  return args->c.dtype == TILE_I32 ? TILE_I32 : TILE_F32;
}

static const void *scalar_new(const tile_spmm_args *args, double value) {
  void *scalar = array_new(4);
  element_set(scalar_dtype(args), scalar, 0, value);
  return scalar;
}

// All of C's memory as it should be afterwards, gaps included.
static void *reference_compute(const tile_spmm_args *args) {
  const tile_csr_matrix *a = &args->a;
  double alpha = args->alpha ? element_get(scalar_dtype(args), args->alpha, 0) : 1;
  double beta = args->beta ? element_get(scalar_dtype(args), args->beta, 0) : 0;
  void *c = array_of(args->c.values, c_bytes(args));
  for (int64_t i = 0; i < a->rows; i++) {
    for (int64_t j = 0; j < args->c.cols; j++) {
      double sum = 0;
      for (int32_t p = a->offsets[i]; p < a->offsets[i + 1]; p++) {
        int64_t k = a->columns[p];
        int64_t at =
            position(args->b.order, args->b.ld, args->transpose_b ? j : k, args->transpose_b ? k : j);
        sum += element_get(a->dtype, a->values, p) * element_get(a->dtype, args->b.values, at);
      }
      int64_t at = position(args->c.order, args->c.ld, i, j);
      element_set(args->c.dtype, c, at,
                  beta == 0 ? alpha * sum : alpha * sum + beta * element_get(args->c.dtype, c, at));
    }
  }
  return c;
}

typedef struct Buffer {
  void *memory;
  size_t bytes;
} Buffer;

static void expect_ok(tile_status status) {
  ck_assert_msg(status == TILE_OK, "%s", tile_last_error());
}

static Buffer buffer_new(const tile_spmm_args *args, size_t spare) {
  size_t bytes = 0;
  expect_ok(tile_spmm_buffer_size(args, &bytes));
  return (Buffer){array_new(bytes + spare), bytes + spare};
}

static Buffer buffer_with_plan(tile_spmm_args *args, size_t spare) {
  Buffer buffer = buffer_new(args, spare);
  expect_ok(tile_spmm_preprocess(args, buffer.memory, buffer.bytes));
  return buffer;
}

static void expect_product(const tile_spmm_args *args, Buffer buffer) {
  void *expected = reference_compute(args);
  expect_ok(tile_spmm(args, buffer.memory, buffer.bytes));
  ck_assert_msg(memcmp(args->c.values, expected, c_bytes(args)) == 0, "%d x %d x %d is wrong",
                (int)args->c.rows, (int)args->c.cols, (int)args->a.cols);
}

static const int thread_counts[] = {1, 2, 7};

static void random_product_check(int round) {
  static const tile_dtype dtypes[] = {TILE_F32, TILE_F16, TILE_I8};
  static const int widths[] = {0, 1, 2, 15, 16, 17, 32, 33, 64, 65, 128, 150};
  static const int sizes[] = {0, 1, 3, 40, 70, 300, 1100, 9000};
  tile_spmm_args args = {.algorithm = random_below(2)};
  args.a = csr_random(dtypes[round % 3], sizes[random_below(6)], sizes[random_below(round % 8 ? 6 : 8)],
                      random_below(3) ? 90 : 3500);
  for (int i = 0; i < array_count; i++) ck_assert(guarded_make_read_only(&arrays[i]));
  operands_choose(&args, widths[random_below(12)]);
  ck_assert(guarded_make_read_only(&arrays[array_count - 2]));
  double scale = args.a.dtype == TILE_I8 ? 1000003 : 0.5; // integers wrap
  if (random_below(3)) args.alpha = scalar_new(&args, scale * (random_below(7) - 3));
  if (random_below(3)) args.beta = scalar_new(&args, scale * (random_below(7) - 3));
  expect_ok(tile_set_threads(thread_counts[random_below(3)]));
  size_t misalignment = random_below(8);
  expect_product(&args,
                 random_below(2) ? buffer_with_plan(&args, misalignment) : buffer_new(&args, misalignment));
  arrays_release();
}

#ifdef __x86_64__
static const char *const targets[] = {"", "x86-64-v3", "x86-64"};
#else
static const char *const targets[] = {"", "armv8-a"};
#endif

START_TEST(random_products_match_plain_loops) {
  setenv("TILE_TARGET", targets[_i], 1);
  seed[0] = _i;
  tile_spmm_args probe = {.a = csr_random(TILE_F32, 1, 1, 2)};
  operands_choose(&probe, 1);
  Buffer buffer = buffer_new(&probe, 0);
  if (tile_spmm(&probe, buffer.memory, buffer.bytes) == TILE_ERR_CPU) {
    test_skip(tile_last_error());
    return;
  }
  arrays_release();
  for (int round = 0; round < 500; round++) random_product_check(round);
}

START_TEST(rounding_depends_on_neither_threads_nor_preprocessing) {
  tile_spmm_args args = {.a = csr_random(TILE_F32, 900, 500, 9000)};
  for (int64_t p = 0; p < args.a.nnz; p++) ((float *)args.a.values)[p] = (float)erand48(seed);
  operands_choose(&args, 70);
  Buffer unplanned = buffer_new(&args, 0);
  expect_ok(tile_spmm(&args, unplanned.memory, unplanned.bytes));
  void *first = array_of(args.c.values, c_bytes(&args));
  for (int i = 0; i < 3; i++) {
    expect_ok(tile_set_threads(thread_counts[i]));
    Buffer buffer = buffer_with_plan(&args, 0);
    memset(args.c.values, GAP_BYTE, c_bytes(&args));
    expect_ok(tile_spmm(&args, buffer.memory, buffer.bytes));
    ck_assert(memcmp(args.c.values, first, c_bytes(&args)) == 0);
  }
}

static int compare_columns(const void *a, const void *b) {
  return *(const int32_t *)a - *(const int32_t *)b;
}

// Dense enough for stages, with runs of empty rows, split rows and rows that are not sorted.
static tile_csr_matrix csr_dense_random(tile_dtype dtype, int64_t rows, int64_t cols) {
  int32_t *offsets = array_new((rows + 1) * sizeof *offsets);
  offsets[0] = 0;
  for (int64_t i = 0; i < rows; i++)
    offsets[i + 1] = offsets[i] + (i % 150 > 60 ? random_below(2) : random_below(i % 20 ? 600 : 2500));
  int32_t *columns = array_new(offsets[rows] * sizeof *columns);
  void *values = array_new(offsets[rows] * dtype_bytes(dtype));
  for (int32_t p = 0; p < offsets[rows]; p++) {
    columns[p] = random_below((int)cols);
    element_set(dtype, values, p, element_random(dtype));
  }
  for (int64_t i = 0; i < rows; i++)
    if (i % 7) qsort(columns + offsets[i], offsets[i + 1] - offsets[i], sizeof *columns, compare_columns);
  return (tile_csr_matrix){rows, cols, offsets[rows], offsets, columns, values, dtype};
}

START_TEST(products_in_stages_match_plain_loops) {
  seed[0] = _i;
  tile_spmm_args args = {.a = csr_dense_random(_i % 4 ? TILE_F32 : TILE_I8, 210, 500 + 90 * _i)};
  operands_choose(&args, 40 + 12 * _i);
  args.beta = scalar_new(&args, _i % 3);
  expect_ok(tile_set_threads(thread_counts[_i % 3]));
  expect_product(&args, _i % 2 ? buffer_with_plan(&args, 0) : buffer_new(&args, 0));
}

// Only a wide product takes the stages.
START_TEST(rounding_depends_on_neither_stages_nor_threads) {
  enum { ROWS = 200, DEPTH = 700, WIDE = 64, NARROW = 16 };
  tile_spmm_args wide = {.a = csr_dense_random(TILE_F32, ROWS, DEPTH)};
  float *b = array_new(sizeof(float[DEPTH][WIDE]));
  for (int i = 0; i < DEPTH * WIDE; i++) b[i] = (float)erand48(seed);
  wide.b = (tile_dense_input){DEPTH, WIDE, WIDE, .values = b};
  wide.c = (tile_dense_output){ROWS, WIDE, .values = array_new(sizeof(float[WIDE][ROWS])),
                               .order = TILE_COL_MAJOR};
  tile_spmm_args narrow = wide;
  narrow.b.cols = narrow.c.cols = NARROW;
  narrow.c.values = array_new(sizeof(float[NARROW][ROWS]));
  Buffer buffer = buffer_new(&wide, 0);
  expect_ok(tile_spmm(&narrow, buffer.memory, buffer.bytes));
  expect_ok(tile_set_threads(thread_counts[_i]));
  expect_ok(tile_spmm(&wide, buffer.memory, buffer.bytes));
  ck_assert(memcmp(wide.c.values, narrow.c.values, sizeof(float[NARROW][ROWS])) == 0);
}

START_TEST(a_plan_outlives_all_but_the_pattern) {
  tile_spmm_args args = {.a = csr_random(TILE_F32, 50, 40, 3000)};
  operands_choose(&args, 8);
  Buffer buffer = buffer_with_plan(&args, 1 << 20);
  expect_product(&args, buffer);
  for (int64_t p = 0; p < args.a.nnz; p++) ((float *)args.a.values)[p] = (float)element_random(TILE_F32);
  args.a.columns = array_of(args.a.columns, args.a.nnz * sizeof(int32_t));
  args.beta = scalar_new(&args, 2);
  for (int n = 16; n <= 256; n *= 4) {
    operands_choose(&args, n);
    expect_product(&args, buffer);
  }
  expect_product(&args, buffer_new(&args, 0));
}

// ---- Single values

// A row of `count` values, `spacing` non-zeros apart with zeros between, times a column of ones.
static float precise_sum(const float *terms, int count, int spacing) {
  int32_t nnz = count * spacing,
          *columns = memset(array_new(nnz * sizeof *columns), 0, nnz * sizeof *columns);
  float *values = memset(array_new(nnz * sizeof *values), 0, nnz * sizeof *values), one = 1, sum = NAN;
  for (int i = 0; i < count; i++) values[i * spacing] = terms[i];
  tile_spmm_args args = {{1, 1, nnz, (int32_t[]){0, nnz}, columns, values, TILE_F32},
                         {1, 1, .values = &one},
                         {1, 1, .values = &sum},
                         .algorithm = TILE_SPMM_HIGH_PRECISION};
  Buffer buffer = buffer_new(&args, 0);
  expect_ok(tile_spmm(&args, buffer.memory, buffer.bytes));
  return sum;
}

START_TEST(high_precision_rounds_once) {
  int spacing = _i ? 1500 : 1;
  ck_assert_float_eq(precise_sum((float[]){0x1p24f, 1, 1, 1, 1}, 5, spacing), 16777220);
  ck_assert_float_eq(precise_sum((float[]){3, 0x1p24f, -0x1p24f}, 3, spacing), 3);
  ck_assert_float_eq(precise_sum((float[]){INFINITY, 1}, 2, spacing), INFINITY);
}

static void scalar_product(tile_dtype in, double a, double b, tile_dtype out, void *c, const void *alpha,
                           const void *beta) {
  void *values = array_new(dtype_bytes(in)), *b_values = array_new(dtype_bytes(in));
  element_set(in, values, 0, a);
  element_set(in, b_values, 0, b);
  tile_spmm_args args = {{1, 1, 1, (int32_t[]){0, 1}, (int32_t[]){0}, values, in},
                         {1, 1, .values = b_values, in},
                         {1, 1, .values = c, out},
                         .alpha = alpha,
                         .beta = beta};
  Buffer buffer = buffer_new(&args, 0);
  expect_ok(tile_spmm(&args, buffer.memory, buffer.bytes));
}

START_TEST(scalars_keep_their_types) {
  int32_t integer = 0;
  scalar_product(TILE_I8, 1, 1, TILE_I32, &integer, &(int32_t){16777217}, NULL);
  ck_assert_int_eq(integer, 16777217);
  float real = NAN;
  scalar_product(TILE_F32, 2, 3, TILE_F32, &real, NULL, &(float){0});
  ck_assert_float_eq(real, 6);
  _Float16 half = 0;
  scalar_product(TILE_F16, 256, 256, TILE_F16, &half, &(float){0.25f}, NULL);
  ck_assert_float_eq((float)half, 16384);
}

START_TEST(empty_matrices_need_no_pointers) {
  tile_spmm_args args = {0};
  Buffer buffer = buffer_with_plan(&args, 0);
  expect_ok(tile_spmm(&args, buffer.memory, buffer.bytes));
  args = (tile_spmm_args){{2, 0, 0, .offsets = (int32_t[]){0, 0, 0}},
                          {.cols = 1},
                          {2, 1, .values = ARRAY_OF(float, 1, 2)},
                          .beta = &(float){3}};
  buffer = buffer_with_plan(&args, 0);
  expect_ok(tile_spmm(&args, buffer.memory, buffer.bytes));
  ck_assert(((float *)args.c.values)[0] == 3 && ((float *)args.c.values)[1] == 6);
}

// ---- Errors

static tile_spmm_args sound;
static Buffer sound_buffer;

static void sound_make(bool is_planned) {
  sound = (tile_spmm_args){{3, 4, 4, ARRAY_OF(int32_t, 0, 1, 3, 4), ARRAY_OF(int32_t, 3, 0, 2, 1),
                            ARRAY_OF(float, 1, 2, 3, 4), TILE_F32},
                           {4, 2, 2, .values = ARRAY_OF(float, 1, 2, 3, 4, 5, 6, 7, 8)},
                           {3, 2, 2, .values = ARRAY_OF(float, 9, 9, 9, 9, 9, 9)},
                           .plan = NULL};
  sound_buffer = is_planned ? buffer_with_plan(&sound, 0) : buffer_new(&sound, 0);
}

static void expect_error(const tile_spmm_args *args, Buffer buffer, tile_status expected, const char *cause) {
  ck_assert_msg(tile_spmm(args, buffer.memory, buffer.bytes) == expected, "no error for '%s'", cause);
  ck_assert_msg(strstr(tile_last_error(), cause), "'%s' lacks '%s'", tile_last_error(), cause);
  for (int i = 0; i < 6; i++) ck_assert_float_eq(((float *)sound.c.values)[i], 9);
}

#define EXPECT_REFUSED(change, cause)                                                                        \
  do {                                                                                                       \
    tile_spmm_args args = sound;                                                                             \
    Buffer buffer = sound_buffer;                                                                            \
    change;                                                                                                  \
    expect_error(&args, buffer, TILE_ERR_ARGUMENT, cause);                                                   \
    ck_assert_int_eq(tile_spmm_preprocess(&args, buffer.memory, buffer.bytes), TILE_ERR_ARGUMENT);           \
  } while (0)

START_TEST(bad_descriptions_are_named) {
  sound_make(_i);
  expect_error(NULL, sound_buffer, TILE_ERR_ARGUMENT, "args is a null pointer");
  ck_assert_int_eq(tile_spmm_buffer_size(&sound, NULL), TILE_ERR_ARGUMENT);
  EXPECT_REFUSED(args.a.offsets = NULL, "a.offsets is a null pointer");
  EXPECT_REFUSED(args.a.columns = NULL, "a.columns is a null pointer");
  EXPECT_REFUSED(args.a.values = NULL, "a.values is a null pointer");
  EXPECT_REFUSED(args.b.values = NULL, "b.values is a null pointer");
  EXPECT_REFUSED(args.c.values = NULL, "c.values is a null pointer");
  EXPECT_REFUSED(buffer.memory = NULL, "buffer is a null pointer");
  EXPECT_REFUSED(buffer.bytes--, "buffer is too small");
  EXPECT_REFUSED(args.b.values = (const char *)args.b.values + 1, "b.values is not aligned");
  EXPECT_REFUSED(args.a.nnz = -1, "a.nnz is negative");
  EXPECT_REFUSED(args.c.cols = -2, "c.cols is negative");
  EXPECT_REFUSED(args.a.rows = INT64_MAX, "a.rows is too large");
  EXPECT_REFUSED(args.b.rows = 3, "a has 4 columns, but b has 3 rows");
  EXPECT_REFUSED(args.transpose_b = true, "b, transposed, has 2 rows");
  EXPECT_REFUSED(args.c.rows = 2, "but c has 2 and 2");
  EXPECT_REFUSED(args.b.ld = 1, "b.ld is 1");
  EXPECT_REFUSED(args.b.ld = -2, "b.ld is -2");
  EXPECT_REFUSED(args.c.order = TILE_COL_MAJOR, "c.ld is 2, which is shorter than a column of 3");
  EXPECT_REFUSED(args.c.ld = INT64_MAX / 4, "overflows");
  EXPECT_REFUSED(memset(&args.b.order, 9, 1), "b.order");
  EXPECT_REFUSED(memset(&args.a.dtype, 99, 1), "a.dtype");
  EXPECT_REFUSED(memset(&args.algorithm, 9, 1), "algorithm");
  expect_product(&sound, sound_buffer);
}

START_TEST(bad_patterns_are_named) {
  sound_make(_i);
  EXPECT_REFUSED(args.a.offsets = ARRAY_OF(int32_t, 0, 3, 1, 4), "backwards in row 1");
  EXPECT_REFUSED(args.a.offsets = ARRAY_OF(int32_t, 0, INT32_MAX, INT32_MIN, 4), "backwards");
  EXPECT_REFUSED(args.a.offsets = ARRAY_OF(int32_t, 1, 1, 3, 4), "offsets start at 0");
  EXPECT_REFUSED(args.a.offsets = ARRAY_OF(int32_t, 0, 1, 3, 5), "end at 5, but a.nnz is 4");
  EXPECT_REFUSED(args.a.columns = ARRAY_OF(int32_t, 3, 0, 2, 4), "a.columns[3] is 4");
  EXPECT_REFUSED(args.a.columns = ARRAY_OF(int32_t, -1, 0, 2, 1), "a.columns[0] is -1");
  sound.b.dtype = TILE_F16;
  expect_error(&sound, sound_buffer, TILE_ERR_UNSUPPORTED, "f32, f16, f32");
}

START_TEST(stale_and_foreign_plans_are_refused) {
  sound_make(true);
  tile_spmm_args other = sound;
  other.a.offsets = ARRAY_OF(int32_t, 0, 2, 3, 4);
  expect_error(&other, sound_buffer, TILE_ERR_ARGUMENT, "other offsets");
  expect_error(&sound, buffer_with_plan(&other, 0), TILE_ERR_ARGUMENT, "other offsets");
  other = sound;
  other.a.columns = ARRAY_OF(int32_t, 3, 2, 0, 1);
  expect_error(&other, sound_buffer, TILE_ERR_ARGUMENT, "other columns");
  other.a.rows = other.c.rows = 2;
  other.a.nnz = 3;
  expect_error(&other, sound_buffer, TILE_ERR_ARGUMENT, "another matrix, of 3 x 4");

  other.plan = NULL;
  other.c.values = array_new(c_bytes(&other));
  expect_product(&other, sound_buffer);
  expect_error(&sound, sound_buffer, TILE_ERR_ARGUMENT, "no longer holds a plan");
}

START_TEST(a_damaged_plan_is_refused_or_harmless) {
  sound_make(true);
  void *expected = reference_compute(&sound), *before = array_of(sound.c.values, c_bytes(&sound));
  int refusals = 0;
  for (size_t bit = 0; bit < 8 * sound_buffer.bytes; bit++) {
    expect_ok(tile_spmm_preprocess(&sound, sound_buffer.memory, sound_buffer.bytes));
    ((uint8_t *)sound_buffer.memory)[bit / 8] ^= 1 << bit % 8;
    memcpy(sound.c.values, before, c_bytes(&sound));
    bool is_refused = tile_spmm(&sound, sound_buffer.memory, sound_buffer.bytes) != TILE_OK;
    ck_assert(memcmp(sound.c.values, is_refused ? before : expected, c_bytes(&sound)) == 0);
    refusals += is_refused;
  }
  ck_assert_int_gt(refusals, 0);
}

Suite *test_suite(void) {
  TCase *cases = tcase_create("spmm");
  tcase_set_timeout(cases, 120);
  tcase_add_checked_fixture(cases, NULL, arrays_release);
  tcase_add_loop_test(cases, random_products_match_plain_loops, 0, sizeof targets / sizeof *targets);
  tcase_add_test(cases, rounding_depends_on_neither_threads_nor_preprocessing);
  tcase_add_loop_test(cases, products_in_stages_match_plain_loops, 0, 8);
  tcase_add_loop_test(cases, rounding_depends_on_neither_stages_nor_threads, 0, 3);
  tcase_add_test(cases, a_plan_outlives_all_but_the_pattern);
  tcase_add_loop_test(cases, high_precision_rounds_once, 0, 2);
  tcase_add_test(cases, scalars_keep_their_types);
  tcase_add_test(cases, empty_matrices_need_no_pointers);
  tcase_add_loop_test(cases, bad_descriptions_are_named, 0, 2);
  tcase_add_loop_test(cases, bad_patterns_are_named, 0, 2);
  tcase_add_test(cases, stale_and_foreign_plans_are_refused);
  tcase_add_test(cases, a_damaged_plan_is_refused_or_harmless);
  Suite *suite = suite_create("spmm");
  suite_add_tcase(suite, cases);
  return suite;
}
