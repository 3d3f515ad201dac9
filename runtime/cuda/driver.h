// The part of the CUDA driver's interface that the runtime uses. It is declared here so that building needs
// no CUDA. Handles and addresses in the GPU's memory are pointers, and every function returns 0 or an error's
// code.
#pragma once

#include "tile.h"

enum {
  DRIVER_OUT_OF_MEMORY = 2,
  DEVICE_CAPABILITY_MAJOR = 75,
  DEVICE_CAPABILITY_MINOR = 76,
  DEVICE_MOST_SHARED_BYTES = 97,
  FUNCTION_MOST_SHARED_BYTES = 8,
};

typedef struct Driver {
  int (*init)(unsigned flags);
  int (*error_string)(int error, const char **text);
  int (*device_get)(int *device, int ordinal);
  int (*device_attribute)(int *value, int attribute, int device);
  int (*primary_context)(void **context, int device);
  int (*context_get)(void **context);
  int (*context_set)(void *context);
  int (*context_device)(int *device);
  int (*library_load)(void **library, const void *code, void *jit_options, void **jit_values,
                      unsigned jit_count, void *options, void **values, unsigned count);
  int (*library_kernel)(void **kernel, void *library, const char *name);
  int (*kernel_function)(void **function, void *kernel);
  int (*function_set)(void *function, int attribute, int value);
  int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **arguments,
                void **extra);
  int (*allocate)(void **memory, size_t bytes, void *stream);
  int (*release)(void *memory, void *stream);
  int (*fill)(void *memory, unsigned char byte, size_t bytes, void *stream);
  int (*copy_to_host)(void *to, const void *from, size_t bytes, void *stream);
  int (*synchronize)(void *stream);
} Driver;

#pragma GCC visibility push(hidden)

// The driver, with a context current in this thread. Null, with the error text set, if there can be none.
const Driver *tile_cuda_driver(void);

// TILE_OK for 0. Otherwise it sets the error text, which starts "cannot " and `action`.
tile_status tile_cuda_check(int error, const char *action);
tile_status tile_cuda_fail(tile_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#pragma GCC visibility pop
