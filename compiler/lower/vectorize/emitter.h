// What the files of pass_vectorize share. They read distributed IR ("old" operations) and build loop IR.
#pragma once

#include "ir/rewrite.h"
#include "lower/demand.h"
#include "lower/lower.h"

// Positions [lo, hi), with 0 <= lo and hi within the axis. It is empty unless lo < hi.
typedef struct Range {
  Op *lo, *hi;
} Range;

typedef struct Box {
  Range axes[MAX_RANK];
} Box;

// Where a buffer, a local or a pack lies.
typedef struct Storage {
  Op *pointer;
  Op *strides[MAX_RANK];
  int64_t grains[2]; // products touch its two axes in whole multiples of these; 0 if none does

  Box wanted; // of a local or a pack
} Storage;

typedef struct Emitter {
  Lowering *lowering;
  Arena *arena;
  Rewriter *rewriter;
  Builder *builder;
  AxisDemand **demands;
  Storage *storage; // by the id of an old operation
  Map warps;        // the inner functions made so far
} Emitter;

// The new value of an old scalar. One that comes later in the text is computed now.
Op *emit_scalar(Emitter *emitter, const Op *old);

// storage.c
void storage_plan(Emitter *emitter, const Function *function);
void storage_declare(Emitter *emitter, Op *root); // an OP_BUFFER, OP_SCRATCH or OP_LOCAL
Op *storage_allocate(Emitter *emitter, const Element *element, int64_t count);
Box box_demanded(Emitter *emitter, const Op *old);

// reduce.c. A reduction to a scalar has no `local` and returns its value.
Op *emit_reduce(Emitter *emitter, const Op *reduce, Op *local);
void emit_cumsum(Emitter *emitter, const Op *cumsum, Op *local);

// store.c
void emit_store(Emitter *emitter, Op *region, Op *value);
void emit_zeros(Emitter *emitter, Op *local);
void emit_atomic_add(Emitter *emitter, Op *region, Op *value);

// pack.c. Writes the part `box` of a tile, rounded out to `grains`, in the order of a distribution.
void emit_pack(Emitter *emitter, Op *tile, const Distribution *distribution, Op *pointer, Box box,
               const int64_t *grains);
void emit_distribute(Emitter *emitter, const Op *distribute);
Op *pack_allocate(Emitter *emitter, const Element *element, const Distribution *distribution);
Op *pack_offset(Builder *builder, const Distribution *distribution, int axis, Op *position);

// product.c
void emit_product(Emitter *emitter, const Op *gemm);
