// Checks the examples of table types against plain loops, and the two kinds of posit against each other.
#include "gemv_quantized.h"
#include "matmul_fp8.h"
#include "matmul_mxfp4.h"
#include "min_plus.h"
#include "posit.h"

#include <math.h>
#include <stdio.h>

enum { M = 19, N = 67, BLOCKS = 9, K = 32 * BLOCKS };

static float x[M][K], y[M][N], other[M][N];
static union {
  uint8_t u8[N * K];
  uint16_t u16[N * K];
  uint32_t u32[N * K];
} a, b;
static int wrong;

static uint32_t random_word(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(state >> 32);
}

static void expect(const char *what, double actual, double wanted, double tolerance) {
  if (!(fabs(actual - wanted) <= tolerance) && !wrong++) printf("%s: %.9g, not %.9g\n", what, actual, wanted);
}

static double fp8_value(int code) {
  int exponent = code >> 3 & 15;
  return (code & 128 ? -1 : 1) * ldexp((code & 7) + (exponent ? 8 : 0), (exponent ? exponent : 1) - 10);
}

static int nibble(int position) {
  return b.u8[position / 2] >> position % 2 * 4 & 15;
}

static void check_fp8(void) {
  matmul_fp8(M, N, K, x[0], b.u8, y[0]);
  for (int i = 0; i < M * N; i++) {
    double sum = 0;
    for (int k = 0; k < K; k++) sum += x[i / N][k] * fp8_value(b.u8[k * N + i % N]);
    expect("matmul_fp8", y[i / N][i % N], sum, 0.01);
  }
}

static void check_gemv(void) {
  for (int i = 0; i < N * BLOCKS; i++) a.u16[i] = (uint16_t)(0x3C00 - i % 3 * 0x400);
  gemv_i4(N, K, b.u8, a.u16, x[0], y[0]);
  gemv_fp8(N, K, b.u8, a.u16, x[0], y[1]);
  for (int n = 0; n < N; n++) {
    double sums[2] = {0};
    for (int at = n * K; at < (n + 1) * K; at++) {
      sums[0] += ldexp(x[0][at % K], -(at / 32 % 3)) * (nibble(at) - (nibble(at) > 7 ? 16 : 0));
      sums[1] += ldexp(x[0][at % K], -(at / 32 % 3)) * fp8_value(b.u8[at]);
    }
    expect("gemv_i4", y[0][n], sums[0], 0);
    expect("gemv_fp8", y[1][n], sums[1], 0.01);
  }
}

static void check_mxfp4(void) {
  static const double values[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  for (int i = 0; i < N * BLOCKS; i++) a.u8[i] = (uint8_t)(125 + random_word() % 4);
  matmul_mxfp4(M, N, BLOCKS, x[0], b.u8, a.u8, y[0]);
  for (int i = 0; i < M * N; i++) {
    double sum = 0;
    for (int at = i % N * K; at < (i % N + 1) * K; at++)
      sum +=
          x[i / N][at % K] * ldexp(values[nibble(at) & 7], a.u8[at / 32] - 127) * (nibble(at) & 8 ? -1 : 1);
    expect("matmul_mxfp4", y[i / N][i % N], sum, 0);
  }
}

// With a depth of 1 or 2, single products and sums of all sizes show.
static void check_posits(void) {
  for (int depth = 1; depth < K; depth = depth * depth + 1) {
    for (int i = 0; i < N * K; i++) {
      a.u16[i] = (uint16_t)(random_word() | 0x0101);
      b.u16[i] = (uint16_t)random_word();
      b.u16[i] ^= (b.u16[i] & 0xFF) == 0x80 || b.u16[i] >> 8 == 0x80 ? 0x0202 : 0;
    }
    posit_library(M, N, depth, a.u16, b.u16, y[0]);
    posit_inlined(M, N, depth, a.u16, b.u16, other[0]);
    for (int i = 0; i < M * N; i++) expect("posit16", y[i / N][i % N], other[i / N][i % N], 0);
    for (int i = 0; i < N * K; i++) b.u8[i] += b.u8[i] == 0x80;
    posit8_library(M, N, depth, a.u8, b.u8, y[0]);
    posit8_inlined(M, N, depth, a.u8, b.u8, other[0]);
    for (int i = 0; i < M * N; i++) expect("posit8", y[i / N][i % N], other[i / N][i % N], 0);
  }
}

static void check_min_plus(void) {
  enum { DEPTH = 37 };
  static uint32_t c[M][N];
  for (int i = 0; i < N * K; i++) {
    a.u32[i] = random_word() % 3 ? UINT32_MAX : 1 + random_word() % 1000;
    b.u32[i] = random_word() % 3 ? UINT32_MAX : 1 + random_word() % 1000;
  }
  min_plus(M, N, DEPTH, a.u32, b.u32, c[0]);
  for (int i = 0; i < M * N; i++) {
    double least = UINT32_MAX;
    for (int k = 0; k < DEPTH; k++)
      least = fmin(least, (double)a.u32[i / N * DEPTH + k] + b.u32[k * N + i % N]);
    expect("min_plus", c[i / N][i % N], least, 0);
  }
}

int main(void) {
  for (int i = 0; i < M * K; i++) x[i / K][i % K] = (float)(random_word() % 17) / 8 - 1;
  for (int i = 0; i < N * K; i++) b.u8[i] = (uint8_t)(random_word() % 127 | (random_word() & 128));
  check_fp8();
  check_gemv();
  check_mxfp4();
  check_posits();
  check_min_plus();
  return wrong != 0;
}
