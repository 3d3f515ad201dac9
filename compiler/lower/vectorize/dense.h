// A dense product's grid of warps, and what the two walks over it share: by rows of warps over a packed b
// (product.c), and by columns over a b that is read where it lies (sweep.c).
#pragma once

#include "lower/vectorize/bias.h"
#include "lower/vectorize/grid.h"
#include "lower/vectorize/rows.h"
#include "lower/vectorize/warp.h"

typedef struct Grid {
  Vectorizer *vectorizer;
  const Op *gemm;
  Warp warp; // all but its block and its way of taking b
  Side rows, columns;
  Interval depth; // in whole steps
  Op *clear;
  BiasRow bias;
  Storage result; // where the warps write
  Rows a_rows;    // if a is read by rows
} Grid;

// Covers the part of c that a product reaches. It runs the statements that the warps cannot take over.
Grid grid_new(Vectorizer *vectorizer, const Op *gemm, Reach reach);

int64_t grid_step_depth(const Grid *grid);

// Enters a loop over slices of the depth, and narrows the grid to one. `length` is in whole steps.
void grid_enter_slices(Grid *grid, Op *length);

// These make a call, but for its b, from the piece of that size at the current row of warps and at the
// current column.
WarpCall grid_take_rows(const Grid *grid, int height);
void grid_take_columns(const Grid *grid, WarpCall *call, int width);
