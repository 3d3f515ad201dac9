// For test programs that build a loop kernel in each test: a Check fixture, and what it sets.
#pragma once

#include "support/loop_kernel.h"

static LoopKernel *kernel;
static Builder *builder;

static inline void set_up(void) {
  kernel = loop_kernel_new();
  builder = &kernel->builder;
}

static inline void tear_down(void) {
  loop_kernel_free(kernel);
}

static inline Op *i64(int64_t value) {
  return build_i64(builder, value);
}
