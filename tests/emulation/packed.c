// The data is made of small integers, so every answer is exact and needs no math library.
#include "emulation/packed.h"

#include "tile.h"

#include <stdint.h>

size_t linear_gelu_packed_bytes(int64_t n, int64_t k);
tile_status linear_gelu_pack(int64_t n, int64_t k, const float *w, void *block);
tile_status linear_gelu(int64_t m, int64_t n, int64_t k, const float *x, const void *block, const float *bias,
                        float *y);
size_t matmul_q4_packed_bytes(int64_t n, int64_t blocks);
tile_status matmul_q4_pack(int64_t n, int64_t blocks, const uint8_t *w, void *block);
tile_status matmul_q4(int64_t m, int64_t n, int64_t blocks, const int8_t *x, const float *x_scale,
                      const void *block, float *y);

enum { M = 7, N = 131, K = 259, BLOCKS = 3 };

static _Alignas(16) char block[1 << 20];
static float y[M][N];

static int random_below(uint32_t *state, int limit) {
  *state = *state * 1664525 + 1013904223;
  return (int)(*state >> 16) % limit;
}

// Each sum is a multiple of 16, where GELU is the sum or zero.
static const char *linear_check(void) {
  static float x[M][K], w[N][K], bias[N];
  uint32_t state = 1;
  for (int k = 0; k < K; k++) {
    for (int m = 0; m < M; m++) x[m][k] = (float)(random_below(&state, 9) - 4);
    for (int n = 0; n < N; n++) w[n][k] = (float)(16 * (random_below(&state, 9) - 4));
  }
  for (int n = 0; n < N; n++) bias[n] = (float)(16 * n);
  if (linear_gelu_packed_bytes(N, K) > sizeof block) return "linear_gelu: the block is too large";
  if (linear_gelu_pack(N, K, *w, block) || linear_gelu(M, N, K, *x, block, bias, *y))
    return tile_last_error();
  for (int i = 0; i < M * N; i++) {
    float sum = bias[i % N];
    for (int k = 0; k < K; k++) sum += x[i / N][k] * w[i % N][k];
    float error = y[i / N][i % N] - (sum > 0 ? sum : 0);
    if (!(error > -0.01F && error < 0.01F)) return "linear_gelu: an element is wrong";
  }
  return NULL;
}

// A scale of the weights is the f16 2 to the power of `b`.
static const char *quantized_check(void) {
  static int8_t x[M][BLOCKS][32];
  static uint8_t w[N][BLOCKS][18];
  static float x_scale[M][BLOCKS];
  uint32_t state = 2;
  for (int b = 0; b < BLOCKS; b++) {
    for (int i = 0; i < M * 32; i++) x[i / 32][b][i % 32] = (int8_t)(random_below(&state, 256) - 128);
    for (int i = 0; i < N * 16; i++) w[i / 16][b][2 + i % 16] = (uint8_t)random_below(&state, 256);
    for (int m = 0; m < M; m++) x_scale[m][b] = (float)(m - b);
    for (int n = 0; n < N; n++) w[n][b][1] = (uint8_t)(0x3C + 4 * b);
  }
  if (matmul_q4_packed_bytes(N, BLOCKS) > sizeof block) return "matmul_q4: the block is too large";
  if (matmul_q4_pack(N, BLOCKS, **w, block) || matmul_q4(M, N, BLOCKS, **x, *x_scale, block, *y))
    return tile_last_error();
  for (int i = 0; i < M * N; i++) {
    int m = i / N, n = i % N, sum = 0;
    for (int b = 0; b < BLOCKS; b++)
      for (int k = 0; k < 32; k++)
        sum += x[m][b][k] * ((w[n][b][2 + k % 16] >> k / 16 * 4 & 15) - 8) * (m - b) * (1 << b);
    if (y[m][n] != (float)sum) return "matmul_q4: an element is wrong";
  }
  return NULL;
}

const char *packed_kernels_check(void) {
  const char *fault = linear_check();
  return fault ? fault : quantized_check();
}
