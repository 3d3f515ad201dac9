// One LLVM module on its way to machine code, for one architecture.
#pragma once

#include "codegen/codegen.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

typedef struct Machine {
  Context *context;
  const char *triple;
  LLVMContextRef llvm;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
  LLVMTargetMachineRef target_machine;
  Map strings;       // the constants that hold them
  int entry_count;   // of the table entries that have been linked in
  const char *error; // the first that LLVM has reported
} Machine;

// Makes LLVM's back ends available. Any number of calls from any threads are fine.
void machine_initialize(void);

// For the target's architecture. Null, with the reason in `*error`, if LLVM does not know its triple.
Machine *machine_new(Context *context, const Target *target, const char **error);
void machine_free(Machine *machine);

// Copies a message of LLVM's to the arena, and frees it.
const char *machine_take_message(Context *context, char *message);

// Lets a function use the target's instructions, or with a null target only the architecture's baseline.
void machine_set_target(Machine *machine, LLVMValueRef function, const Target *target);
void machine_add_attribute(Machine *machine, LLVMValueRef function, LLVMAttributeIndex index,
                           const char *name, uint64_t value);

// Verifies, optimises and prints the module. False, with `error` set, if LLVM refuses it.
bool machine_finish(Machine *machine, OutputKind kind, Text *output);
