// What `tilec bench` and `tilec tune` have in common on their command lines.
#pragma once

#include "driver/command.h"
#include "driver/workload.h"

#define THREADS_FLAG {"--threads", "N", "how many threads to run on (default: as the runtime chooses)", false}

// Sets the runtime's threads and reads --budget, leaving `seconds` as it is if there is none. Then it leaves
// one kernel in the pipeline, with typical arguments. Null after diagnostics; either way, free the workload.
Pipeline *timed_command_start(Invocation *invocation, double *seconds, Workload *workload);

// "matmul on haswell, 2 threads, with M = 3, N = 4"
const char *timed_command_heading(const Call *call, const Target *target);
const char *settings_describe(Arena *arena, const DefineList *settings); // "BM = 64, BN = 32"
