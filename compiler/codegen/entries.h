// The LLVM text of table entries, as functions of the module.
#pragma once

#include "codegen/machine.h"

typedef struct Entry {
  LLVMValueRef compute;
  LLVMValueRef loads[ROLE_COUNT], stores[ROLE_COUNT]; // null where the entry has none
} Entry;

const Intrinsic *op_intrinsic(const Op *op); // the table entry that an operation uses, or null

// Parses and checks the entry and adds it to the module, to be inlined. Null after diagnostics.
Entry *entry_link(Machine *machine, const Intrinsic *intrinsic, const Target *target);

// Calls a function of an entry, casting to and from the types that it chose. `result` may be null.
LLVMValueRef entry_call(Machine *machine, LLVMValueRef function, LLVMValueRef operands[FRAGMENT_COUNT],
                        LLVMTypeRef result);

// Adds an exported function that uses all of the entry, so that LLVM has to compile it.
void entry_add_trial(Machine *machine, const Intrinsic *intrinsic, const Entry *entry, const Target *target);
