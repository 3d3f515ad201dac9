// `tilec bench`: one kernel's time for each target, as rates, and those as shares of the machine's peaks.
#include "driver/timing/peaks.h"
#include "driver/timing/runner.h"
#include "driver/timing/timed_command.h"
#include "support/diagnostic.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

typedef struct Bench {
  Pipeline *pipeline;
  Workload workload;
  Copies copies;
  double seconds;
  Work work;
  bool wants_peaks;
  double peak_operations, peak_bytes; // 0 if they are not known
} Bench;

// Each buffer once, and an `inout` one twice: the least that a call can move if it uses them all.
static double bytes_moved(const Call *call, const Runner *runner) {
  double bytes = (double)runner->block_bytes;
  for (int i = 0; i < call->count; i++) {
    const Parameter *parameter = &call->kernel->parameters[i];
    if (!call->buffers[i] || parameter->is_packed || !call->shapes[i].span) continue;
    double used = (double)shape_count(&call->shapes[i]) / (double)call->shapes[i].span; // strides leave gaps
    bytes += (double)call->arguments[i].bytes * (used < 1 ? used : 1) *
             (parameter->access == ACCESS_INOUT ? 2 : 1);
  }
  return bytes;
}

typedef struct Rate {
  const char *label, *counted, *unit, *limit;
  double amount, peak;
} Rate;

static void rate_print(Arena *arena, Rate rate, double seconds) {
  printf("  %-10s  %s %s", rate.label, number_describe(arena, 1e-9 * rate.amount / seconds), rate.unit);
  if (rate.peak > 0)
    printf(", %.0f%% of the %s of %s %s", 100 * rate.amount / seconds / rate.peak, rate.limit,
           number_describe(arena, 1e-9 * rate.peak), rate.unit);
  printf(" (%.0f %s)\n", rate.amount, rate.counted);
}

static void results_print(const Bench *bench, const Runner *runner, Samples *times) {
  Arena *arena = &bench->pipeline->context->arena;
  double median = samples_quantile(times, 0.5);
  printf("  time        %s (quartiles %s and %s)\n", seconds_describe(arena, median),
         seconds_describe(arena, samples_quantile(times, 0.25)),
         seconds_describe(arena, samples_quantile(times, 0.75)));
  const char *unit = bench->work.element && !element_is_float(bench->work.element) ? "GOP/s" : "GFLOP/s";
  rate_print(arena,
             (Rate){"arithmetic", "operations", unit, "peak", bench->work.operations, bench->peak_operations},
             median);
  rate_print(arena,
             (Rate){"memory", "bytes", "GB/s", "read bandwidth", bytes_moved(bench->workload.call, runner),
                    bench->peak_bytes},
             median);
  if (runner->block)
    printf("  packing     %s, once and not counted above (%" PRId64 " bytes)\n",
           seconds_describe(arena, runner->pack_seconds), runner->block_bytes);
}

static void runner_report(Bench *bench, Runner *runner, const Target *target, const Tuned *tuned) {
  Samples times = runner_sample(runner, bench->seconds);
  if (runner->outcome.status != TILE_OK) return;
  if (bench->wants_peaks) {
    if (bench->work.element) bench->peak_operations = peak_operations(bench->pipeline, bench->work);
    bench->peak_bytes = peak_bytes(bench->pipeline);
    bench->wants_peaks = false;
  }
  puts(timed_command_heading(bench->workload.call, target));
  if (tuned)
    printf("  tuning      %s\n", settings_describe(&bench->pipeline->context->arena, &tuned->settings));
  results_print(bench, runner, &times);
}

// Whether the kernel was timed.
static bool target_bench(Bench *bench, const Target *target) {
  const Function *kernel = bench->workload.call->kernel;
  const Tuned *tuned = pipeline_tuned(bench->pipeline, kernel, target);
  Executable *executable = pipeline_load_one(bench->pipeline, tuned ? tuned->kernel : kernel, target);
  if (!executable) return false;
  Runner runner = runner_start(executable, &bench->copies);
  runner_report(bench, &runner, target, tuned);
  if (runner.outcome.status == TILE_ERR_CPU)
    printf("%s: skipped: %s\n", target->name, runner.outcome.message);
  else if (runner.outcome.status != TILE_OK)
    workload_fault(&bench->workload, runner.outcome.message);
  runner_free(&runner);
  executable_free(executable);
  messages_flush(bench->pipeline->context);
  return runner.outcome.status == TILE_OK;
}

// After the first passes, a loop nest that is a matrix product has become one.
static bool work_find(Bench *bench) {
  Pipeline first = *bench->pipeline;
  first.targets.count = 1;
  first.options.dump_after = NULL;
  const Unit *unit = pipeline_lower(&first, LEVEL_TILE);
  if (unit) bench->work = work_count(bench->workload.call, unit->kernels[0].items[0]);
  return unit != NULL;
}

static void targets_bench(Bench *bench) {
  Context *context = bench->pipeline->context;
  if (!copies_make(&bench->copies, bench->workload.call))
    workload_fault(&bench->workload, "there is no memory for its outputs");
  bool has_run = false;
  for (int t = 0; t < bench->pipeline->targets.count && !context->error_count; t++)
    has_run |= target_bench(bench, bench->pipeline->targets.items[t]);
  if (!has_run && !context->error_count)
    diagnostic_error(context, (Span){0}, "nothing was timed: this processor runs none of the targets");
  copies_free(&bench->copies);
}

static bool bench_kernel(Invocation *invocation) {
  Bench bench = {.seconds = 1, .wants_peaks = !invocation_has(invocation, "--no-peaks")};
  bench.pipeline = timed_command_start(invocation, &bench.seconds, &bench.workload);
  if (bench.pipeline && work_find(&bench)) targets_bench(&bench);
  workload_free(&bench.workload);
  return !invocation->context->error_count;
}

static const Flag flags[] = {
    {"--kernel", "K", "the kernel or instance to time (default: the first)", false},
    THREADS_FLAG,
    {"--budget", "SECONDS", "how long to time each target (default: 1)", false},
    {"--no-peaks", NULL, "do not measure this machine's peaks", false},
    LINK_FLAG,
    {0},
};

const Command command_bench = {.name = "bench",
                               .operands = "FILE NAME=VALUE...",
                               .summary = "Times a kernel, and compares its rates with this machine's peaks.",
                               .example = "tilec bench matmul.tile M=1024 N=1024 K=1024 --threads 1",
                               .max_operands = INT_MAX,
                               .shared = SHARED_SOURCE,
                               .flags = flags,
                               .run = bench_kernel};
