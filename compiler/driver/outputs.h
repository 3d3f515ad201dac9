// The files that a command writes: all of them, or none.
#pragma once

#include "ir/intrinsic.h"
#include "support/context.h"

typedef struct Output Output;

// Start with `Outputs outputs = {.context = context}`.
typedef struct Outputs {
  Context *context;
  NameList inputs; // paths that must not be overwritten
  ARRAY(Output *) files;
} Outputs;

// Where to put the contents of `path`; "-" is standard output. Nothing is opened yet.
Text *outputs_add(Outputs *outputs, const char *path, bool is_executable);

// Writes them. False after diagnostics, with every existing file as it was.
bool outputs_commit(Outputs *outputs);
