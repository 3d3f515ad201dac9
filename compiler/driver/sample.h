// Arguments for trying a kernel: awkward sizes and random data, the same on every run.
#pragma once

#include "driver/call.h"

typedef struct Sampler {
  Call *call;
  const bool *is_fixed;     // for each parameter, whether the user gave it
  ARRAY(int) sizes;         // the integer parameters to choose, strides aside
  ARRAY(int64_t) constants; // in the kernel's leading checks, which hint at what those want
  int round_count;
  uint64_t state;
} Sampler;

// Scalars that the call knows by now keep their values.
Sampler sampler_new(Call *call);

// Sets all the call's scalars and shapes for a round below `round_count`. Null, or if it finds none that
// the kernel accepts, why the last were no good.
const char *sampler_choose_scalars(Sampler *sampler, int round);

// Fills all of a buffer's memory, including the gaps that its strides leave.
void sampler_fill(Sampler *sampler, int parameter, void *data);
// Fills the first elements of one that holds no positions. Integers that are small lie within 16 of zero.
void sampler_fill_values(Sampler *sampler, int parameter, void *data, int64_t count, bool is_small);
