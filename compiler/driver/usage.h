// What a kernel does with each parameter, which tells what values make sense for it.
#pragma once

#include "ir/ir.h"

typedef enum {
  USE_EXTENT = 1,       // its value reaches a buffer's extent,
  USE_STRIDE = 2,       // a buffer's stride,
  USE_BOUND = 4,        // a loop's range,
  USE_POSITION = 8,     // a subscript,
  USE_DESTINATION = 16, // the choice of where a store goes,
  USE_CODES = 32,       // or the metadata of a 2:4 product
  USE_WRITTEN = 64,     // of a region itself and not of its values: a store goes there
} Use;

typedef struct Usage {
  unsigned uses;
  int64_t tile;     // the largest constant step of a loop whose end it reaches, or 0
  const Op *extent; // of an axis of a buffer that it is a position in, or null
} Usage;

// One for each parameter of a kernel in tile IR.
const Usage *kernel_usages(Arena *arena, const Function *kernel);

static inline bool usage_is_stride(Usage usage) {
  return (usage.uses & (USE_STRIDE | USE_EXTENT)) == USE_STRIDE;
}

// Whether the values of a buffer say where, or how long, the kernel works.
static inline bool usage_steers(Usage usage) {
  return usage.uses & (USE_BOUND | USE_POSITION);
}
