// The typing rules of single operations. The verifier applies them, once it has checked the structure.
#pragma once

#include "ir/ir.h"

// Null if the operation's operands, attribute and type fit its opcode; otherwise the rule that it breaks.
const char *op_check_signature(const Op *op);
