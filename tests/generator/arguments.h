// The arguments of one call of a sample, between guard pages. The same seed gives the same ones.
#pragma once

#include "driver/guarded.h"
#include "generator/sample.h"
#include "interp/interp.h"

typedef struct Arguments {
  const Sample *sample;
  const Function *kernel;
  Argument *values;
  Guarded *buffers;
} Arguments;

Arguments arguments_new(Context *context, const Sample *sample, const Function *kernel, int run,
                        uint64_t seed);
void arguments_free(const Arguments *arguments);

// Null if both hold the same, any two NaNs or zeros counting as equal; otherwise the first difference.
const char *arguments_compare(Arena *arena, const Arguments *actual, const Arguments *expected);

// The call as tests/cases writes one.
const char *arguments_as_case(Arena *arena, const Arguments *before, const Arguments *after,
                              tile_status status);
