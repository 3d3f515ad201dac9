// Paired timing. A shared machine's speed drifts within seconds, so the contenders take short turns, and
// only times from the same round are compared.
#include "bench.h"
#include "clock.h"

#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIN_ROUNDS = 9, MAX_ROUNDS = 201 };
static const double turn_seconds = 0.01;

// ---- Idle threads, which spin for a while and would take processors from the next contender

static bool thread_is_running(int process, const char *thread) {
  char path[PATH_MAX], line[256] = "";
  snprintf(path, sizeof path, "/proc/%d/task/%s/stat", process, thread);
  FILE *file = fopen(path, "r");
  if (!file) return false;
  const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
  fclose(file);
  return name_end && name_end[2] == 'R';
}

static bool other_threads_are_running(int process) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task", process);
  DIR *threads = opendir(path);
  if (!threads) die("cannot read %s", path);
  bool running = false;
  for (const struct dirent *entry; !running && (entry = readdir(threads));) {
    long thread = strtol(entry->d_name, NULL, 10);
    running = thread != 0 && thread != getpid() && thread_is_running(process, entry->d_name);
  }
  closedir(threads);
  return running;
}

static void wait_until_quiet(const Contender *contender) {
  double deadline = clock_seconds() + 10;
  while (other_threads_are_running(contender->process ? contender->process : getpid()))
    if (clock_seconds() > deadline) die("the idle threads of %s never stop spinning", contender->name);
}

// ---- Turns

static double time_calls(const Contender *contender, int calls) {
  if (contender->time) return contender->time(contender->state, calls) / calls;
  double start = clock_seconds();
  for (int i = 0; i < calls; i++) contender->run(contender->state);
  return (clock_seconds() - start) / calls;
}

static int calls_for_one_turn(const Contender *contender) {
  int calls = 1;
  double seconds;
  while ((seconds = time_calls(contender, calls)) * calls < turn_seconds / 2) calls *= 2;
  wait_until_quiet(contender);
  return (int)ceil(turn_seconds / seconds);
}

static double take_turn(const Contender *contender, int calls) {
  time_calls(contender, 1 + calls / 4); // wakes its threads and refills the caches
  double seconds = time_calls(contender, calls);
  wait_until_quiet(contender);
  return seconds;
}

static int compare_doubles(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double quantile(const double *sorted, int count, double fraction) {
  double position = fraction * (count - 1), below = sorted[(int)position];
  return below + (sorted[(int)ceil(position)] - below) * (position - floor(position));
}

static Quartiles quartiles(double *values, int count) {
  qsort(values, count, sizeof *values, compare_doubles);
  return (Quartiles){quantile(values, count, 0.25), quantile(values, count, 0.5),
                     quantile(values, count, 0.75)};
}

void case_measure(const Case *c, double seconds, Measurement *measurements) {
  const int count = c->contender_count;
  int calls[MAX_CONTENDERS] = {0};
  for (int i = 0; i < count; i++) calls[i] = calls_for_one_turn(&c->contenders[i]);

  double times[MAX_CONTENDERS][MAX_ROUNDS] = {0}, ratios[MAX_CONTENDERS][MAX_ROUNDS];
  double deadline = clock_seconds() + seconds;
  int rounds = 0;
  for (; rounds < MIN_ROUNDS || (rounds < MAX_ROUNDS && clock_seconds() < deadline); rounds++) {
    for (int turn = 0; turn < count; turn++) {
      int i = rounds % 2 ? count - 1 - turn : turn; // so that a steady drift favours nobody
      times[i][rounds] = take_turn(&c->contenders[i], calls[i]);
    }
    for (int i = 0; i < count; i++) ratios[i][rounds] = times[i][rounds] / times[0][rounds];
  }
  for (int i = 0; i < count; i++)
    measurements[i] = (Measurement){quartiles(times[i], rounds).median, quartiles(ratios[i], rounds)};
}
