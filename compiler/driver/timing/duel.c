// A challenger must compile, keep the signature and give the standard's results on the user's arguments.
// Then it alternates with the incumbent in short batches, since a machine's speed drifts far more than two
// neighbouring batches differ. Before it wins, it must also match the standard on the awkward sizes of
// `tilec check`, so that the record holds for every call and not only for the one that was timed.
#include "driver/timing/duel.h"

#include "codegen/isolate.h"
#include "driver/compare.h"
#include "driver/muted.h"
#include "driver/sample.h"
#include "driver/timing/runner.h"
#include "driver/tuning.h"
#include "support/diagnostic.h"
#include "support/timings.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MIN_PAIRS = 3, ENOUGH_PAIRS = 9, MAX_PAIRS = 61, PATIENCE_SECONDS = 5, PATIENCE_FACTOR = 100 };
static const double pairing_seconds = 0.25;
static const double hopeless = 0.93, worthwhile = 1.02; // as ratios of speeds

typedef struct Match {
  const Duel *duel;
  Entrant challenger;
  const Function *kernel; // the challenger's, if it was compiled here
} Match;

static DuelResult result_without_time(DuelKind kind, const char *reason) {
  DuelResult result = {.kind = kind};
  (void)snprintf(result.reason, sizeof result.reason, "%.*s", (int)strcspn(reason, "\n"), reason);
  return result;
}

// This and the checks that follow give null, or why the challenger is out.
static const char *challenger_compile(Match *match) {
  const Duel *duel = match->duel;
  Context *context = duel->pipeline->context;
  Muted muted = diagnostics_mute(context);
  match->kernel = tuning_vary(duel->pipeline, duel->call->kernel->name, match->challenger.settings).function;
  const Parameter *changed = match->kernel ? signature_difference(duel->call->kernel, match->kernel) : NULL;
  if (match->kernel && !changed)
    match->challenger.executable = pipeline_load_one(duel->pipeline, match->kernel, duel->target);
  const char *error = strstr(diagnostics_unmute(context, muted), "error: ");
  if (changed) return string_format(&context->arena, "it changes the parameter '%s'", changed->name);
  if (match->challenger.executable) return NULL;
  return string_format(&context->arena, "it does not compile: %s", error ? error + strlen("error: ") : "");
}

static const char *outputs_compare(const Copies *got, const Copies *wanted) {
  const Call *call = got->call;
  for (int i = 0; i < call->count; i++) {
    const void *a = got->memory[i].data, *b = wanted->memory[i].data;
    if (a && (!guarded_is_intact(&got->memory[i]) ||
              (memcmp(a, b, call->arguments[i].bytes) != 0 && buffer_compare(call, i, a, b))))
      return string_format(&call->context->arena, "it gives other results in %s",
                           call->kernel->parameters[i].name);
  }
  return NULL;
}

// `outcome` is the standard's. A call that it refuses says nothing against the challenger.
static const char *results_compare(const Match *match, const Call *call, Outcome *outcome) {
  Copies got = {0}, wanted = {0};
  const char *fault = "there is no memory for its outputs";
  if (copies_make(&got, call) && copies_make(&wanted, call)) {
    *outcome = executable_run(match->duel->standard, 0, wanted.arguments);
    Outcome own = outcome->status == TILE_OK ? executable_run(match->challenger.executable, 0, got.arguments)
                                             : *outcome;
    fault = outcome->status != TILE_OK ? NULL
            : own.status != TILE_OK    ? own.message
                                       : outputs_compare(&got, &wanted);
  }
  copies_free(&got);
  copies_free(&wanted);
  return fault;
}

static const char *round_compare(const Match *match, Sampler *sampler) {
  Call *call = sampler->call;
  Arena data = {0};
  for (int i = 0; i < call->count; i++) {
    if (!call->buffers[i]) continue;
    call->arguments[i].data = arena_allocate(&data, call->arguments[i].bytes);
    sampler_fill(sampler, i, call->arguments[i].data);
  }
  Outcome outcome = {0};
  const char *fault = results_compare(match, call, &outcome);
  arena_free(&data);
  return fault ? string_format(&call->context->arena, "%s, with %s", fault, call_describe(call)) : NULL;
}

// The sizes lie around the tiles of `tiled`, and the standard accepts them.
static const char *awkward_sizes_compare(const Match *match, const Function *tiled) {
  Context *context = match->duel->pipeline->context;
  Call *call = call_new(context, match->duel->call->kernel);
  call->usages = kernel_usages(&context->arena, tiled);
  Sampler sampler = sampler_new(call);
  const char *fault = NULL;
  for (int round = 0; !fault && round < sampler.round_count; round++)
    if (!sampler_choose_scalars(&sampler, round)) fault = round_compare(match, &sampler);
  return fault;
}

// About two standard errors of the median of so many samples.
static double median_doubt(Samples *samples) {
  return 1.8 * (samples_quantile(samples, 0.75) - samples_quantile(samples, 0.25)) / sqrt(samples->count);
}

// Each goes first in turn, so that neither always finds the caches as the other left them.
static DuelResult runners_pair(Runner *challenger, Runner *incumbent) {
  Arena *arena = &challenger->copies->call->context->arena;
  Samples times = {0}, gains = {0}; // the logarithms of the ratios
  double end = clock_seconds() + pairing_seconds, fastest_other = INFINITY;
  while (gains.count < MAX_PAIRS && (gains.count < ENOUGH_PAIRS || clock_seconds() < end)) {
    double other = gains.count % 2 ? runner_time(incumbent) : 0, own = runner_time(challenger);
    if (gains.count % 2 == 0) other = runner_time(incumbent);
    ARRAY_PUSH(arena, &times, own);
    ARRAY_PUSH(arena, &gains, log(other / own));
    // A stall or two can make a few ratios hopeless, but they leave the fastest times alone.
    fastest_other = fmin(fastest_other, other);
    if (gains.count >= MIN_PAIRS && samples_quantile(&gains, 0.75) < log(hopeless) &&
        fastest_other < hopeless * samples_quantile(&times, 0))
      break;
  }
  double gain = samples_quantile(&gains, 0.5);
  return (DuelResult){.kind = gain > fmax(log(worthwhile), median_doubt(&gains)) ? DUEL_WON : DUEL_LOST,
                      .seconds = samples_quantile(&times, 0.5),
                      .speedup = exp(gain)};
}

static DuelResult match_time(const Match *match) {
  Copies copies;
  DuelResult result = result_without_time(DUEL_SKIPPED, "there is no memory for its outputs");
  if (copies_make(&copies, match->duel->call)) {
    Runner challenger = runner_start(match->challenger.executable, &copies);
    Runner incumbent = runner_start(match->duel->incumbent, &copies);
    result = runners_pair(&challenger, &incumbent);
    const char *failure = challenger.outcome.message ? challenger.outcome.message : incumbent.outcome.message;
    if (failure) result = result_without_time(DUEL_SKIPPED, failure);
    runner_free(&challenger);
    runner_free(&incumbent);
  }
  copies_free(&copies);
  return result;
}

// One that is very much slower need not be waited for.
static void alarm_shorten(const Duel *duel) {
  double patience = PATIENCE_SECONDS + (PATIENCE_FACTOR * duel->incumbent_seconds);
  if (duel->incumbent_seconds > 0) alarm((unsigned)fmin(patience, fmax(1, alarm(0))));
}

static DuelResult match_play(Match *match) {
  const Duel *duel = match->duel;
  const char *fault = match->challenger.executable ? NULL : challenger_compile(match);
  alarm_shorten(duel);
  Outcome standard = {0};
  if (!fault) fault = results_compare(match, duel->call, &standard);
  if (standard.status != TILE_OK)
    return result_without_time(standard.status == TILE_ERR_CPU ? DUEL_UNSUPPORTED : DUEL_SKIPPED,
                               standard.message);
  if (fault) return result_without_time(DUEL_SKIPPED, fault);
  DuelResult result = match_time(match);
  if (result.kind != DUEL_WON || !match->kernel) return result;
  fault = awkward_sizes_compare(match, duel->call->kernel);
  if (!fault) fault = awkward_sizes_compare(match, match->kernel);
  return fault ? result_without_time(DUEL_SKIPPED, fault) : result;
}

static void on_alarm(int number) {
  static const char complaint[] = "it took too long\n";
  _exit(write(STDERR_FILENO, complaint, sizeof complaint - 1) < 0 ? number : 1);
}

// The parent holds back Ctrl-C, which should still end this at once.
static bool match_work(Context *context, const void *state, Text *output) {
  Match match = *(const Match *)state;
  context->colour = false;
  sigset_t none;
  sigemptyset(&none);
  (void)signal(SIGALRM, on_alarm);
  sigprocmask(SIG_SETMASK, &none, NULL);
  alarm((unsigned)ceil(match.duel->time_limit));
  DuelResult result = match_play(&match);
  text_append(output, &result, sizeof result);
  return true;
}

DuelResult duel_run(const Duel *duel, Entrant challenger) {
  Context *context = duel->pipeline->context;
  Text output = {.arena = &context->arena};
  Isolation isolation =
      isolate(context, match_work, &(Match){.duel = duel, .challenger = challenger}, 0, &output);
  DuelResult result = result_without_time(DUEL_SKIPPED, isolation.complaint);
  if (output.length == sizeof result) memcpy(&result, output.bytes, sizeof result);
  return result;
}
