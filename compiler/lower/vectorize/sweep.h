// Packing a tile of b first is a pass in which nothing is multiplied, and it pays only if several tiles of a
// use the pack. A sweep does without. It takes b from where it lies, a panel at a time: one warp wide, and no
// deeper than the nearest cache holds. The first warp down a panel copies it there as it multiplies, the rest
// read the copy, and all of them prefetch a share of the next panel. Rows that lie close need no copy.
//
// That takes an instruction whose fragment of b is part of one row, and a b that is loaded as it is, or
// converted.
#pragma once

#include "lower/vectorize/dense.h"

// Whether the grid can be swept, and is best swept: a bool.
Op *sweep_condition(const Grid *grid);

void sweep_emit(Grid whole);

// A sweep's warps for the edges serve a packed b as well, which saves compiling a second set.
void sweep_lend_warp(const Grid *grid, WarpCall *call);
