// What kernels and parameters are called in a Python module.
#pragma once

#include "support/arena.h"

typedef enum { SCOPE_MODULE, SCOPE_FUNCTION } PythonScope;

// Replaces, in place, each name that cannot be used in that scope with one that can and that no other has.
void python_rename(Arena *arena, PythonScope scope, const char **names, int count);
