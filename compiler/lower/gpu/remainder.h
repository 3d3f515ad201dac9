// The remainder of floats, for a GPU. It has no C library, and LLVM's own expansion is not exact.
#pragma once

#include "ir/builder.h"

Op *build_float_remainder(Builder *builder, Op *dividend, Op *divisor); // as OP_MOD, on scalars or vectors
