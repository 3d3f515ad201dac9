// What a family's program prints, and the copy of it that publish.py reads.
#pragma once

#include "bench.h"

typedef struct Row {
  const Case *c;
  const char *shape;
  size_t wrong[MAX_CONTENDERS];
  Measurement measurements[MAX_CONTENDERS];
} Row;

typedef struct Summary {
  double log_ratios, worst_ratio;
  const char *worst_shape;
} Summary;

// Of the rows with one number of threads.
typedef struct Totals {
  int threads, rows, tuned_rows, failures;
  Summary untuned, tuned; // a row with no tuning record counts in both
} Totals;

void results_begin(const char *heading);
void row_report(const Row *row, Totals *totals);
void totals_report(const Totals *totals);
// Writes PROGRAM.tsv beside the program.
void results_save(void);
