// Reads an entry's description for its meaning: which product it is, and how its operands are laid out.
#pragma once

#include "ir/intrinsic.h"

// From `computes`, fills in m, n and k, and each operand's name, parameter, element, layout and
// declared_rows. False, after a diagnostic that says why, if the description is not a matrix product.
bool intrinsic_recognise(Context *context, Intrinsic *intrinsic);
