// Where a product finds the rows of a, when its instruction takes one row at a time. They stay where
// they are, gathered ones too, if they are contiguous and the part of K that is needed is inside.
// Otherwise they are packed, and mostly that is only known at run time.
#pragma once

#include "lower/vectorize/vectorizer.h"

typedef struct Rows {
  Interval depth;
  Op *first, *stride; // unless they are gathered and in place
  Op *in_place;
  const Op *gathered; // the region, if a gather picks the rows
  Op *zeros;          // stands for a gathered row that is outside
} Rows;

Rows rows_place(Vectorizer *vectorizer, Op *tile, const Distribution *distribution, Interval wanted,
                Interval depth);

// The address of a row at the start of the depth.
Op *rows_address(Vectorizer *vectorizer, const Rows *rows, Op *row);
