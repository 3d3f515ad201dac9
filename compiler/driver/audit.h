// Runs a table entry's LLVM text on this processor and compares it with the entry's description.
#pragma once

#include "ir/target.h"

typedef enum { AUDIT_PASSED, AUDIT_FAILED, AUDIT_NOT_RUN } Verdict;

typedef struct Audit {
  Verdict verdict;
  const char *detail; // how many inputs agreed, an input that does not, or why it cannot run
} Audit;

// Survives an entry that crashes or never returns.
Audit intrinsic_audit(Context *context, const Intrinsic *intrinsic, const Target *native);
