// C = A B in f32, all row-major. Nobody packs anything ahead.
#include "matmul.h"
#include "product.h"

#include <stdio.h>

static void run_ours(void *state) {
  const Product *p = state;
  tile_check(matmul(p->m, p->n, p->k, p->a, p->b, p->c));
}

static bool prepare(Case *c, const char *shape) {
  Product *p = product_create(c, shape, 2e-5);
  if (!p) return false;
  p->a = case_random_floats(c, p->m * p->k);
  p->b = case_random_floats(c, p->k * p->n);
  product_expect_f32(c, p);

  case_add(c, (Contender){ROLE_OURS, "tilec", .state = p, .run = run_ours});
  tuned_enter(c, p, "matmul.tile", "matmul");
  if (p->m >= 1024 && p->n >= 1024 && p->k >= 1024) peak_enter(c);
  onednn_enter_f32(c, p);
  openblas_enter_f32(c, p);
  blis_enter_f32(c, p);
  mkl_enter_f32(c, p);
  xsmm_enter_f32(c, p);
  return true;
}

static const char *more_peers(void) {
  static char text[512];
  snprintf(text, sizeof text, "%s, %s, %s", blis_version(), xsmm_version(), mkl_version());
  return text;
}

const Family family = {"f32 GEMM (M x N x K)", matrix_product_shapes, prepare, .uses_openblas = true,
                       .more_peers = more_peers};
