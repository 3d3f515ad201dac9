// Reads, in a loop that walks a list, of the rows that the list names.
#pragma once

#include "ir/rewrite.h"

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

// How much of a row a shortcut reads, or 0 if later rows cannot be found ahead of time.
int64_t indirect_row_bytes(const Op *loop, const Op *shortcut);

// Starts to fetch the row that such a shortcut will read in a later iteration.
void indirect_prefetch(Rewriter *rewriter, const Op *loop, const Op *shortcut);
