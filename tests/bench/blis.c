// BLIS as a contender, through its own interface: the BLAS names in this program are OpenBLAS's.
#include "product.h"

#include <blis.h>
#include <stdio.h>
#include <stdlib.h>

static const float one = 1, zero = 0;

// BLIS counts a processor's AVX-512 units from its name, and falls back to AVX2 when a virtual machine hides
// that.
__attribute__((constructor)) static void kernels_choose(void) {
#ifdef __AVX512DQ__
  setenv("BLIS_ARCH_TYPE", "skx", false);
#endif
}

const char *blis_version(void) {
  static char text[64];
  snprintf(text, sizeof text, "BLIS %s", bli_info_get_version_str());
  return text;
}

static void run_gemm(void *state) {
  const Product *p = state;
  bli_sgemm(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, p->m, p->n, p->k, &one, p->a, p->k, 1, p->b, p->n, 1, &zero,
            p->c, p->n, 1);
}

static void run_gemv(void *state) {
  const Product *p = state;
  bli_sgemv(BLIS_TRANSPOSE, BLIS_NO_CONJUGATE, p->k, p->n, &one, p->b, p->n, 1, p->a, 1, &zero, p->c, 1);
}

void blis_enter_f32(Case *c, Product *p) {
  bli_thread_set_num_threads(c->threads);
  const char *core = bli_arch_string(bli_arch_query_id());
  case_add(c, (Contender){ROLE_PEER, "BLIS", core, p, .run = run_gemm});
  if (p->m == 1) case_add(c, (Contender){ROLE_PEER, "BLIS gemv", core, p, .run = run_gemv});
}
