// The addresses in a block, as each of a kernel's three functions computes them:
//
//   tag, padding, sizes... | padding | each group | each copy
//
// The header is made of i64. The padding brings the rest to a cache line where the block was packed; the
// header says how much it is, so a block that has been moved still works.
#pragma once

#include "ir/packing.h"
#include "ir/rewrite.h"
#include "lower/prepack/plan.h"

// One of the three functions, while it is being built.
typedef struct Writer {
  Rewriter rewriter;
  const Plan *plan;
  Interface interface;
  Op *block;   // the parameter that the source does not have
  Op *data;    // where the header's padding ends
  Op **starts; // of each group and then each copy, from `data`
  Op *bytes;   // of the whole block
} Writer;

// Makes the function and its parameters. The rewriter's state is the writer.
void writer_start(Writer *writer, Context *context, const Plan *plan, Part part);
Function *writer_finish(Writer *writer);

// The new value of an old one that is known ahead. It is computed now unless it is at hand.
Op *writer_value(Writer *writer, const Op *old);

// Sets `starts` and `bytes`, and refuses sizes at which they overflow.
void block_measure(Writer *writer);

// These refuse a block that is null, and set `data`. The second also refuses one with another header.
void block_write_header(Writer *writer, uint64_t tag);
void block_check_header(Writer *writer, uint64_t tag);

// A pointer to the slot in the current iteration.
Op *block_slot_address(Writer *writer, const Slot *slot);
Op *block_slot_region(Writer *writer, const Slot *slot); // of one without a distribution
Op *block_copy(Writer *writer, int index);               // the region of one of the plan's copies

// A row-major buffer of fixed extents. A scalar's has rank 0.
Op *build_dense_region(Builder *builder, Op *pointer, Type shape);
