// Keeps functions short enough for LLVM, several of whose passes take time that grows with the square
// of a function's length, or faster.
#pragma once

#include "ir/ir.h"

enum { SPLIT_LONG_BLOCK = 4000 }; // operations, at any depth

// A function of loop IR with the same meaning, whose long blocks call inner functions. Most are
// returned as they are.
const Function *function_split(Context *context, const Function *function);
