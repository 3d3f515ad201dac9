// Asks LLVM about a target or an entry by compiling a small trial of it in a child process, since the C
// API has no way to ask, and LLVM often answers by ending the process.
#include "codegen/entries.h"
#include "codegen/isolate.h"
#include "codegen/values.h"
#include "support/diagnostic.h"

#include <string.h>

enum { TRIAL_SECONDS = 10 };

typedef struct Trial {
  const Target *target;
  const Intrinsic *intrinsic; // null when the target is on trial
} Trial;

static void report(Context *context, const Trial *trial, const char *reason) {
  int length = (int)strcspn(reason, "\n");
  if (trial->intrinsic)
    diagnostic_error(context, trial->intrinsic->span,
                     "LLVM cannot compile '%s' for %s with the features that it lists: %.*s",
                     trial->intrinsic->name, trial->target->arch, length, reason);
  else
    diagnostic_error(context, trial->target->span, "LLVM cannot compile for the target '%s': %.*s",
                     trial->target->name, length, reason);
}

// LLVM looks at a processor and its features when it first meets a function that has them.
static void add_target_trial(Machine *machine, const Target *target) {
  LLVMTypeRef f32 = llvm_type(machine, type_scalar(&element_f32));
  LLVMValueRef trial = llvm_add_function(machine, "trial", LLVMFunctionType(f32, &f32, 1, false), target);
  LLVMSetLinkage(trial, LLVMExternalLinkage);
  LLVMPositionBuilderAtEnd(machine->builder, LLVMAppendBasicBlockInContext(machine->llvm, trial, ""));
  LLVMBuildRet(machine->builder,
               LLVMBuildFAdd(machine->builder, LLVMGetParam(trial, 0), LLVMGetParam(trial, 0), ""));
}

// This runs in the child, which ends without freeing anything.
static bool run_trial(Context *context, const void *state, Text *output) {
  const Trial *trial = state;
  const char *error = NULL;
  Machine *machine = machine_new(context, trial->target, &error);
  if (!machine) {
    report(context, trial, error);
    return false;
  }
  if (trial->intrinsic) {
    const Entry *entry = entry_link(machine, trial->intrinsic, trial->target);
    if (!entry) return false;
    entry_add_trial(machine, trial->intrinsic, entry, trial->target);
  } else {
    add_target_trial(machine, trial->target);
  }
  // LLVM writes only assembly for a GPU.
  bool is_gpu = strcmp(trial->target->arch, "nvptx64") == 0;
  if (machine_finish(machine, is_gpu ? OUTPUT_ASSEMBLY : OUTPUT_OBJECT, output)) return true;
  report(context, trial, machine->error);
  return false;
}

// Of an unknown processor or feature LLVM only warns, and says in brackets that it carries on.
static bool passes(Context *context, Trial trial) {
  machine_initialize();
  Isolation result = isolate(context, run_trial, &trial, TRIAL_SECONDS, NULL);
  if (result.finished && !result.succeeded) return false;
  const char *aside = strstr(result.complaint, " (ignoring");
  if (result.finished && !aside) return true;
  int length = (int)(aside ? (size_t)(aside - result.complaint) : strlen(result.complaint));
  report(context, &trial, string_format(&context->arena, "%.*s", length, result.complaint));
  return false;
}

bool codegen_check_target(Context *context, const Target *target) {
  return passes(context, (Trial){.target = target});
}

// The least that a target must have for the entry to be chosen.
static Target *least_target(Context *context, const Intrinsic *intrinsic) {
  enum { WIDEST_VECTOR_BYTES = 64 };
  Arena *arena = &context->arena;
  Target *target = ARENA_NEW(arena, Target);
  *target = (Target){.name = "least", .arch = intrinsic->arch, .vector_bytes = WIDEST_VECTOR_BYTES};
  if (strcmp(intrinsic->arch, "any") == 0) {
    target->triple = codegen_host(context).triple;
    target->arch = string_format(arena, "%.*s", (int)strcspn(target->triple, "-"), target->triple);
  } else {
    target->triple = string_format(arena, "%s-unknown-linux-gnu", intrinsic->arch);
  }
  for (int i = 0; i < intrinsic->features.count; i++) {
    Feature *feature = ARENA_NEW(arena, Feature);
    feature->name = intrinsic->features.items[i];
    ARRAY_PUSH(arena, &target->features, feature);
  }
  return target;
}

bool codegen_check_intrinsic(Context *context, const Intrinsic *intrinsic) {
  return passes(context, (Trial){least_target(context, intrinsic), intrinsic}) &&
         (!intrinsic->lanewise || codegen_check_intrinsic(context, intrinsic->lanewise));
}
