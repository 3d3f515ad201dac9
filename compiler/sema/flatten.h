// Turns a routine into one that has only element-wise operations, and so means the same on every lane.
#pragma once

#include "ir/builder.h"

// Builds the routine's work on these scalars and gives its result; null after a diagnostic.
Op *routine_flatten(Builder *builder, const Function *routine, Op *const *arguments);
