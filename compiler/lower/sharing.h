// Whether several threads can share one iteration of a `parallel`. Each would run all of the body, with every
// store cut down to the thread's own rows or columns of the products. Demand does the rest: a share computes
// only what its stores keep. So this asks that the cuts reach the products, and that no share can see or
// overwrite what another writes.
#pragma once

#include "lower/demand.h"

enum { DIRECTIONS = 2, NO_AXIS = -1 }; // the directions are the axes of a product's c

// All that the body writes to one buffer, which is one region.
typedef struct SharedStore {
  Op *region;
  int axes[DIRECTIONS]; // of the region
} SharedStore;

// A buffer that is read and one that is written, which the caller may have made the same.
typedef struct Hazard {
  const Op *input, *output;
} Hazard;

typedef struct Sharing {
  const Op *parallel;
  const Op *product;          // the largest; null if none has warps
  int64_t grains[DIRECTIONS]; // cuts fall on multiples of these; 0 if there can be none
  ARRAY(SharedStore) stores;
  ARRAY(Hazard) hazards;
  const char *obstacle; // if it cannot be shared in either direction, a phrase about `culprit`
  const Op *culprit;
} Sharing;

Sharing sharing_analyse(Arena *arena, AxisDemand *const *demands, const Op *parallel);

// The store whose region this is or restates, or null.
const SharedStore *sharing_store(const Sharing *sharing, const Op *region);

// A spare route says nothing of a whole tile's work or warps.
bool is_main_product(const Op *op);

// A product's warps start at a multiple of this, if the wanted part does.
int64_t product_grain(const Op *product, int axis);
int64_t product_instructions(const Op *product);

// Whether a value of the body follows from the `parallel`'s variables by scalar arithmetic alone.
bool sharing_can_foresee(const Sharing *sharing, const Op *value);
