// Table types against tilec's own alternatives: weights in fp8 against the same values in f32, and an inlined
// posit against the same posit through the C library of dsl-examples.
#include "bench.h"
#include "matmul.h"
#include "matmul_fp8.h"
#include "posit.h"

#include <cblas.h>
#include <math.h>

typedef struct Product {
  int64_t m, n, k;
  void *a;
  uint8_t *b;
  float *wide_b, *c;
} Product;

static void run_fp8(void *state) {
  const Product *p = state;
  tile_check(matmul_fp8(p->m, p->n, p->k, p->a, p->b, p->c));
}

static void run_f32(void *state) {
  const Product *p = state;
  tile_check(matmul(p->m, p->n, p->k, p->a, p->wide_b, p->c));
}

static void run_inlined(void *state) {
  const Product *p = state;
  tile_check(posit8_inlined(p->m, p->n, p->k, p->a, p->b, p->c));
}

static void run_library(void *state) {
  const Product *p = state;
  tile_check(posit8_library(p->m, p->n, p->k, p->a, p->b, p->c));
}

// Every finite code is used, subnormal ones too.
static void prepare_fp8(Case *c, Product *p) {
  p->a = case_random_floats(c, p->m * p->k);
  p->wide_b = case_allocate(c, p->k * p->n * sizeof(float));
  for (int64_t i = 0; i < p->k * p->n; i++) {
    p->b[i] -= (p->b[i] & 0x7F) == 0x7F;
    int exponent = p->b[i] >> 3 & 15;
    float magnitude = ldexpf((float)((p->b[i] & 7) + (exponent ? 8 : 0)), (exponent ? exponent : 1) - 10);
    p->wide_b[i] = p->b[i] & 0x80 ? -magnitude : magnitude;
  }
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p->m, p->n, p->k, 1,
              case_widen(c, p->a, p->m * p->k), p->k, case_widen(c, p->wide_b, p->k * p->n), p->n, 0,
              c->expected, p->n);
  case_add(c, (Contender){ROLE_OURS, "tilec", .state = p, .run = run_fp8});
  case_add(c, (Contender){ROLE_PEER, "tilec", "f32 weights", p, .run = run_f32});
}

static uint8_t *posits_random(Case *c, int64_t count) {
  const float *values = case_random_floats(c, count);
  uint8_t *codes = case_allocate(c, count);
  for (int64_t i = 0; i < count; i++) codes[i] = p8_from_double(values[i]);
  return codes;
}

// Both round after every multiplication and addition.
static void prepare_posit(Case *c, Product *p) {
  const uint8_t *a = p->a = posits_random(c, p->m * p->k);
  p->b = posits_random(c, p->k * p->n);
  for (int64_t i = 0; i < p->m * p->n; i++) {
    uint8_t sum = 0;
    for (int64_t k = 0; k < p->k; k++)
      sum = p8_add(sum, p8_mul(a[i / p->n * p->k + k], p->b[k * p->n + i % p->n]));
    c->expected[i] = p8_to_float(sum);
  }
  case_add(c, (Contender){ROLE_OURS, "tilec", .state = p, .run = run_inlined});
  case_add(c, (Contender){ROLE_PEER, "tilec", "extern", p, .run = run_library});
}

static bool prepare(Case *c, const char *shape) {
  int64_t sizes[3];
  bool is_fp8 = shape_parse(shape, "fp8-", 3, sizes);
  if (!is_fp8 && !shape_parse(shape, "posit8-", 3, sizes)) return false;
  int64_t m = sizes[0], n = sizes[1], k = sizes[2];
  Product *p = case_allocate(c, sizeof *p);
  *p = (Product){m, n, k, .b = case_random_bytes(c, k * n)};
  p->c = case_output(c, m * n, 2e-5);
  c->operations = 2.0 * m * n * k;
  (is_fp8 ? prepare_fp8 : prepare_posit)(c, p);
  return true;
}

static const char *const shapes[] = {"fp8-1024x1024x1024", "posit8-64x128x128", NULL};

static const char *peer_name(void) {
  return "tilec with f32 weights, and tilec calling a C library";
}

const Family family = {"Table datatypes (M x N x K)", shapes, .prepare = prepare, .sole_peer = peer_name};
