// Checks that a lowered kernel leaves the same bytes in its buffers as the interpreter does on the kernel
// as written. Integers are random over their whole range. Floats are small integers, so that their sums are
// exact in any order. Whatever goes wrong fails the running test.
#pragma once

#include "driver/pipeline.h"
#include "lower/lower.h"

// The first kernel of a source, ready for the passes.
typedef struct Specimen {
  Context *context;
  Pipeline *pipeline;
  Lowering lowering; // with an explanation
  const Function *kernel;
} Specimen;

// `table` is a path in the source tree, or null.
Specimen specimen_new(const char *target, const char *table, const char *text);

// `scalars` has a value for each scalar parameter, in order.
void specimen_check_lowered(const Specimen *specimen, const Function *lowered, const int64_t *scalars);
void specimen_check_compiled(const Specimen *specimen, Executable *code, const int64_t *scalars);

Executable *specimen_compile(const Specimen *specimen);
const char *specimen_messages(const Specimen *specimen);
int function_count_ops(const Function *function, Opcode code);
