// What the families of dense products share, with the two libraries that every family links.
#include "product.h"

#include "onednn.h"
#include "peak.h"

#include <cblas.h>

Product *product_create(Case *c, const char *shape, double tolerance) {
  int64_t sizes[3];
  if (!shape_parse(shape, "", 3, sizes)) return NULL;
  Product *p = case_allocate(c, sizeof *p);
  *p = (Product){sizes[0], sizes[1], sizes[2], .c = case_output(c, sizes[0] * sizes[1], tolerance)};
  c->operations = 2.0 * p->m * p->n * p->k;
  return p;
}

void product_expect_f32(Case *c, const Product *p) {
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p->m, p->n, p->k, 1,
              case_widen(c, p->a, p->m * p->k), p->k, case_widen(c, p->b, p->k * p->n), p->n, 0, c->expected,
              p->n);
}

// ---- The peak, which drifts like everything else and so takes its turn in each round

static double time_at_peak(void *state, int calls) {
  const Case *c = state;
  return calls * c->operations / peak_operations_per_second(c->threads);
}

void peak_enter(Case *c) {
  case_add(c, (Contender){ROLE_PEAK, "FMA peak", .state = c, .time = time_at_peak});
}

// ---- OpenBLAS

static void run_openblas_gemm(void *state) {
  const Product *p = state;
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p->m, p->n, p->k, 1, p->a, p->k, p->b, p->n, 0, p->c,
              p->n);
}

static void run_openblas_gemv(void *state) {
  const Product *p = state;
  cblas_sgemv(CblasRowMajor, CblasTrans, p->k, p->n, 1, p->b, p->n, p->a, 1, 0, p->c, 1);
}

void openblas_enter_f32(Case *c, Product *p) {
  const char *core = openblas_get_corename();
  case_add(c, (Contender){ROLE_PEER, "OpenBLAS", core, p, .run = run_openblas_gemm});
  if (p->m == 1) case_add(c, (Contender){ROLE_PEER, "OpenBLAS gemv", core, p, .run = run_openblas_gemv});
}

// ---- oneDNN

void onednn_enter_product(Case *c, const Product *p, const char *name, dnnl_data_type_t a_type,
                          dnnl_data_type_t b_type, dnnl_format_tag_t b_order) {
  Onednn *onednn = onednn_create(c);
  dnnl_data_type_t c_type = b_type == dnnl_s8 ? dnnl_s32 : dnnl_f32;
  OnednnArgument arguments[] = {
      {DNNL_ARG_SRC, onednn_layout(onednn, a_type, dnnl_ab, (dnnl_dims_t){p->m, p->k}), p->a},
      {DNNL_ARG_WEIGHTS, onednn_layout(onednn, b_type, b_order, (dnnl_dims_t){p->k, p->n}), p->b},
      {DNNL_ARG_DST, onednn_layout(onednn, c_type, dnnl_ab, (dnnl_dims_t){p->m, p->n}), p->c},
      {0},
  };
  dnnl_primitive_desc_t matmul;
  dnnl_status_t status = dnnl_matmul_primitive_desc_create(
      &matmul, onednn->engine, arguments[0].layout, arguments[1].layout, NULL, arguments[2].layout, NULL);
  if (status == dnnl_unimplemented) return;
  onednn_check(status);
  onednn_append(onednn, matmul, arguments);
  onednn_enter(onednn, ROLE_PEER, name);
}

static void run_onednn_sgemm(void *state) {
  const Product *p = state;
  onednn_check(dnnl_sgemm('N', 'N', p->m, p->n, p->k, 1, p->a, p->k, p->b, p->n, 0, p->c, p->n));
}

void onednn_enter_f32(Case *c, Product *p) {
  case_add(c, (Contender){ROLE_PEER, "oneDNN sgemm", onednn_instruction_set(), p, .run = run_onednn_sgemm});
  onednn_enter_product(c, p, "oneDNN matmul", dnnl_f32, dnnl_f32, dnnl_ab);
}
