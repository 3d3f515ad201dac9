// What objects for a GPU call. Programs do not include this, but objects that users have built depend on it,
// so nothing here may change. Each function that fails has set the error text.
#pragma once

#include "tile.h"

#include <stdint.h>

// The code for one target.
typedef struct tile_rt_cuda_module {
  const char *target;
  const char *ptx;
  int32_t capability; // 80 for sm_80
  int32_t is_exact;   // later GPUs do not run it
  void *library;      // the runtime's own, null at first
} tile_rt_cuda_module;

typedef struct tile_rt_cuda_failure {
  const char *message;
  int32_t status;
} tile_rt_cuda_failure;

// An entry point. Its first arguments are the runtime's: a pointer to an int32_t, where a block that fails
// writes the number of its failure, from 1; and the int64_t iteration that block 0 runs.
enum { TILE_RT_CUDA_OWN_ARGUMENTS = 2 };

typedef struct tile_rt_cuda_task {
  tile_rt_cuda_module *module;
  const char *name;
  int32_t threads, shared_bytes;
  const tile_rt_cuda_failure *failures;
  int64_t failure_count;
  void *kernel; // the runtime's own, null at first
} tile_rt_cuda_task;

// The first module that the current GPU runs. Otherwise the last, whose kernel checks its arguments and then
// fails.
int32_t tile_rt_cuda_select(const tile_rt_cuda_module *modules, int32_t count);

// Makes the module ready, and gives `bytes` of zeros in the GPU's memory, which last until all that is put on
// the stream before the call's end is done.
tile_status tile_rt_cuda_enter(tile_rt_cuda_module *module, int64_t bytes, void **frame);
void tile_rt_cuda_leave(void *frame);

// Runs a block for each iteration. `arguments` points to each, with room at the start for the runtime's own.
// It waits only for a task that has failures.
tile_status tile_rt_cuda_launch(tile_rt_cuda_task *task, void **arguments, int64_t count);

// Waits for the stream, and copies from the GPU's memory.
tile_status tile_rt_cuda_fetch(void *to, const void *from, int64_t bytes);
