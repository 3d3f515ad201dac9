// The encoder of a type that lists its values.
#pragma once

#include "ir/datatype.h"

// The code whose value is nearest to the scalar `x`, and the lowest such on a tie. A NaN gets the first code
// whose value is one, or else code 0.
Op *build_nearest_code(Builder *builder, const Datatype *type, Op *x);
