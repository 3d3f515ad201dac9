// What the routes for a thin B share. streamed.c has the grid and the warps that multiply A as it arrives,
// and staged.c those that spread it into memory first.
#pragma once

#include "lower/sparse_plan.h"
#include "lower/vectorize/sparse.h"

// One vector of rows of A, in a step.
typedef struct Strip {
  const SparseGrid *grid;
  SparseOperands at;
  Op *word, *group, *codes; // as in Steps
  Op *excess;               // a variable for what shifting B adds to each column, or null
} Strip;

Type strip_sums_type(const SparseGrid *grid);
void strip_follow(Strip *strip, const Steps *steps, int index);

// Fetches what a step of `groups` reads of A and its codes, so many bytes further on in each.
void strip_prefetch(const Strip *strip, int groups, int64_t values_ahead, int64_t codes_ahead,
                    int cache_level);

// B's values that meet one position of a group. Groups count from the step's first.
Op *strip_b(const Strip *strip, Type type, int group, int position, int column);

// The expanded A at each position of a group. Also adds the group to the excess.
void strip_spread(const Strip *strip, int group, Op **positions);

// A variable gains the dot products of a spread A with B.
void sums_add(const SparseGrid *grid, Op *variable, Op *spread, Op *b);

// Adds a vector for each of `width` columns to c, or stores them if it is to be cleared.
void strip_finish(const SparseGrid *grid, Op *row, Op *column, Op *const *sums, int width);

// A warp is a function that does not know the tile's depth, so that the kernels of one file can share it.
// This calls a new one, replaces the arguments by its parameters, and gives the grid in which `builder`
// writes it.
SparseGrid warp_enter(const SparseGrid *grid, Builder *builder, int64_t height, int width, Op **arguments,
                      int count);
void warp_leave(const SparseGrid *inner);

void staged_emit(const SparseGrid *grid); // the current columns, for all the rows
