// Times are by the wall clock, since LLVM may do its work in a child process. Stages do not nest, so what
// they leave of the total is a row of its own.
#include "support/timings.h"

#include <string.h>
#include <time.h>

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (1e-9 * (double)now.tv_nsec);
}

Timings *timings_new(Arena *arena) {
  Timings *timings = ARENA_NEW(arena, Timings);
  *timings = (Timings){.arena = arena, .start = clock_seconds()};
  return timings;
}

void timings_add(Timings *timings, const char *stage, double start) {
  if (!timings) return;
  int i = 0;
  while (i < timings->stages.count && strcmp(timings->stages.items[i].stage, stage) != 0) i++;
  if (i == timings->stages.count) ARRAY_PUSH(timings->arena, &timings->stages, (Timing){.stage = stage});
  timings->stages.items[i].seconds += clock_seconds() - start;
  timings->stages.items[i].runs++;
}

static void timing_print(Text *text, Timing timing, double total) {
  text_print(text, "%-16s %9.2f %5.1f%%", timing.stage, 1e3 * timing.seconds, 100 * timing.seconds / total);
  if (timing.runs) text_print(text, " %5d", timing.runs);
  text_print(text, "\n");
}

void timings_print(Text *text, const Timings *timings) {
  double total = clock_seconds() - timings->start, rest = total;
  text_print(text, "%-16s %9s %6s %5s\n", "stage", "ms", "share", "runs");
  for (int i = 0; i < timings->stages.count; i++) {
    timing_print(text, timings->stages.items[i], total);
    rest -= timings->stages.items[i].seconds;
  }
  timing_print(text, (Timing){"other", rest, 0}, total);
  timing_print(text, (Timing){"total", total, 0}, total);
}
