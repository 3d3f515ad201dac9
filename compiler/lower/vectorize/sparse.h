// The products that read A in its 2:4 form. sparse.c has what they share, addressed.c the route for a wide B,
// and streamed.h those for a thin one.
#pragma once

#include "lower/vectorize/grid.h"

typedef struct SparseGrid {
  Vectorizer *vectorizer;
  Builder *builder;
  const Op *gemm;
  const Product *product;
  const Storage *c;
  Storage result; // where an addressed product's sums go in the end
  Interval rows;  // in whole blocks, or from the start of a team
  Interval depth; // in whole grains
  Side columns;
  Op *b; // where the current warps' columns start
  Op *clear;
} SparseGrid;

void sparse_columns_enter(SparseGrid *grid); // the loop over `columns`

// Where a warp's operands start. The values and the codes step by a block's lanes along K.
typedef struct SparseOperands {
  Op *values, *codes, *b;
} SparseOperands;

SparseOperands sparse_operands_at(const SparseGrid *grid, Op *row, Op *column, Op *depth);

int64_t sparse_block_size(const SparseGrid *grid, int operand); // of one block of rows of a or of the codes

// How many of a word's groups lie side by side in a lane. They are taken at once, and count as one below.
int64_t sparse_groups_abreast(const Product *product);

// How many groups one step of a warp takes: a power of two that divides a word's, and at most
// `k_pack` or else `most`.
int sparse_step_groups(const SparseGrid *grid, int most);

// Enters the two loops over the steps of some words. Each of `count` rows or blocks gets a variable, a scalar
// or a vector, which in each step has its codes in the low bits. `codes` says where theirs start.
typedef struct Steps {
  Op *word;
  Op *group; // the step's first, counted from the operands' start
  Op **codes;
  Type type;
  int count, groups;
} Steps;

Steps steps_enter(const SparseGrid *grid, Op *const *codes, Op *words, Type type, int count, int groups);
void steps_leave(const SparseGrid *grid, const Steps *steps);

Op *vector_cast(Builder *builder, Op *value, Type type); // the same bytes
Op *entry_issue(Builder *builder, const Intrinsic *entry, Op *a, Op *b, Op *c);

void addressed_emit(SparseGrid *grid);
void streamed_emit(SparseGrid *grid);
