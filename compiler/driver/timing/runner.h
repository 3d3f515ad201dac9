// A compiled kernel that is ready to be called again and again: its `packed` buffers are in their block,
// and it writes to copies, so that the call's own data stays as it was.
#pragma once

#include "codegen/codegen.h"
#include "driver/call.h"
#include "driver/guarded.h"

// The call's arguments, with other memory for the buffers that are written.
typedef struct Copies {
  const Call *call;
  Argument *arguments;
  Guarded *memory;
} Copies;

bool copies_make(Copies *copies, const Call *call); // false if there is no memory; either way, free them
void copies_free(Copies *copies);

typedef struct Runner {
  Executable *executable; // of one kernel
  const Copies *copies;
  Argument *arguments; // those of the C function
  void *block;
  int64_t block_bytes;
  double pack_seconds;
  Outcome outcome; // of the first call that failed
  int64_t batch;   // how many calls are timed together
} Runner;

// Packs, and calls the kernel once. `outcome` says how that went; either way, free the runner.
Runner runner_start(Executable *executable, const Copies *copies);
void runner_free(Runner *runner);

// The seconds that one call takes, from a batch that is long enough for the clock.
double runner_time(Runner *runner);

typedef ARRAY(double) Samples;

// Times batches for about so long.
Samples runner_sample(Runner *runner, double seconds);
// Sorts the samples, of which there must be some. 0.5 gives the median.
double samples_quantile(Samples *samples, double fraction);

const char *number_describe(Arena *arena, double number); // to three digits, with no exponent
const char *seconds_describe(Arena *arena, double seconds);
