// What the processor can do at best: multiply-adds from registers, and reads from memory.
#include "bench.h"
#include "clock.h"
#include "peak.h"
#include "program.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { READ_BYTES = 1 << 30, STREAMS = 4, TRIES = 7 };

typedef struct Work {
  pthread_t thread;
  const Vector *data;
  size_t count;
  Vector result; // keeps the work from being optimised away
} Work;

// Several streams keep more reads in flight than one does.
static void *read_all(void *argument) {
  Work *work = argument;
  size_t length = work->count / STREAMS;
  Vector sums[STREAMS] = {0};
  for (size_t i = 0; i < length; i++) {
#pragma GCC unroll 8
    for (int stream = 0; stream < STREAMS; stream++) sums[stream] += work->data[stream * length + i];
  }
  for (int stream = 0; stream < STREAMS; stream++) work->result += sums[stream];
  return NULL;
}

static double best_read_seconds(const Vector *data, int threads) {
  Work works[threads];
  size_t share = READ_BYTES / sizeof(Vector) / threads;
  double best = INFINITY;
  for (int attempt = 0; attempt < TRIES; attempt++) {
    double start = clock_seconds();
    for (int i = 0; i < threads; i++) {
      works[i] = (Work){.data = data + i * share, .count = share};
      if (pthread_create(&works[i].thread, NULL, read_all, &works[i]) != 0) return NAN;
    }
    for (int i = 0; i < threads; i++) pthread_join(works[i].thread, NULL);
    best = fmin(best, clock_seconds() - start);
  }
  return best;
}

static void peaks_report(const Vector *data, int threads) {
  double peak = 0;
  for (int attempt = 0; attempt < 4 * TRIES; attempt++)
    peak = fmax(peak, peak_operations_per_second(threads));
  const char *on = text_format("on %d thread%s", threads, threads > 1 ? "s" : "");
  figure_report(text_format("f32 FMA peak %s", on), "%.0f GFLOP/s", 1e-9 * peak);
  figure_report(text_format("read bandwidth %s", on), "%.1f GB/s",
                1e-9 * READ_BYTES / best_read_seconds(data, threads));
}

static void conclude(double seconds) {
  (void)seconds;
  Case c = {0};
  Vector *data = case_allocate(&c, READ_BYTES);
  memset(data, 0x30, READ_BYTES); // small normal numbers
  figure_report("processor", "%s", processor_name());
  peaks_report(data, 1);
  if (tile_get_threads() > 1) peaks_report(data, tile_get_threads());
  case_finish(&c);
}

const Family family = {"The machine", .conclude = conclude};
