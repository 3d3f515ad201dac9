// One comparison of compiled code with the interpreter, which survives whatever the code does.
#pragma once

#include "codegen/codegen.h"
#include "driver/guarded.h"
#include "driver/sample.h"

typedef enum {
  TRIAL_AGREED,
  TRIAL_REFUSED,     // both ended with the same error, so there are no results to compare
  TRIAL_UNSUPPORTED, // this processor cannot run the code
  TRIAL_FAILED,
} TrialKind;

typedef struct TrialResult {
  TrialKind kind;
  const char *message; // unless they agreed
} TrialResult;

// Calls the executable's kernel of this index with the scalars that the sampler has chosen, on its data.
TrialResult trial_run(Sampler *sampler, Executable *executable, int kernel, GuardSide side);
