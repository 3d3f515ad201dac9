// An operand of a product in shared memory. It keeps the orientation of its source, so that it can be copied
// there in pieces of 16 bytes. The pieces of each row are permuted by the row's number (a swizzle), so that
// the same piece of eight neighbouring rows lies in eight different groups of banks.
#pragma once

#include "lower/gpu/spread.h"

struct Stage {
  const Op *tile;
  int fragment; // which operand it is
  const Element *element;
  Spread spread;         // by which it is filled; rows run along its axis
  int64_t rows, columns; // as it lies
  int64_t depth;         // to which it is filled with zeros along K
  Op *pointer;
};

// It has no pointer yet.
Stage stage_plan(Threader *threader, const Op *gemm, int fragment);

static inline int64_t stage_count(const Stage *stage) {
  return stage->rows * stage->columns;
}
static inline const Op *product_operand(const Op *gemm, int fragment) {
  return gemm->operands[fragment == FRAGMENT_CODES ? OPERAND_CODES : fragment];
}

Op *stage_offset(Builder *builder, const Stage *stage, const Coordinate *at); // by the tile's axes

// The load of global memory that the tile is or transposes, or null. It can be copied without registers.
const Op *tile_copied_load(const Threader *threader, const Op *tile);

// Copies may be unfinished afterwards. They are not committed, and no barrier is seen to.
void stage_fill(Threader *threader, const Stage *stage);
// Gives it memory and fills it. What remains before it can be read is a barrier.
void stages_provide(Threader *threader, Stage *const *stages, int count);
