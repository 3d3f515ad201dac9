#!/bin/bash
# The benchmark's own logic, on made-up times: which peers reach the final, and what is published.
source tests/support/cli.sh

test_the_final_has_the_best_peers() {
  cat >main.c <<'EOF'
#include "bench.h"
#include <stdio.h>
#include <stdlib.h>

void die(const char *format, ...) { puts(format), exit(1); }
static double fixed_time(void *seconds, int calls) { return calls * *(double *)seconds; }

int main(void) {
  double seconds[] = {0.02, 0.01, 0.09, 0.032, 0.04, 0.03, 0.08};
  Role roles[] = {ROLE_OURS, ROLE_TUNED, ROLE_PEER, ROLE_PEER, ROLE_PEER, ROLE_PEER, ROLE_ASIDE};
  Case c = {.contender_count = 7};
  for (int i = 0; i < 7; i++) c.contenders[i] = (Contender){roles[i], .state = &seconds[i], .time = fixed_time};
  Measurement measurements[7];
  case_measure(&c, 0, measurements);
  for (int i = 0; i < 7; i++) printf("%.1f/%.1f ", measurements[i].ratio.median, measurements[i].tuned_ratio.median);
}
EOF
  "$CC" -D_GNU_SOURCE -I"$ROOT/tests/bench" -I"$ROOT/runtime" main.c "$ROOT/tests/bench/measure.c" -lm -o program
  expect_equal "$(./program)" '1.0/2.0 0.5/1.0 0.0/0.0 1.6/3.2 0.0/0.0 1.5/3.0 4.0/8.0 '
}

publish() { python3 -B "$ROOT/tests/bench/publish.py" "$@"; }

# NAME LINE..., with spaces for tabs
results_write() {
  printf '%s\n' "heading $1" 'processor Z80' 'flags ' "${@:2}" | tr ' ' '\t' >"$1.tsv"
}

test_a_run_rewrites_only_its_families() {
  require_tools python3
  printf '%s\n' '## First & best' 'Kept.' '<!-- bench first -->' 'Old.' '<!-- end of bench -->' 'Also kept.' >page.md
  results_write first 'row small 1 0.5 0.4 0.6 9 Peer 0' 'row large 1 8 7 9 9 Peer 0.75' 'tuned small 1 2 1 3 9 Peer 0'
  results_write second 'row a<b 1 1.25 1 2 9 Peer 0' 'figure delay 7'
  publish page.md first.tsv
  cp page.md before.md
  publish page.md second.tsv
  cmp -n "$(wc -c <before.md)" before.md page.md
  expect_equal "$(grep -c -e Kept -e 'Also kept' -e Old page.md)" 2
  expect_text page.md '| small | 0.50 (0.40–0.60) | 2.00 (1.00–3.00) | 9 | Peer |'
  expect_text page.md '| geometric mean | **2.00** | **4.00** |'
  expect_text page.md '| worst | 0.50 | 2.00 |'
  expect_text page.md '| large | 0.75 |'
  expect_text page.md '| delay | 7 |'
  python3 -c 'import xml.etree.ElementTree as x; print(*x.parse("page.svg").getroot().itertext())' | xargs -0 >words
  for word in 'First & best' 0.50 '(2.00)' 8.00 'a<b' 1.25; do expect_text words "$word"; done

  cp page.md before.md
  publish page.md first.tsv second.tsv
  cmp before.md page.md
}

test_a_missing_end_marker_loses_nothing() {
  require_tools python3
  printf '%s\n' '<!-- bench first -->' 'Prose.' '<!-- bench second -->' '<!-- end of bench -->' | tee before.md >page.md
  results_write first 'figure delay 7'
  expect_status 1 publish page.md first.tsv
  expect_text stderr 'has no'
  cmp before.md page.md
}

run_tests
