// Tries a sample: runs it in the interpreter as tile IR, and compares every later form with that. Each
// try has a process of its own, so that a crash or an endless loop is a finding like any other.
#pragma once

#include "driver/pipeline.h"
#include "generator/sample.h"

typedef enum {
  STAGE_CHECK,
  STAGE_TILE_IR,
  STAGE_LOWER,
  STAGE_DISTRIBUTED_IR,
  STAGE_LOOP_IR,
  STAGE_COMPILE,
  STAGE_COMPILED_CODE,
  STAGE_PASSED,
} Stage;

extern const char *const stage_names[STAGE_PASSED];

typedef struct Setup {
  Pipeline *pipeline;
  uint64_t seed;      // of the arguments
  bool runs_lower_ir; // distributed and loop IR, in the interpreter
  bool compiles;
} Setup;

typedef struct Verdict {
  Stage stage;     // where it failed
  int signal;      // that ended it, or 0
  int run;         // which of the sample's calls
  bool is_refused; // as too large for the target, which is no failure
  char message[2000];
} Verdict;

Verdict sample_try(const Sample *sample, Setup setup);

// Prints one call with its right results.
void sample_print_call(const Sample *sample, Setup setup, int run);
