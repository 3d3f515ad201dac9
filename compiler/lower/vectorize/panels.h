// Where a product finds b, when nothing else uses its pack. Packing a whole tile first does not pay for a few
// rows of a, nor for a b that fits the nearest cache as it is, and those are only known at run time. So b is
//
// - read in place, if its instruction takes one row of b at a time, and a pack would only be a copy;
// - and if it comes from far, streamed: multiplied, and packed if need be, a slice of its depth at a time.
#pragma once

#include "lower/vectorize/vectorizer.h"

typedef struct Panels {
  const Op *distribute;
  bool is_deferred; // the rest is constant otherwise
  Box box;
  int64_t unit; // the instruction's columns
  Op *in_place, *is_streamed, *needs_pack;
  Op *first;  // of b in place
  Op *stride; // between rows, either way; null if it is never in place
} Panels;

// Whether an OP_DISTRIBUTE leaves its packing to the product.
bool distribute_is_deferred(Vectorizer *vectorizer, const Op *distribute);

// `rows` are a's, and `box` is the part of b that the warps touch.
Panels panels_place(Vectorizer *vectorizer, const Op *gemm, Interval rows, Box box);
void panels_pack(Vectorizer *vectorizer, const Panels *panels, Interval depth); // each slice of it, in turn

Op *panels_address(Vectorizer *vectorizer, const Panels *panels, Op *row, Op *column);
