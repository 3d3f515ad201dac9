// The register block, which is what a warp is on a CPU: the accumulators that the inner loop of a
// product keeps in registers, counted in instructions.
#pragma once

#include "ir/target.h"

enum { MAX_BLOCK_ROWS = 8 }; // each row of a that is read in place takes a general register

typedef struct RegisterBlock {
  int rows, columns;
} RegisterBlock;

// For a product of `rows` by `columns` instructions.
RegisterBlock register_block_choose(const Target *target, const Intrinsic *intrinsic, Policy policy,
                                    int64_t rows, int64_t columns);

// How many registers its inner loop needs.
int register_block_registers(const Target *target, const Intrinsic *intrinsic, RegisterBlock block);
