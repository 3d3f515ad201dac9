// Where a product finds b. If its instruction takes one row of b at a time, a pack is only a copy with a
// short stride. That does not pay for a few rows of a, nor for a b that fits the nearest cache as it is. Then
// b is read where it lies, which is only known at run time.
#pragma once

#include "lower/vectorize/vectorizer.h"

typedef struct Panels {
  const Op *distribute;
  Op *in_place;
  Op *is_streamed; // it is in place, and comes from beyond the nearest cache
  Op *first;       // of b in place
  Op *stride;      // between rows, either way; null if it is never in place
} Panels;

// Whether an OP_DISTRIBUTE leaves its packing to panels_place.
bool distribute_may_stay(Vectorizer *vectorizer, const Op *distribute);

// Packs b if that is still to do and is needed. The intervals are what the product's warps touch.
Panels panels_place(Vectorizer *vectorizer, const Op *gemm, Interval rows, Interval columns, Interval depth);

Op *panels_address(Vectorizer *vectorizer, const Panels *panels, Op *row, Op *column);
