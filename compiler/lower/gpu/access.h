// The test that lets a thread move a vector in one instruction.
#pragma once

#include "ir/builder.h"

// Whether every lane of `mask`, which may be null, is set, and the address is a multiple of `bytes`.
Op *access_is_whole(Builder *builder, Op *pointer, Op *offset, Op *mask, int bytes);
