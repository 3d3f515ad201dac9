// What is timed is the kernel's C function, with its argument checks and its dispatch, on warm caches.
// `inout` buffers are put back before each batch, so that their values do not drift far.
#include "driver/timing/runner.h"

#include "support/timings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MIN_SAMPLES = 3, MAX_BATCH = 1 << 24 };
static const double batch_seconds = 1e-3;

static void copies_reset(const Copies *copies) {
  const Call *call = copies->call;
  for (int i = 0; i < call->count; i++)
    if (call->kernel->parameters[i].access == ACCESS_INOUT)
      memcpy(copies->arguments[i].data, call->arguments[i].data, call->arguments[i].bytes);
}

bool copies_make(Copies *copies, const Call *call) {
  Arena *arena = &call->context->arena;
  *copies = (Copies){call, arena_copy(arena, call->arguments, call->count * sizeof(Argument)),
                     ARENA_ARRAY(arena, Guarded, call->count)};
  for (int i = 0; i < call->count; i++) {
    if (!call->buffers[i] || call->kernel->parameters[i].access == ACCESS_READ) continue;
    copies->memory[i] = guarded_new(call->arguments[i].bytes, GUARD_BEFORE);
    copies->arguments[i].data = copies->memory[i].data;
    if (!copies->memory[i].data) return false;
  }
  copies_reset(copies);
  return true;
}

void copies_free(Copies *copies) {
  for (int i = 0; copies->call && i < copies->call->count; i++) guarded_free(&copies->memory[i]);
}

static Argument *part_arguments(Runner *runner, Part part) {
  const Call *call = runner->copies->call;
  Interface interface = kernel_interface(&call->context->arena, call->kernel, part);
  Argument *own = ARENA_ARRAY(&call->context->arena, Argument, interface.count);
  for (int i = 0; i < interface.count; i++) {
    int source = interface.sources[i];
    void *data = source == SOURCE_BLOCK ? runner->block : &runner->block_bytes;
    own[i] = source >= 0 ? runner->copies->arguments[source] : (Argument){.data = data};
  }
  return own;
}

static Outcome block_pack(Runner *runner) {
  Outcome outcome =
      executable_run_part(runner->executable, 0, PART_MEASURE, part_arguments(runner, PART_MEASURE));
  if (outcome.status != TILE_OK) return outcome;
  runner->block = runner->block_bytes > 0 ? malloc((size_t)runner->block_bytes) : NULL;
  if (!runner->block)
    return (Outcome){.status = TILE_ERR_MEMORY, .message = "not enough memory for the packed buffers"};
  double start = clock_seconds();
  outcome = executable_run_part(runner->executable, 0, PART_PACK, part_arguments(runner, PART_PACK));
  runner->pack_seconds = clock_seconds() - start;
  return outcome;
}

Runner runner_start(Executable *executable, const Copies *copies) {
  Runner runner = {.executable = executable, .copies = copies, .batch = 1};
  if (kernel_has_packed_buffers(copies->call->kernel)) runner.outcome = block_pack(&runner);
  if (runner.outcome.status != TILE_OK) return runner;
  runner.arguments = part_arguments(&runner, PART_KERNEL);
  runner.outcome = executable_run_part(executable, 0, PART_KERNEL, runner.arguments);
  return runner;
}

void runner_free(Runner *runner) {
  free(runner->block);
}

double runner_time(Runner *runner) {
  for (;; runner->batch *= 2) {
    copies_reset(runner->copies);
    double start = clock_seconds();
    for (int64_t i = 0; i < runner->batch && runner->outcome.status == TILE_OK; i++)
      runner->outcome = executable_run_part(runner->executable, 0, PART_KERNEL, runner->arguments);
    double seconds = clock_seconds() - start;
    if (seconds >= batch_seconds || runner->batch >= MAX_BATCH) return seconds / (double)runner->batch;
  }
}

Samples runner_sample(Runner *runner, double seconds) {
  Samples samples = {0};
  double end = clock_seconds() + seconds;
  while (samples.count < MIN_SAMPLES || (clock_seconds() < end && runner->outcome.status == TILE_OK)) {
    double time = runner_time(runner);
    ARRAY_PUSH(&runner->copies->call->context->arena, &samples, time);
  }
  return samples;
}

static int doubles_compare(const void *a, const void *b) {
  double left = *(const double *)a, right = *(const double *)b;
  return (left > right) - (left < right);
}

double samples_quantile(Samples *samples, double fraction) {
  qsort(samples->items, (size_t)samples->count, sizeof(double), doubles_compare);
  double place = fraction * (samples->count - 1);
  double below = samples->items[(int)floor(place)], above = samples->items[(int)ceil(place)];
  return below + ((above - below) * (place - floor(place)));
}

const char *number_describe(Arena *arena, double number) {
  int decimals = number > 0 ? (int)fmax(0, 2 - floor(log10(number))) : 0;
  return string_format(arena, "%.*f", decimals, number);
}

const char *seconds_describe(Arena *arena, double seconds) {
  static const char *const units[] = {"s", "ms", "us", "ns"};
  int unit = 0;
  for (; seconds < 1 && unit + 1 < COUNT_OF(units); unit++) seconds *= 1000;
  return string_format(arena, "%s %s", number_describe(arena, seconds), units[unit]);
}
