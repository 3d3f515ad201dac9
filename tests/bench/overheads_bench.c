// What a call and a `parallel` cost. Each is the time of a kernel less that of its arithmetic alone, from
// turns that alternate.
#include "bench.h"
#include "clock.h"
#include "matmul.h"
#include "overheads.h"

#include <stdio.h>

enum { TILE = 16, MAX_ROUNDS = 1001, LONG_CHAIN = 4000 };

typedef struct Work {
  int64_t count, steps;
  float *a, *b, *c;
} Work;

typedef struct Timed {
  void (*run)(const Work *work);
  Work work;
} Timed;

static void run_add_tiles(const Work *w) {
  tile_check(add_tiles(TILE, w->a, w->b, w->c));
}

static void run_add_in_c(const Work *w) {
  const float *a = w->a, *b = w->b;
  float *restrict c = w->c;
  for (int i = 0; i < TILE; i++) c[i] = a[i] + b[i];
}

static void run_matmul(const Work *w) {
  tile_check(matmul(1, 1, 1, w->a, w->b, w->c));
}

static void run_multiply_in_c(const Work *w) {
  *w->c = *w->a * *w->b;
}

static void run_chains(const Work *w) {
  tile_check(chains(w->count, w->steps, w->a, w->c));
}

static double time_calls(const Timed *timed, int calls) {
  void (*volatile run)(const Work *) = timed->run; // so that no call is inlined or merged
  double start = clock_seconds();
  for (int i = 0; i < calls; i++) run(&timed->work);
  return (clock_seconds() - start) / calls;
}

// The first `count` outputs must be the same from both.
static void outputs_compare(const char *what, Timed kernel, Timed bare, int count) {
  float expected[TILE];
  bare.work.c = expected;
  bare.run(&bare.work);
  kernel.run(&kernel.work);
  for (int i = 0; i < count; i++)
    if (kernel.work.c[i] != expected[i]) die("wrong outputs in: %s", what);
}

static void excess_report(const char *what, Timed kernel, Timed bare, int outputs, double seconds) {
  outputs_compare(what, kernel, bare, outputs);
  int calls = 1 + (int)(1e-3 / time_calls(&kernel, 100)), rounds = 0;
  double excess[MAX_ROUNDS];
  for (double deadline = clock_seconds() + seconds;
       !rounds || (rounds < MAX_ROUNDS && clock_seconds() < deadline);) {
    time_calls(&kernel, 1 + calls / 2); // wakes the pool
    double whole = time_calls(&kernel, calls);
    excess[rounds++] = 1e9 * (whole - time_calls(&bare, calls));
  }
  Quartiles q = quartiles(excess, rounds);
  figure_report(what, "%.0f ns (%.0f–%.0f)", q.median, q.lower, q.upper);
}

static void pool_report(Work work, const char *kind, int64_t steps, double seconds) {
  char what[128];
  int threads = tile_get_threads();
  snprintf(what, sizeof what, "a warm `parallel` on %d threads, beyond one of its %s iterations", threads,
           kind);
  work.steps = steps;
  Timed all = {run_chains, work}, one = all;
  all.work.count = threads;
  one.work.count = 1;
  excess_report(what, all, one, 1, seconds);
}

static void conclude(double seconds) {
  tile_check(tile_set_threads(0));
  Case c = {0};
  size_t count = (size_t)TILE * tile_get_threads();
  Work work = {.a = case_random_floats(&c, count)};
  work.b = case_random_floats(&c, count);
  work.c = case_allocate(&c, count * sizeof(float));

  excess_report("a call that adds one tile of 16, beyond the same sum in C", (Timed){run_add_tiles, work},
                (Timed){run_add_in_c, work}, TILE, seconds);
  excess_report("a call of `matmul` at 1x1x1, beyond one multiplication in C", (Timed){run_matmul, work},
                (Timed){run_multiply_in_c, work}, 1, seconds);
  // The caller may finish empty iterations before a worker comes. Long ones need every thread.
  pool_report(work, "empty", 0, seconds);
  pool_report(work, "long", LONG_CHAIN, seconds);
  case_finish(&c);
}

const Family family = {"Overheads", .conclude = conclude};
