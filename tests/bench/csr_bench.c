// C = A B for a CSR matrix A, with libtile_sparse and with MKL, each after its own preparation. Then how
// the library scales: with threads, in planning, and with the size of the matrix.
#include "bench.h"
#include "clock.h"

#include <math.h>
#include <mkl_service.h>
#include <mkl_spblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <tile_sparse.h>

enum { EXPECTED_CALLS = 100000 };

// Rows x columns x N, after the percentage of non-zeros or their number in each row.
static const char *const shapes[] = {
    "10%-2048x512x256",    "30%-2048x512x256",          "10%-512x2048x256",
    "20-100000x100000x64", "20-power-100000x100000x64", NULL,
};

typedef enum { ROWS_BY_CHANCE, ROWS_EQUAL, ROWS_POWER_LAW } Rows;

typedef struct Product {
  tile_spmm_args args;
  void *buffer;
  size_t bytes;
  sparse_matrix_t peer;
} Product;

// ---- Matrices

// Rows are ranked at random, and lengths fall as rank^-0.8: a few rows hold much of the matrix.
static void lengths_choose(Rows rows, int64_t m, int64_t k, double mean, unsigned short *random,
                           int32_t *lengths) {
  double weights = 0;
  for (int64_t i = 0; i < m; i++) weights += pow(i + 1, -0.8);
  for (int64_t i = 0; i < m; i++) {
    double length = rows == ROWS_EQUAL       ? mean
                    : rows == ROWS_POWER_LAW ? mean * m * pow(i + 1, -0.8) / weights
                                             : 0;
    for (int64_t j = 0; rows == ROWS_BY_CHANCE && j < k; j++) length += erand48(random) * k < mean;
    int64_t place = nrand48(random) % (i + 1);
    lengths[i] = lengths[place];
    lengths[place] = fmin(round(length), k);
  }
}

static int compare_columns(const void *a, const void *b) {
  return *(const int32_t *)a - *(const int32_t *)b;
}

// Each row's columns are distinct and sorted.
static tile_csr_matrix matrix_make(Case *c, Rows rows, int64_t m, int64_t k, double mean) {
  unsigned short random[3] = {1, 2, 3};
  int32_t *offsets = case_allocate(c, (m + 1) * sizeof *offsets);
  lengths_choose(rows, m, k, mean, random, offsets + 1);
  for (int64_t i = 0; i < m; i++)
    if (__builtin_add_overflow(offsets[i], offsets[i + 1], &offsets[i + 1])) die("the matrix is too large");

  int32_t *columns = case_allocate(c, offsets[m] * sizeof *columns),
          *deck = case_allocate(c, k * sizeof *deck);
  for (int32_t j = 0; j < k; j++) deck[j] = j;
  for (int64_t i = 0; i < m; i++) {
    int32_t *row = columns + offsets[i], length = offsets[i + 1] - offsets[i];
    for (int32_t j = 0; j < length; j++) {
      int64_t drawn = j + nrand48(random) % (k - j);
      row[j] = deck[drawn];
      deck[drawn] = deck[j];
      deck[j] = row[j];
    }
    qsort(row, length, sizeof *row, compare_columns);
  }
  return (tile_csr_matrix){m, k, offsets[m], offsets, columns, case_random_floats(c, offsets[m]), TILE_F32};
}

static void reference_compute(Case *c, const tile_spmm_args *args) {
  const tile_csr_matrix *a = &args->a;
  const float *values = a->values, *b = args->b.values;
  int64_t n = args->c.cols;
  for (int64_t i = 0; i < a->rows; i++)
    for (int64_t p = a->offsets[i]; p < a->offsets[i + 1]; p++)
      for (int64_t j = 0; j < n; j++) c->expected[i * n + j] += (double)values[p] * b[a->columns[p] * n + j];
}

// ---- Contenders

static void run_planning(void *state) {
  Product *p = state;
  tile_check(tile_spmm_preprocess(&p->args, p->buffer, p->bytes));
}

static void run_ours(void *state) {
  const Product *p = state;
  tile_check(tile_spmm(&p->args, p->buffer, p->bytes));
}

// The case's output and expected values become this product's.
static Product *product_make(Case *c, Rows rows, int64_t m, int64_t k, int64_t n, double mean) {
  Product *p = case_allocate(c, sizeof *p);
  p->args.a = matrix_make(c, rows, m, k, mean);
  p->args.b = (tile_dense_input){k, n, .values = case_random_floats(c, k * n)};
  p->args.c = (tile_dense_output){m, n, .values = case_output(c, m * n, 1e-4)};
  tile_check(tile_spmm_buffer_size(&p->args, &p->bytes));
  p->buffer = case_allocate(c, p->bytes);
  run_planning(p);
  reference_compute(c, &p->args);
  c->operations = 2.0 * p->args.a.nnz * n;
  return p;
}

static const struct matrix_descr general = {.type = SPARSE_MATRIX_TYPE_GENERAL};

static void mkl_check(sparse_status_t status) {
  if (status != SPARSE_STATUS_SUCCESS) die("MKL failed with status %d", status);
}

static void run_mkl(void *state) {
  const Product *p = state;
  int n = p->args.c.cols;
  mkl_check(mkl_sparse_s_mm(SPARSE_OPERATION_NON_TRANSPOSE, 1, p->peer, general, SPARSE_LAYOUT_ROW_MAJOR,
                            p->args.b.values, n, n, 0, p->args.c.values, n));
}

static void mkl_release(void *peer) {
  mkl_sparse_destroy(peer);
}

static void mkl_enter(Case *c, Product *p) {
  const tile_csr_matrix *a = &p->args.a;
  int32_t *offsets = (int32_t *)a->offsets;
  mkl_set_num_threads(c->threads);
  mkl_check(mkl_sparse_s_create_csr(&p->peer, SPARSE_INDEX_BASE_ZERO, a->rows, a->cols, offsets, offsets + 1,
                                    (int32_t *)a->columns, (float *)a->values));
  case_defer(c, mkl_release, p->peer);
  mkl_check(mkl_sparse_set_mm_hint(p->peer, SPARSE_OPERATION_NON_TRANSPOSE, general, SPARSE_LAYOUT_ROW_MAJOR,
                                   p->args.c.cols, EXPECTED_CALLS));
  mkl_check(mkl_sparse_set_memory_hint(p->peer, SPARSE_MEMORY_AGGRESSIVE));
  mkl_check(mkl_sparse_optimize(p->peer));
  case_add(c, (Contender){ROLE_PEER, "MKL", "mkl_sparse_s_mm, optimized", p, .run = run_mkl});
}

static bool prepare(Case *c, const char *shape) {
  static const char *const kinds[] = {
      [ROWS_BY_CHANCE] = "%-", [ROWS_EQUAL] = "-", [ROWS_POWER_LAW] = "-power-"};
  char *rest;
  double amount = strtod(shape, &rest);
  for (Rows rows = 0; amount > 0 && rows <= ROWS_POWER_LAW; rows++) {
    int64_t sizes[3];
    if (!shape_parse(rest, kinds[rows], 3, sizes)) continue;
    Product *p = product_make(c, rows, sizes[0], sizes[1], sizes[2],
                              rows == ROWS_BY_CHANCE ? amount / 100 * sizes[1] : amount);
    case_add(c, (Contender){ROLE_OURS, "tilec", .state = p, .run = run_ours});
    mkl_enter(c, p);
    return true;
  }
  return false;
}

// ---- Scaling

static double time_on_threads(void *state, int calls, int threads) {
  tile_check(tile_set_threads(threads));
  run_ours(state);
  double start = clock_seconds();
  for (int i = 0; i < calls; i++) run_ours(state);
  return clock_seconds() - start;
}

static double time_on_one(void *state, int calls) {
  return time_on_threads(state, calls, 1);
}

static double time_on_two(void *state, int calls) {
  return time_on_threads(state, calls, 2);
}

// The second contender's time over that of the first, which is the case's latest product. Ends the case.
static void ratio_print(Case *c, const char *title, Contender first, Contender second, double seconds) {
  if (case_count_wrong(c, &first)) die("wrong outputs in: %s", title);
  case_add(c, first);
  case_add(c, second);
  Measurement measurements[2];
  case_measure(c, seconds, measurements);
  Quartiles ratio = measurements[1].ratio;
  figure_report(title, "%.2f (%.2f–%.2f)", ratio.median, ratio.lower, ratio.upper);
  case_finish(c);
}

static void conclude(double seconds) {
  Case c = {0};
  Product *p = product_make(&c, ROWS_POWER_LAW, 4096, 2048, 64, 20);
  ratio_print(&c, "speed on two threads over one, 20-power-4096x2048x64",
              (Contender){.name = "two threads", .state = p, run_ours, time_on_two},
              (Contender){.name = "one thread", .state = p, run_ours, time_on_one}, seconds);

  tile_check(tile_set_threads(1));
  c = (Case){0};
  p = product_make(&c, ROWS_POWER_LAW, 4096, 2048, 64, 20);
  ratio_print(&c, "time of planning over one product, 20-power-4096x2048x64",
              (Contender){.name = "product", .state = p, run_ours},
              (Contender){.name = "planning", .state = p, run_planning}, seconds);

  c = (Case){0};
  Product *large = product_make(&c, ROWS_POWER_LAW, 400000, 40000, 64, 20);
  p = product_make(&c, ROWS_POWER_LAW, 40000, 40000, 64, 20);
  figure_report("non-zeros of 20-power-400000x40000x64 over 20-power-40000x40000x64", "%.2f",
                (double)large->args.a.nnz / p->args.a.nnz);
  figure_report("buffer, likewise", "%.2f", (double)large->bytes / p->bytes);
  ratio_print(&c, "time, likewise", (Contender){.name = "small", .state = p, run_ours},
              (Contender){.name = "large", .state = large, run_ours}, seconds);
}

static const char *peer_version(void) {
  static char version[200];
  mkl_get_version_string(version, sizeof version);
  return version;
}

const Family family = {"CSR times dense (rows x columns x N)", shapes, .prepare = prepare,
                       .sole_peer = peer_version, .conclude = conclude};
