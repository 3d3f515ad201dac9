// Calls a lowered kernel with the arguments that its source declares. If it has packed buffers, that
// takes a block, which is measured, filled, used and freed.
#pragma once

#include "interp/interp.h"
#include "ir/packing.h"

// Runs one part of a kernel on that part's own arguments.
typedef Outcome PartRunner(void *state, Part part, const Argument *arguments);

Outcome parts_run(const Function *kernel, const Argument *arguments, PartRunner *runner, void *state);
