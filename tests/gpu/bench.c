// `make gpu-bench`: times the f16 product beside cuBLAS, and the 2:4 product beside our dense one. All three
// multiply the same matrices into f32, and must give the same sums before they are timed. The sums are small
// integers, so that is exact in any order. cuBLAS is loaded at run time, so this builds without CUDA.
//
//   gpu-bench [SIZE...]      of cubes, each a multiple of 8
#include "device.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// As tilec's headers have them.
tile_status matmul_f16(int64_t m, int64_t n, int64_t k, const uint16_t *a, const uint16_t *b, float *c);
tile_status matmul_2of4_f16(int64_t m, int64_t n, int64_t k, const uint16_t *a, const uint8_t *codes,
                            const uint16_t *b, float *c);

enum { CUDA_R_32F = 0, CUDA_R_16F = 2, CUBLAS_COMPUTE_32F = 68, CUBLAS_GEMM_DEFAULT = -1, CUBLAS_OP_N = 0 };
enum { ROUNDS = 7, CALLS = 20, LARGEST = 16384 };
typedef enum { BY_CUBLAS, BY_DENSE, BY_SPARSE, CONTENDERS } Contender;

typedef struct Cublas {
  void *handle;
  int (*gemm)(void *handle, int a_operation, int b_operation, int m, int n, int k, const void *alpha,
              const void *a, int a_type, int lda, const void *b, int b_type, int ldb, const void *beta,
              void *c, int c_type, int ldc, int compute_type, int algorithm);
} Cublas;

typedef struct Problem {
  const Cublas *cublas;
  int size;
  void *dense, *kept, *codes, *b, *c; // on the GPU
} Problem;

static void require(bool holds, const char *what) {
  if (holds) return;
  (void)fprintf(stderr, "gpu-bench: %s\n", what);
  exit(1);
}

static void *zeros(size_t bytes) {
  void *memory = calloc(bytes, 1);
  require(memory, "there is not enough memory");
  return memory;
}

static Cublas cublas_open(void) {
  static const char *const names[] = {"libcublas.so", "libcublas.so.13", "libcublas.so.12",
                                      "/usr/local/cuda/lib64/libcublas.so"};
  void *library = NULL;
  for (size_t i = 0; !library && i < sizeof names / sizeof names[0]; i++)
    library = dlopen(names[i], RTLD_NOW);
  require(library, "cuBLAS was not found; put the toolkit's lib64 in LD_LIBRARY_PATH");
  Cublas cublas = {0};
  int (*create)(void **handle) = NULL;
  symbol_load(library, "cublasCreate_v2", (void *)&create);
  symbol_load(library, "cublasGemmEx", (void *)&cublas.gemm);
  require(create(&cublas.handle) == 0, "cuBLAS did not start");
  return cublas;
}

static uint32_t random_below(uint64_t *state, uint32_t limit) {
  *state = *state * UINT64_C(6364136223846793005) + 1;
  return (uint32_t)(*state >> 33) % limit;
}

static Problem problem_new(const Cublas *cublas, int size) {
  static const uint16_t halves[] = {0xC200, 0xC000, 0xBC00, 0x3C00, 0x4000, 0x4200}; // -3 to 3
  static const uint8_t legal[] = {0x4, 0x8, 0xC, 0x9, 0xD, 0xE};
  size_t count = (size_t)size * (size_t)size;
  uint16_t *dense = zeros(2 * count), *kept = zeros(count), *b = zeros(2 * count);
  uint8_t *codes = zeros(count / 8);
  uint64_t state = 1;
  for (size_t i = 0; i < count; i++) b[i] = halves[random_below(&state, 6)];
  for (size_t group = 0; group < count / 4; group++) {
    unsigned code = legal[random_below(&state, 6)];
    codes[group / 2] |= (uint8_t)(code << group % 2 * 4);
    dense[4 * group + (code & 3)] = kept[2 * group] = halves[random_below(&state, 6)];
    dense[4 * group + (code >> 2)] = kept[2 * group + 1] = halves[random_below(&state, 6)];
  }
  Problem problem = {cublas,
                     size,
                     device_allocate(dense, 2 * count),
                     device_allocate(kept, count),
                     device_allocate(codes, count / 8),
                     device_allocate(b, 2 * count),
                     NULL};
  free(dense);
  free(kept);
  free(codes);
  free(b);
  return problem;
}

// cuBLAS is column-major, so it computes C' = B' A'.
static void multiply(const Problem *problem, Contender contender, int calls) {
  const float one = 1, zero = 0;
  int n = problem->size;
  for (int i = 0; i < calls; i++) {
    if (contender == BY_DENSE)
      require(matmul_f16(n, n, n, problem->dense, problem->b, problem->c) == TILE_OK, tile_last_error());
    else if (contender == BY_SPARSE)
      require(matmul_2of4_f16(n, n, n, problem->kept, problem->codes, problem->b, problem->c) == TILE_OK,
              tile_last_error());
    else
      require(problem->cublas->gemm(problem->cublas->handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one,
                                    problem->b, CUDA_R_16F, n, problem->dense, CUDA_R_16F, n, &zero,
                                    problem->c, CUDA_R_32F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT) == 0,
              "cuBLAS failed");
  }
  require(tile_cuda_synchronize() == TILE_OK, tile_last_error());
}

// Each contender starts from a C of zeros. The last C stays.
static void results_compare(Problem *problem) {
  size_t count = (size_t)problem->size * (size_t)problem->size;
  float *sums[CONTENDERS];
  for (Contender contender = 0; contender < CONTENDERS; contender++) {
    sums[contender] = zeros(count * sizeof(float));
    device_free(problem->c);
    problem->c = device_allocate(sums[contender], count * sizeof(float));
    multiply(problem, contender, 1);
    device_read(sums[contender], problem->c, count * sizeof(float));
    for (size_t i = 0; i < count; i++)
      require(sums[contender][i] == sums[BY_CUBLAS][i], "a product differs from cuBLAS's");
  }
  for (Contender contender = 0; contender < CONTENDERS; contender++) free(sums[contender]);
}

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// The contenders take turns, and each is given its best round.
static void size_time(const Cublas *cublas, int size) {
  Problem problem = problem_new(cublas, size);
  results_compare(&problem);
  double rates[CONTENDERS] = {0};
  for (int round = 0; round < ROUNDS; round++)
    for (Contender contender = 0; contender < CONTENDERS; contender++) {
      double start = seconds_now();
      multiply(&problem, contender, CALLS);
      double rate = 2e-12 * size * size * size * CALLS / (seconds_now() - start);
      if (rate > rates[contender]) rates[contender] = rate;
    }
  printf("%6d %10.1f %10.1f %10.1f %16.2f %13.2f\n", size, rates[BY_CUBLAS], rates[BY_DENSE],
         rates[BY_SPARSE], rates[BY_DENSE] / rates[BY_CUBLAS], rates[BY_SPARSE] / rates[BY_DENSE]);
  void *buffers[] = {problem.dense, problem.kept, problem.codes, problem.b, problem.c};
  for (size_t i = 0; i < sizeof buffers / sizeof buffers[0]; i++) device_free(buffers[i]);
}

int main(int count, char **words) {
  device_open("gpu-bench");
  Cublas cublas = cublas_open();
  printf("TFLOP/s of f16 by f16 into f32, counting the zeros of 2:4\n%6s %10s %10s %10s %16s %13s\n", "size",
         "cuBLAS", "dense", "2:4", "dense / cuBLAS", "2:4 / dense");
  for (int size = 1024; count == 1 && size <= 8192; size *= 2) size_time(&cublas, size);
  for (int i = 1; i < count; i++) {
    long size = strtol(words[i], NULL, 10);
    require(size > 0 && size <= LARGEST && size % 8 == 0, "a size must be a multiple of 8, up to 16384");
    size_time(&cublas, (int)size);
  }
  return 0;
}
