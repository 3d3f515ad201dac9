// Tiles that already lie in memory in the order of a distribution, and tiles that are computed from such
// element by element. Those can be evaluated in that same order, a whole vector at a time.
#pragma once

#include "lower/vectorize/site.h"

// Whether an OP_DISTRIBUTE is of such a tile.
bool distribute_is_in_order(const Vectorizer *vectorizer, const Op *distribute);

// `width` elements of the operand of such an OP_DISTRIBUTE, from `offset` in its order.
Op *packed_evaluate(Vectorizer *vectorizer, const Op *tile, Op *offset, int64_t width);

// A pointer to all of it, which is the block's own memory if there is nothing to compute.
Op *packed_decode(Vectorizer *vectorizer, const Op *distribute);

// An OP_PACKED at any positions.
Op *packed_gather(Site *site, const Op *packed, const Index *position);

// The first OP_PACKED in a tile's recipe, or null.
const Op *packed_source(const Op *tile);

void vectorize_pack_statement(Vectorizer *vectorizer, const Op *pack); // an OP_PACK
