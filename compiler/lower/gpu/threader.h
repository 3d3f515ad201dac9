// What the files of pass_threads share. They read distributed IR and build the loop IR that each thread of a
// block runs. Scalars and control flow are the same in all threads, and tiles are spread over them. Regions,
// bounds and recipes are left to the vectorizer's files: a vector is here one thread's run of elements.
#pragma once

#include "lower/gpu/warps.h"
#include "lower/timeline.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/site.h"

typedef struct Stage Stage;

// What a statement does to memory that other threads can reach.
enum { READS_SHARED = 1, READS_GLOBAL = 2, WRITES_SHARED = 4, WRITES_GLOBAL = 8 };
typedef unsigned Touches;

typedef struct Threader {
  Vectorizer vectorizer;
  Builder *builder;
  Timeline timeline;
  int slots;          // for each operand that is copied ahead of its iteration; with 1 none is
  bool has_slots;     // some loop has used them
  const Op *parallel; // the old one at hand; null on the host
  int warps;
  Touches pending;                        // since the last barrier
  const Stage *(*staged)[FRAGMENT_COUNT]; // by the id of a product: the operands that its loop has provided
  const Op *largest;                      // of the old tiles and locals in shared memory
} Threader;

static inline Op *build_u32(Builder *builder, int64_t value) {
  return build_integer(builder, type_scalar(&element_u32), value);
}
static inline Op *thread_number(Builder *builder) {
  return build_op(builder, OP_THREAD, type_scalar(&element_u32), 0, NULL, PLAIN);
}
static inline Op *lane_number(Builder *builder) {
  return build_with(builder, OP_AND, thread_number(builder), WARP_LANES - 1);
}
static inline Op *warp_number(Builder *builder) {
  return build_with(builder, OP_DIV, thread_number(builder), WARP_LANES);
}
static inline bool local_is_in_registers(const Op *region) {
  return region->code == OP_LOCAL && region->as.distribution;
}

// threads.c. `owner` is the old tile or local that the memory is for.
Op *shared_allocate(Threader *threader, const Op *owner, const Element *element, int64_t count);

// barriers.c
bool region_is_shared(const Threader *threader, const Op *region);
Touches touches_of_reading(const Threader *threader, const Op *op); // a tile or a region
Touches touches_of_writing(const Threader *threader, const Op *region);
Touches touches_within(const Threader *threader, const Block *block);
void threader_touch(Threader *threader, Touches touches); // after a barrier, if they need one
void threader_barrier(Threader *threader);

// store.c
void threads_store(Threader *threader, const Op *statement); // an OP_STORE or an OP_ATOMIC_ADD
// Moves sums between a local in memory and registers that are held as `distribution` says.
void threads_transfer(Threader *threader, Op *local, const Distribution *distribution, Op *registers,
                      bool writes);

// reduce.c. A reduction to a scalar has no `local` and returns its value.
Op *threads_reduce(Threader *threader, const Op *reduce, const Op *local);
void threads_cumsum(Threader *threader, const Op *cumsum, const Op *local);

// product.c and loop.c
void threads_product(Threader *threader, const Op *gemm);
void threads_loop(Threader *threader, Op *loop);
