// The 2:4 form of a tile, undone in tile IR.
#pragma once

#include "ir/builder.h"

// The same bytes as a tile of `element`, whose width must divide a row's.
Op *build_reinterpreted(Builder *builder, Op *tile, const Element *element);

// The [M, K] tile that `values` and `codes` stand for.
Op *build_expanded(Builder *builder, Op *values, Op *codes);
