// A product of a few instructions costs less than a call. It is written out where it stands, so its sums
// stay in registers for the statements around it, and a b that is decoded from a packed block goes from
// there straight into registers.
#pragma once

#include "lower/vectorize/vectorizer.h"

bool product_is_small(const Op *op); // false for anything but an OP_GEMM
void vectorize_small_product(Vectorizer *vectorizer, const Op *gemm);
