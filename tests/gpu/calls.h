// Calls that record.c has made on the CPU, for check.c to make again on a GPU. A file's calls lie one after
// another, each a RecordedCall and then a RecordedArgument for each parameter. A buffer's bytes follow its
// argument, and if it is written, so do those that it should end with. Each is padded to a multiple of 8.
#pragma once

#include "tile.h"

#include <stdbool.h>
#include <stdint.h>

enum { MOST_PARAMETERS = 64, RECORD_ALIGNMENT = 8 };

typedef struct RecordedCall {
  int32_t kernel, argument_count;
  double tolerance;
  char description[128];
} RecordedCall;

typedef enum {
  COMPARED_NEVER,
  COMPARED_AS_BYTES,
  COMPARED_AS_F16,
  COMPARED_AS_BF16,
  COMPARED_AS_F32,
  COMPARED_AS_F64
} Comparison;

typedef struct RecordedArgument {
  int16_t is_buffer, comparison;
  int32_t spare; // bytes to allocate after a buffer
  uint64_t bits; // of a scalar, or a buffer's size in bytes
} RecordedArgument;

// A narrower integer or a 16-bit float is the low bits of `i64`.
typedef union CallValue {
  uint64_t u64;
  int64_t i64;
  float f32;
  double f64;
  void *pointer;
} CallValue;

typedef struct RecordedKernel {
  const char *name;
  tile_status (*call)(const CallValue *values, void **block); // `*block` is set if it packs one
} RecordedKernel;

typedef struct Recording {
  const RecordedKernel *kernels;
  int kernel_count;
  const unsigned char *start, *end;
} Recording;

extern const Recording *const recordings[]; // ends with null
