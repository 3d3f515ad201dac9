// From tile IR down to loop IR for one target. lower.c has the table of passes.
#pragma once

#include "tables/tables.h"

typedef struct Lowering {
  Context *context;
  Tables *tables;
  const Target *target;
  const char *prefix;     // of the exported names; may be null
  bool verify;            // after every pass
  const char *dump_after; // the name of a pass, or "all"
  Text *dump;
  Text *explanation; // where the passes say what they chose and why; may be null
} Lowering;

// Runs the passes up to the end of `level`. Null after diagnostics.
const Function *lower_kernel(Lowering *lowering, const Function *kernel, Level level);

bool lower_has_pass(const char *name);
const char *lower_pass_names(Arena *arena); // in order, with commas between
