// The 2:4 form of a tile, undone in tile IR.
#pragma once

#include "ir/builder.h"

// The same codes in u32s. `depth` is K, a multiple of WORD_DEPTH.
Op *build_code_words(Builder *builder, Op *codes, int64_t depth);

// A u8 for each group, with its code in the low half.
Op *build_group_codes(Builder *builder, Op *codes, int64_t groups);

// The [M, K] tile that `values` and `codes` stand for.
Op *build_expanded(Builder *builder, Op *values, Op *codes);
