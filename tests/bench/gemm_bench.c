// C = A B in f32, all row-major. Nobody packs anything ahead.
#include "bench.h"
#include "matmul.h"
#include "onednn.h"

#include <cblas.h>

typedef struct Product {
  int64_t m, n, k;
  float *a, *b, *c;
} Product;

static void run_ours(void *state) {
  const Product *p = state;
  tile_check(matmul(p->m, p->n, p->k, p->a, p->b, p->c));
}

static void run_openblas(void *state) {
  const Product *p = state;
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p->m, p->n, p->k, 1, p->a, p->k, p->b, p->n, 0, p->c,
              p->n);
}

static void run_sgemm(void *state) {
  const Product *p = state;
  onednn_check(dnnl_sgemm('N', 'N', p->m, p->n, p->k, 1, p->a, p->k, p->b, p->n, 0, p->c, p->n));
}

static void primitive_enter(Case *c, const Product *p) {
  Onednn *onednn = onednn_create(c);
  OnednnArgument arguments[] = {
      {DNNL_ARG_SRC, onednn_layout(onednn, dnnl_f32, dnnl_ab, (dnnl_dims_t){p->m, p->k}), p->a},
      {DNNL_ARG_WEIGHTS, onednn_layout(onednn, dnnl_f32, dnnl_ab, (dnnl_dims_t){p->k, p->n}), p->b},
      {DNNL_ARG_DST, onednn_layout(onednn, dnnl_f32, dnnl_ab, (dnnl_dims_t){p->m, p->n}), p->c},
      {0},
  };
  onednn_append_matmul(onednn, NULL, arguments);
  onednn_enter(onednn, ROLE_PEER, "oneDNN matmul");
}

static bool prepare(Case *c, const char *shape) {
  int64_t sizes[3];
  if (!shape_parse(shape, "", 3, sizes)) return false;
  int64_t m = sizes[0], n = sizes[1], k = sizes[2];
  Product *p = case_allocate(c, sizeof *p);
  *p = (Product){m, n, k, .a = case_random_floats(c, m * k)};
  p->b = case_random_floats(c, k * n);
  p->c = case_output(c, m * n, 2e-5);
  c->operations = 2.0 * m * n * k;
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, case_widen(c, p->a, m * k), k,
              case_widen(c, p->b, k * n), n, 0, c->expected, n);

  case_add(c, (Contender){ROLE_OURS, "tilec", .state = p, .run = run_ours});
  case_add(c, (Contender){ROLE_PEER, "OpenBLAS", openblas_get_corename(), p, .run = run_openblas});
  case_add(c, (Contender){ROLE_PEER, "oneDNN sgemm", onednn_instruction_set(), p, .run = run_sgemm});
  primitive_enter(c, p);
  return true;
}

const Family family = {"f32 GEMM (M x N x K)", matrix_product_shapes, prepare, .uses_openblas = true};
