// Where a compilation's time goes, for --time-passes:
//
//   double start = clock_seconds();
//   ...
//   timings_add(context->timings, "fuse", start);
#pragma once

#include "support/text.h"

typedef struct Timing {
  const char *stage;
  double seconds;
  int runs;
} Timing;

typedef struct Timings {
  Arena *arena;
  double start;
  ARRAY(Timing) stages; // in the order in which they first ran
} Timings;

double clock_seconds(void); // since some fixed moment

Timings *timings_new(Arena *arena);
// Counts the time since `start` towards a stage. Does nothing if `timings` is null.
void timings_add(Timings *timings, const char *stage, double start);
void timings_print(Text *text, const Timings *timings);
