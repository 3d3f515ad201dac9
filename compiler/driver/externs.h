// The C functions that kernels call for their datatypes.
#pragma once

#include "ir/formula.h"
#include "ir/intrinsic.h"

// Each is false after diagnostics.
// Whether C can declare them all beside the kernels.
bool externs_check(Context *context, const FunctionList *kernels, const char *prefix);
// Finds each in the first of the shared libraries that has it, so that this process can call it.
bool externs_link(Context *context, const FunctionList *kernels, const NameList *libraries);
