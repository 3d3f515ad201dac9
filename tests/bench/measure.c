// Paired timing. A shared machine's speed drifts within seconds, so the contenders take short turns, and
// only times from the same round are compared. Short heats first find the best peers. Only those enter the
// final, which is timed afresh, so that a lucky heat counts for nothing.
#include "bench.h"
#include "clock.h"

#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEATS = 4, MAX_FINAL_PEERS = 3, MIN_ROUNDS = 9, MAX_ROUNDS = 201 };
static const double turn_seconds = 0.01;

// After each heat, a peer falls out if even its best turn took this many times as long as another's mean
// turn. So noise lets more peers through, and one lucky turn puts nobody out.
static const double heat_margins[HEATS] = {2.5, 1.5, 1.25, 1.1};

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

typedef struct Runner {
  const Contender *contender;
  bool is_out;
  int calls;      // in one turn
  double fastest; // seconds for one call, in any turn so far
  double mean;    // likewise, over the heats
  double times[MAX_ROUNDS];
} Runner;

static void runner_calibrate(Runner *runner) {
  int calls = 1;
  while ((runner->fastest = time_calls(runner->contender, calls)) * calls < turn_seconds / 2) calls *= 2;
  wait_until_quiet(runner->contender);
}

static double runner_take_turn(Runner *runner) {
  int calls = (int)ceil(turn_seconds / runner->fastest);
  // Untimed calls wake its threads and refill the caches, which is nothing beside a long call.
  if (runner->fastest < 5 * turn_seconds) time_calls(runner->contender, 1 + calls / 4);
  double seconds = time_calls(runner->contender, calls);
  wait_until_quiet(runner->contender);
  runner->fastest = fmin(runner->fastest, seconds);
  return seconds;
}

// ---- Heats

static bool is_rival(const Runner *runner) {
  return runner->contender->role == ROLE_PEER && !runner->is_out;
}

// Returns how many peers are left.
static int peers_eliminate(Runner *runners, int count, double margin, int places) {
  int left = 0;
  for (int i = 0; i < count; i++) {
    if (!is_rival(&runners[i])) continue;
    int faster = 0;
    for (int j = 0; j < count; j++) {
      if (!is_rival(&runners[j])) continue;
      faster += runners[j].fastest < runners[i].fastest;
      runners[i].is_out |= runners[j].mean * margin < runners[i].fastest;
    }
    runners[i].is_out |= faster >= places;
    left += !runners[i].is_out;
  }
  return left;
}

static void heats_run(Runner *runners, int count) {
  int left = 0;
  for (int i = 0; i < count; i++) left += is_rival(&runners[i]);
  for (int heat = 0; heat < HEATS && left > 1; heat++) {
    for (int i = 0; i < count; i++)
      if (is_rival(&runners[i]))
        runners[i].mean += (runner_take_turn(&runners[i]) - runners[i].mean) / (heat + 1);
    left = peers_eliminate(runners, count, heat_margins[heat], heat + 1 < HEATS ? count : MAX_FINAL_PEERS);
  }
}

// ---- The final

static int compare_doubles(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double quantile(const double *sorted, int count, double fraction) {
  double position = fraction * (count - 1), below = sorted[(int)position];
  return below + (sorted[(int)ceil(position)] - below) * (position - floor(position));
}

Quartiles quartiles(double *values, int count) {
  qsort(values, count, sizeof *values, compare_doubles);
  return (Quartiles){quantile(values, count, 0.25), quantile(values, count, 0.5),
                     quantile(values, count, 0.75)};
}

static Quartiles paired_ratio(const Runner *runner, const Runner *base, int rounds) {
  double ratios[MAX_ROUNDS];
  for (int round = 0; round < rounds; round++) ratios[round] = runner->times[round] / base->times[round];
  return quartiles(ratios, rounds);
}

// Returns the number of rounds.
static int final_run(Runner *runners, int count, double seconds) {
  double deadline = clock_seconds() + seconds;
  int round = 0;
  for (; round < MIN_ROUNDS || (round < MAX_ROUNDS && clock_seconds() < deadline); round++) {
    for (int turn = 0; turn < count; turn++) {
      Runner *runner = &runners[round % 2 ? count - 1 - turn : turn]; // so that a steady drift favours nobody
      if (!runner->is_out) runner->times[round] = runner_take_turn(runner);
    }
  }
  return round;
}

void case_measure(const Case *c, double seconds, Measurement *measurements) {
  const int count = c->contender_count;
  Runner runners[MAX_CONTENDERS] = {0};
  const Runner *tuned = NULL;
  for (int i = 0; i < count; i++) {
    runners[i].contender = &c->contenders[i];
    runner_calibrate(&runners[i]);
    if (c->contenders[i].role == ROLE_TUNED) tuned = &runners[i];
  }
  heats_run(runners, count);
  int rounds = final_run(runners, count, seconds);

  for (int i = 0; i < count; i++) {
    measurements[i] = (Measurement){.seconds = runners[i].fastest};
    if (runners[i].is_out) continue;
    Runner sorted = runners[i];
    measurements[i].seconds = quartiles(sorted.times, rounds).median;
    measurements[i].ratio = paired_ratio(&runners[i], &runners[0], rounds);
    if (tuned) measurements[i].tuned_ratio = paired_ratio(&runners[i], tuned, rounds);
  }
}
