// What the files of pass_vectorize share. They read distributed IR ("old" operations) and build loop IR.
#pragma once

#include "ir/rewrite.h"
#include "lower/demand.h"
#include "lower/lower.h"

// Positions [lo, hi), with 0 <= lo and hi within the axis. It is empty unless lo < hi.
typedef struct Interval {
  Op *lo, *hi;
} Interval;

typedef struct Box {
  Interval axes[MAX_RANK];
} Box;

typedef struct Kept Kept;

// Where a buffer, a local or a pack lies.
typedef struct Storage {
  Op *pointer;
  Op *strides[MAX_RANK];
  int64_t grains[2]; // products touch its two axes in whole multiples of these; 0 if none does

  Box wanted;      // of a local or a pack
  bool is_written; // by any statement
  int users;
  const Op *last_user;

  // Of a pack. A small product reads all of it; one that only those use needs no memory if it is in order.
  bool feeds_small_product, feeds_others;
  bool needs_zeros[2]; // past the end of an axis; only those of K are added to anything that is wanted
  Op **fragments;      // all of it, if it is in registers
  const Block *fragment_scope;
  Kept *kept;         // see kept.h
  bool is_prefetched; // of an OP_PACKED, or of such a region as `destination`

  bool feeds_math;        // of a buffer: some statement applies a math function to its rows
  const Op *last_reduced; // likewise: the last load of its rows that a reduction takes
  const Op *destination;  // of a local row: the region of a buffer that it goes to, element by element
  const Op *partner;      // of a store to a local and of the reduction that takes it over: the other
} Storage;

typedef struct Handover Handover;
typedef struct Bias Bias;
typedef struct Share Share;

typedef struct Vectorizer {
  Lowering *lowering;
  Arena *arena;
  Rewriter *rewriter;
  Builder *builder;
  AxisDemand **demands;
  Storage *storage;     // by the id of an old operation
  Handover **handovers; // likewise
  Bias **biases;        // likewise
  Share *share;         // within a `parallel` whose iterations can be shared
  Map warps;            // the inner functions made so far
} Vectorizer;

// The new value of an old scalar. One that comes later in the text is computed now.
Op *vectorize_scalar(Vectorizer *vectorizer, const Op *old);

// storage.c
void storage_plan(Vectorizer *vectorizer, const Function *function);
void storage_declare(Vectorizer *vectorizer, Op *root); // an OP_BUFFER, OP_SCRATCH or OP_LOCAL
Op *storage_allocate(Vectorizer *vectorizer, const Element *element, int64_t count);
Box box_demanded(Vectorizer *vectorizer, const Op *old);

// reduce.c. A reduction to a scalar has no `local` and returns its value.
void reductions_plan(Vectorizer *vectorizer, const Function *function);
Op *vectorize_reduce(Vectorizer *vectorizer, const Op *reduce, Op *local);
void vectorize_cumsum(Vectorizer *vectorizer, const Op *cumsum, Op *local);

// store.c
void vectorize_store(Vectorizer *vectorizer, Op *region, Op *value);
void vectorize_zeros(Vectorizer *vectorizer, Op *local);
void vectorize_atomic_add(Vectorizer *vectorizer, const Op *add);

// pack.c. Writes the part `box` of a tile, rounded out to `grains`, in the order of a distribution.
void vectorize_pack(Vectorizer *vectorizer, Op *tile, const Distribution *distribution, Op *pointer, Box box,
                    const int64_t *grains);
void vectorize_distribute(Vectorizer *vectorizer, const Op *distribute);
// Sets the pointer of an OP_DISTRIBUTE, and returns whether the part `box` still has to be packed there.
Op *distribute_place(Vectorizer *vectorizer, const Op *distribute, Box box);
bool pack_goes_by_rows(Vectorizer *vectorizer, const Op *tile,
                       const Distribution *distribution); // one at a time
Op *pack_allocate(Vectorizer *vectorizer, const Element *element, const Distribution *distribution);
Op *pack_offset(Builder *builder, const Distribution *distribution, int axis, Op *position);

// lanewise.c
int lanewise_square_side(const Intrinsic *entry); // it touches c in whole multiples of so many columns
void vectorize_thin_product(Vectorizer *vectorizer, const Op *gemm);

// product.c and sparse.c
void vectorize_sparse_product(Vectorizer *vectorizer, const Op *gemm);
void vectorize_product(Vectorizer *vectorizer, const Op *gemm);
