// Which iterations of a `parallel` pack the same tile. In a matrix product, all those in one column of tiles
// pack the same B. `reorder` makes such iterations neighbours, and vectorize/kept.c then packs it only once.
#pragma once

#include "ir/target.h"

typedef uint64_t RangeSet; // bit i stands for range i of a `parallel`

typedef struct Reuse {
  int64_t least_bytes; // of a pack that is worth keeping
  RangeSet *ranges;    // by id: those that a value may vary with; all, if it reads what the loop writes
  const Op **writers;  // by the id of a buffer or local: the last `parallel` seen to write it
} Reuse;

Reuse reuse_new(Arena *arena, const Function *function, const Target *target);

// Fills in `ranges` for the operations within the `parallel`.
void reuse_analyse(Reuse *reuse, const Op *parallel);

// The ranges over which an OP_DISTRIBUTE gives the same tile, if it is worth keeping from one to the next.
RangeSet reuse_ranges(const Reuse *reuse, const Op *parallel, const Op *distribute);

int64_t distribute_bytes(const Op *distribute);
