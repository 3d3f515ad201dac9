// Sizes and trip counts, which saturate. No memory holds that many bytes and no call finishes that many
// iterations.
#pragma once

#include "ir/builder.h"

// An OP_ADD or OP_MUL of i64 scalars that are not negative.
Op *build_saturating(Builder *builder, Opcode code, Op *a, Op *b);

Op *build_trip_count(Builder *builder, Op *start, Op *end, Op *step);
