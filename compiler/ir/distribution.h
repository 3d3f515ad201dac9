// A distribution says who holds each element of a tile: which warp, which of its lanes, and which of
// that lane's registers. On a CPU a warp is one register block and a lane is a SIMD lane.
//
// A position on an axis is a mixed-radix number, with one digit for each factor of the axis. The same
// digits, regrouped by holder, are the numbers of the warp, the lane and the register. So with the axis
// [warp(2), reg(3), lane(8)], position 37 = 1 * 24 + 1 * 8 + 5 is in warp 1, register 1, lane 5.
// A factor of no axis replicates: holders that differ only in that digit hold the same element.
#pragma once

#include "ir/ir.h"

typedef enum { HOLDER_WARP, HOLDER_REGISTER, HOLDER_LANE, HOLDER_COUNT } Holder;

enum { AXIS_REPLICATED = -1, MAX_FACTORS = 32 };

typedef struct Factor {
  int axis;
  Holder holder;
  int64_t extent;
  int64_t weight; // the place value of its digit in the holder's number
} Factor;

// The factors of one axis are in order, outermost first. None has extent 1.
struct Distribution {
  int rank, factor_count;
  Factor factors[MAX_FACTORS];
};

typedef struct Owner {
  int64_t numbers[HOLDER_COUNT];
} Owner;

// Splits `axis` further: the new factor is the innermost of its axis and of its holder. An extent of 1
// changes nothing. False if there are too many factors.
bool distribution_append(Distribution *distribution, int axis, Holder holder, int64_t extent);

// Each element of `outer` becomes a block that is distributed as `inner`.
Distribution distribution_compose(const Distribution *outer, const Distribution *inner);
Distribution distribution_transpose(const Distribution *distribution); // the last two axes
Distribution distribution_simplify(const Distribution *distribution);  // merges factors that act as one

bool distribution_is_valid(const Distribution *distribution); // each holder's weights are a mixed radix
bool distribution_equal(const Distribution *a, const Distribution *b);
int64_t distribution_extent(const Distribution *distribution, int axis);
int64_t distribution_holders(const Distribution *distribution, Holder holder);

Owner distribution_owner(const Distribution *distribution, const int64_t *position); // the first replica
void distribution_position(const Distribution *distribution, Owner owner, int64_t *position);

// Packed in memory, a tile lies warp by warp, register by register and lane by lane, without replicas.
// A stride is what one step of a factor's digit adds to the offset there.
int64_t distribution_packed_stride(const Distribution *distribution, int factor);
int64_t distribution_packed_offset(const Distribution *distribution, const int64_t *position);

// How many neighbours along `axis` lie in neighbouring lanes of one register.
int64_t distribution_lane_run(const Distribution *distribution, int axis);

const char *distribution_name(Arena *arena, const Distribution *distribution); // as the language writes it
