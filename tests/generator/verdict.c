#include "generator/verdict.h"

#include "generator/arguments.h"
#include "ir/verify.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

const char *const stage_names[STAGE_PASSED] = {"checking", "tile IR",   "lowering",     "distributed IR",
                                               "loop IR",  "compiling", "compiled code"};

typedef struct Trial {
  const Sample *sample;
  Setup setup;
  Context *context;
  Verdict *verdict; // shared with the parent, which reads it however this process ends
  const Function *kernel;
  Arguments expected[RUN_COUNT];
  tile_status statuses[RUN_COUNT];
} Trial;

// Ends the process with the fault, if there is one.
static void trial_require_none(const Trial *trial, const char *fault) {
  if (!fault) return;
  (void)snprintf(trial->verdict->message, sizeof trial->verdict->message, "%s", fault);
  _exit(0);
}

static void trial_require_no_errors(const Trial *trial) {
  trial_require_none(trial, trial->context->error_count ? text_string(&trial->context->messages) : NULL);
}

static Arguments trial_arguments(const Trial *trial, int run) {
  trial->verdict->run = run;
  return arguments_new(trial->context, trial->sample, trial->kernel, run, trial->setup.seed);
}

// With tiny caches, a small program takes the ways that are meant for large tiles and for rows far apart.
static void caches_shrink(Pipeline *pipeline, bool shrinks_second) {
  enum { TINY_CACHE_BYTES = 256 };
  Target *target = arena_copy(&pipeline->context->arena, pipeline->targets.items[0], sizeof *target);
  target->l1_bytes = TINY_CACHE_BYTES;
  if (shrinks_second) target->l2_bytes = TINY_CACHE_BYTES;
  pipeline->targets.items[0] = target;
}

static void trial_start(Trial *trial) {
  Pipeline *pipeline = trial->setup.pipeline;
  if (trial->setup.seed % 2) caches_shrink(pipeline, trial->setup.seed % 8 != 7);
  const char *text = trial->sample->text;
  // The entries that samples name are for any processor, and a GPU has its own.
  for (const char *at; target_is_gpu(pipeline->targets.items[0]) && (at = strstr(text, "_generic\""));)
    text =
        string_format(&trial->context->arena, "%.*s_warp%s", (int)(at - text), text, at + strlen("_generic"));
  pipeline_check(pipeline, source_from_text(trial->context, "sample.tile", text, strlen(text)));
  trial_require_no_errors(trial);
  trial->kernel = pipeline->program.kernels.items[0];
  trial->verdict->stage = STAGE_TILE_IR;
  trial_require_none(trial, function_verify(&trial->context->arena, trial->kernel));
  for (int run = 0; run < RUN_COUNT; run++) {
    trial->expected[run] = trial_arguments(trial, run);
    Outcome outcome = interp_run(trial->context, trial->kernel, trial->expected[run].values);
    trial_require_none(trial, outcome.status == TILE_ERR_REQUIRE ? NULL : outcome.message);
    trial->statuses[run] = outcome.status;
  }
}

static void run_backwards(void *context, tile_job *job, void *argument, int count) {
  (void)context;
  while (count--) job(argument, count);
}

// Mostly more than a `parallel` has iterations, so that those are shared. The pool would not wake workers for
// so little, so an executor stands in for the larger counts.
static void threads_pick(const Trial *trial, int run) {
  static const int counts[] = {2, 3, 16, 1, 5, 2, 8};
  int count = counts[(trial->setup.seed + (uint64_t)run) % COUNT_OF(counts)];
  tile_set_threads(count);
  tile_set_executor(count > 2 ? &(tile_executor){.run = run_backwards, .threads = count} : NULL);
}

// Runs the executable, or if there is none the function.
static void trial_compare(const Trial *trial, Stage stage, const Function *function, Executable *executable) {
  Arena *arena = &trial->context->arena;
  trial->verdict->stage = stage;
  for (int run = 0; run < RUN_COUNT; run++) {
    Arguments actual = trial_arguments(trial, run);
    if (executable) threads_pick(trial, run);
    Outcome outcome = executable ? executable_run(executable, 0, actual.values)
                                 : interp_run(trial->context, function, actual.values);
    if (outcome.is_fault || outcome.status != trial->statuses[run])
      trial_require_none(trial, outcome.status == TILE_OK ? "a require did not fail" : outcome.message);
    if (outcome.status == TILE_OK || !trial->sample->may_fail_in_parallel)
      trial_require_none(trial, arguments_compare(arena, &actual, &trial->expected[run]));
    arguments_free(&actual);
  }
}

static const Unit *trial_lower(const Trial *trial, Level level) {
  trial->verdict->stage = STAGE_LOWER;
  const Unit *unit = pipeline_lower(trial->setup.pipeline, level);
  // A GPU may refuse large tiles, if it says what would fit.
  if (trial->context->error_count == 1 && strstr(text_string(&trial->context->messages), "would fit")) {
    *trial->verdict = (Verdict){.stage = STAGE_PASSED, .is_refused = true};
    _exit(0);
  }
  trial_require_no_errors(trial);
  return unit;
}

static void trial_finish(const Trial *trial) {
  if (trial->setup.runs_lower_ir)
    trial_compare(trial, STAGE_DISTRIBUTED_IR, trial_lower(trial, LEVEL_DISTRIBUTED)->kernels[0].items[0],
                  NULL);
  const Unit *unit = trial_lower(trial, LEVEL_LOOP);
  if (trial->setup.runs_lower_ir) trial_compare(trial, STAGE_LOOP_IR, unit->kernels[0].items[0], NULL);
  if (trial->setup.compiles && target_is_gpu(unit->targets.items[0])) {
    trial->verdict->stage = STAGE_COMPILE;
    codegen_emit(trial->context, unit, OUTPUT_OBJECT, &(Text){.arena = &trial->context->arena});
    trial_require_no_errors(trial);
  } else if (trial->setup.compiles) {
    trial->verdict->stage = STAGE_COMPILE;
    Executable *executable = executable_load(trial->context, unit);
    trial_require_no_errors(trial);
    trial_compare(trial, STAGE_COMPILED_CODE, NULL, executable);
  }
  trial->verdict->stage = STAGE_PASSED;
}

static void call_print(const Trial *trial, int run) {
  Arguments before = trial_arguments(trial, run);
  puts(arguments_as_case(&trial->context->arena, &before, &trial->expected[run], trial->statuses[run]));
  (void)fflush(stdout);
}

enum { NO_RUN = -1, CPU_SECONDS = 30, WALL_SECONDS = 600 };

static Verdict child_run(const Sample *sample, Setup setup, int printed_run) {
  Verdict *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  (void)fflush(stdout);
  pid_t child = shared == MAP_FAILED ? -1 : fork();
  if (child == 0) {
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS + 1});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    alarm(WALL_SECONDS);
    Trial trial = {.sample = sample, .setup = setup, .context = setup.pipeline->context, .verdict = shared};
    trial_start(&trial);
    if (printed_run == NO_RUN)
      trial_finish(&trial);
    else
      call_print(&trial, printed_run);
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) {
    perror("generator");
    exit(1);
  }
  Verdict verdict = *shared;
  munmap(shared, sizeof *shared);
  verdict.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (!verdict.message[0])
    (void)snprintf(verdict.message, sizeof verdict.message, "%s",
                   verdict.signal ? strsignal(verdict.signal) : "the process ended");
  return verdict;
}

Verdict sample_try(const Sample *sample, Setup setup) {
  return child_run(sample, setup, NO_RUN);
}

void sample_print_call(const Sample *sample, Setup setup, int run) {
  child_run(sample, setup, run);
}
