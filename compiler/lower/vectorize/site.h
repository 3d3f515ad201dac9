// Evaluates a tile one vector at a time, by following its recipe down to the loads. A value that is the
// same in every lane stays a scalar.
#pragma once

#include "lower/vectorize/vectorizer.h"

// A position in each lane: `lanes` if it is set, and otherwise base + lane * step. No step is a step of 0.
typedef struct Index {
  Op *base, *step, *lanes;
} Index;

// A loop first probes a row, at position 0 of the vector axis, to learn what it would have to check.
// Where it then knows that those checks hold, it evaluates the row without them.
typedef enum { CHECKS_KEPT, CHECKS_PROBED, CHECKS_PROVED } Checks;

// The place in a loop where one statement evaluates vectors.
typedef struct Site {
  Vectorizer *vectorizer;
  int width;
  Checks checks;
  bool streams;      // it is in a loop over the interior of a row
  bool has_math;     // the statement has a math function
  bool is_unrolled;  // it is in no loop, so probing covers the accesses without lanes too
  bool overhangs;    // positions may lie past the end of the tile
  Op *is_interior;   // what probing found: this must hold,
  Interval interior; // and every lane must be in here along the vector axis
  Map loads;
} Site;

// index.c
static inline Index index_uniform(Op *base) {
  return (Index){.base = base};
}
static inline bool index_is_uniform(Index index) {
  return !index.step && !index.lanes;
}
Index index_linear(Builder *builder, Op *base);
Index index_sum(Site *site, Index a, Index b);
Index index_scaled(Site *site, Index index, Op *factor);
Index index_of_value(Op *value);
Op *index_value(Site *site, Index index); // an i64 scalar or vector
Op *lane_numbers(Site *site, const Element *element);
Op *lanes_before(Site *site, Op *end); // a mask
Op *site_widen(Site *site, Op *value); // to a vector of the site's width

// access.c
typedef struct Place {
  Op *pointer;
  Op *offset; // a scalar if the lanes are neighbours, or if there are no lanes
  Op *mask;   // null if every lane is inside
  Type type;
  int field_bits; // as in the buffer
} Place;

Place region_place(Site *site, const Op *region, const Index *position);
Place dense_place(Site *site, Op *pointer, int64_t count, Index position);
Op *place_read(Site *site, Place place, Op *pad);
void place_write(Site *site, Place place, Op *value);

// store.c. Atomically, for one element. A formula gives the sum of what was there and the value.
void place_add(Site *site, Place place, const Formula *formula, Op *value);

// evaluate.c
Op *site_evaluate(Site *site, const Op *tile, const Index *position);
Op *vectorize_element(Vectorizer *vectorizer, const Op *scalar); // one that comes from a region or a tile
void site_begin_probe(Site *site, int64_t extent);

// vector_axis.c
typedef struct VectorPlan {
  int axis; // negative if the tile has only one element
  int width;
  int operations; // for each vector
  int abreast;    // vectors that are evaluated together in a row's interior, if more than one
  bool has_math;
  bool is_strided; // some access takes its lanes one by one
} VectorPlan;

// How best to evaluate `tile` and write it to `region`, which may be null.
VectorPlan vector_plan(Vectorizer *vectorizer, const Op *tile, const Op *region);
