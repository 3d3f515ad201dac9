// Loop IR to machine code. This folder alone sees LLVM, and it decides nothing.
#pragma once

#include "interp/interp.h"
#include "ir/packing.h"
#include "tables/tables.h"

// What goes into one object: `kernels[t]` holds each kernel in loop IR for `targets.items[t]`.
typedef struct Unit {
  const char *source_name;
  const char *prefix; // of the exported names
  bool line_tables;
  TargetList targets; // best first
  const FunctionList *kernels;
} Unit;

typedef enum { OUTPUT_OBJECT, OUTPUT_ASSEMBLY, OUTPUT_LLVM } OutputKind;

Host codegen_host(Context *context);

// Each of these is false or null after diagnostics. Nothing that a table says can end the process.
bool codegen_check_target(Context *context, const Target *target);
bool codegen_check_intrinsic(Context *context, const Intrinsic *intrinsic);
bool codegen_emit(Context *context, const Unit *unit, OutputKind kind, Text *output);

// A unit's object, loaded into this process. A GPU's is simulated instead.
typedef struct Executable Executable;
Executable *executable_load(Context *context, const Unit *unit);
// The first takes the arguments that the source declares, and packs anew; the second takes the part's own.
Outcome executable_run(Executable *executable, int kernel, const Argument *arguments);
Outcome executable_run_part(Executable *executable, int kernel, Part part, const Argument *arguments);
bool executable_is_simulated(const Executable *executable);
void executable_free(Executable *executable);
