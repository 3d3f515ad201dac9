// C = A B with a packed 2:4 A, against dense products of the same A. Libraries pack only their right operand,
// so two peers compute C' = B' A' with A packed there; transposing B and C for them is not timed.
#include "bench.h"
#include "clock.h"
#include "dense_weights.h"
#include "matmul_2of4_packed.h"
#include "onednn.h"

#include <cblas.h>
#include <string.h>

enum { THIN = 16 }; // the most columns for which the thin instances are used

typedef struct Product {
  int64_t m, n, k;
  size_t width; // of an element of A or B
  void *values, *a, *b, *c;
  uint8_t *codes;
  void *bt, *ct;
} Product;

// One of our kernels with its block.
typedef struct Packed {
  const Product *product;
  const void *block;
} Packed;

#define RUNNER(kernel, b, c)                                                                                 \
  static void run_##kernel(void *state) {                                                                    \
    const Product *p = ((const Packed *)state)->product;                                                     \
    tile_check(kernel(p->m, p->n, p->k, ((const Packed *)state)->block, p->b, p->c));                        \
  }
RUNNER(matmul_2of4_packed, b, c)
RUNNER(matmul_2of4_packed_i8, b, c)
RUNNER(matmul_2of4_thin, b, c)
RUNNER(matmul_2of4_thin_i8, b, c)
RUNNER(dense_left, b, c)
RUNNER(dense_left_i8, b, c)
RUNNER(dense_right, bt, ct)
RUNNER(dense_right_i8, bt, ct)

static Packed *packed_new(Case *c, const Product *p, const void *block) {
  Packed *packed = case_allocate(c, sizeof *packed);
  *packed = (Packed){p, block};
  return packed;
}

#define PACKED_CONTENDER(role, name, kernel, ...)                                                            \
  __extension__({                                                                                            \
    void *block = case_allocate(c, kernel##_packed_bytes(p->m, p->k));                                       \
    tile_check(kernel##_pack(p->m, p->k, __VA_ARGS__, block));                                               \
    (Contender){role, name, #kernel, packed_new(c, p, block), .run = run_##kernel};                          \
  })

static void transpose(void *to, const void *from, int64_t rows, int64_t columns, size_t width) {
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++)
      memcpy((char *)to + (j * rows + i) * width, (const char *)from + (i * columns + j) * width, width);
}

// A contender that writes C'.
typedef struct Turned {
  const Product *product;
  Contender inner;
} Turned;

static void turned_run(void *state) {
  const Turned *turned = state;
  const Product *p = turned->product;
  memset(p->ct, 0xff, p->m * p->n * sizeof(float));
  turned->inner.run(turned->inner.state);
  transpose(p->c, p->ct, p->n, p->m, sizeof(float));
}

static double turned_time(void *state, int calls) {
  const Turned *turned = state;
  double start = clock_seconds();
  for (int i = 0; i < calls; i++) turned->inner.run(turned->inner.state);
  return clock_seconds() - start;
}

static void turned_add(Case *c, const Product *p, Contender inner) {
  Turned *turned = case_allocate(c, sizeof *turned);
  *turned = (Turned){p, inner};
  case_add(c, (Contender){ROLE_PEER, inner.name, inner.kernel, turned, turned_run, .time = turned_time});
}

static void run_onednn_gemm(void *state) {
  const Product *p = state;
  const int32_t offset = 0;
  onednn_check(p->width == 1
                   ? dnnl_gemm_s8s8s32('N', 'N', 'F', p->m, p->n, p->k, 1, p->a, p->k, 0, p->b, p->n, 0, 0,
                                       p->c, p->n, &offset)
                   : dnnl_sgemm('N', 'N', p->m, p->n, p->k, 1, p->a, p->k, p->b, p->n, 0, p->c, p->n));
}

static void run_openblas(void *state) {
  const Product *p = state;
  if (p->n == 1)
    cblas_sgemv(CblasRowMajor, CblasNoTrans, p->m, p->k, 1, p->a, p->k, p->b, 1, 0, p->c, 1);
  else
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p->m, p->n, p->k, 1, p->a, p->k, p->b, p->n, 0,
                p->c, p->n);
}

// The primitive chooses its weights' layout, and they are reordered into it once.
static void primitive_add(Case *c, const Product *p) {
  dnnl_data_type_t factor = p->width == 1 ? dnnl_s8 : dnnl_f32, sum = p->width == 1 ? dnnl_s32 : dnnl_f32;
  Onednn *onednn = onednn_create(c), *packer = onednn_create(c);
  dnnl_memory_desc_t source = onednn_layout(onednn, factor, dnnl_ab, (dnnl_dims_t){p->n, p->k});
  dnnl_memory_desc_t given = onednn_layout(onednn, factor, dnnl_ba, (dnnl_dims_t){p->k, p->m});
  dnnl_memory_desc_t any = onednn_layout(onednn, factor, dnnl_format_tag_any, (dnnl_dims_t){p->k, p->m});
  dnnl_memory_desc_t result = onednn_layout(onednn, sum, dnnl_ab, (dnnl_dims_t){p->n, p->m});
  dnnl_primitive_desc_t matmul, reorder;
  onednn_check(dnnl_matmul_primitive_desc_create(&matmul, onednn->engine, source, any, NULL, result, NULL));
  const_dnnl_memory_desc_t chosen = dnnl_primitive_desc_query_md(matmul, dnnl_query_weights_md, 0);
  void *weights = case_allocate(c, dnnl_memory_desc_get_size(chosen));
  onednn_check(
      dnnl_reorder_primitive_desc_create(&reorder, given, packer->engine, chosen, packer->engine, NULL));
  onednn_append(packer, reorder,
                (OnednnArgument[]){{DNNL_ARG_SRC, given, p->a}, {DNNL_ARG_DST, chosen, weights}, {0}});
  onednn_run(packer);
  onednn_append(onednn, matmul,
                (OnednnArgument[]){{DNNL_ARG_SRC, source, p->bt},
                                   {DNNL_ARG_WEIGHTS, chosen, weights},
                                   {DNNL_ARG_DST, result, p->ct},
                                   {0}});
  turned_add(c, p,
             (Contender){ROLE_PEER, "oneDNN matmul, packed", onednn->kernels, onednn, .run = onednn_run});
}

static void *random_elements(Case *c, size_t width, size_t count) {
  return width == 1 ? case_random_bytes(c, count) : case_random_floats(c, count);
}

// Draws a legal code for each group, and puts its values there in the dense A.
static void groups_draw(Case *c, Product *p) {
  static const uint8_t legal[] = {0x4, 0x8, 0xC, 0x9, 0xD, 0xE};
  int64_t groups = p->m * p->k / 4;
  const uint8_t *choices = case_random_bytes(c, groups);
  p->codes = case_allocate(c, groups / 2);
  p->a = case_allocate(c, 4 * groups * p->width);
  for (int64_t group = 0; group < groups; group++) {
    int code = legal[choices[group] % sizeof legal];
    p->codes[group / 2] |= code << group % 2 * 4;
    for (int i = 0; i < 2; i++)
      memcpy((char *)p->a + (4 * group + (code >> 2 * i & 3)) * p->width,
             (char *)p->values + (2 * group + i) * p->width, p->width);
  }
}

static double *widened(Case *c, const void *elements, size_t width, size_t count) {
  if (width > 1) return case_widen(c, elements, count);
  double *wide = case_allocate(c, count * sizeof *wide);
  for (size_t i = 0; i < count; i++) wide[i] = ((const int8_t *)elements)[i];
  return wide;
}

static void floats_enter(Case *c, Product *p) {
  case_add(c, p->n <= THIN ? PACKED_CONTENDER(ROLE_OURS, "tilec", matmul_2of4_thin, p->values, p->codes)
                           : PACKED_CONTENDER(ROLE_OURS, "tilec", matmul_2of4_packed, p->values, p->codes));
  case_add(c, PACKED_CONTENDER(ROLE_PEER, "tilec", dense_left, p->a));
  turned_add(c, p, PACKED_CONTENDER(ROLE_PEER, "tilec", dense_right, p->a));
  case_add(c, (Contender){ROLE_PEER, "OpenBLAS", openblas_get_corename(), p, .run = run_openblas});
}

static void bytes_enter(Case *c, Product *p) {
  case_add(c, p->n <= THIN
                  ? PACKED_CONTENDER(ROLE_OURS, "tilec", matmul_2of4_thin_i8, p->values, p->codes)
                  : PACKED_CONTENDER(ROLE_OURS, "tilec", matmul_2of4_packed_i8, p->values, p->codes));
  case_add(c, PACKED_CONTENDER(ROLE_PEER, "tilec", dense_left_i8, p->a));
  turned_add(c, p, PACKED_CONTENDER(ROLE_PEER, "tilec", dense_right_i8, p->a));
}

static bool prepare(Case *c, const char *shape) {
  int64_t sizes[3];
  bool is_bytes = shape_parse(shape, "i8-", 3, sizes);
  if ((!is_bytes && !shape_parse(shape, "f32-", 3, sizes)) || sizes[2] % 8) return false;
  int64_t m = sizes[0], n = sizes[1], k = sizes[2];
  Product *p = case_allocate(c, sizeof *p);
  *p = (Product){m, n, k, .width = is_bytes ? 1 : sizeof(float)};
  p->values = random_elements(c, p->width, m * k / 2);
  groups_draw(c, p);
  p->b = random_elements(c, p->width, k * n);
  p->bt = case_allocate(c, k * n * p->width);
  transpose(p->bt, p->b, k, n, p->width);
  p->c = case_output(c, m * n, is_bytes ? 0 : 2e-5);
  p->ct = case_allocate(c, m * n * sizeof(float));
  c->operations = 2.0 * m * n * k;
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, widened(c, p->a, p->width, m * k), k,
              widened(c, p->b, p->width, k * n), n, 0, c->expected, n);

  (is_bytes ? bytes_enter : floats_enter)(c, p);
  case_add(c, (Contender){ROLE_PEER, "oneDNN gemm", onednn_instruction_set(), p, .run = run_onednn_gemm});
  primitive_add(c, p);
  return true;
}

static const char *const shapes[] = {"f32-1024x768x1024", "f32-3072x128x768", "f32-4096x16x4096",
                                     "f32-8192x1x8192",   "i8-1024x768x1024", "i8-3072x128x768",
                                     "i8-4096x16x4096",   "i8-8192x1x8192",   NULL};

const Family family = {"2:4 by dense, counted as dense (M x N x K)", shapes, prepare, .uses_openblas = true};
