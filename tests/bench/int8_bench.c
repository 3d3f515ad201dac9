// C = A B' with unsigned by signed bytes over their full range, where some libraries saturate.
#include "matmul_u8i8.h"
#include "onednn.h"
#include "product.h"

#include <cblas.h>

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

// Sums of products of bytes are exact in f64.
static void reference_compute(Case *c, const Product *p) {
  double *a = case_allocate(c, p->m * p->k * sizeof *a);
  double *b = case_allocate(c, p->n * p->k * sizeof *b);
  for (int64_t i = 0; i < p->m * p->k; i++) a[i] = ((const uint8_t *)p->a)[i];
  for (int64_t i = 0; i < p->n * p->k; i++) b[i] = ((const int8_t *)p->b)[i];
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, p->m, p->n, p->k, 1, a, p->k, b, p->k, 0, c->expected,
              p->n);
}

static bool prepare(Case *c, const char *shape) {
  Product *p = product_create(c, shape, 0);
  if (!p) return false;
  p->a = case_random_bytes(c, p->m * p->k);
  p->b = case_random_bytes(c, p->n * p->k);
  reference_compute(c, p);

  case_add(c, (Contender){ROLE_OURS, "tilec", .state = p, .run = run_ours});
  tuned_enter(c, p, "matmul_u8i8.tile", "matmul_u8i8");
  case_add(c, (Contender){ROLE_PEER, "oneDNN gemm", onednn_instruction_set(), p, .run = run_gemm});
  onednn_enter_product(c, p, "oneDNN matmul", dnnl_u8, dnnl_s8, dnnl_ba);
  mkl_enter_u8i8(c, p);
  return true;
}

const Family family = {"u8 by i8 GEMM (M x N x K)", matrix_product_shapes, .prepare = prepare,
                       .more_peers = mkl_version};
