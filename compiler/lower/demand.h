// Which part of a tile is wanted. Stores drop what lies outside their buffer, so at an edge most of a
// tile need not be computed. Demand flows back from each store, axis by axis, to the locals and packs
// that feed it; the part that nobody demands is left holding anything.
#pragma once

#include "ir/ir.h"

enum { MAX_LIMITS = 3 };

// The positions of an axis that are inside a region, along one of its axes.
typedef struct Limit {
  Op *region;
  int axis;
} Limit;

// All of an axis, or what any of some limits allows.
typedef struct AxisDemand {
  bool is_whole;
  int count;
  Limit limits[MAX_LIMITS];
} AxisDemand;

// By operation id, an array with an entry for each axis; null where nothing is wanted. The limits of an
// OP_LOCAL or an OP_DISTRIBUTE can be computed where it stands, although their regions may come later.
AxisDemand **demand_analyse(Arena *arena, const Function *function);
