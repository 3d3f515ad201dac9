// How one statement's tile is spread over the block, and the walk over the part that a thread holds. A
// *chunk* is a run of that part along one axis. It lies wholly inside the tile or wholly outside.
#pragma once

#include "lower/gpu/threader.h"

typedef struct Spread {
  Type shape;
  Distribution distribution;
  int axis, width;  // of a chunk
  bool is_unrolled; // so that the number of each register is a constant
} Spread;

// A position on one axis. Keeping the constant apart lets it become part of an instruction.
typedef struct Coordinate {
  Op *varying; // a u32
  int64_t fixed;
} Coordinate;

typedef struct Chunk {
  Threader *threader;
  Site site;
  Op *reg; // the first, a u32
  Coordinate at[MAX_RANK];
  Index position[MAX_RANK];
} Chunk;

typedef unsigned Axes; // a bit for each
static const Axes every_axis = ~0U;

Spread spread_held(Type shape, const Distribution *distribution, int most);
Spread spread_coalesced(const Threader *threader, Type shape, int axis, int most);
// For evaluating `tile` and writing it to `region`, which may be null, in chunks of up to `most` elements.
Spread spread_for(Threader *threader, const Op *tile, const Op *region, int most);

// A loop over the chunks whose registers differ only in the digits of `axes`:
//   for (Sweep sweep = sweep_of(builder, spread, axes); sweep_next(&sweep);) ... sweep.reg ...
typedef struct Sweep {
  Builder *builder;
  const Spread *spread;
  Axes axes;
  int64_t count, done;
  Op *reg;
} Sweep;

Sweep sweep_of(Builder *builder, const Spread *spread, Axes axes);
bool sweep_next(Sweep *sweep);

// What the digits of one holder's `number` add to the position on an axis.
Op *holder_position(Builder *builder, const Distribution *distribution, Holder holder, Op *number, int axis);
Chunk chunk_at(Threader *threader, const Spread *spread, Op *reg);
// Whether this thread has a part in the spread, and the chunk is inside the tile along `axes`.
Op *chunk_is_inside(const Chunk *chunk, const Spread *spread, Axes axes);
Op *chunk_evaluate(Chunk *chunk, const Op *tile); // a scalar if it is the same all along
Op *chunk_widen(Chunk *chunk, Op *value);
Op *chunk_register(const Chunk *chunk);               // as an offset
Op *chunk_flat_index(const Chunk *chunk, Type shape); // row-major, an i64; axes of extent 1 count as at 0

// Visits the chunks inside the tile. Their registers are `first` but for the digits of `axes`.
typedef void ChunkVisitor(Chunk *chunk, void *state);
void spread_visit_part(Threader *threader, const Spread *spread, Axes axes, Op *first, ChunkVisitor *visit,
                       void *state);
void spread_visit(Threader *threader, const Spread *spread, ChunkVisitor *visit, void *state);
