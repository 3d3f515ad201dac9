// What dense and sparse products share: the part of a tile that needs work, and the loops over its warps.
#pragma once

#include "lower/vectorize/vectorizer.h"

// The part of c that is wanted, and that the operands' padding cannot leave unchanged.
typedef struct Reach {
  Interval rows, columns, depth;
  Op *has_work;
  Op *is_complete; // there is work, and it covers all that is wanted
  Op *clear;
} Reach;

// Also zeroes c whenever the product clears it and the warps will not.
Reach product_reach(Vectorizer *vectorizer, const Op *gemm, bool warps_can_clear);

// One side of the grid of warps.
typedef struct Side {
  Interval range;
  int64_t extent;
  int64_t unit; // the instruction's extent
  int full;     // instructions in a whole warp
  Op *position; // of the current warp
  Op *number;   // how many came before it
  Op *count;    // instructions in it
} Side;

int64_t side_warps(const Side *side);
Op *side_full_warps(Builder *builder, const Side *side); // in its range
void side_loop(Builder *builder, Side *side);            // enters it

// The same walk in parts: a loop over the whole warps from number `first`, and a move to any, such as the
// edge.
void side_loop_whole(Builder *builder, Side *side, Op *first);
void side_move_to_warp(Builder *builder, Side *side, Op *number);

// A warp at an edge is cut into pieces by the bits of its count. The sizes run from `full` through each
// piece_after to 0.
int piece_after(int size);
Op *side_has_piece(Builder *builder, const Side *side, int size);
Op *side_piece_position(Builder *builder, const Side *side, int size);

Interval parts_enter(Builder *builder, Interval range, Op *length); // a loop over them

Op *pack_address(Vectorizer *vectorizer, const Op *distribute, Op *row, Op *column);
Op *matrix_address(Builder *builder, const Storage *matrix, Op *row, Op *column);
