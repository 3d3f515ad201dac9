// Checks what ir.h promises: types, scopes, and that each operation belongs to the function's level.
#pragma once

#include "ir/ir.h"

// Null if the function and all that it calls are sound; otherwise the first fault.
const char *function_verify(Arena *arena, const Function *function);
