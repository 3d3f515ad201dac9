// Sizes and trip counts, which saturate. No memory holds that many bytes and no call finishes that many
// iterations.
#pragma once

#include "ir/builder.h"

// An OP_ADD or OP_MUL of i64 scalars that are not negative.
Op *build_saturating(Builder *builder, Opcode code, Op *a, Op *b);

// An operation on the bits of two i64 values, taken as unsigned. Such a division has no rounding to mend.
Op *build_unsigned(Builder *builder, Opcode code, Op *a, Op *b);

Op *build_trip_count(Builder *builder, Op *start, Op *end, Op *step);
