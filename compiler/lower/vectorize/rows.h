// Where a product finds the rows of a, when its instruction takes one row at a time. They stay where
// they are, gathered ones too, if they are contiguous and the part of K that is needed is inside.
// Otherwise they are packed, and mostly that is only known at run time.
#pragma once

#include "lower/vectorize/vectorizer.h"

typedef struct Rows {
  Interval depth;
  Op *first, *stride; // unless they are gathered and in place
  Op *in_place;
  const Op *gathered;   // the region, if a gather picks the rows
  Op *zeros;            // stands for a gathered row that is outside
  bool is_packed_whole; // whatever happens at run time

  // If they are packed a row of warps at a time:
  Op *tile, *packed;
  const Distribution *distribution;
} Rows;

Rows rows_place(Vectorizer *vectorizer, Op *tile, const Distribution *distribution, Interval wanted,
                Interval depth);

// The same for a product with warps. Where it can, it leaves packing to rows_enter, so that the few rows of
// one row of warps go no further than the nearest cache.
Rows rows_place_by_warps(Vectorizer *vectorizer, const Op *gemm, Interval wanted, Interval depth);
void rows_enter(Vectorizer *vectorizer, Rows *rows, Interval wanted);

// The address of a row at the start of the depth.
Op *rows_address(Vectorizer *vectorizer, const Rows *rows, Op *row);
