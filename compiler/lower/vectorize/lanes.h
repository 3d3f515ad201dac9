// Moving elements between the lanes of vectors.
#pragma once

#include "ir/builder.h"

// `count` lanes from `first` on, where lanes outside the vector take the scalar `filler`.
Op *lanes_slice(Builder *builder, Op *vector, int first, int count, Op *filler);

// A vector of `count` elements picked from vectors of one type; `picks` index their concatenation.
Op *lanes_pick(Builder *builder, Op *const *vectors, int count, const int *picks);

// Rearranges `count` vectors of one type in place, so that their concatenation has the first `granule`
// elements of each, then the next of each, and so on. Both `count` and a vector's granules are powers of two.
void lanes_interleave(Builder *builder, Op **vectors, int count, int granule);
