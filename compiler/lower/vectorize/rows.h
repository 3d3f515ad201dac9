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

  Op *tile;
  const Distribution *distribution;
  Op *packed; // if they are packed a row of warps at a time
} Rows;

// They can be addressed at once if `in_place` is true, and otherwise when they have been placed.
Rows rows_find(Vectorizer *vectorizer, const Op *gemm, Interval wanted, Interval depth);
void rows_place(Vectorizer *vectorizer, Rows *rows, Interval wanted);

// Where it can, this leaves packing to rows_enter, so that the few rows of one row of warps go no further
// than the nearest cache.
void rows_place_by_warps(Vectorizer *vectorizer, Rows *rows, int warp_rows, Interval wanted);
void rows_enter(Vectorizer *vectorizer, Rows *rows, Interval wanted);

// The address of the row `below` after `row`, at the start of the depth.
Op *rows_address(Vectorizer *vectorizer, const Rows *rows, Op *row, int64_t below);

// Gathered rows that are in place, found all at once: offsets from `base`, or a mark for those that are
// outside.
typedef struct RowList {
  Op *offsets, *base, *zeros;
} RowList;

RowList rows_list(Vectorizer *vectorizer, const Rows *rows, Interval wanted);
Op *row_list_address(Builder *builder, RowList list, Op *row);
