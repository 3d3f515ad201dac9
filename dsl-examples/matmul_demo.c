// Calls the kernel in matmul.tile, checks its result and times it. `make demo` does this:
//
//   tilec matmul.tile -o matmul.o --header matmul.h
//   cc matmul_demo.c matmul.o -ltile -lpthread -lm
#include "matmul.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { M = 1000, N = 1000, K = 1000 };

static float A[M * K], B[K * N], C[M * N];

static void fill(float *values, int count) {
  for (int i = 0; i < count; i++) values[i] = (float)rand() / (float)RAND_MAX * 2 - 1;
}

static void multiply(void) {
  if (matmul(M, N, K, A, B, C) == TILE_OK) return;
  fprintf(stderr, "matmul failed: %s\n", tile_last_error());
  exit(EXIT_FAILURE);
}

static int count_wrong(void) {
  int wrong = 0;
  for (int i = 0; i < M; i++) {
    double row[N] = {0};
    for (int k = 0; k < K; k++)
      for (int j = 0; j < N; j++) row[j] += (double)A[i * K + k] * B[k * N + j];
    for (int j = 0; j < N; j++) wrong += !(fabs(C[i * N + j] - row[j]) < 1e-3);
  }
  return wrong;
}

static double seconds(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void print_speed(int threads) {
  tile_set_threads(threads);
  multiply();
  int calls = 0;
  double start = seconds();
  for (; seconds() - start < 0.5; calls++) multiply();
  double gflops = 2e-9 * M * N * K * calls / (seconds() - start);
  printf("%.1f GFLOP/s on %d thread%s\n", gflops, threads, threads == 1 ? "" : "s");
}

int main(void) {
  fill(A, M * K);
  fill(B, K * N);
  multiply();
  int wrong = count_wrong();
  if (wrong) {
    printf("matmul %d x %d x %d: %d outputs are wrong\n", M, N, K, wrong);
    return EXIT_FAILURE;
  }
  printf("matmul %d x %d x %d: every output matches a double-precision reference\n", M, N, K);

  int threads = tile_get_threads();
  print_speed(1);
  if (threads > 1) print_speed(threads);
  return EXIT_SUCCESS;
}
