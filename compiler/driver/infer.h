// Works out the integer arguments that a user left out.
#pragma once

#include "driver/call.h"
#include "driver/npy.h"

// Sets each size that has one possible value, given the arrays' shapes and the leading `require`s.
// There is an array for each parameter: of the buffer's rank, or with no element if there is none.
// False after diagnostics, if no value fits or several do.
bool infer_sizes(Call *call, const NpyArray *arrays);

// Once the extents are known, sets each parameter that only strides mention to the least value that keeps
// its buffers' elements apart, plus `padding`.
void infer_strides(Call *call, int64_t padding);
