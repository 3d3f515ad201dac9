// How much arithmetic a call does, as benchmarks count it.
#pragma once

#include "driver/call.h"

typedef struct Work {
  double operations;          // a multiply-add is two
  const Element *element;     // that most of them are done in; null if there are none
  const Element *operands[2]; // of the products, or null
} Work;

// `kernel` is the call's own, at any stage of tile IR. The call has its data.
Work work_count(const Call *call, const Function *kernel);
