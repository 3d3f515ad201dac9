// C = A B with bf16 factors and f32 sums. Where the processor has no bf16 arithmetic, a library's best is
// often its f32 product, so those compete too, on copies that are widened outside the timing.
#include "matmul.h"
#include "product.h"

#include <string.h>

static void run_ours(void *state) {
  const Product *p = state;
  tile_check(matmul_bf16(p->m, p->n, p->k, p->a, p->b, p->c));
}

// Also cuts `wide` to the same values.
static uint16_t *narrowed(Case *c, float *wide, size_t count) {
  uint16_t *narrow = case_allocate(c, count * sizeof *narrow);
  for (size_t i = 0; i < count; i++) {
    uint32_t bits;
    memcpy(&bits, &wide[i], sizeof bits);
    narrow[i] = bits >> 16;
    bits &= 0xFFFF0000;
    memcpy(&wide[i], &bits, sizeof bits);
  }
  return narrow;
}

static bool prepare(Case *c, const char *shape) {
  Product *wide = product_create(c, shape, 2e-5);
  if (!wide) return false;
  Product *p = case_allocate(c, sizeof *p);
  *p = *wide;
  wide->a = case_random_floats(c, p->m * p->k);
  wide->b = case_random_floats(c, p->k * p->n);
  p->a = narrowed(c, wide->a, p->m * p->k);
  p->b = narrowed(c, wide->b, p->k * p->n);
  product_expect_f32(c, wide);

  case_add(c, (Contender){ROLE_OURS, "tilec", .state = p, .run = run_ours});
  tuned_enter(c, p, "matmul.tile", "matmul_bf16");
  onednn_enter_product(c, p, "oneDNN bf16", dnnl_bf16, dnnl_bf16, dnnl_ab);
  mkl_enter_bf16(c, p);
  onednn_enter_f32(c, wide);
  mkl_enter_f32(c, wide);
  return true;
}

const Family family = {"bf16 GEMM with f32 sums (M x N x K)", matrix_product_shapes, prepare,
                       .more_peers = mkl_version};
