// A program that already has OpenMP threads lends them to kernels, so that two pools do not compete.
//
//   tilec softmax.tile -o softmax.o --header softmax.h
//   cc -fopenmp -I. hosts/openmp.c softmax.o -ltile -lpthread -lm
#include "softmax.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <tile.h>

enum { M = 512, N = 1000 };

static float X[M][N], Y[M][N];

// Jobs share the work among themselves, so it does not matter which threads run them, or when.
static void run_on_openmp(void *context, tile_job *job, void *argument, int count) {
  int *jobs = context;
#pragma omp atomic
  *jobs += count;
#pragma omp parallel for num_threads(count) schedule(static, 1)
  for (int i = 0; i < count; i++) job(argument, i);
}

static int count_wrong(void) {
  int wrong = 0;
#pragma omp parallel for reduction(+ : wrong)
  for (int i = 0; i < M; i++) {
    double total = 0;
    for (int j = 0; j < N; j++) total += exp((double)X[i][j]);
    for (int j = 0; j < N; j++) wrong += !(fabs(Y[i][j] * total / exp((double)X[i][j]) - 1) < 1e-5);
  }
  return wrong;
}

int main(void) {
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) X[i][j] = (float)((i + j * j) % 97) / 16;

  int jobs = 0;
  tile_executor executor = {.run = run_on_openmp, .context = &jobs, .threads = omp_get_max_threads()};
  if (tile_set_executor(&executor) != TILE_OK || softmax(M, N, X[0], Y[0]) != TILE_OK) {
    fprintf(stderr, "%s\n", tile_last_error());
    return EXIT_FAILURE;
  }
  tile_set_executor(NULL); // before `jobs` goes away

  int wrong = count_wrong();
  printf("%d jobs ran on OpenMP's threads, and %d outputs are wrong\n", jobs, wrong);
  return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
