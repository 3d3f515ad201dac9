// The functions that an object exports.
#pragma once

#include "codegen/lines.h"

typedef struct Dispatch {
  Machine *machine;
  Lines *lines;
  int variant_count;
  LLVMValueRef variants; // the table for tile_rt_select
  LLVMValueRef choice;   // its answer, shared by all kernels of the object
} Dispatch;

Dispatch dispatch_new(Machine *machine, Lines *lines, TargetList targets);

// Exports `name`, which runs the one of `variants` that suits the processor. Null after a diagnostic.
LLVMValueRef dispatch_export(const Dispatch *dispatch, const char *name, Span span,
                             const LLVMValueRef *variants);

// Replaces an exported function whose last parameter points to an i64 with one that returns that value,
// or 0 if the call fails.
void dispatch_return_last(Machine *machine, LLVMValueRef function);

// Exports `name`, which calls an exported kernel with the values in an array of Argument.
void dispatch_add_trampoline(Machine *machine, const char *name, LLVMValueRef kernel);
