// A fragment is one operand of one instruction.
#pragma once

#include "ir/builder.h"
#include "ir/intrinsic.h"

Type fragment_type(const Intrinsic *intrinsic, Role role);

// One that lies in one piece.
Op *fragment_read(Builder *builder, const Intrinsic *intrinsic, Role role, Op *pointer, Op *offset);

// Those of c are moved from and to rows of a matrix.
Op *fragment_read_sums(Builder *builder, const Intrinsic *intrinsic, Op *pointer, int64_t stride);
void fragment_write_sums(Builder *builder, const Intrinsic *intrinsic, Op *pointer, Op *stride, Op *fragment);

// Registers that have a load of their own may have no cheap way to be zeroed or merged.
bool fragment_can_clear(const Intrinsic *intrinsic);

Op *fragments_multiply(Builder *builder, const Intrinsic *intrinsic, Op *a, Op *b, Op *c);
