// Inputs for an audit, and how far a float result may be from the description's on each.
#pragma once

#include "ir/intrinsic.h"

// By role, each operand as a flat vector.
typedef struct AuditInput {
  void *operands[ROLE_COUNT];
} AuditInput;

static inline int64_t operand_lanes(const IntrinsicOperand *operand) {
  return distribution_holders(&operand->layout, HOLDER_LANE);
}

// The same for the same `number`, and within the entry's `exact_when`. The first are the most extreme.
void audit_input_fill(const AuditInput *input, const Intrinsic *intrinsic, int number);

// Whether `got` is as good as `wanted` for lane `lane` of c.
bool audit_accepts(const AuditInput *input, const Intrinsic *intrinsic, int64_t lane, uint64_t got,
                   uint64_t wanted);
