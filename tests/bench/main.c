// Runs one family: each chosen shape on one thread and then on all, a row for each.
#include "bench.h"
#include "onednn.h"
#include "torch.h"

#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Options {
  int threads; // 0 for one and then all
  double seconds;
  char **filters; // ends with null
} Options;

typedef struct Totals {
  double log_ratios;
  int rows, failures;
} Totals;

// OpenBLAS reads these as it loads, so the program has to start again without them.
static void openblas_environment_clear(char **argv) {
  for (char **entry = environ; *entry; entry++) {
    if (strncmp(*entry, "OPENBLAS_", strlen("OPENBLAS_")) != 0) continue;
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
    unsetenv(name);
    execv("/proc/self/exe", argv);
    die("cannot restart without %s", name);
  }
}

static Options options_parse(char **argv) {
  Options options = {.seconds = 2, .filters = argv + 1};
  for (char **flag; *(flag = options.filters) && **flag == '-'; options.filters += 2) {
    double value = flag[1] ? strtod(flag[1], NULL) : 0;
    if (strcmp(*flag, "--threads") == 0 && value >= 1 && value <= 1024)
      options.threads = (int)value;
    else if (strcmp(*flag, "--seconds") == 0 && value > 0)
      options.seconds = value;
    else
      die("usage: %s [--threads N] [--seconds S] [SHAPE or part of one...]", argv[0]);
  }
  return options;
}

static double rate(const Case *c, const Measurement *measurement) {
  return (c->operations + c->bytes) / measurement->seconds * 1e-9;
}

static int best_peer(const Case *c, const Measurement *measurements) {
  int best = 0;
  for (int i = 1; i < c->contender_count; i++)
    if (c->contenders[i].role == ROLE_PEER &&
        (!best || measurements[i].ratio.median < measurements[best].ratio.median))
      best = i;
  return best;
}

static void row_print(const Case *c, const char *shape, const Measurement *measurements,
                      const size_t *wrong) {
  int best = best_peer(c, measurements);
  Quartiles ratio = measurements[best].ratio;
  const char *unit = c->bytes > 0 ? "GB/s" : c->tolerance > 0 ? "GFLOP/s" : "GOP/s";
  printf("%-24s %7d  %5.2f  %5.2f %5.2f  %7.1f %-7s ", shape, c->threads, ratio.median, ratio.lower,
         ratio.upper, rate(c, measurements), unit);
  if (c->tolerance == 0) printf(" %zu of %zu wrong |", wrong[0], c->count);
  for (int i = 1; i < c->contender_count; i++) {
    const Contender *other = &c->contenders[i];
    printf("%s %s%s [%s] %.1f", i > 1 ? " |" : "", i == best ? "*" : "", other->name, other->kernel,
           rate(c, &measurements[i]));
    if (other->role == ROLE_ASIDE) printf(", ratio %.2f, not counted", measurements[i].ratio.median);
    if (c->tolerance == 0) printf(", %zu wrong", wrong[i]);
  }
  printf("\n");
}

// Some peers' integer products saturate, which is reported. Any other wrong output voids the row.
static bool outputs_are_acceptable(const Case *c, const char *shape, size_t *wrong) {
  for (int i = 0; i < c->contender_count; i++) {
    wrong[i] = case_count_wrong(c, &c->contenders[i]);
    if (!wrong[i] || (c->contenders[i].role != ROLE_OURS && c->tolerance == 0)) continue;
    printf("%-24s %7d  WRONG: %zu of %zu outputs of %s\n", shape, c->threads, wrong[i], c->count,
           c->contenders[i].name);
    return false;
  }
  return true;
}

static void shape_run(const char *shape, int threads, double seconds, Totals *totals) {
  Case c = {.threads = threads};
  if (!family.prepare(&c, shape)) return;
  size_t wrong[MAX_CONTENDERS] = {0};
  if (outputs_are_acceptable(&c, shape, wrong)) {
    Measurement measurements[MAX_CONTENDERS];
    case_measure(&c, seconds, measurements);
    row_print(&c, shape, measurements, wrong);
    totals->log_ratios += log(measurements[best_peer(&c, measurements)].ratio.median);
    totals->rows++;
  } else {
    totals->failures++;
  }
  case_finish(&c);
}

// A filter that is part of no standard shape is taken as a shape of its own.
static void filter_run(const char *filter, int threads, double seconds, Totals *totals) {
  bool matched = false;
  for (const char *const *shape = family.shapes; *shape; shape++) {
    if (!strstr(*shape, filter)) continue;
    matched = true;
    shape_run(*shape, threads, seconds, totals);
  }
  if (!matched) shape_run(filter, threads, seconds, totals);
}

static bool family_run(const Options *options, int threads) {
  tile_check(tile_set_threads(threads));
  openblas_set_num_threads(threads);
  onednn_set_threads(threads);

  Totals totals = {0};
  if (!*options->filters) filter_run("", threads, options->seconds, &totals);
  for (char **filter = options->filters; *filter; filter++)
    filter_run(*filter, threads, options->seconds, &totals);
  if (totals.rows > 1 && !totals.failures)
    printf("%-24s %7d  %5.2f\n", "geometric mean", threads, exp(totals.log_ratios / totals.rows));
  if (!totals.rows && !totals.failures) printf("no shape of this family was chosen\n");
  return !totals.failures;
}

static void heading_print(void) {
  const dnnl_version_t *onednn = dnnl_version();
  printf("\n%s, against ", family.title);
  if (family.sole_peer)
    fputs(family.sole_peer(), stdout);
  else
    printf("oneDNN %d.%d.%d", onednn->major, onednn->minor, onednn->patch);
  if (family.uses_openblas) printf(" and %s", openblas_get_config());
  if (family.uses_torch) printf(" and PyTorch %s", torch_start());
  printf("\n%-24s %7s  %5s  %11s  %15s  %s\n", "shape", "threads", "ratio", "quartiles", "tilec",
         "peers [kernel]; * is the best, and a ratio above 1 means that tilec is faster");
}

int main(int argc, char **argv) {
  (void)argc;
  openblas_environment_clear(argv);
  Options options = options_parse(argv);
  setvbuf(stdout, NULL, _IOLBF, 0);
  heading_print();

  int all = tile_get_threads();
  bool right = family_run(&options, options.threads ? options.threads : 1);
  if (!options.threads && all > 1) right &= family_run(&options, all);
  if (family.conclude && !*options.filters) family.conclude(options.seconds);
  torch_stop();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
