// The one loop nest for maps, copies and reductions. It visits a box of a tile row by row, where a row
// runs along the vector axis, and evaluates each vector once.
//
// A row's interior runs without checks, and only the vectors at its edges are masked. An extent that is
// no multiple of the width ends in a narrower vector, so no lane is ever outside the tile. A tile of a
// few vectors is unrolled whole, which is what lets a small local live in registers.
#pragma once

#include "lower/vectorize/site.h"

typedef struct Walk Walk;

struct Walk {
  Site site;
  const Op *tile;
  const Op *region; // one that `visit` accesses at the same positions, or null
  Box box;
  VectorPlan plan;
  bool in_order;      // a row's vectors must be visited from the first to the last
  bool is_unrolled;   // set by walk_emit
  Op *interior_start; // likewise, while the site streams
  bool snakes;        // every other row runs backwards

  void (*visit)(Walk *walk, const Index *position, Op *value);
  // These may be null. Their position is 0 on the vector axis.
  void (*begin_row)(Walk *walk, const Index *position);
  void (*end_row)(Walk *walk, const Index *position);
  // If this is set, it may get the vectors that hold nothing but padding all at once, with their one value.
  void (*visit_padding)(Walk *walk, const Index *position, Op *scalar, Interval range);
  void *state;
};

bool walk_unrolls(const Walk *walk);
void walk_emit(Vectorizer *vectorizer, Walk *walk);
