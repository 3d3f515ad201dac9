// Chooses which points of a space to try, and in what order. It knows nothing of kernels or clocks.
#pragma once

#include "driver/timing/space.h"

typedef struct Search {
  Arena *arena;
  const Space *space;
  int *best;
  const int *suggested; // the point to try first
  int *last_move;       // from the best point before this one; all zeros at first
  int losses;           // since the last win
  Map tried;
  uint64_t random;
} Search;

// It starts with the source's own settings as the best.
Search search_new(Arena *arena, const Space *space, const int *first);

// A point that has not been tried; null once there is none, or none seems worth trying.
const int *search_next(Search *search);
void search_accept(Search *search, const int *point); // it beat the best

// Whether a winner has been timed again often enough: the first of these speedups gives, to within half, the
// gain that the search `claimed`, or three agree on whether there is any. Their median is then the verdict.
bool rematches_suffice(double claimed, const double *speedups, int count);
