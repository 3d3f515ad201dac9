// LIBXSMM as a contender. Its kernel is generated for the shape once, outside the timing.
#include "product.h"

#include <libxsmm.h>
#include <sched.h>

// The archive was built for a glibc that still had this function.
int thread_yield(void) __asm__("pthread_yield");
int thread_yield(void) {
  return sched_yield();
}

typedef struct Generated {
  const Product *product;
  libxsmm_smmfunction kernel;
} Generated;

const char *xsmm_version(void) {
  return "LIBXSMM " LIBXSMM_VERSION;
}

// Its matrices are column-major, so it computes C' = B' A'.
static void run_generated(void *state) {
  const Generated *g = state;
  g->kernel(g->product->b, g->product->a, g->product->c);
}

void xsmm_enter_f32(Case *c, const Product *p) {
  if (!product_is_small(p)) return;
  const float alpha = 1, beta = 0;
  const int flags = LIBXSMM_GEMM_FLAG_NONE, prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
  Generated *g = case_allocate(c, sizeof *g);
  *g = (Generated){p,
                   libxsmm_smmdispatch(p->n, p->m, p->k, NULL, NULL, NULL, &alpha, &beta, &flags, &prefetch)};
  if (g->kernel)
    case_add(c, (Contender){ROLE_PEER, "LIBXSMM", libxsmm_get_target_arch(), g, .run = run_generated});
}
