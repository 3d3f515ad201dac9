// Data for timing a kernel: random, the same on every run, and such as a real caller might pass.
#pragma once

#include "driver/call.h"

// Fills a buffer of a call whose shapes are known.
void typical_fill(Call *call, int parameter, void *data);
