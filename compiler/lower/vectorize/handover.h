// An accumulator is often stored as it is, straight after its last product. That product can then write
// its sums from the registers to their destination, where the misses overlap with its own work.
#pragma once

#include "lower/vectorize/vectorizer.h"

// Pairs such products and stores, in `vectorizer->handovers`.
void handover_plan(Vectorizer *vectorizer, const Function *function);

// Declares the flag by which a product into this local tells the store that its work is done.
void handover_declare(Vectorizer *vectorizer, const Op *local);

// Where a product's warps write: `layout` is the accumulator's, and becomes the destination's whenever
// this is the last product, `is_complete` holds, and whole instructions fit. False if that is never.
bool handover_redirect(Vectorizer *vectorizer, const Op *gemm, Op *is_complete, Storage *layout);

// Whether a statement still has to run.
Op *handover_is_pending(Vectorizer *vectorizer, const Op *store);
