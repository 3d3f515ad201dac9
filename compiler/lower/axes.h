// How the axes of a tile relate to those of its operands.
#pragma once

#include "ir/ir.h"

enum {
  AXIS_UNIFORM = -1, // the operand does not change along the axis
  AXIS_MIXED = -2,   // a step along it is not a step along any one axis of the operand
};

// Whether the operation only moves or repeats the elements of its operand.
bool op_is_rearrangement(const Op *op);

// The axis of its operand along which an element-wise operation or a rearrangement steps by one when
// its own `axis` does.
int op_source_axis(const Op *op, int axis);

// The same, but only if the two axes are alike, position for position; otherwise negative.
int op_same_axis(const Op *op, int axis);

// Whether it can only be followed quickly by reading its operand's bytes in row-major order.
bool op_needs_dense_operand(const Op *op);

int type_last_long_axis(Type type);             // the last whose extent is not 1, or AXIS_UNIFORM
int64_t type_dense_stride(Type type, int axis); // in a row-major layout
