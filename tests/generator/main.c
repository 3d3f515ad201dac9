// Compiles random programs and compares what they compute with the interpreter. A seed decides the
// program, its arguments and its target, so `--seed N --count 1` repeats one.
#include "generator/verdict.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: generator [--seed FIRST] [--count N] [--target NAME] [--jobs N] [--ir] [--list] [--print]\n"
    "  --ir     interpret each program's lowered IR, for any target, and compile nothing\n"
    "           (a GPU's is always interpreted, and its code is compiled but not run)\n"
    "  --list   name every failing seed, instead of shrinking the first and stopping\n"
    "  --print  only print the programs\n";

enum { QUICK_COUNT = 200, LOWER_IR_SHARE = 4, SHRINK_TRIES = 2000 };

typedef struct Campaign {
  int64_t seed, count, jobs;
  const char *target;
  bool only_interprets, lists, prints;
  ARRAY(Pipeline *) pipelines;
} Campaign;

// Shared between the jobs.
typedef struct Tally {
  atomic_int_fast64_t taken, passed, failed, refused;
} Tally;

typedef struct Failure {
  Setup setup;
  Verdict verdict;
  Arena *arena;
  Map tried; // whether each sample failed; many simplifications give the same one
  int tries;
} Failure;

static Sample sample_replay(Arena *arena, Choices *choices) {
  return sample_write(arena, (Chooser){.arena = arena, .at = {.group = choices}});
}

static bool failure_remains(Choices *choices, void *state) {
  Failure *failure = state;
  Arena arena = {0};
  Sample sample = sample_replay(&arena, choices);
  Text key = {.arena = &arena};
  text_append(&key, sample.sizes, sizeof sample.sizes);
  text_print(&key, "%s", sample.text);
  const Verdict **known = (const Verdict **)map_slot(failure->arena, &failure->tried, key.bytes, key.length);
  if (!*known && failure->tries++ < SHRINK_TRIES) {
    Verdict verdict = sample_try(&sample, failure->setup);
    *known = arena_copy(failure->arena, &verdict, sizeof verdict);
  }
  arena_free(&arena);
  bool remains =
      *known && (*known)->stage == failure->verdict.stage && (*known)->signal == failure->verdict.signal;
  if (remains) failure->verdict = **known;
  return remains;
}

static void verdict_print(const Verdict *verdict, Setup setup) {
  printf("FAIL seed %" PRIu64 " for %s, in %s: %.*s\n", setup.seed, setup.pipeline->options.targets,
         stage_names[verdict->stage], (int)strcspn(verdict->message, "\n"), verdict->message);
}

static void failure_report(Arena *arena, Choices *choices, Setup setup, const Verdict *verdict) {
  Failure failure = {.setup = setup, .verdict = *verdict, .arena = arena};
  choices_shrink(choices, failure_remains, &failure);
  Sample sample = sample_replay(arena, choices);
  verdict_print(&failure.verdict, setup);
  printf("%s", sample.text);
  if (verdict->stage > STAGE_TILE_IR) sample_print_call(&sample, setup, failure.verdict.run);
}

static void seed_try(const Campaign *campaign, uint64_t seed, Tally *tally) {
  Arena arena = {0};
  Choices choices = {0};
  uint64_t random = seed;
  Sample sample =
      sample_write(&arena, (Chooser){.arena = &arena, .random = &random, .at = {.group = &choices}});
  Pipeline *pipeline = campaign->pipelines.items[seed % (uint64_t)campaign->pipelines.count];
  Setup setup = {.pipeline = pipeline,
                 .seed = seed,
                 .runs_lower_ir = campaign->only_interprets || seed % LOWER_IR_SHARE == 0 ||
                                  target_is_gpu(pipeline->targets.items[0]),
                 .compiles = !campaign->only_interprets};
  Verdict verdict = campaign->prints ? (Verdict){.stage = STAGE_PASSED} : sample_try(&sample, setup);
  if (campaign->prints) printf("// seed %" PRIu64 "\n%s", seed, sample.text);
  if (verdict.stage != STAGE_PASSED && campaign->lists) verdict_print(&verdict, setup);
  if (verdict.stage != STAGE_PASSED && !campaign->lists) failure_report(&arena, &choices, setup, &verdict);
  arena_free(&arena);
  atomic_fetch_add(verdict.is_refused              ? &tally->refused
                   : verdict.stage == STAGE_PASSED ? &tally->passed
                                                   : &tally->failed,
                   1);
}

static void job_run(const Campaign *campaign, Tally *tally) {
  while (campaign->lists || !tally->failed) {
    int64_t index = tally->taken++;
    if (index >= campaign->count) break;
    seed_try(campaign, (uint64_t)(campaign->seed + index), tally);
    (void)fflush(stdout);
  }
}

static bool host_runs(const Pipeline *pipeline) {
  const Target *host = tables_resolve_targets(pipeline->tables, "native").items[0];
  const Target *target = pipeline->targets.items[0];
  if (target_is_gpu(target)) return true;
  for (int i = 0; i < target->features.count; i++)
    if (!target_has_feature(host, target->features.items[i]->name)) return false;
  return strcmp(host->arch, target->arch) == 0;
}

// Returns how many targets were skipped.
static int targets_add(Campaign *campaign, Context *context) {
#ifdef __x86_64__
  static const char *const defaults[] = {"native", "x86-64-v3", "x86-64"};
#else
  static const char *const defaults[] = {"native", "neoverse-n1", "armv8-a"};
#endif
  int count = campaign->target ? 1 : COUNT_OF(defaults);
  for (int i = 0; i < count; i++) {
    const char *name = campaign->target ? campaign->target : defaults[i];
    Pipeline *pipeline = pipeline_new(context, &(PipelineOptions){.targets = name, .verify = true});
    if (pipeline && (campaign->only_interprets || host_runs(pipeline)))
      ARRAY_PUSH(&context->arena, &campaign->pipelines, pipeline);
    else
      printf("%sSKIP generator: this processor does not run %s\n", text_string(&context->messages), name);
  }
  return count - campaign->pipelines.count;
}

static bool number_parse(const char *text, int64_t *number) {
  char *end = NULL;
  *number = strtoll(text, &end, 10);
  return end != text && !*end && *number >= 0 && *number < INT64_MAX / 2;
}

static bool options_parse(Campaign *campaign, int count, char **words) {
  static const struct option options[] = {
      {"seed", required_argument, NULL, 's'}, {"count", required_argument, NULL, 'c'},
      {"jobs", required_argument, NULL, 'j'}, {"target", required_argument, NULL, 't'},
      {"ir", no_argument, NULL, 'i'},         {"list", no_argument, NULL, 'l'},
      {"print", no_argument, NULL, 'p'},      {0}};
  bool ok = true;
  for (int option; (option = getopt_long(count, words, "", options, NULL)) != -1;) {
    switch (option) {
    case 's': ok &= number_parse(optarg, &campaign->seed); break;
    case 'c': ok &= number_parse(optarg, &campaign->count); break;
    case 'j': ok &= number_parse(optarg, &campaign->jobs); break;
    case 't': campaign->target = optarg; break;
    case 'i': campaign->only_interprets = true; break;
    case 'l': campaign->lists = true; break;
    case 'p': campaign->prints = true; break;
    default: ok = false;
    }
  }
  return ok && optind == count;
}

int main(int count, char **words) {
  Campaign campaign = {.seed = 1, .count = QUICK_COUNT, .jobs = 1};
  if (!options_parse(&campaign, count, words)) {
    (void)fputs(usage, stderr);
    return 2;
  }
  Context *context = context_new();
  int skipped = targets_add(&campaign, context);
  Tally *tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (!campaign.pipelines.count || tally == MAP_FAILED) return 1;
  (void)fflush(stdout);
  for (int64_t job = 1; job < campaign.jobs; job++)
    if (fork() == 0) {
      job_run(&campaign, tally);
      _exit(0);
    }
  job_run(&campaign, tally);
  while (wait(NULL) > 0) continue;
  if (tally->refused)
    printf("SKIP generator: %" PRIdFAST64 " programs have tiles that do not fit the GPU\n", tally->refused);
  if (!campaign.prints)
    printf("%" PRIdFAST64 " passed, %" PRIdFAST64 " failed, %d skipped\n", tally->passed, tally->failed,
           skipped + (int)tally->refused);
  context_free(context);
  return tally->passed + tally->refused != campaign.count;
}
