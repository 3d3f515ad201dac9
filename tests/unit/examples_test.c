// Tests the kernels of dsl-examples, and the plainer versions in tests/kernels, against loops in double
// precision. Sizes are 0, 1, primes and a tile's size plus one; the guard page changes side with each.
#include "ir/scalar.h"
#include "support/engine.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>

static uint64_t random_state = 1;

// In [-1, 1), with eight bits, so that bf16 holds it and short sums of products are exact.
static float random_value(void) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (float)(random_state >> 56) / 128 - 1;
}

static Call call_with_sizes(int trial, int count, const int *sizes) {
  Call call = {.side = trial % 2 ? GUARD_BEFORE : GUARD_AFTER};
  for (int i = 0; i < count; i++) call_add_scalar(&call, (uint64_t)sizes[i]);
  return call;
}

static void call_add_float(Call *call, float value) {
  call_add_scalar(call, scalar_from_double(&element_f32, value));
}

static float *call_add_random(Call *call, int count, float scale) {
  float *values = call_add_buffer(call, (size_t)count * sizeof *values);
  for (int i = 0; i < count; i++) values[i] = random_value() * scale;
  return values;
}

static float *call_add_output(Call *call, int count) {
  return call_add_random(call, count, NAN);
}

static int32_t *call_add_indices(Call *call, int count) {
  return call_add_buffer(call, (size_t)count * sizeof(int32_t));
}

// Check's own assertions write to a pipe even when they hold, which is too slow for every element.
static void expect_near(const char *what, int index, double actual, double expected, double tolerance) {
  if (actual == expected || fabs(actual - expected) <= tolerance || (isnan(actual) && isnan(expected)))
    return;
  ck_abort_msg("element %d of %s is %.9g, not %.9g", index, what, actual, expected);
}

static double dot(int count, const float *a, int a_step, const float *b, int b_step) {
  double sum = 0;
  for (int k = 0; k < count; k++) sum += (double)a[k * a_step] * b[k * b_step];
  return sum;
}

static void softmax_in_place(int count, double *values) {
  double top = -INFINITY, total = 0;
  for (int i = 0; i < count; i++) top = fmax(top, values[i]);
  for (int i = 0; i < count; i++) total += values[i] = exp(values[i] - top);
  for (int i = 0; i < count; i++) values[i] /= total;
}

enum { LONGEST_ROW = 4099 };
static const int row_sizes[][2] = {{0, 5}, {2, 0}, {1, 1}, {3, 7}, {5, 255}, {2, 257}, {3, LONGEST_ROW}};

static void check_softmax(Engine *engine) {
  for (int trial = 0; trial < COUNT_OF(row_sizes); trial++) {
    int rows = row_sizes[trial][0], columns = row_sizes[trial][1];
    Call call = call_with_sizes(trial, 2, row_sizes[trial]);
    float *x = call_add_random(&call, rows * columns, 64), *y = call_add_output(&call, rows * columns);
    // The second row would overflow without its maximum taken off, and is partly masked.
    for (int j = 0; rows > 1 && j < columns; j++) x[columns + j] = j % 3 == 1 ? -INFINITY : x[j] + 1000;
    engine_run(engine, "softmax", &call);
    for (int i = 0; i < rows; i++) {
      double row[LONGEST_ROW];
      for (int j = 0; j < columns; j++) row[j] = x[i * columns + j];
      softmax_in_place(columns, row);
      for (int j = 0; j < columns; j++)
        expect_near("softmax", i * columns + j, y[i * columns + j], row[j], 1e-5 * row[j] + 1e-44);
    }
    call_free(&call);
  }
}

static void check_layer_norm(Engine *engine) {
  for (int trial = 0; trial < COUNT_OF(row_sizes); trial++) {
    int rows = row_sizes[trial][0], columns = row_sizes[trial][1];
    Call call = call_with_sizes(trial, 2, row_sizes[trial]);
    float *x = call_add_random(&call, rows * columns, 1);
    const float *gamma = call_add_random(&call, columns, 2), *beta = call_add_random(&call, columns, 1);
    call_add_float(&call, 0.125F);
    const float *y = call_add_output(&call, rows * columns);
    for (int j = 0; rows > 1 && j < columns; j++) x[columns + j] += 500;
    engine_run(engine, "layer_norm", &call);
    for (int i = 0; i < rows; i++, x += columns, y += columns) {
      double mean = 0, variance = 0;
      for (int j = 0; j < columns; j++) mean += (double)x[j] / columns;
      for (int j = 0; j < columns; j++) variance += pow(x[j] - mean, 2) / columns;
      for (int j = 0; j < columns; j++)
        expect_near("layer_norm", j, y[j], (x[j] - mean) / sqrt(variance + 0.125) * gamma[j] + beta[j],
                    1e-5 + 2e-6 * fabs(mean));
    }
    call_free(&call);
  }
}

static double stored_value(const Element *element, const void *data, int index) {
  return element == &element_f32 ? ((const float *)data)[index]
                                 : scalar_to_double(element, ((const uint16_t *)data)[index]);
}

static void *call_add_stored(Call *call, const Element *element, int count) {
  if (element == &element_f32) return call_add_random(call, count, 1);
  uint16_t *values = call_add_buffer(call, (size_t)count * sizeof *values);
  for (int i = 0; i < count; i++) values[i] = (uint16_t)scalar_from_double(element, random_value());
  return values;
}

static void check_rms_norm_of(Engine *engine, const char *kernel, const Element *element, double tolerance) {
  for (int trial = 0; trial < COUNT_OF(row_sizes); trial++) {
    int rows = row_sizes[trial][0], columns = row_sizes[trial][1];
    Call call = call_with_sizes(trial, 2, row_sizes[trial]);
    const void *x = call_add_stored(&call, element, rows * columns);
    const void *gamma = call_add_stored(&call, element, columns);
    call_add_float(&call, 0.125F);
    const void *y = call_add_stored(&call, element, rows * columns);
    engine_run(engine, kernel, &call);
    for (int row = 0; row < rows * columns; row += columns) {
      double mean_square = 0;
      for (int j = 0; j < columns; j++) mean_square += pow(stored_value(element, x, row + j), 2) / columns;
      for (int j = 0; j < columns; j++) {
        double expected =
            stored_value(element, x, row + j) * stored_value(element, gamma, j) / sqrt(mean_square + 0.125);
        expect_near(kernel, row + j, stored_value(element, y, row + j), expected, tolerance * fabs(expected));
      }
    }
    call_free(&call);
  }
}

static void check_rms_norm(Engine *engine) {
  check_rms_norm_of(engine, "rms_norm", &element_f32, 1e-5);
  check_rms_norm_of(engine, "rms_norm_bf16", &element_bf16, 0x1.01p-8);
}

static void check_rope(Engine *engine) {
  enum { DEPTH = 128, HALF = DEPTH / 2, TOKENS = 5, HEADS = 3, COUNT = TOKENS * HEADS * DEPTH };
  Call call = call_with_sizes(0, 2, (int[]){TOKENS, HEADS});
  call_add_float(&call, 10000);
  int32_t *positions = call_add_indices(&call, TOKENS);
  for (int s = 0; s < TOKENS; s++) positions[s] = (int32_t)pow(s, 7);
  float *x = call_add_random(&call, COUNT, 1);
  const float *before = arena_copy(&engine->context->arena, x, COUNT * sizeof *x);
  engine_run(engine, "rope", &call);
  for (int head = 0; head < COUNT; head += DEPTH)
    for (int d = 0; d < HALF; d++) {
      int token = head / (HEADS * DEPTH), i = head + d;
      double angle = positions[token] * pow(10000, -2.0 * d / DEPTH), tolerance = 1e-6 + 2e-7 * angle;
      expect_near("rope", i, x[i], before[i] * cos(angle) - before[i + HALF] * sin(angle), tolerance);
      expect_near("rope", i + HALF, x[i + HALF], before[i] * sin(angle) + before[i + HALF] * cos(angle),
                  tolerance);
    }
  call_free(&call);
}

static void check_attention_of(Engine *engine, const char *kernel, int depth, bool is_causal) {
  enum { LONGEST = 293 };
  static const int sizes[][2] = {{2, 0}, {1, 1}, {3, 17}, {2, 97}, {1, 129}, {1, LONGEST}};
  for (int trial = 0; trial < COUNT_OF(sizes); trial++) {
    int length = sizes[trial][1], rows = sizes[trial][0] * length;
    Call call = call_with_sizes(trial, 2, sizes[trial]);
    const float *queries = call_add_random(&call, rows * depth, 4);
    const float *keys = call_add_random(&call, rows * depth, 4);
    const float *values = call_add_random(&call, rows * depth, 1);
    const float *output = call_add_output(&call, rows * depth);
    engine_run(engine, kernel, &call);
    for (int row = 0; row < rows; row++) {
      int first = row - row % length, seen = is_causal ? row - first + 1 : length;
      double weights[LONGEST];
      for (int k = 0; k < seen; k++)
        weights[k] = dot(depth, queries + row * depth, 1, keys + (first + k) * depth, 1) / sqrt(depth);
      softmax_in_place(seen, weights);
      for (int d = 0; d < depth; d++) {
        double sum = 0;
        for (int k = 0; k < seen; k++) sum += weights[k] * values[(first + k) * depth + d];
        expect_near(kernel, row * depth + d, output[row * depth + d], sum, 2e-5);
      }
    }
    call_free(&call);
  }
}

static void check_plain_attention(Engine *engine) {
  check_attention_of(engine, "attention", 64, false);
  check_attention_of(engine, "attention_causal", 64, true);
}

static void check_attention(Engine *engine) {
  check_plain_attention(engine);
  check_attention_of(engine, "attention_causal_128", 128, true);
}

typedef struct Convolution {
  int images, height, width, channels, filters;
} Convolution;

// Three by three, centred on (y, x).
static double convolve_at(Convolution size, const float *image, const float *filter, int y, int x) {
  double sum = 0;
  for (int tap = 0; tap < 9; tap++) {
    int row = y + tap / 3 - 1, column = x + tap % 3 - 1;
    if (row < 0 || row >= size.height || column < 0 || column >= size.width) continue;
    sum += dot(size.channels, image + (row * size.width + column) * size.channels, 1,
               filter + tap * size.channels * size.filters, size.filters);
  }
  return sum;
}

static void check_conv2d_of(Engine *engine, const char *kernel, int stride) {
  static const Convolution sizes[] = {
      {1, 2, 2, 0, 3}, {1, 1, 1, 1, 1}, {2, 5, 7, 3, 17}, {1, 2, 123, 5, 65}, {1, 3, 4, 131, 7}};
  for (int trial = 0; trial < COUNT_OF(sizes); trial++) {
    Convolution size = sizes[trial];
    int image_count = size.height * size.width * size.channels;
    int height = (size.height + stride - 1) / stride, width = (size.width + stride - 1) / stride;
    int count = size.images * height * width * size.filters;
    Call call =
        call_with_sizes(trial, 5, (int[]){size.images, size.height, size.width, size.channels, size.filters});
    const float *images = call_add_random(&call, size.images * image_count, 1);
    const float *filter = call_add_random(&call, 9 * size.channels * size.filters, 1);
    const float *output = call_add_output(&call, count);
    engine_run(engine, kernel, &call);
    for (int i = 0; i < count; i++) {
      int pixel = i / size.filters;
      double expected =
          convolve_at(size, images + pixel / width / height * image_count, filter + i % size.filters,
                      pixel / width % height * stride, pixel % width * stride);
      expect_near(kernel, i, output[i], expected, 1e-4);
    }
    call_free(&call);
  }
}

static void check_conv2d(Engine *engine) {
  check_conv2d_of(engine, "conv2d", 1);
  check_conv2d_of(engine, "conv2d_stride2", 2);
}

// Row i has i % 7 entries, some of which name a column twice or lie outside B.
static void check_spmm_csr(Engine *engine) {
  static const int sizes[][3] = {{0, 3, 3}, {1, 1, 1}, {9, 7, 5}, {23, 65, 31}, {8, 200, 2}};
  for (int trial = 0; trial < COUNT_OF(sizes); trial++) {
    int rows = sizes[trial][0], columns = sizes[trial][1], depth = sizes[trial][2], entries = 0;
    for (int i = 0; i < rows; i++) entries += i % 7;
    Call call = call_with_sizes(trial, 4, (int[]){rows, columns, depth, entries});
    int32_t *offsets = call_add_indices(&call, rows + 1), *indices = call_add_indices(&call, entries);
    for (int i = 0; i < rows; i++) offsets[i + 1] = offsets[i] + i % 7;
    for (int p = 0; p < entries; p++) indices[p] = p * 5 % (depth + 2) - 1;
    const float *values = call_add_random(&call, entries, 1), *b = call_add_random(&call, depth * columns, 1);
    const float *c = call_add_output(&call, rows * columns);
    engine_run(engine, "spmm_csr", &call);
    for (int i = 0; i < rows * columns; i++) {
      double sum = 0;
      for (int p = offsets[i / columns]; p < offsets[i / columns + 1]; p++)
        if (indices[p] >= 0 && indices[p] < depth) sum += values[p] * b[indices[p] * columns + i % columns];
      expect_near("spmm_csr", i, c[i], sum, 0);
    }
    call_free(&call);
  }
}

static const int product_sizes[][3] = {{0, 3, 3},   {3, 2, 0},   {1, 1, 1},   {13, 17, 19},
                                       {241, 5, 3}, {2, 257, 7}, {7, 9, 2309}};

typedef struct Matrix {
  const float *values;
  int row_step, column_step;
} Matrix;

// Adds the buffer and its leading dimension, which leaves a gap of three.
static Matrix call_add_matrix(Call *call, int rows, int columns, bool is_transposed, float scale) {
  int leading = (is_transposed ? rows : columns) + 3;
  Matrix matrix = {NULL, is_transposed ? 1 : leading, is_transposed ? leading : 1};
  int span = rows && columns ? (rows - 1) * matrix.row_step + (columns - 1) * matrix.column_step + 1 : 0;
  matrix.values = call_add_random(call, span, scale);
  call_add_scalar(call, (uint64_t)leading);
  return matrix;
}

// A matrix whose factor is zero is full of NaN.
static void check_sgemm_call(Engine *engine, int transposes, int trial, float alpha, float beta) {
  static const char *const kernels[] = {"sgemm", "sgemm_nt", "sgemm_tn", "sgemm_tt"};
  int rows = product_sizes[trial][0], columns = product_sizes[trial][1], depth = product_sizes[trial][2];
  Call call = call_with_sizes(trial, 3, product_sizes[trial]);
  call_add_float(&call, alpha);
  Matrix a = call_add_matrix(&call, rows, depth, transposes & 2, alpha == 0 ? NAN : 1);
  Matrix b = call_add_matrix(&call, depth, columns, transposes & 1, 1);
  call_add_float(&call, beta);
  Matrix c = call_add_matrix(&call, rows, columns, false, beta == 0 ? NAN : 1);
  size_t bytes = call.arguments[call.count - 2].bytes;
  const float *before = arena_copy(&engine->context->arena, c.values, bytes);
  engine_run(engine, kernels[transposes], &call);
  for (int at = 0; at < (int)(bytes / sizeof(float)); at++) {
    int i = at / c.row_step, j = at % c.row_step;
    double expected = j >= columns ? before[at] : beta == 0 ? 0 : beta * before[at];
    if (j < columns && alpha != 0)
      expected += alpha * dot(depth, a.values + i * a.row_step, a.column_step, b.values + j * b.column_step,
                              b.row_step);
    expect_near(kernels[transposes], at, c.values[at], expected, 1e-4);
  }
  call_free(&call);
}

static void check_sgemm(Engine *engine) {
  for (int transposes = 0; transposes < 4; transposes++)
    for (int trial = 0; trial < COUNT_OF(product_sizes); trial++) {
      check_sgemm_call(engine, transposes, trial, 1.5F, -0.5F);
      check_sgemm_call(engine, transposes, trial, 2, 0);
      check_sgemm_call(engine, transposes, trial, 0, 3);
    }
}

static void expect_product(const char *what, const int *sizes, const float *a, const float *b,
                           const float *c) {
  int columns = sizes[1], depth = sizes[2];
  for (int i = 0; i < sizes[0] * columns; i++)
    expect_near(what, i, c[i], dot(depth, a + i / columns * depth, 1, b + i % columns, columns), 1e-4);
}

static void check_batched_gemm(Engine *engine) {
  enum { BATCH = 3 };
  for (int trial = 0; trial < COUNT_OF(product_sizes); trial++) {
    int rows = product_sizes[trial][0], columns = product_sizes[trial][1], depth = product_sizes[trial][2];
    int b_stride = trial % 2 ? depth * columns : 0;
    Call call = call_with_sizes(trial, 4, (int[]){BATCH, rows, columns, depth});
    const float *a = call_add_random(&call, BATCH * rows * depth, 1);
    const float *b = call_add_random(&call, (BATCH - 1) * b_stride + depth * columns, 1);
    call_add_scalar(&call, (uint64_t)b_stride);
    const float *c = call_add_output(&call, BATCH * rows * columns);
    engine_run(engine, "batched_gemm", &call);
    for (int i = 0; i < BATCH; i++)
      expect_product("batched_gemm", product_sizes[trial], a + i * rows * depth, b + i * b_stride,
                     c + i * rows * columns);
    call_free(&call);
  }
}

// The second group is empty, and the last place of `listed` is in none, so its row must stay as it was.
static void check_grouped_gemm(Engine *engine) {
  enum { GROUPS = 3 };
  for (int trial = 1; trial < COUNT_OF(product_sizes); trial++) {
    int rows = product_sizes[trial][0], columns = product_sizes[trial][1], depth = product_sizes[trial][2];
    Call call = call_with_sizes(trial, 4, (int[]){GROUPS, rows, columns, depth});
    int32_t *offsets = call_add_indices(&call, GROUPS + 1), *listed = call_add_indices(&call, rows);
    offsets[1] = offsets[2] = rows / 3;
    offsets[3] = rows - 1;
    for (int p = 0; p < rows; p++) listed[p] = (p + 1) * 5 % rows;
    const float *x = call_add_random(&call, rows * depth, 1);
    const float *weights = call_add_random(&call, GROUPS * depth * columns, 1);
    const float *y = call_add_output(&call, rows * columns);
    engine_run(engine, "grouped_gemm", &call);
    for (int g = 0; g < GROUPS; g++)
      for (int p = offsets[g]; p < offsets[g + 1]; p++)
        expect_product("grouped_gemm", (int[]){1, columns, depth}, x + listed[p] * depth,
                       weights + g * depth * columns, y + listed[p] * columns);
    for (int j = 0; j < columns; j++) expect_near("the row in no group", j, y[j], NAN, 0);
    call_free(&call);
  }
}

static void check_split_k(Engine *engine) {
  for (int trial = 0; trial < COUNT_OF(product_sizes); trial++) {
    int rows = product_sizes[trial][0], columns = product_sizes[trial][1], depth = product_sizes[trial][2];
    Call call = call_with_sizes(trial, 3, product_sizes[trial]);
    const float *a = call_add_random(&call, rows * depth, 1), *b = call_add_random(&call, depth * columns, 1);
    const float *c = call_add_output(&call, rows * columns);
    engine_run(engine, "split_k", &call);
    expect_product("split_k", product_sizes[trial], a, b, c);
    call_free(&call);
  }
}

// The column of the first largest number above -inf, which is struck out, or -1.
static int take_largest(int count, float *row) {
  int best = -1;
  for (int j = 0; j < count; j++)
    if (row[j] > (best < 0 ? -INFINITY : row[best])) best = j;
  if (best >= 0) row[best] = -INFINITY;
  return best;
}

static void check_top_k(Engine *engine) {
  enum { KEPT = 8 };
  for (int trial = 0; trial < COUNT_OF(row_sizes); trial++) {
    int rows = row_sizes[trial][0], columns = row_sizes[trial][1];
    Call call = call_with_sizes(trial, 2, row_sizes[trial]);
    float *x = call_add_random(&call, rows * columns, 1);
    for (int i = 3; i < rows * columns; i += 11) x[i] = i % 2 ? NAN : -INFINITY;
    const float *values = call_add_output(&call, rows * KEPT);
    const int64_t *places = call_add_buffer(&call, (size_t)rows * KEPT * sizeof *places);
    engine_run(engine, "top_k", &call);
    float *left = arena_copy(&engine->context->arena, x, (size_t)rows * columns * sizeof *x);
    for (int i = 0; i < rows * KEPT; i++) {
      int row = i / KEPT * columns, best = take_largest(columns, left + row);
      expect_near("top_k's columns", i, (double)places[i], best, 0);
      expect_near("top_k's values", i, values[i], best < 0 ? -INFINITY : x[row + best], 0);
    }
    call_free(&call);
  }
}

static void check_linear(Engine *engine) {
  static const int sizes[][3] = {{0, 3, 5}, {2, 0, 5}, {3, 5, 0}, {1, 1, 1}, {7, 131, 257}, {145, 17, 31}};
  for (int trial = 0; trial < COUNT_OF(sizes); trial++) {
    int m = sizes[trial][0], n = sizes[trial][1], k = sizes[trial][2];
    Call call = call_with_sizes(trial, 3, sizes[trial]);
    const float *x = call_add_random(&call, m * k, 1), *w = call_add_random(&call, n * k, 0.25F);
    const float *bias = call_add_random(&call, n, 1), *y = call_add_output(&call, m * n);
    engine_run(engine, "linear_gelu", &call);
    for (int i = 0; i < m * n; i++) {
      double sum = bias[i % n] + dot(k, &x[i / n * k], 1, &w[i % n * k], 1);
      expect_near("linear_gelu", i, y[i], 0.5 * sum * (1 + erf(sum / sqrt(2))), 1e-5);
    }
    call_free(&call);
  }
}

enum { QUANTS = 32 };

// One of ggml's blocks, of 18 or 34 bytes, without its scale.
static int block_value(const uint8_t *block, int bytes, int k) {
  return bytes > QUANTS ? (int8_t)block[2 + k] : (block[2 + k % 16] >> k / 16 * 4 & 15) - 8;
}

static void check_block_product(Engine *engine, const char *kernel, int bytes, bool takes_offsets) {
  static const int sizes[][3] = {{0, 3, 1},  {2, 0, 1},  {3, 5, 0}, {1, 1, 1},
                                 {1, 67, 3}, {9, 33, 2}, {7, 17, 5}};
  for (int trial = 0; trial < COUNT_OF(sizes); trial++) {
    int m = sizes[trial][0], n = sizes[trial][1], blocks = sizes[trial][2];
    Call call = call_with_sizes(trial, 3, sizes[trial]);
    int8_t *x = call_add_buffer(&call, (size_t)m * blocks * QUANTS);
    const float *x_scale = call_add_random(&call, m * blocks, 1);
    int32_t *x_offset = takes_offsets ? call_add_indices(&call, m * blocks) : NULL;
    uint8_t *w = call_add_buffer(&call, (size_t)n * blocks * bytes);
    const float *y = call_add_output(&call, m * n);
    for (int i = 0; i < m * blocks * QUANTS; i++) x[i] = (int8_t)(random_value() * 128);
    for (int i = 0; x_offset && i < m * blocks * QUANTS; i++) x_offset[i / QUANTS] -= 8 * x[i];
    for (int i = 0; i < n * blocks * bytes; i++) w[i] = (uint8_t)(random_value() * 128 + 128);
    for (int i = 0; i < n * blocks; i++) w[i * bytes + 1] &= 0xBB; // a scale between -1 and 1
    engine_run(engine, kernel, &call);
    for (int i = 0; i < m * n; i++) {
      double sum = 0, size = 0;
      for (int b = 0; b < blocks; b++) {
        const uint8_t *block = &w[(i % n * blocks + b) * bytes];
        int at = i / n * blocks + b, products = 0;
        for (int k = 0; k < QUANTS; k++) products += x[at * QUANTS + k] * block_value(block, bytes, k);
        double term = scalar_to_double(&element_f16, block[0] | block[1] << 8) * x_scale[at] * products;
        sum += term;
        size += fabs(term);
      }
      expect_near(kernel, i, y[i], sum, 1e-6 * size);
    }
    call_free(&call);
  }
}

static void check_quantize(Engine *engine) {
  enum { ROWS = 3, BLOCKS = 17 };
  Call call = call_with_sizes(0, 2, (int[]){ROWS, BLOCKS});
  float *x = call_add_random(&call, ROWS * BLOCKS * QUANTS, 5);
  const int8_t *q = call_add_buffer(&call, (size_t)ROWS * BLOCKS * QUANTS);
  const float *scale = call_add_output(&call, ROWS * BLOCKS);
  const int32_t *offsets = call_add_indices(&call, ROWS * BLOCKS);
  for (int k = 0; k < QUANTS; k++) x[QUANTS + k] = 0;
  engine_run(engine, "quantize", &call);
  for (int b = 0; b < ROWS * BLOCKS; b++, x += QUANTS, q += QUANTS) {
    double top = 0;
    for (int k = 0; k < QUANTS; k++) top = fmax(top, fabsf(x[k]));
    int sum = 0;
    for (int k = 0; k < QUANTS; k++) sum += q[k];
    expect_near("the offsets", b, offsets[b], -8 * sum, 0);
    expect_near("the scales", b, scale[b], top / 127, top / 127 / 2048);
    for (int k = 0; k < QUANTS; k++)
      expect_near("the bytes", k, q[k], top > 0 ? x[k] * 127 / top : 0, 0.5001);
  }
  call_free(&call);
}

static void check_ggml_blocks(Engine *engine) {
  check_quantize(engine);
  check_block_product(engine, "matmul_q4_0", 18, true);
  check_block_product(engine, "matmul_q8_0", 34, false);
}

static void check_plain_q4(Engine *engine) {
  check_block_product(engine, "matmul_q4", 18, false);
}

static const struct {
  const char *path;
  void (*check)(Engine *engine);
} examples[] = {
    {"dsl-examples/attention.tile", check_attention},
    {"dsl-examples/batched_gemm.tile", check_batched_gemm},
    {"dsl-examples/conv2d.tile", check_conv2d},
    {"dsl-examples/ggml_blocks.tile", check_ggml_blocks},
    {"dsl-examples/grouped_gemm.tile", check_grouped_gemm},
    {"dsl-examples/layer_norm.tile", check_layer_norm},
    {"dsl-examples/linear.tile", check_linear},
    {"dsl-examples/rms_norm.tile", check_rms_norm},
    {"dsl-examples/rope.tile", check_rope},
    {"dsl-examples/sgemm.tile", check_sgemm},
    {"dsl-examples/softmax.tile", check_softmax},
    {"dsl-examples/split_k.tile", check_split_k},
    {"dsl-examples/spmm_csr.tile", check_spmm_csr},
    {"dsl-examples/top_k.tile", check_top_k},
    {"tests/kernels/attention.tile", check_plain_attention},
    {"tests/kernels/conv2d.tile", check_conv2d},
    {"tests/kernels/matmul_q4.tile", check_plain_q4},
    {"tests/kernels/softmax.tile", check_softmax},
    {"tests/kernels/spmm_csr.tile", check_spmm_csr},
};

START_TEST(agrees_with_plain_loops) {
  int example = _i / ENGINE_COUNT;
  Engine *engine = engine_from_file((EngineKind)(_i % ENGINE_COUNT), examples[example].path);
  if (!engine) return;
  examples[example].check(engine);
  engine_free(engine);
}
END_TEST

// Each file is a test case, so CK_RUN_CASE=dsl-examples/rope.tile runs that one.
Suite *test_suite(void) {
  Suite *suite = suite_create("examples");
  for (int i = 0; i < COUNT_OF(examples); i++) {
    TCase *file = tcase_create(examples[i].path);
    tcase_add_loop_test(file, agrees_with_plain_loops, i * ENGINE_COUNT + ENGINE_BASELINE,
                        (i + 1) * ENGINE_COUNT);
    suite_add_tcase(suite, file);
  }
  return suite;
}
