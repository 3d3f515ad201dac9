// C = A B' with unsigned by signed bytes over their full range, where some libraries saturate.
#include "bench.h"
#include "matmul_u8i8.h"
#include "onednn.h"

#include <cblas.h>

typedef struct Product {
  int64_t m, n, k;
  uint8_t *a;
  int8_t *b;
  int32_t *c;
} Product;

static void run_ours(void *state) {
  const Product *p = state;
  tile_check(matmul_u8i8(p->m, p->n, p->k, p->a, p->b, p->c));
}

static void run_gemm(void *state) {
  const Product *p = state;
  const int32_t offset = 0;
  onednn_check(dnnl_gemm_u8s8s32('N', 'T', 'F', p->m, p->n, p->k, 1, p->a, p->k, 0, p->b, p->k, 0, 0, p->c,
                                 p->n, &offset));
}

static void primitive_enter(Case *c, const Product *p) {
  Onednn *onednn = onednn_create(c);
  OnednnArgument arguments[] = {
      {DNNL_ARG_SRC, onednn_layout(onednn, dnnl_u8, dnnl_ab, (dnnl_dims_t){p->m, p->k}), p->a},
      {DNNL_ARG_WEIGHTS, onednn_layout(onednn, dnnl_s8, dnnl_ba, (dnnl_dims_t){p->k, p->n}), p->b},
      {DNNL_ARG_DST, onednn_layout(onednn, dnnl_s32, dnnl_ab, (dnnl_dims_t){p->m, p->n}), p->c},
      {0},
  };
  onednn_append_matmul(onednn, NULL, arguments);
  onednn_enter(onednn, ROLE_PEER, "oneDNN matmul");
}

// Sums of products of bytes are exact in f64.
static void reference_compute(Case *c, const Product *p) {
  double *a = case_allocate(c, p->m * p->k * sizeof *a);
  double *b = case_allocate(c, p->n * p->k * sizeof *b);
  for (int64_t i = 0; i < p->m * p->k; i++) a[i] = p->a[i];
  for (int64_t i = 0; i < p->n * p->k; i++) b[i] = p->b[i];
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, p->m, p->n, p->k, 1, a, p->k, b, p->k, 0, c->expected,
              p->n);
}

static bool prepare(Case *c, const char *shape) {
  int64_t sizes[3];
  if (!shape_parse(shape, "", 3, sizes)) return false;
  int64_t m = sizes[0], n = sizes[1], k = sizes[2];
  Product *p = case_allocate(c, sizeof *p);
  *p = (Product){m, n, k, .a = case_random_bytes(c, m * k)};
  p->b = case_random_bytes(c, n * k);
  p->c = case_output(c, m * n, 0);
  c->operations = 2.0 * m * n * k;
  reference_compute(c, p);

  case_add(c, (Contender){ROLE_OURS, "tilec", .state = p, .run = run_ours});
  case_add(c, (Contender){ROLE_PEER, "oneDNN gemm", onednn_instruction_set(), p, .run = run_gemm});
  primitive_enter(c, p);
  return true;
}

const Family family = {"u8 by i8 GEMM (M x N x K)", matrix_product_shapes, .prepare = prepare};
