// What this machine can do at best on the runtime's threads. Each gives 0 if it cannot be measured.
#pragma once

#include "driver/pipeline.h"
#include "driver/timing/work.h"

double peak_operations(const Pipeline *pipeline, Work work); // per second, in the types of `work`
double peak_bytes(const Pipeline *pipeline);                 // per second, read from main memory
