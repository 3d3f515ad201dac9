/* The runtime of kernels that tilec has compiled for an NVIDIA GPU, for C and C++.
 *
 * Such a kernel is called like any other, but its buffers are device pointers:
 *
 *   if (matmul(M, N, K, A, B, C) != TILE_OK || tile_cuda_synchronize() != TILE_OK)
 *     fprintf(stderr, "%s\n", tile_last_error());
 *
 * Link with `-ltile_cuda -ldl -lpthread -lm`. The CUDA driver is loaded at the first call, so a program also
 * starts where there is none. A kernel then returns TILE_ERR_CPU, as it does for every fault that the driver
 * reports but a lack of memory.
 *
 * A kernel runs in the calling thread's current CUDA context. If there is none, the primary context of device
 * 0 becomes current. A call puts its work on a stream and usually returns before that is done.
 */
#ifndef TILE_CUDA_H
#define TILE_CUDA_H

#include "tile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Sets the stream for this thread's later calls: a cudaStream_t or CUstream, or null for the default one. */
void tile_cuda_set_stream(void *stream);
void *tile_cuda_get_stream(void);

/* Waits for all that is on this thread's stream. */
tile_status tile_cuda_synchronize(void);

#ifdef __cplusplus
}
#endif

#endif
