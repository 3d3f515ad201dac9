// Expands a routine, which is written for scalars, in loop IR that works on vectors.
#pragma once

#include "ir/builder.h"

// Builds the FUNCTION_ROUTINE's body at the builder's place and returns its result. The arguments are all
// scalars, or all vectors of one length.
Op *routine_inline(Builder *builder, const Function *routine, Op *const *arguments);
