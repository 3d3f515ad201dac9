// IR as text, for --emit and for dumps between passes.
#pragma once

#include "ir/ir.h"

// The function and all that it calls.
void function_print(Text *text, const Function *function);
