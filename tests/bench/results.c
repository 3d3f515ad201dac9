// Results are printed as they come. They are also kept as lines of tab-separated fields, and saved only after
// a whole run, so that a saved file never holds a choice of shapes.
#include "results.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
  FILE *lines;
  char *text;
  size_t length;
} kept;

// x86 gives a name and numbers; Arm gives only numbers.
const char *processor_name(void) {
  static const char *const keys[] = {"model name", "cpu family", "model", "CPU implementer", "CPU part"};
  static char name[256];
  FILE *file = *name ? NULL : fopen("/proc/cpuinfo", "r");
  for (size_t i = 0; file && i < sizeof keys / sizeof *keys && fseek(file, 0, SEEK_SET) == 0; i++) {
    for (char line[4096], key[64], value[128]; fgets(line, sizeof line, file) && line[0] != '\n';) {
      if (sscanf(line, "%63[^\t:] : %127[^\n]", key, value) != 2 || strcmp(key, keys[i]) != 0) continue;
      size_t used = strlen(name);
      snprintf(name + used, sizeof name - used, "%s%s%s%s", used ? ", " : "", i ? key : "", i ? " " : "",
               value);
    }
  }
  if (file) fclose(file);
  return *name ? name : "an unknown processor";
}

void results_begin(const char *heading) {
  kept.lines = open_memstream(&kept.text, &kept.length);
  if (!kept.lines) die("cannot keep the results");
  fprintf(kept.lines, "heading\t%s\nprocessor\t%s\nflags\t%s\n", heading, processor_name(), TILEFLAGS);
  printf("\n%s\n", heading);
  if (family.shapes)
    printf("%-24s %7s  %5s  %11s  %15s  %s\n", "shape", "threads", "ratio", "quartiles", "tilec",
           "peers [kernel]; * is the best, and a ratio above 1 means that tilec is faster");
}

void results_save(void) {
  char *path;
  if (asprintf(&path, "%s/%s.tsv", BENCH_DIRECTORY, program_invocation_short_name) < 0 || fclose(kept.lines))
    die("cannot keep the results");
  FILE *file = fopen(path, "w");
  if (!file || fputs(kept.text, file) < 0 || fclose(file)) die("cannot write %s", path);
  free(path);
  free(kept.text);
}

void figure_report(const char *what, const char *format, ...) {
  char figure[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(figure, sizeof figure, format, arguments);
  va_end(arguments);
  printf("%-72s %s\n", what, figure);
  fprintf(kept.lines, "figure\t%s\t%s\n", what, figure);
}

// ---- Rows

static double rate(const Row *row, int contender) {
  return (row->c->operations + row->c->bytes) / row->measurements[contender].seconds * 1e-9;
}

static const char *rate_unit(const Case *c) {
  return c->bytes > 0 ? "GB/s" : c->tolerance > 0 ? "GFLOP/s" : "GOP/s";
}

// The finalist in that role with the lowest ratio, or 0.
static int best_in_role(const Row *row, Role role) {
  int best = 0;
  for (int i = 1; i < row->c->contender_count; i++) {
    double ratio = row->measurements[i].ratio.median;
    if (row->c->contenders[i].role == role && ratio > 0 &&
        (!best || ratio < row->measurements[best].ratio.median))
      best = i;
  }
  return best;
}

static void others_print(const Row *row, int best) {
  const Case *c = row->c;
  const char *separator = c->tolerance == 0 ? " |" : "";
  if (c->tolerance == 0) printf(" %zu of %zu wrong", row->wrong[0], c->count);
  for (int i = 1; i < c->contender_count; i++) {
    const Contender *other = &c->contenders[i];
    if (other->role != ROLE_PEER && other->role != ROLE_ASIDE) continue;
    printf("%s %s%s [%s] %.1f", separator, i == best ? "*" : "", other->name, other->kernel, rate(row, i));
    if (other->role == ROLE_ASIDE) printf(", ratio %.2f, not counted", row->measurements[i].ratio.median);
    if (c->tolerance == 0) printf(", %zu wrong", row->wrong[i]);
    separator = " |";
  }
}

// One of our kernels against the best peer: the untuned one if `ours` is 0. Returns the ratio.
static double line_report(const Row *row, int ours) {
  const Case *c = row->c;
  int best = best_in_role(row, ROLE_PEER), peak = best_in_role(row, ROLE_PEAK);
  Quartiles ratio = ours ? row->measurements[best].tuned_ratio : row->measurements[best].ratio;
  double share =
      !peak ? 0 : (ours ? row->measurements[peak].tuned_ratio : row->measurements[peak].ratio).median;

  printf("%-24s %7d  %5.2f  %5.2f %5.2f  %7.1f %-7s ", ours ? "  tuned" : row->shape, c->threads,
         ratio.median, ratio.lower, ratio.upper, rate(row, ours), rate_unit(c));
  if (peak) printf(" %.2f of the FMA peak |", share);
  if (ours)
    printf(" %s", c->contenders[ours].kernel);
  else
    others_print(row, best);
  printf("\n");

  fprintf(kept.lines, "%s\t%s\t%d\t%.4f\t%.4f\t%.4f\t%.1f %s\t%s%s\t%.4f\n", ours ? "tuned" : "row",
          row->shape, c->threads, ratio.median, ratio.lower, ratio.upper, rate(row, ours), rate_unit(c),
          c->contenders[best].name, row->wrong[best] ? ", inexact" : "", share);
  return ratio.median;
}

static void summary_add(Summary *summary, const char *shape, double ratio) {
  summary->log_ratios += log(ratio);
  if (summary->worst_shape && summary->worst_ratio <= ratio) return;
  summary->worst_ratio = ratio;
  summary->worst_shape = shape;
}

static void asides_keep(const Row *row) {
  const Case *c = row->c;
  for (int i = 1; i < c->contender_count; i++)
    if (c->contenders[i].role == ROLE_ASIDE)
      fprintf(kept.lines, "figure\tnot counted: %s on %d thread%s, against %s\t%.2f\n", row->shape,
              c->threads, c->threads > 1 ? "s" : "", c->contenders[i].name,
              row->measurements[i].ratio.median);
}

void row_report(const Row *row, Totals *totals) {
  asides_keep(row);
  int tuned = best_in_role(row, ROLE_TUNED);
  double ratio = line_report(row, 0);
  summary_add(&totals->untuned, row->shape, ratio);
  summary_add(&totals->tuned, row->shape, tuned ? line_report(row, tuned) : ratio);
  totals->rows++;
  totals->tuned_rows += tuned != 0;
}

static void summary_print(const char *title, const Summary *summary, const Totals *totals) {
  printf("%-24s %7d  %5.2f  worst: %.2f at %s\n", title, totals->threads,
         exp(summary->log_ratios / totals->rows), summary->worst_ratio, summary->worst_shape);
}

void totals_report(const Totals *totals) {
  if (!totals->rows && !totals->failures) printf("no shape of this family was chosen\n");
  if (totals->rows < 2 || totals->failures) return;
  summary_print("geometric mean", &totals->untuned, totals);
  if (totals->tuned_rows) summary_print("  tuned", &totals->tuned, totals);
}
