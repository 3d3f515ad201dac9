// Kernels in loop IR, built by hand together with their arguments, for the tests of what comes after
// `vectorize`. The interpreter's run of the kernel as it was built is the expected answer.
#pragma once

#include "codegen/codegen.h"
#include "ir/builder.h"

enum { LOOP_KERNEL_MAX_PARAMETERS = 128 };

typedef struct LoopKernel {
  Context *context;
  Tables *tables;
  Builder builder;
  int count; // of parameters
  Parameter parameters[LOOP_KERNEL_MAX_PARAMETERS];
  Argument arguments[LOOP_KERNEL_MAX_PARAMETERS]; // as they are before a run
  Argument results[LOOP_KERNEL_MAX_PARAMETERS];   // as the interpreter left them
} LoopKernel;

LoopKernel *loop_kernel_new(void);
void loop_kernel_free(LoopKernel *kernel);

// These add a parameter. A buffer holds `elements`, or a pattern if that is null.
Op *loop_kernel_scalar(LoopKernel *kernel, const Element *element, uint64_t bits);
Op *loop_kernel_i64(LoopKernel *kernel, int64_t value);
Op *loop_kernel_buffer(LoopKernel *kernel, const char *name, const Element *element, int64_t count,
                       const uint64_t *elements);

// An element of a buffer after loop_kernel_agrees.
uint64_t loop_kernel_result(const LoopKernel *kernel, const Op *buffer, int64_t index);

const Target *loop_kernel_target(LoopKernel *kernel, const char *name);
const Function *loop_kernel_outline(LoopKernel *kernel);
const Unit *loop_kernel_unit(LoopKernel *kernel, const char *targets);

// Asserts that the outlined kernel, interpreted and compiled for the target, gives the expected status and
// buffers, with a guard page on either side of them. Skips the test if this processor lacks the target.
tile_status loop_kernel_agrees(LoopKernel *kernel, const char *target);

// The baseline, the commonest target and the host: between them they have every kind of masked access.
enum { LOOP_KERNEL_TARGET_COUNT = 3 };
extern const char *const loop_kernel_targets[LOOP_KERNEL_TARGET_COUNT];
