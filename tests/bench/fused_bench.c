// Kernels that mix products, reductions and element-wise work. Each has a reference in f64, our kernel,
// oneDNN's primitives and PyTorch's function.
#include "attention.h"
#include "bench.h"
#include "conv2d.h"
#include "layer_norm.h"
#include "linear.h"
#include "onednn.h"
#include "softmax.h"
#include "torch.h"

#include <cblas.h>
#include <math.h>

static const double tolerance = 1e-4;

static void softmax_in_place(double *row, int64_t count) {
  double total = 0;
  for (int64_t i = 0; i < count; i++) total += row[i] = exp(row[i]);
  for (int64_t i = 0; i < count; i++) row[i] /= total;
}

static void onednn_append_softmax(Onednn *onednn, int64_t rows, int64_t columns, float *x, float *y) {
  dnnl_memory_desc_t layout = onednn_layout(onednn, dnnl_f32, dnnl_ab, (dnnl_dims_t){rows, columns});
  dnnl_primitive_desc_t description;
  onednn_check(dnnl_softmax_forward_primitive_desc_create(
      &description, onednn->engine, dnnl_forward_inference, dnnl_softmax_accurate, layout, layout, 1, NULL));
  onednn_append(onednn, description,
                (OnednnArgument[]){{DNNL_ARG_SRC, layout, x}, {DNNL_ARG_DST, layout, y}, {0}});
}

// ---- Softmax and layer norm, along rows

static const float epsilon = 1e-5f;

typedef struct Rows {
  int64_t m, n;
  float *x, *y, *gamma, *beta;
} Rows;

static Rows *rows_create(Case *c, int64_t m, int64_t n) {
  Rows *r = case_allocate(c, sizeof *r);
  *r = (Rows){m, n, .x = case_random_floats(c, m * n)};
  r->y = case_output(c, m * n, tolerance);
  c->bytes = 2.0 * m * n * sizeof(float);
  for (int64_t i = 0; i < m * n; i++) c->expected[i] = r->x[i];
  return r;
}

static void softmax_run(void *state) {
  const Rows *r = state;
  tile_check(softmax(r->m, r->n, r->x, r->y));
}

static void softmax_prepare(Case *c, int64_t m, int64_t n) {
  Rows *r = rows_create(c, m, n);
  for (int64_t i = 0; i < m; i++) softmax_in_place(c->expected + i * n, n);
  case_add(c, (Contender){ROLE_OURS, "tilec", .state = r, .run = softmax_run});

  Onednn *onednn = onednn_create(c);
  onednn_append_softmax(onednn, m, n, r->x, r->y);
  onednn_enter(onednn, ROLE_PEER, "oneDNN");
  torch_enter(c, "softmax", (TorchInput[]){{r->x, {m, n}}, {0}});
}

static void layer_norm_in_place(const Rows *r, double *row) {
  double mean = 0, variance = 0;
  for (int64_t i = 0; i < r->n; i++) mean += row[i] / r->n;
  for (int64_t i = 0; i < r->n; i++) variance += (row[i] - mean) * (row[i] - mean) / r->n;
  for (int64_t i = 0; i < r->n; i++)
    row[i] = (row[i] - mean) / sqrt(variance + epsilon) * r->gamma[i] + r->beta[i];
}

static void layer_norm_run(void *state) {
  const Rows *r = state;
  tile_check(layer_norm(r->m, r->n, r->x, r->gamma, r->beta, epsilon, r->y));
}

static void layer_norm_prepare(Case *c, int64_t m, int64_t n) {
  Rows *r = rows_create(c, m, n);
  r->gamma = case_random_floats(c, n);
  r->beta = case_random_floats(c, n);
  for (int64_t i = 0; i < m; i++) layer_norm_in_place(r, c->expected + i * n);
  case_add(c, (Contender){ROLE_OURS, "tilec", .state = r, .run = layer_norm_run});

  Onednn *onednn = onednn_create(c);
  dnnl_memory_desc_t matrix = onednn_layout(onednn, dnnl_f32, dnnl_ab, (dnnl_dims_t){m, n});
  dnnl_memory_desc_t row = onednn_layout(onednn, dnnl_f32, dnnl_a, (dnnl_dims_t){n});
  dnnl_primitive_desc_t description;
  onednn_check(dnnl_layer_normalization_forward_primitive_desc_create(
      &description, onednn->engine, dnnl_forward_inference, matrix, matrix, NULL, epsilon,
      dnnl_use_scale | dnnl_use_shift, NULL));
  OnednnArgument arguments[] = {
      {DNNL_ARG_SRC, matrix, r->x},
      {DNNL_ARG_SCALE, row, r->gamma},
      {DNNL_ARG_SHIFT, row, r->beta},
      {DNNL_ARG_DST, matrix, r->y},
      {0},
  };
  onednn_append(onednn, description, arguments);
  onednn_enter(onednn, ROLE_PEER, "oneDNN");
  torch_enter(c, "layer_norm", (TorchInput[]){{r->x, {m, n}}, {r->gamma, {n}}, {r->beta, {n}}, {0}});
}

// ---- Attention

typedef struct Attention {
  int64_t heads, length, depth;
  bool causal;
  float *q, *k, *v, *o;
} Attention;

static void attention_reference(Case *c, const Attention *a) {
  int64_t s = a->length, d = a->depth, count = a->heads * s * d;
  const double *q = case_widen(c, a->q, count), *k = case_widen(c, a->k, count),
               *v = case_widen(c, a->v, count);
  double *scores = case_allocate(c, s * s * sizeof *scores);
  for (int64_t at = 0; at < count; at += s * d) {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, s, s, d, 1 / sqrt(d), q + at, d, k + at, d, 0,
                scores, s);
    for (int64_t i = 0; i < s; i++) {
      for (int64_t j = i + 1; a->causal && j < s; j++) scores[i * s + j] = -INFINITY;
      softmax_in_place(scores + i * s, s);
    }
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, s, d, s, 1, scores, s, v + at, d, 0,
                c->expected + at, d);
  }
}

static OnednnArgument causal_mask_append(Onednn *onednn, dnnl_post_ops_t after, int64_t s) {
  float *mask = case_allocate(onednn->owner, s * s * sizeof *mask);
  for (int64_t i = 0; i < s; i++)
    for (int64_t j = i + 1; j < s; j++) mask[i * s + j] = -INFINITY;
  dnnl_memory_desc_t layout = onednn_layout(onednn, dnnl_f32, dnnl_abc, (dnnl_dims_t){1, s, s});
  int role = DNNL_ARG_ATTR_MULTIPLE_POST_OP(dnnl_post_ops_len(after)) | DNNL_ARG_SRC_1;
  onednn_check(dnnl_post_ops_append_binary(after, dnnl_binary_add, layout));
  return (OnednnArgument){role, layout, mask};
}

// Three primitives, with the scale and the mask fused into the first.
static void attention_onednn_enter(Case *c, const Attention *a) {
  int64_t h = a->heads, s = a->length, d = a->depth;
  Onednn *onednn = onednn_create(c);
  float *scores = case_allocate(c, h * s * s * sizeof *scores);
  dnnl_memory_desc_t tall = onednn_layout(onednn, dnnl_f32, dnnl_abc, (dnnl_dims_t){h, s, d});
  dnnl_memory_desc_t transposed = onednn_layout(onednn, dnnl_f32, dnnl_acb, (dnnl_dims_t){h, d, s});
  dnnl_memory_desc_t square = onednn_layout(onednn, dnnl_f32, dnnl_abc, (dnnl_dims_t){h, s, s});
  OnednnArgument first[5] = {
      {DNNL_ARG_SRC, tall, a->q}, {DNNL_ARG_WEIGHTS, transposed, a->k}, {DNNL_ARG_DST, square, scores}};
  OnednnArgument last[4] = {
      {DNNL_ARG_SRC, square, scores}, {DNNL_ARG_WEIGHTS, tall, a->v}, {DNNL_ARG_DST, tall, a->o}};

  dnnl_post_ops_t after;
  dnnl_primitive_attr_t attributes;
  onednn_check(dnnl_post_ops_create(&after));
  onednn_check(dnnl_post_ops_append_eltwise(after, dnnl_eltwise_linear, 1 / sqrtf(d), 0));
  if (a->causal) first[3] = causal_mask_append(onednn, after, s);
  onednn_check(dnnl_primitive_attr_create(&attributes));
  onednn_check(dnnl_primitive_attr_set_post_ops(attributes, after));
  onednn_append_matmul(onednn, attributes, first);
  dnnl_primitive_attr_destroy(attributes);
  dnnl_post_ops_destroy(after);

  onednn_append_softmax(onednn, h * s, s, scores, scores);
  onednn_append_matmul(onednn, NULL, last);
  onednn_enter(onednn, ROLE_PEER, "oneDNN");
}

static void attention_run(void *state) {
  const Attention *a = state;
  tile_check((a->causal ? attention_causal_128 : attention)(a->heads, a->length, a->q, a->k, a->v, a->o));
}

static void attention_prepare(Case *c, const int64_t *sizes, bool causal) {
  int64_t h = sizes[0], s = sizes[1], d = sizes[2];
  Attention *a = case_allocate(c, sizeof *a);
  *a = (Attention){h, s, d, causal, .q = case_random_floats(c, h * s * d)};
  a->k = case_random_floats(c, h * s * d);
  a->v = case_random_floats(c, h * s * d);
  a->o = case_output(c, h * s * d, tolerance);
  c->operations = (causal ? 2.0 : 4.0) * h * s * s * d;
  attention_reference(c, a);

  case_add(c, (Contender){ROLE_OURS, "tilec", .state = a, .run = attention_run});
  attention_onednn_enter(c, a);
  TorchInput inputs[] = {{a->q, {1, h, s, d}}, {a->k, {1, h, s, d}}, {a->v, {1, h, s, d}}, {0}};
  torch_enter(c, causal ? "causal_attention" : "attention", inputs);
}

// ---- 3 x 3 convolution of one image, channels last, padded by 1, with as many filters as channels

typedef struct Convolution {
  int64_t height, width, channels;
  float *x, *filter, *y;
} Convolution;

static void convolution_reference(Case *c, const Convolution *v) {
  int64_t n = v->channels;
  const double *x = case_widen(c, v->x, c->count), *filter = case_widen(c, v->filter, 9 * n * n);
  for (int64_t pixel = 0; pixel < v->height * v->width; pixel++) {
    for (int tap = 0; tap < 9; tap++) {
      int64_t row = pixel / v->width + tap / 3 - 1, column = pixel % v->width + tap % 3 - 1;
      if (row < 0 || row >= v->height || column < 0 || column >= v->width) continue;
      cblas_dgemv(CblasRowMajor, CblasTrans, n, n, 1, filter + tap * n * n, n,
                  x + (row * v->width + column) * n, 1, 1, c->expected + pixel * n, 1);
    }
  }
}

// Ours gets plain weights at every call, so its peer is the oneDNN that reorders them in the call.
static void convolution_onednn_enter(Case *c, const Convolution *v, bool reorder_ahead) {
  Onednn *onednn = onednn_create(c);
  dnnl_dims_t filter_sizes = {v->channels, v->channels, 3, 3}, ones = {1, 1};
  dnnl_memory_desc_t image =
      onednn_layout(onednn, dnnl_f32, dnnl_nhwc, (dnnl_dims_t){1, v->channels, v->height, v->width});
  dnnl_memory_desc_t plain = onednn_layout(onednn, dnnl_f32, dnnl_hwio, filter_sizes);
  dnnl_memory_desc_t any = onednn_layout(onednn, dnnl_f32, dnnl_format_tag_any, filter_sizes);
  dnnl_primitive_desc_t convolution, reorder;
  onednn_check(dnnl_convolution_forward_primitive_desc_create(
      &convolution, onednn->engine, dnnl_forward_inference, dnnl_convolution_direct, image, any, NULL, image,
      ones, NULL, ones, ones, NULL));

  const_dnnl_memory_desc_t chosen = dnnl_primitive_desc_query_md(convolution, dnnl_query_weights_md, 0);
  void *weights = v->filter;
  if (!dnnl_memory_desc_equal(plain, chosen)) {
    weights = case_allocate(c, dnnl_memory_desc_get_size(chosen));
    Onednn *reorderer = reorder_ahead ? onednn_create(c) : onednn;
    onednn_check(dnnl_reorder_primitive_desc_create(&reorder, plain, reorderer->engine, chosen,
                                                    reorderer->engine, NULL));
    onednn_append(reorderer, reorder,
                  (OnednnArgument[]){{DNNL_ARG_FROM, plain, v->filter}, {DNNL_ARG_TO, chosen, weights}, {0}});
    if (reorder_ahead) onednn_run(reorderer);
  }
  OnednnArgument arguments[4] = {
      {DNNL_ARG_SRC, image, v->x}, {DNNL_ARG_WEIGHTS, chosen, weights}, {DNNL_ARG_DST, image, v->y}};
  onednn_append(onednn, convolution, arguments);
  onednn_enter(onednn, reorder_ahead ? ROLE_ASIDE : ROLE_PEER,
               reorder_ahead ? "oneDNN, weights reordered ahead" : "oneDNN");
}

static void convolution_run(void *state) {
  const Convolution *v = state;
  tile_check(conv2d(1, v->height, v->width, v->channels, v->channels, v->x, v->filter, v->y));
}

static void convolution_prepare(Case *c, const int64_t *sizes) {
  int64_t h = sizes[0], w = sizes[1], n = sizes[2];
  Convolution *v = case_allocate(c, sizeof *v);
  *v = (Convolution){h, w, n, .x = case_random_floats(c, h * w * n)};
  v->filter = case_random_floats(c, 9 * n * n);
  v->y = case_output(c, h * w * n, tolerance);
  c->operations = 18.0 * h * w * n * n;
  convolution_reference(c, v);

  case_add(c, (Contender){ROLE_OURS, "tilec", .state = v, .run = convolution_run});
  convolution_onednn_enter(c, v, false);
  convolution_onednn_enter(c, v, true);
  torch_enter(c, "conv2d", (TorchInput[]){{v->x, {1, h, w, n}}, {v->filter, {3, 3, n, n}}, {0}});
}

// ---- A linear layer with GELU, whose weights everyone lays out ahead

typedef struct Linear {
  int64_t m, n, k;
  float *x, *w, *bias, *y;
  void *block;
} Linear;

static void linear_reference(Case *c, const Linear *l) {
  const double *x = case_widen(c, l->x, l->m * l->k), *w = case_widen(c, l->w, l->n * l->k);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, l->m, l->n, l->k, 1, x, l->k, w, l->k, 0, c->expected,
              l->n);
  for (size_t i = 0; i < c->count; i++) {
    double sum = c->expected[i] + l->bias[i % l->n];
    c->expected[i] = 0.5 * sum * (1 + erf(sum / sqrt(2)));
  }
}

static void linear_onednn_enter(Case *c, const Linear *l) {
  Onednn *onednn = onednn_create(c), *reorderer = onednn_create(c);
  dnnl_memory_desc_t x = onednn_layout(onednn, dnnl_f32, dnnl_ab, (dnnl_dims_t){l->m, l->k});
  dnnl_memory_desc_t y = onednn_layout(onednn, dnnl_f32, dnnl_ab, (dnnl_dims_t){l->m, l->n});
  dnnl_memory_desc_t bias = onednn_layout(onednn, dnnl_f32, dnnl_ab, (dnnl_dims_t){1, l->n});
  dnnl_memory_desc_t plain = onednn_layout(onednn, dnnl_f32, dnnl_ba, (dnnl_dims_t){l->k, l->n});
  dnnl_memory_desc_t any = onednn_layout(onednn, dnnl_f32, dnnl_format_tag_any, (dnnl_dims_t){l->k, l->n});
  dnnl_post_ops_t after;
  dnnl_primitive_attr_t attributes;
  dnnl_primitive_desc_t matmul, reorder;
  onednn_check(dnnl_post_ops_create(&after));
  onednn_check(dnnl_post_ops_append_eltwise(after, dnnl_eltwise_gelu_erf, 0, 0));
  onednn_check(dnnl_primitive_attr_create(&attributes));
  onednn_check(dnnl_primitive_attr_set_post_ops(attributes, after));
  onednn_check(dnnl_matmul_primitive_desc_create(&matmul, onednn->engine, x, any, bias, y, attributes));
  dnnl_primitive_attr_destroy(attributes);
  dnnl_post_ops_destroy(after);

  const_dnnl_memory_desc_t chosen = dnnl_primitive_desc_query_md(matmul, dnnl_query_weights_md, 0);
  void *weights = case_allocate(c, dnnl_memory_desc_get_size(chosen));
  onednn_check(dnnl_reorder_primitive_desc_create(&reorder, plain, reorderer->engine, chosen,
                                                  reorderer->engine, NULL));
  onednn_append(reorderer, reorder,
                (OnednnArgument[]){{DNNL_ARG_FROM, plain, l->w}, {DNNL_ARG_TO, chosen, weights}, {0}});
  onednn_run(reorderer);
  OnednnArgument arguments[5] = {{DNNL_ARG_SRC, x, l->x},
                                 {DNNL_ARG_WEIGHTS, chosen, weights},
                                 {DNNL_ARG_BIAS, bias, l->bias},
                                 {DNNL_ARG_DST, y, l->y}};
  onednn_append(onednn, matmul, arguments);
  onednn_enter(onednn, ROLE_PEER, "oneDNN");
}

static void linear_run(void *state) {
  const Linear *l = state;
  tile_check(linear_gelu(l->m, l->n, l->k, l->x, l->block, l->bias, l->y));
}

static void linear_prepare(Case *c, const int64_t *sizes) {
  int64_t m = sizes[0], n = sizes[1], k = sizes[2];
  Linear *l = case_allocate(c, sizeof *l);
  *l = (Linear){m, n, k, .x = case_random_floats(c, m * k)};
  l->w = case_random_floats(c, n * k);
  l->bias = case_random_floats(c, n);
  l->y = case_output(c, m * n, tolerance);
  l->block = case_allocate(c, linear_gelu_packed_bytes(n, k));
  tile_check(linear_gelu_pack(n, k, l->w, l->block));
  c->operations = 2.0 * m * n * k;
  linear_reference(c, l);

  case_add(c, (Contender){ROLE_OURS, "tilec", .state = l, .run = linear_run});
  linear_onednn_enter(c, l);
  torch_enter(c, "linear_gelu", (TorchInput[]){{l->x, {m, k}}, {l->w, {n, k}}, {l->bias, {n}}, {0}});
}

// ---- The family

static bool prepare(Case *c, const char *shape) {
  int64_t sizes[3];
  if (shape_parse(shape, "softmax-", 2, sizes))
    softmax_prepare(c, sizes[0], sizes[1]);
  else if (shape_parse(shape, "layer-norm-", 2, sizes))
    layer_norm_prepare(c, sizes[0], sizes[1]);
  else if (shape_parse(shape, "attention-", 3, sizes) && sizes[2] == 64)
    attention_prepare(c, sizes, false);
  else if (shape_parse(shape, "causal-", 3, sizes) && sizes[2] == 128)
    attention_prepare(c, sizes, true);
  else if (shape_parse(shape, "conv-", 3, sizes))
    convolution_prepare(c, sizes);
  else if (shape_parse(shape, "linear-", 3, sizes))
    linear_prepare(c, sizes);
  return c->contender_count > 0;
}

static const char *const shapes[] = {
    "linear-128x3072x768",  "attention-12x512x64", "causal-8x2048x128", "softmax-4096x1024",
    "layer-norm-4096x1024", "conv-56x56x64",       "conv-14x14x256",    NULL,
};

const Family family = {"Fused kernels", shapes, prepare, .uses_torch = true};
