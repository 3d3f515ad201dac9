// Runs kernels for tests that compare values: in the interpreter, or compiled for a target that this
// processor runs, on buffers between guard pages. Whatever goes wrong fails the running test.
#pragma once

#include "driver/guarded.h"
#include "driver/pipeline.h"

// The baseline is the oldest target of this architecture, and the middle one has narrower vectors than
// the newest. Loop tests count through these.
typedef enum { ENGINE_INTERPRETER, ENGINE_BASELINE, ENGINE_MIDDLE, ENGINE_NATIVE, ENGINE_COUNT } EngineKind;

typedef struct Engine {
  const char *name;
  Context *context;
  Pipeline *pipeline;
  Executable *executable; // null in the interpreter
} Engine;

// Null, with the test marked as skipped, if this processor cannot run the target.
Engine *engine_from_text(EngineKind kind, const char *text);
Engine *engine_from_file(EngineKind kind, const char *path_in_source_tree);
void engine_free(Engine *engine);

const Function *engine_kernel(const Engine *engine, const char *name);

enum { CALL_MAX_ARGUMENTS = 24 };

// A kernel's arguments, added in order. Start with `Call call = {.side = side}`.
typedef struct Call {
  GuardSide side;
  int count;
  Argument arguments[CALL_MAX_ARGUMENTS];
  Guarded buffers[CALL_MAX_ARGUMENTS];
} Call;

void call_add_scalar(Call *call, uint64_t bits);
void *call_add_buffer(Call *call, size_t bytes); // zeroed
void call_free(Call *call);

// Fails the test if the kernel touches anything but its buffers.
Outcome engine_try(Engine *engine, const char *kernel, const Call *call);
// Fails it also if the status is not TILE_OK.
void engine_run(Engine *engine, const char *kernel, const Call *call);
