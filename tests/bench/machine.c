// Prints the processor and what it can do at best: multiply-adds from registers, and reads from memory.
#include "clock.h"
#include "peak.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tile.h>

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

static void peaks_print(const Vector *data, int threads) {
  double peak = 0;
  for (int attempt = 0; attempt < 4 * TRIES; attempt++)
    peak = fmax(peak, peak_operations_per_second(threads));
  printf("%d thread%s: f32 FMA peak %.0f GFLOP/s, read bandwidth %.1f GB/s\n", threads,
         threads > 1 ? "s" : "", 1e-9 * peak, 1e-9 * READ_BYTES / best_read_seconds(data, threads));
}

// x86 gives a name and a model; Arm gives only numbers.
static void processor_print(void) {
  static const char *const keys[] = {"model", "cpu family", "CPU implementer", "CPU part"};
  FILE *file = fopen("/proc/cpuinfo", "r");
  if (!file) return;
  for (char line[4096]; fgets(line, sizeof line, file) && line[0] != '\n';)
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
      if (strncmp(line, keys[i], strlen(keys[i])) == 0) fputs(line, stdout);
  fclose(file);
}

int main(void) {
  Vector *data = aligned_alloc(sizeof(Vector), READ_BYTES);
  if (!data) {
    fputs("bench: not enough memory to measure bandwidth\n", stderr);
    return EXIT_FAILURE;
  }
  memset(data, 0x30, READ_BYTES); // small normal numbers
  processor_print();
  peaks_print(data, 1);
  if (tile_get_threads() > 1) peaks_print(data, tile_get_threads());
  free(data);
  return EXIT_SUCCESS;
}
