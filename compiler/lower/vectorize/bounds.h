// Which positions of a region are inside, and where they lie. This is where the promise that a kernel
// cannot leave its buffers is kept: bounds are exact, whatever the subscripts, so addresses may wrap.
#pragma once

#include "lower/vectorize/vectorizer.h"

// A position is inside if `exists`, it is in the box, and each gather on the way finds a position inside. Of
// a region that threads share, the box is this thread's part.
typedef struct Bounds {
  Op *exists;
  Box box;
} Bounds;

Bounds region_bounds(Vectorizer *vectorizer, const Op *region);

// The address of position zero and the strides. False if a gather is on the way, or elements share bytes.
bool region_layout(Vectorizer *vectorizer, const Op *region, Storage *layout);

bool load_pads_with_zeros(const Op *load);

// Outside this box, a tile is zero padding.
Box tile_support(Vectorizer *vectorizer, const Op *tile);
