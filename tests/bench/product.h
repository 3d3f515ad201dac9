// A dense product, and each library's ways to compute it. Every way is a contender of its own, so the heats
// pick a library's best. Each library has a file to itself, since their headers cannot meet.
#pragma once

#include "bench.h"

#include <dnnl_types.h>

// C = A B, all row-major and with nothing packed ahead. With bytes, B is stored transposed.
typedef struct Product {
  int64_t m, n, k;
  void *a, *b, *c;
} Product;

// Generators of small kernels take one thread and do not block for the caches.
static inline bool product_is_small(const Product *p) {
  return (double)p->m * p->n * p->k <= 256 * 256 * 256;
}

// ---- product.c

// Reads "MxNxK" and allocates the output. Null if the shape is not of that form.
Product *product_create(Case *c, const char *shape, double tolerance);
// Sets the expected output from a product of f32 matrices.
void product_expect_f32(Case *c, const Product *p);
void peak_enter(Case *c);

void openblas_enter_f32(Case *c, Product *p);
void onednn_enter_f32(Case *c, Product *p);
// The matmul primitive. Enters nothing if this processor has none for those types.
void onednn_enter_product(Case *c, const Product *p, const char *name, dnnl_data_type_t a_type,
                          dnnl_data_type_t b_type, dnnl_format_tag_t b_order);

// ---- tuned.c

// Tunes a kernel of dsl-examples if the case asks for that, and enters it if it has a record for this shape.
void tuned_enter(Case *c, const Product *p, const char *example, const char *kernel);

// ---- mkl.c

const char *mkl_version(void);
void mkl_enter_f32(Case *c, Product *p);
void mkl_enter_bf16(Case *c, Product *p);
void mkl_enter_u8i8(Case *c, Product *p);

// ---- blis.c and xsmm.c

const char *blis_version(void);
void blis_enter_f32(Case *c, Product *p);
const char *xsmm_version(void);
void xsmm_enter_f32(Case *c, const Product *p);
