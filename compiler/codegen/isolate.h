// Runs work in a child process. LLVM meets many mistakes in its input by ending the process, so that
// is where everything goes that a user's table has a hand in.
#pragma once

#include "support/context.h"

typedef bool IsolatedWork(Context *context, const void *state, Text *output);

typedef struct Isolation {
  bool succeeded;        // the work returned true
  bool finished;         // it returned at all
  const char *complaint; // the first line that LLVM printed, or why the work did not finish, or ""
} Isolation;

// The work's output and diagnostics come back as if it had run here; its other effects do not.
// `seconds` limits its processor time, unless it is 0.
Isolation isolate(Context *context, IsolatedWork *work, const void *state, int seconds, Text *output);
