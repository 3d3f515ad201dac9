// A product's sums often start from one row, or have one added just before it: that is how a shifted operand
// is corrected. The warps can add that row in their registers, which saves a pass over the accumulator.
#pragma once

#include "lower/vectorize/vectorizer.h"

// Pairs such statements and products, in `vectorizer->biases`.
void bias_plan(Vectorizer *vectorizer, const Function *function);

// Whether a statement is left to its product.
bool bias_is_deferred(const Vectorizer *vectorizer, const Op *statement);

// What is left for the warps to do.
typedef struct BiasRow {
  Op *first; // null if the product has no bias
  Op *is_added;
  Op *clear;
} BiasRow;

// Unless `is_complete` says that the warps reach all of c, the statement runs here after all.
BiasRow bias_apply(Vectorizer *vectorizer, const Op *gemm, Op *is_complete);
