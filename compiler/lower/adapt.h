// Rewrites a product into the form that its entry computes.
#pragma once

#include "ir/rewrite.h"
#include "lower/match.h"

// The new value of `value`, without the conversions that change nothing.
Op *adapt_source(Rewriter *rewriter, const Op *value, const Range *ranges);

// The new value of a product's A or B, in any element that holds the values which it multiplies.
Op *adapt_values(Rewriter *rewriter, const Op *gemm, const Range *ranges, Role role);

// Whether the region that a matrix is loaded from starts inside its buffer, and leaves it within `count`
// along `axis`. False if there is no such region.
Op *build_ends_within(Builder *builder, Op *matrix, int axis, int64_t count);

// A local that holds C as an entry wants it, unless `clear` is true: then C is not read.
Op *adapt_stage(Builder *builder, Op *c, Op *clear, const Element *element, bool is_swapped);

// Builds what replaces `gemm`. Each new OP_GEMM has the entry's elements, and a whole local for its c.
void adapt_gemm(Rewriter *rewriter, const Op *gemm, const Range *ranges, const Match *match);
