// A kernel's extents, strides and leading conditions as Python expressions.
#pragma once

#include "ir/ir.h"

typedef struct Term {
  const char *text; // a number, a quoted name or a lambda; null if Python cannot be sure of the value
  bool *mentions;   // by parameter
} Term;

// `names` are those of the kernel's parameters. The value is divided by `divisor`, rounding up.
Term python_term(Arena *arena, const Function *kernel, const char *const *names, const Op *op, int divisor);
