// The GPU's memory, for the programs in this folder. They take it from the driver, so they build without
// CUDA.
#pragma once

#include "cuda/tile_cuda.h"

enum { STATUS_NO_GPU = 77 };

// Ends the process with STATUS_NO_GPU, and says why, unless there is a GPU.
void device_open(const char *program);

// These end the process if they fail. Null stands for no bytes, and `data` may be null.
void *device_allocate(const void *data, size_t bytes);
void device_read(void *to, const void *from, size_t bytes);
void device_free(void *memory);

// Sets the function pointer at `function`.
void symbol_load(void *library, const char *name, void *function);
