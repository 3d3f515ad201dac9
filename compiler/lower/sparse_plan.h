// Which routes a sparse product can take with the table's entries, and the layouts that each needs.
//
// The routes that read A in its 2:4 form share one layout for it: blocks of as many rows as a vector has
// lanes, with a row in each lane, for the values and for 32-bit words of codes alike. So a packed block holds
// it once, and no larger than it was given. Only teams add another.
#pragma once

#include "lower/lower.h"
#include "lower/match.h"

// The spread route takes so many columns straight from registers, and any more through a stage, some at a
// time.
enum { UNSTAGED_COLUMNS = 2, STAGED_COLUMNS = 4 };

typedef struct Routes {
  Product *wide;         // for as many columns as the tile has, even if those are few
  Product *thin;         // for fewer, or null
  const char *no_thin;   // why there is no `thin`
  const char *expansion; // why `wide` expands A, if it does
} Routes;

// `team_bytes` is the size of A's elements if A can be put in the order of teams.h ahead of time, or else 0.
Routes routes_choose(const Lowering *lowering, const Problem *problem, const Product *asked,
                     int64_t team_bytes);
void routes_explain(const Lowering *lowering, const Routes *routes, Span span);
