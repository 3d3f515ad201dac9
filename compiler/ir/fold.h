// The builder's algebra. Only builder.c includes this.
#pragma once

#include "ir/builder.h"

// A simpler value that equals the operation `draft`, which is in no block yet, or null.
Op *op_fold(Builder *builder, const Op *draft);
