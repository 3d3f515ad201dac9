/* The runtime of kernels made by tilec, for C and C++.
 *
 * A program needs no setup. It calls a kernel and checks the status:
 *
 *   #include "matmul.h"
 *
 *   if (matmul(M, N, K, A, B, C) != TILE_OK) fprintf(stderr, "%s\n", tile_last_error());
 *
 * and links with `-ltile -lpthread -lm`. The first call starts threads and reserves scratch memory;
 * later calls of that size allocate nothing. Kernels, and all that is declared here, may be called from
 * many threads at once and on both sides of a fork. Nothing aborts, prints or exits.
 */
#ifndef TILE_H
#define TILE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Generated headers define this too, so that they compile alone. */
#ifndef TILE_STATUS_DEFINED
#define TILE_STATUS_DEFINED
typedef enum tile_status {
  TILE_OK = 0,
  TILE_ERR_ARGUMENT = 1,   /* a negative or overflowing size, or a null pointer to a buffer with elements */
  TILE_ERR_CPU = 2,        /* this processor cannot run the object */
  TILE_ERR_MEMORY = 3,     /* there is not enough memory for scratch */
  TILE_ERR_REQUIRE = 4,    /* a `require` in the kernel does not hold */
  TILE_ERR_UNSUPPORTED = 5 /* the sparse library has no product of these types */
} tile_status;
#endif

/* Why this thread's latest failed call failed, or "". The text lasts until the thread's next failure. */
const char *tile_last_error(void);

/* Sets how many threads work on a kernel, the caller included. Running kernels are not disturbed.
 * 0 restores the default: TILE_THREADS if that is set, or else as many as the affinity mask and the
 * cgroup's quota allow. A negative count is TILE_ERR_ARGUMENT. */
tile_status tile_set_threads(int count);

/* How many threads a kernel may use now: the executor's if there is one, or else the pool's. */
int tile_get_threads(void);

/* An executor runs kernels on the host's threads in place of the runtime's pool. With OpenMP:
 *
 *   static void run(void *context, tile_job *job, void *argument, int count) {
 *     #pragma omp parallel for
 *     for (int i = 0; i < count; i++) job(argument, i);
 *   }
 *
 *   tile_executor executor = {run, NULL, omp_get_max_threads()};
 *   tile_set_executor(&executor);
 *
 * `run` calls `job` once with each index in [0, count), and returns when all those calls have. It may use
 * any threads and any order, or just its own: jobs share the work as they go and never wait for each
 * other. The host's threads may call kernels themselves, even while they wait inside `run`. */
typedef void tile_job(void *argument, int index);

typedef struct tile_executor {
  void (*run)(void *context, tile_job *job, void *argument, int count);
  void *context;
  int threads; /* the largest `count`; at least 1 */
} tile_executor;

/* Copies `executor`; null restores the pool. A running kernel may still use the previous one. */
tile_status tile_set_executor(const tile_executor *executor);

/* An allocator provides scratch memory. Any thread that calls a kernel may call it. */
typedef struct tile_allocator {
  void *(*allocate)(void *context, size_t bytes, size_t alignment); /* null if it cannot */
  void (*release)(void *context, void *memory, size_t bytes);
  void *context;
} tile_allocator;

/* Copies `allocator`; null restores the default. Memory always goes back to where it came from: the idle
 * scratch of this thread and of the pool now, and another thread's at its next call or when it exits. */
tile_status tile_set_allocator(const tile_allocator *allocator);

#ifdef __cplusplus
}
#endif

#endif
