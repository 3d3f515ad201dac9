// How a product packs b, when nothing else uses the pack. Packing a whole tile first does not pay for a few
// rows of a, which is only known at run time. A b that comes from far is then streamed: packed and multiplied
// a slice of its depth at a time.
#pragma once

#include "lower/vectorize/vectorizer.h"

typedef struct Panels {
  const Op *distribute;
  bool is_deferred; // the rest is constant otherwise
  Box box;
  int64_t unit; // the instruction's columns
  Op *is_streamed, *needs_pack;
} Panels;

// Whether an OP_DISTRIBUTE leaves its packing to the product.
bool distribute_is_deferred(Vectorizer *vectorizer, const Op *distribute);

// Whether its source fits the nearest cache as it lies: a bool.
Op *panels_are_near(Vectorizer *vectorizer, const Op *distribute);

// `rows` are a's, and `box` is the part of b that the warps touch.
Panels panels_place(Vectorizer *vectorizer, const Op *gemm, Interval rows, Box box);
void panels_pack(Vectorizer *vectorizer, const Panels *panels, Interval depth); // each slice of it, in turn
