// `tilec tune`: for each target, a search of one kernel's settings, which ends in a record. This process
// never runs a kernel: duel.c does that in children. It holds back Ctrl-C and looks for it between duels.
#include "driver/files.h"
#include "driver/muted.h"
#include "driver/timing/duel.h"
#include "driver/timing/record_file.h"
#include "driver/timing/runner.h"
#include "driver/timing/search.h"
#include "driver/timing/timed_command.h"
#include "driver/tuning.h"
#include "support/diagnostic.h"
#include "support/timings.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_BUDGET = 30, GRACE_SECONDS = 3, FIRST_RUN_SECONDS = 60 };

typedef struct Tuner {
  Pipeline *pipeline;
  Arena *arena;
  Workload workload;
  Variation kernel;
  DefineList varied;
  RecordList known; // from --tuning and from the output
  RecordList fresh;
  double start, budget;
} Tuner;

// The search for one target.
typedef struct Contest {
  Duel duel;
  const Record *old; // or null
  Space space;
  DefineList best;
  double speedup; // of the best over the source's own settings
  int candidates;
} Contest;

static void interruptions_hold(void) {
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGINT);
  sigaddset(&held, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &held, NULL);
}

static bool is_interrupted(void) {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

static void progress_print(const Tuner *tuner, const DefineList *settings, const char *result) {
  fprintf(stderr, "%6.1f s  %s: %s\n", clock_seconds() - tuner->start,
          settings_describe(tuner->arena, settings), result);
}

static void incumbent_replace(Duel *duel, Executable *executable) {
  if (duel->incumbent != duel->standard) executable_free(duel->incumbent);
  duel->incumbent = executable;
}

// The child's code went with it, so a winner is compiled again.
static bool winner_install(const Tuner *tuner, Contest *contest, DefineList settings, DuelResult result) {
  Muted muted = diagnostics_mute(tuner->pipeline->context);
  const Function *kernel = tuning_vary(tuner->pipeline, tuner->kernel.function->name, settings).function;
  Executable *executable = kernel ? pipeline_load_one(tuner->pipeline, kernel, contest->duel.target) : NULL;
  diagnostics_unmute(tuner->pipeline->context, muted);
  if (!executable) return false;
  incumbent_replace(&contest->duel, executable);
  contest->duel.incumbent_seconds = result.seconds;
  contest->best = settings;
  contest->speedup *= result.speedup;
  return true;
}

// Whether the candidate is the new best.
static bool candidate_try(const Tuner *tuner, Contest *contest, DefineList settings) {
  DuelResult result = duel_run(&contest->duel, (Entrant){.settings = settings});
  if (result.kind < DUEL_LOST && is_interrupted()) return false;
  contest->candidates++;
  double speedup = contest->speedup * result.speedup;
  bool has_won = result.kind == DUEL_WON && winner_install(tuner, contest, settings, result);
  progress_print(tuner, &settings,
                 result.kind < DUEL_LOST ? string_format(tuner->arena, "skipped: %s", result.reason)
                                         : string_format(tuner->arena, "%s, %.2fx%s",
                                                         seconds_describe(tuner->arena, result.seconds),
                                                         speedup, has_won ? ", the best so far" : ""));
  return has_won;
}

static DefineList old_settings(const Contest *contest) {
  return contest->old ? contest->old->settings : (DefineList){0};
}

static void contest_search(const Tuner *tuner, Contest *contest, double deadline) {
  const int *first = space_locate(tuner->arena, &contest->space, old_settings(contest));
  Search search = search_new(tuner->arena, &contest->space, first);
  // However short the budget, one candidate gets its turn, so an old record is never dropped untried.
  while (!is_interrupted() && (clock_seconds() < deadline || !contest->candidates)) {
    const int *point = search_next(&search);
    if (!point) break;
    contest->duel.time_limit =
        contest->candidates ? deadline - clock_seconds() + GRACE_SECONDS : FIRST_RUN_SECONDS;
    if (candidate_try(tuner, contest, space_settings(tuner->arena, &contest->space, point)))
      search_accept(&search, point);
  }
}

// The best of many noisy figures flatters, so the winner meets the source's settings again. A burst of other
// work can spoil any one rematch, so the median of several decides against it.
static void contest_confirm(const Tuner *tuner, Contest *contest, DefineList defaults) {
  Duel rematch = contest->duel;
  if (rematch.incumbent == rematch.standard) return;
  rematch.incumbent = rematch.standard;
  rematch.incumbent_seconds *= contest->speedup;
  rematch.time_limit = FIRST_RUN_SECONDS;
  Samples speedups = {0}, times = {0};
  while (!rematches_suffice(contest->speedup, speedups.items, speedups.count)) {
    if (is_interrupted()) return;
    DuelResult result = duel_run(&rematch, (Entrant){contest->best, contest->duel.incumbent});
    if (result.kind < DUEL_LOST) return;
    progress_print(tuner, &contest->best,
                   string_format(tuner->arena, "%s, %.2fx, timed again",
                                 seconds_describe(tuner->arena, result.seconds), result.speedup));
    ARRAY_PUSH(tuner->arena, &speedups, result.speedup);
    ARRAY_PUSH(tuner->arena, &times, result.seconds);
  }
  double speedup = samples_quantile(&speedups, 0.5), seconds = samples_quantile(&times, 0.5);
  bool is_faster = speedup > 1;
  contest->duel.incumbent_seconds = is_faster ? seconds : seconds * speedup;
  contest->speedup = is_faster ? speedup : 1;
  if (!is_faster) contest->best = defaults;
}

static Record record_make(const Tuner *tuner, const Contest *contest) {
  Arena *arena = tuner->arena;
  Record record = {.kernel = tuner->kernel.function->name,
                   .target = record_target_name(contest->duel.target),
                   .file = record_spelling(arena, path_base(tuner->pipeline->source->path)),
                   .fingerprint = tuner->kernel.fingerprint,
                   .settings = contest->best};
  const DefineList *defines = &tuner->pipeline->options.sema.defines;
  for (int i = 0; i < defines->count; i++) {
    Define define = defines->items[i];
    if (variation_setting(&tuner->kernel, define.name) && !defines_find(&contest->best, define.name))
      ARRAY_PUSH(arena, &record.defines, (Define){define.name, record_spelling(arena, define.value)});
  }
  const Define measured[] = {{"with", call_describe(tuner->workload.call)},
                             {"threads", string_format(arena, "%d", tile_get_threads())},
                             {"time", seconds_describe(arena, contest->duel.incumbent_seconds)},
                             {"speedup", string_format(arena, "%.2f", contest->speedup)}};
  for (int i = 0; i < COUNT_OF(measured); i++) ARRAY_PUSH(arena, &record.measured, measured[i]);
  return record;
}

// The kernel against itself, which shows that it runs here and gives the same results each time.
static bool contest_open(const Tuner *tuner, Contest *contest) {
  Duel *duel = &contest->duel;
  duel->time_limit = tuner->budget + FIRST_RUN_SECONDS;
  DuelResult result = duel_run(duel, (Entrant){.executable = duel->standard});
  duel->incumbent_seconds = result.seconds;
  if (result.kind >= DUEL_LOST)
    progress_print(tuner, &contest->best,
                   string_format(tuner->arena, "%s, the source's settings",
                                 seconds_describe(tuner->arena, result.seconds)));
  else if (result.kind == DUEL_UNSUPPORTED)
    fprintf(stderr, "%s: skipped: %s\n", duel->target->name, result.reason);
  else if (!is_interrupted())
    diagnostic_error(tuner->pipeline->context, (Span){0},
                     "'%s' cannot be tuned with %s; with its own settings, %s", duel->call->kernel->name,
                     call_describe(duel->call), result.reason);
  return result.kind >= DUEL_LOST;
}

static void contest_hold(Tuner *tuner, Contest *contest, double deadline) {
  DefineList defaults = contest->best;
  contest_search(tuner, contest, deadline);
  if (contest->old && !contest->candidates && is_interrupted()) return;
  contest_confirm(tuner, contest, defaults);
  ARRAY_PUSH(tuner->arena, &tuner->fresh, record_make(tuner, contest));
  fprintf(stderr, "%s %d candidate%s: %s, at %.2f times the speed of the source's settings\n",
          is_interrupted() ? "interrupted; the best of" : "the best of", contest->candidates + 1,
          contest->candidates ? "s" : "", settings_describe(tuner->arena, &contest->best), contest->speedup);
}

static void space_explain(const Tuner *tuner, const Space *space) {
  for (int i = 0; i < space->count; i++)
    if (space->items[i].values.count > 1) return;
  const Function *kernel = tuner->kernel.function;
  diagnostic_warning(tuner->pipeline->context, kernel->span,
                     "'%s' has no setting to search; a tile size, a policy or a k_pack can be one, and "
                     "--vary names any other",
                     kernel->name);
}

static void target_tune(Tuner *tuner, const Target *target, double deadline) {
  const Pipeline *pipeline = tuner->pipeline;
  const Call *call = tuner->workload.call;
  Contest contest = {.old = tuning_find(pipeline, &tuner->known, &tuner->kernel, target), .speedup = 1};
  if (!space_find(pipeline, &tuner->kernel, call, tuner->varied, old_settings(&contest), &contest.space))
    return;
  space_explain(tuner, &contest.space);
  Executable *standard = pipeline_load_one(pipeline, call->kernel, target);
  messages_flush(pipeline->context);
  if (!standard) return;
  fprintf(stderr, "tuning %s\n", timed_command_heading(call, target));
  contest.duel = (Duel){
      .pipeline = pipeline, .target = target, .call = call, .standard = standard, .incumbent = standard};
  contest.best = space_settings(tuner->arena, &contest.space,
                                space_locate(tuner->arena, &contest.space, (DefineList){0}));
  if (contest_open(tuner, &contest)) contest_hold(tuner, &contest, deadline);
  incumbent_replace(&contest.duel, NULL);
  executable_free(standard);
}

static bool targets_tune(Tuner *tuner, const char *path) {
  Pipeline *pipeline = tuner->pipeline;
  Context *context = pipeline->context;
  tuner->kernel = tuning_vary(pipeline, tuner->workload.call->kernel->name, (DefineList){0});
  if (!tuner->kernel.function || !record_file_open(pipeline, path, &tuner->known)) return false;
  for (int i = 0; i < pipeline->records.count; i++)
    ARRAY_PUSH(tuner->arena, &tuner->known, pipeline->records.items[i]);

  interruptions_hold();
  for (int t = 0; t < pipeline->targets.count && !is_interrupted() && !context->error_count; t++) {
    double now = clock_seconds(),
           share = (tuner->start + tuner->budget - now) / (pipeline->targets.count - t);
    target_tune(tuner, pipeline->targets.items[t], now + share);
  }
  if (tuner->fresh.count) return record_file_update(pipeline, path, &tuner->fresh);
  if (!context->error_count)
    diagnostic_error(context, (Span){0}, "nothing was tuned: %s",
                     is_interrupted() ? "the search was interrupted before it had a result"
                                      : "this processor runs none of the targets");
  return false;
}

static bool tune(Invocation *invocation) {
  Context *context = invocation->context;
  Tuner tuner = {.arena = &context->arena, .start = clock_seconds(), .budget = DEFAULT_BUDGET};
  const char *path = invocation_value(invocation, "-o");
  if (!path) invocation_usage_error(invocation, "no file for the records; give -o FILE.yaml");
  NameList varied = invocation_values(invocation, "--vary");
  for (int i = 0; i < varied.count; i++)
    ARRAY_PUSH(tuner.arena, &tuner.varied, assignment_split(context, varied.items[i]));
  tuner.pipeline = timed_command_start(invocation, &tuner.budget, &tuner.workload);
  bool ok = tuner.pipeline && targets_tune(&tuner, path);
  workload_free(&tuner.workload);
  return ok;
}

static const Flag flags[] = {
    {"-o", "FILE.yaml", "where the records go; it keeps those of other kernels and targets", false},
    {"--kernel", "K", "the kernel or instance to tune (default: the first)", false},
    {"--budget", "SECONDS", "how long to search, for all targets together (default: 30)", false},
    {"--vary", "NAME=A,B", "search only the settings named so, among these values", true},
    THREADS_FLAG,
    LINK_FLAG,
    {0},
};

const Command command_tune = {.name = "tune",
                              .operands = "FILE NAME=VALUE... -o FILE.yaml",
                              .summary = "Searches a kernel's settings for the fastest, and records them.",
                              .example = "tilec tune matmul.tile M=128 N=3072 K=768 -o matmul.yaml\n"
                                         "tilec matmul.tile --tuning matmul.yaml -o matmul.o",
                              .max_operands = INT_MAX,
                              .shared = SHARED_SOURCE,
                              .flags = flags,
                              .run = tune};
