// An addressed product loads a row of B for each kept value, and loads bound it. But neighbouring rows of A
// often keep the same column. So rows go in teams of three, and within a panel each row's values are put in
// an order in which such columns meet. A *step* takes one value from each member, and a *run* is the steps in
// which the same members share a row of B. On random codes, 7 loads then serve 12 multiplies.
//
// Finding the order costs more than one product saves, so it is only done for an A that is packed.
#pragma once

#include "ir/builder.h"

enum { RUN_COUNT = 5, RUN_END_BITS = 8, MAX_TEAM_DEPTH = 256 };
enum { TEAM_VECTORS = 3 }; // across a panel; with fewer, sharing does not pay

// For each run, the members that share a column in it, as a set of bits. The last run takes what is left.
extern const unsigned run_sharers[RUN_COUNT];

// Tiles with a whole number of teams.
typedef struct Teams {
  Op *values;  // [M, K / 2], in the order of the steps
  Op *columns; // u8, likewise: each value's row within its panel of B
  Op *ends;    // u32[teams, panels]: where each run but the last ends, which may be past the last step
} Teams;

// What each of the values takes in its region. It is 0 unless both operands are read from regions, which
// unlike tiles can be given more rows.
int64_t teams_element_bytes(Op *values, Op *codes);

// `depth` is that of a panel, and divides K.
Teams build_teams(Builder *builder, Op *values, Op *codes, int64_t depth);
