// Runs one family: each chosen shape on one thread and then on all, a row for each.
#include "bench.h"
#include "onednn.h"
#include "results.h"
#include "torch.h"

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Options {
  int threads; // 0 for one and then all
  double seconds, tuning_seconds;
  char **filters; // ends with null
} Options;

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
  Options options = {.seconds = 1.2, .filters = argv + 1};
  for (char **flag; *(flag = options.filters) && **flag == '-'; options.filters += 2) {
    double value = flag[1] ? strtod(flag[1], NULL) : 0;
    if (strcmp(*flag, "--threads") == 0 && value >= 1 && value <= 1024)
      options.threads = (int)value;
    else if (strcmp(*flag, "--seconds") == 0 && value > 0)
      options.seconds = value;
    else if (strcmp(*flag, "--tune") == 0 && value > 0)
      options.tuning_seconds = value;
    else
      die("usage: %s [--threads N] [--seconds S] [--tune S] [SHAPE or part of one...]", argv[0]);
  }
  return options;
}

// Some peers' integer products saturate, which is reported. Any other wrong output voids the row.
static bool outputs_are_acceptable(Row *row) {
  const Case *c = row->c;
  for (int i = 0; i < c->contender_count; i++) {
    Role role = c->contenders[i].role;
    row->wrong[i] = role == ROLE_PEAK ? 0 : case_count_wrong(c, &c->contenders[i]);
    if (!row->wrong[i] || (role != ROLE_OURS && role != ROLE_TUNED && c->tolerance == 0)) continue;
    printf("%-24s %7d  WRONG: %zu of %zu outputs of %s\n", row->shape, c->threads, row->wrong[i], c->count,
           c->contenders[i].name);
    return false;
  }
  return true;
}

static void shape_run(const char *shape, const Options *options, Totals *totals) {
  Case c = {.threads = totals->threads, .tuning_seconds = options->tuning_seconds};
  if (!family.prepare(&c, shape)) return;
  Row row = {.c = &c, .shape = shape};
  if (outputs_are_acceptable(&row)) {
    case_measure(&c, options->seconds, row.measurements);
    row_report(&row, totals);
  } else {
    totals->failures++;
  }
  case_finish(&c);
}

// A filter that is part of no standard shape is taken as a shape of its own.
static void filter_run(const char *filter, const Options *options, Totals *totals) {
  bool matched = false;
  for (const char *const *shape = family.shapes; *shape; shape++) {
    if (!strstr(*shape, filter)) continue;
    matched = true;
    shape_run(*shape, options, totals);
  }
  if (!matched) shape_run(filter, options, totals);
}

static bool family_run(const Options *options, int threads) {
  tile_check(tile_set_threads(threads));
  openblas_set_num_threads(threads);
  onednn_set_threads(threads);

  Totals totals = {.threads = threads};
  if (!*options->filters) filter_run("", options, &totals);
  for (char **filter = options->filters; *filter; filter++) filter_run(*filter, options, &totals);
  totals_report(&totals);
  return !totals.failures;
}

static void heading_make(char *heading, size_t capacity) {
  FILE *text = fmemopen(heading, capacity, "w");
  if (!text) die("cannot make the heading");
  fputs(family.title, text);
  const dnnl_version_t *onednn = dnnl_version();
  if (family.sole_peer)
    fprintf(text, ", against %s", family.sole_peer());
  else if (family.shapes)
    fprintf(text, ", against oneDNN %d.%d.%d", onednn->major, onednn->minor, onednn->patch);
  const char *openblas = openblas_get_config(); // a name, a version and then build options
  if (family.uses_openblas)
    fprintf(text, ", %.*s", (int)(strchrnul(openblas + strlen("OpenBLAS "), ' ') - openblas), openblas);
  if (family.uses_torch) fprintf(text, ", PyTorch %s", torch_start());
  if (family.more_peers) fprintf(text, ", %s", family.more_peers());
  fclose(text);
}

int main(int argc, char **argv) {
  (void)argc;
  openblas_environment_clear(argv);
  Options options = options_parse(argv);
  setvbuf(stdout, NULL, _IOLBF, 0);
  char heading[1024];
  heading_make(heading, sizeof heading);
  results_begin(heading);

  int all = tile_get_threads();
  bool right = !family.shapes || family_run(&options, options.threads ? options.threads : 1);
  if (family.shapes && !options.threads && all > 1) right &= family_run(&options, all);
  if (family.conclude && !*options.filters) family.conclude(options.seconds);
  torch_stop();
  if (right && !options.threads && !*options.filters) results_save();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
