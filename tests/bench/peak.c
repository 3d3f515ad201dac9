// Each thread keeps its own clock, so the time that it takes to start does not lower the peak.
#include "peak.h"

#include "clock.h"

#include <math.h>
#include <pthread.h>

enum { STEPS = 1 << 20 };

typedef struct Work {
  pthread_t thread;
  double seconds;
  Vector values[CHAINS]; // in memory, so that the work cannot be optimised away
} Work;

static void *multiply_add(void *argument) {
  Work *work = argument;
  Vector factor = work->values[0] + 0.5f, chains[CHAINS];
  for (int i = 0; i < CHAINS; i++) chains[i] = work->values[i];
  double start = clock_seconds();
  for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 32
    for (int i = 0; i < CHAINS; i++) chains[i] = chains[i] * factor + factor;
  }
  for (int i = 0; i < CHAINS; i++) work->values[i] = chains[i];
  work->seconds = clock_seconds() - start;
  return NULL;
}

double peak_operations_per_second(int threads) {
  Work works[threads];
  for (int i = 0; i < threads; i++) works[i] = (Work){0};
  int started = 1;
  while (started < threads && !pthread_create(&works[started].thread, NULL, multiply_add, &works[started]))
    started++;
  multiply_add(&works[0]);
  double sum = 0;
  for (int i = 0; i < started; i++) {
    if (i > 0) pthread_join(works[i].thread, NULL);
    sum += 2.0 * LANES * CHAINS * STEPS / works[i].seconds;
  }
  return started == threads ? sum : NAN;
}
