// Y = X W' for f32 activations and weights in ggml's blocks. Both sides quantise the activations in every
// call and lay out the weights ahead. Each call takes the next of many copies of the weights, so that
// they come from memory, as a model's layers do.
#include "bench.h"
#include "ggml_blocks.h"
#include "program.h"

#include <cblas.h>
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = 32, CACHES_OF_WEIGHTS = 3, LEAST_BYTES_OF_WEIGHTS = 128 << 20, MAX_COPIES = 64 };

typedef struct Format {
  const char *prefix;
  enum ggml_type type;
  size_t (*packed_bytes)(int64_t n, int64_t blocks);
  tile_status (*pack)(int64_t n, int64_t blocks, const uint8_t *w, void *block);
} Format;

static const Format formats[] = {
    {"q4_0-", GGML_TYPE_Q4_0, matmul_q4_0_packed_bytes, matmul_q4_0_pack},
    {"q8_0-", GGML_TYPE_Q8_0, matmul_q8_0_packed_bytes, matmul_q8_0_pack},
};

typedef struct Product {
  const Format *format;
  int64_t m, n, k;
  float *x, *y;
  uint8_t *w;
  size_t w_bytes;
  int copies;
} Product;

static void *quantized(Case *c, enum ggml_type type, const float *values, int64_t rows, int64_t columns) {
  void *blocks = case_allocate(c, rows * ggml_row_size(type, columns));
  ggml_quantize_chunk(type, values, blocks, 0, rows, columns, NULL);
  return blocks;
}

static double *decoded(Case *c, enum ggml_type type, const void *blocks, int64_t count) {
  float *values = case_allocate(c, count * sizeof *values);
  ggml_get_type_traits(type)->to_float(blocks, values, count);
  return case_widen(c, values, count);
}

static void reference_compute(Case *c, const Product *p) {
  const double *x = decoded(c, GGML_TYPE_Q8_0, quantized(c, GGML_TYPE_Q8_0, p->x, p->m, p->k), p->m * p->k);
  const double *w = decoded(c, p->format->type, p->w, p->n * p->k);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, p->m, p->n, p->k, 1, x, p->k, w, p->k, 0, c->expected,
              p->n);
}

// ---- Ours

typedef struct Ours {
  const Product *product;
  int8_t *x;
  float *x_scale;
  int32_t *x_offset;
  char *blocks;
  size_t block_bytes;
  int turn;
} Ours;

static void ours_run(void *state) {
  Ours *ours = state;
  const Product *p = ours->product;
  const char *block = ours->blocks + ours->turn++ % p->copies * ours->block_bytes;
  tile_check(quantize(p->m, p->k / BLOCK, p->x, ours->x, ours->x_scale, ours->x_offset));
  if (p->format->type == GGML_TYPE_Q4_0)
    tile_check(matmul_q4_0(p->m, p->n, p->k / BLOCK, ours->x, ours->x_scale, ours->x_offset, block, p->y));
  else
    tile_check(matmul_q8_0(p->m, p->n, p->k / BLOCK, ours->x, ours->x_scale, block, p->y));
}

static void ours_enter(Case *c, const Product *p) {
  Ours *ours = case_allocate(c, sizeof *ours);
  *ours = (Ours){p, .x = case_allocate(c, p->m * p->k)};
  ours->x_scale = case_allocate(c, p->m * p->k / BLOCK * sizeof(float));
  ours->x_offset = case_allocate(c, p->m * p->k / BLOCK * sizeof(int32_t));
  ours->block_bytes = (p->format->packed_bytes(p->n, p->k / BLOCK) + 15) / 16 * 16;
  ours->blocks = case_allocate(c, p->copies * ours->block_bytes);
  for (int i = 0; i < p->copies; i++)
    tile_check(p->format->pack(p->n, p->k / BLOCK, p->w, ours->blocks + i * ours->block_bytes));
  case_add(c, (Contender){ROLE_OURS, "tilec", .state = ours, .run = ours_run});
}

// ---- ggml

typedef struct Ggml {
  const Product *product;
  ggml_backend_t backend;
  ggml_threadpool_t pool;
  struct ggml_context *weights, *activations;
  ggml_backend_buffer_t buffers[3];
  struct ggml_cgraph *graphs[MAX_COPIES];
  char kernel[64];
  int turn;
} Ggml;

static void ggml_run(void *state) {
  Ggml *ggml = state;
  struct ggml_cgraph *graph = ggml->graphs[ggml->turn++ % ggml->product->copies];
  if (ggml_backend_graph_compute(ggml->backend, graph) != GGML_STATUS_SUCCESS) die("ggml failed");
}

static void ggml_destroy(void *state) {
  Ggml *ggml = state;
  for (int i = 0; i < 3; i++) ggml_backend_buffer_free(ggml->buffers[i]);
  ggml_free(ggml->weights);
  ggml_free(ggml->activations);
  ggml_backend_free(ggml->backend);
  ggml_threadpool_free(ggml->pool);
}

// As llama.cpp chooses: the first of the repacking buffer types that supports the product.
static ggml_backend_buffer_type_t ggml_weight_memory(const Ggml *ggml, struct ggml_tensor *product) {
  ggml_backend_dev_t device = ggml_backend_get_device(ggml->backend);
  ggml_backend_dev_get_extra_bufts_t list =
      (ggml_backend_dev_get_extra_bufts_t)ggml_backend_reg_get_proc_address(
          ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts");
  for (ggml_backend_buffer_type_t *type = list ? list(device) : NULL; type && *type; type++) {
    product->src[0]->buffer = ggml_backend_buft_alloc_buffer(*type, 0);
    bool is_supported = ggml_backend_dev_supports_op(device, product);
    ggml_backend_buffer_free(product->src[0]->buffer);
    product->src[0]->buffer = NULL;
    if (is_supported) return *type;
  }
  return ggml_backend_cpu_buffer_type();
}

static const char *ggml_instruction_set(void) {
  if (ggml_cpu_has_avx512()) return ggml_cpu_has_avx512_vnni() ? "AVX-512 VNNI" : "AVX-512";
  if (ggml_cpu_has_avx2()) return "AVX2";
  return ggml_cpu_has_dotprod() ? "dotprod" : "baseline";
}

static void ggml_start(Ggml *ggml, int threads) {
  struct ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
  ggml->pool = ggml_threadpool_new(&pool);
  ggml->backend = ggml_backend_cpu_init();
  ggml_backend_cpu_set_n_threads(ggml->backend, threads);
  ggml_backend_cpu_set_threadpool(ggml->backend, ggml->pool);
  struct ggml_init_params descriptions = {
      .mem_size = (MAX_COPIES + 1) * (ggml_tensor_overhead() + ggml_graph_overhead()), .no_alloc = true};
  ggml->weights = ggml_init(descriptions);
  ggml->activations = ggml_init(descriptions);
}

static void ggml_enter(Case *c, const Product *p) {
  Ggml *ggml = case_allocate(c, sizeof *ggml);
  ggml->product = p;
  ggml_start(ggml, c->threads);
  case_defer(c, ggml_destroy, ggml);
  struct ggml_tensor *x = ggml_new_tensor_2d(ggml->activations, GGML_TYPE_F32, p->k, p->m);
  ggml->buffers[0] = ggml_backend_cpu_buffer_from_ptr(p->x, ggml_nbytes(x));
  ggml->buffers[1] = ggml_backend_cpu_buffer_from_ptr(p->y, c->count * sizeof(float));
  ggml_backend_tensor_alloc(ggml->buffers[0], x, p->x);
  struct ggml_tensor *y = NULL;
  for (int i = 0; i < p->copies; i++) {
    y = ggml_mul_mat(ggml->activations, ggml_new_tensor_2d(ggml->weights, p->format->type, p->k, p->n), x);
    ggml_backend_tensor_alloc(ggml->buffers[1], y, p->y);
    ggml->graphs[i] = ggml_new_graph(ggml->activations);
    ggml_build_forward_expand(ggml->graphs[i], y);
  }
  if (!y) die("there are no weights to multiply");
  ggml_backend_buffer_type_t memory = ggml_weight_memory(ggml, y);
  ggml->buffers[2] = ggml_backend_alloc_ctx_tensors_from_buft(ggml->weights, memory);
  if (!ggml->buffers[2]) die("ggml cannot allocate the weights");
  for (struct ggml_tensor *w = ggml_get_first_tensor(ggml->weights); w;
       w = ggml_get_next_tensor(ggml->weights, w))
    ggml_backend_tensor_set(w, p->w, 0, p->w_bytes);
  (void)snprintf(ggml->kernel, sizeof ggml->kernel, "%s, %s, %s", ggml_version(), ggml_instruction_set(),
                 ggml_backend_buft_name(memory));
  case_add(c, (Contender){ROLE_PEER, "ggml", ggml->kernel, ggml, .run = ggml_run});
}

// ---- The family

static void log_errors(enum ggml_log_level level, const char *text, void *state) {
  (void)state;
  if (level == GGML_LOG_LEVEL_ERROR) (void)fputs(text, stderr);
}

static void product_prepare(Case *c, const Format *format, const int64_t *sizes) {
  int64_t m = sizes[0], n = sizes[1], k = sizes[2];
  ggml_log_set(log_errors, NULL);
  Product *p = case_allocate(c, sizeof *p);
  *p = (Product){format, m, n, k, .x = case_random_floats(c, m * k)};
  p->y = case_output(c, m * n, 1e-3); // an activation halfway between two bytes may go to either
  p->w = quantized(c, format->type, case_random_floats(c, n * k), n, k);
  p->w_bytes = n * ggml_row_size(format->type, k);
  double total = fmax(CACHES_OF_WEIGHTS * (double)sysconf(_SC_LEVEL3_CACHE_SIZE), LEAST_BYTES_OF_WEIGHTS);
  p->copies = (int)fmin(ceil(total / (double)p->w_bytes), MAX_COPIES);
  if (m == 1)
    c->bytes = (double)p->w_bytes;
  else
    c->operations = 2.0 * m * n * k;
  reference_compute(c, p);
  ours_enter(c, p);
  ggml_enter(c, p);
}

static bool prepare(Case *c, const char *shape) {
  int64_t sizes[3];
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
    if (shape_parse(shape, formats[i].prefix, 3, sizes) && sizes[2] % BLOCK == 0)
      product_prepare(c, &formats[i], sizes);
  return c->contender_count > 0;
}

static const char *const shapes[] = {
    "q4_0-1x4096x4096",   "q4_0-1x11008x4096",  "q4_0-64x4096x4096",
    "q4_0-64x11008x4096", "q8_0-1x4096x4096",   "q8_0-1x11008x4096",
    "q8_0-64x4096x4096",  "q8_0-64x11008x4096", NULL,
};

static const char *peer_version(void) {
  return text_format("ggml %s", ggml_version());
}

const Family family = {"Block-quantised weights (M x N x K)", shapes, prepare, .sole_peer = peer_version};
