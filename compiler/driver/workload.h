// The arguments of one call of a kernel, from the NAME=VALUE operands of a command line.
#pragma once

#include "driver/call.h"
#include "driver/guarded.h"
#include "driver/npy.h"
#include "ir/intrinsic.h"

typedef enum {
  WORKLOAD_GIVEN,  // all but the integers that can be inferred must be there, and outputs name files
  WORKLOAD_TYPICAL // only sizes must be there; the rest is made up
} WorkloadKind;

// Each array has one item for each parameter.
typedef struct Workload {
  Context *context;
  WorkloadKind kind;
  Call *call; // whose arguments point into `memory`
  const Parameter *parameters;
  const char **values; // what the command line says, or null
  NpyArray *arrays;
  Guarded *memory;
} Workload;

// False after diagnostics. Either way the workload must be freed.
bool workload_read(Workload *workload, Context *context, const Function *kernel, NameList assignments,
                   WorkloadKind kind);
void workload_free(Workload *workload);

// Reports that the call failed, and gives false.
bool workload_fault(const Workload *workload, const char *message);
