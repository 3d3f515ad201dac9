// Reads, in a loop that walks a list, of the rows that the list names.
#pragma once

#include "ir/rewrite.h"
#include "ir/target.h"

static inline const Op *loop_variable(const Op *loop) {
  return loop->blocks[0]->arguments.items[0];
}

static inline bool loop_leaves_alone(const Op *loop, const Op *value) {
  return !block_contains(loop->blocks[0], value->parent);
}

// Whether `op` reads a whole vector from a place that an earlier read in the loop gave.
bool read_is_indirect(const Op *loop, const Op *op);

// The part of its address that the loop leaves alone. Once built before the loop, it is shared.
Op *indirect_first_row(Rewriter *rewriter, const Op *loop, const Op *read);

// Copies such a read so that the vectors of one row share one address.
Op *indirect_read_copy(Rewriter *rewriter, const Op *loop, const Op *read);

// For a shortcut that tests a row's number against `row_count`: starts to fetch the row of a later
// iteration, if there are too many rows for the cache.
void indirect_prefetch(Rewriter *rewriter, const Target *target, const Op *loop, const Op *shortcut,
                       Op *row_count);
