// What the two kinds of addressed warp share: addressed.c has the grid and the plain warps, and team_warp.c
// those whose rows share their loads.
#pragma once

#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/sparse.h"

enum { MAX_WARP_ROWS = 4 }; // a plain warp keeps each row's codes in a general register

// A panel of B, and the warp that is passing over it.
typedef struct Panel {
  const SparseGrid *grid;
  int height, width; // of a warp, in instructions
  Op *column, *depth, *words;
  Op *clear;
  Storage result;
  Stream next_b;
  Op **accumulators; // variables, row by row
} Panel;

Type panel_vector(const Panel *panel, Role role);

// Multiplies one vector of B into one column of the warp, for each row whose `a` is not null.
void panel_multiply(const Panel *panel, Op *const *a, Op *b, int64_t offset, int column);

// One row of where a warp's sums go. A destination is seldom in the cache, and the stores would wait for it.
void panel_prefetch_result(const Panel *panel, Op *first_row, int row);

// The multiplies of the team whose first row this is. `b` is where the panel starts.
void team_multiply(const Panel *panel, Op *row, Op *b);
