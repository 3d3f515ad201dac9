// Finds loop nests that are matrix products, and proves that they may be run a tile at a time.
#pragma once

#include "ir/range.h"

// In this order every operand of a product has its axes in order: a[m, k], b[k, n] and c[m, n].
typedef enum { NEST_M, NEST_K, NEST_N, NEST_AXES } NestAxis;
enum { NEST_NO_AXIS = NEST_AXES };
typedef unsigned AxisSet;

static inline AxisSet axis_set_of(NestAxis axis) {
  return 1U << axis;
}

// What an operation becomes when the product's three loops take a tile at a time.
typedef struct Lift {
  AxisSet axes; // those that it depends on; with none it stays as it is
  // Arithmetic on the loops' variables stays scalar, and gives the value for the tile's first position.
  bool is_position;
  int64_t step;                 // what the next position adds to it; 0 unless that is one positive constant
  bool varies;                  // it depends on another loop of the nest
  bool is_written;              // it depends on memory that the nest writes
  bool slides;                  // a region: another loop of the nest moves it along one of its axes
  int rank;                     // a region: of what it becomes,
  uint8_t runs_along[MAX_RANK]; // and the NestAxis of each of those axes
} Lift;

typedef struct Nest {
  const Op *root;                 // the outermost of the product's loops
  const Op *variables[NEST_AXES]; // a matrix times a vector has none for m
  int64_t extents[NEST_AXES];     // of a tile
  bool is_ragged[NEST_AXES];      // the last tile may be cut short
  const Op *update;               // the store that adds the product
  const Op *factors[2];           // by role
  Lift *lifts;                    // by id; read them with nest_lift
} Nest;

// The best product within `loop`, if `loop` is its root. `lifts` has room for every operation.
bool nest_find(Nest *nest, const Op *loop, const Range *ranges, Lift *lifts);

Lift nest_lift(const Nest *nest, const Op *op);
AxisSet nest_axes(const Nest *nest, Role role);

// The start, end and step of a loop's variable.
static inline Op *const *variable_range(const Op *variable) {
  return &variable->parent->owner->operands[3 * variable->as.index];
}
