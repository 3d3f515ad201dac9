// Reads the fragments of a product's operand from its stage.
#pragma once

#include "lower/gpu/stage.h"

// This warp's fragments for one instruction's depth, one for each row or column of its register block. The
// depth is that of instruction `first`, a u32, plus `step`.
Op **stage_read(Threader *threader, const Product *product, const Stage *stage, Op *first, int step);
