// PyTorch as a contender. It runs in a child process, torch_peer.py, and times its own calls, so the pipe
// between us is not counted.
#pragma once

#include "bench.h"

typedef struct TorchInput {
  const float *values; // null ends a list
  int64_t sizes[5];    // ends with 0
} TorchInput;

// Returns PyTorch's version.
const char *torch_start(void);
void torch_stop(void);

// `workload` is a function in torch_peer.py.
void torch_enter(Case *c, const char *workload, const TorchInput *inputs);
