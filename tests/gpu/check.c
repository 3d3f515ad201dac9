// `make gpu-check`: makes the recorded calls on a GPU, and compares what they write with what the CPU wrote.
// Each buffer is an allocation of its own exact size, so that compute-sanitizer sees any access outside one.
// Only those that atomics may write are whole words.
#include "calls.h"
#include "device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Output {
  const RecordedArgument *argument;
  const unsigned char *expected;
} Output;

static const void *take(const unsigned char **at, size_t bytes) {
  const unsigned char *start = *at;
  *at += bytes + -bytes % RECORD_ALIGNMENT;
  return start;
}

static size_t comparison_bytes(Comparison comparison) {
  return comparison == COMPARED_AS_BYTES ? 1
         : comparison == COMPARED_AS_F32 ? 4
         : comparison == COMPARED_AS_F64 ? 8
                                         : 2;
}

static double number_at(Comparison comparison, const unsigned char *bytes, size_t index) {
  union {
    uint64_t bits;
    _Float16 half;
    float single;
    double whole;
  } value = {0};
  memcpy(&value, bytes + index * comparison_bytes(comparison), comparison_bytes(comparison));
  if (comparison == COMPARED_AS_BF16) value.bits <<= 16;
  if (comparison == COMPARED_AS_BYTES) return (double)value.bits;
  return comparison == COMPARED_AS_F16   ? (double)value.half
         : comparison == COMPARED_AS_F64 ? value.whole
                                         : value.single;
}

// A sum that cancels is no more accurate than its neighbours, so errors are relative to their size too.
static bool output_agrees(Output output, const unsigned char *got, double tolerance) {
  Comparison comparison = (Comparison)output.argument->comparison;
  size_t count = output.argument->bits / comparison_bytes(comparison);
  double squares = 0;
  for (size_t i = 0; i < count; i++) {
    double wanted = number_at(comparison, output.expected, i);
    if (isfinite(wanted)) squares += wanted * wanted;
  }
  double scale = fmax(1, sqrt(squares / (double)(count + 1)));
  for (size_t i = 0; i < count; i++) {
    double wanted = number_at(comparison, output.expected, i), value = number_at(comparison, got, i);
    double allowed =
        comparison == COMPARED_AS_BYTES || !isfinite(wanted) ? 0 : tolerance * fmax(fabs(wanted), scale);
    if (value == wanted || (isnan(value) && isnan(wanted)) || fabs(value - wanted) <= allowed) continue;
    printf("  %s %zu is %.9g on the GPU and %.9g on the CPU\n",
           comparison == COMPARED_AS_BYTES ? "byte" : "element", i, value, wanted);
    return false;
  }
  return true;
}

static bool output_check(Output output, const void *buffer, double tolerance) {
  unsigned char *got = malloc(output.argument->bits + 1);
  if (!got) return false;
  device_read(got, buffer, output.argument->bits);
  bool agrees = output_agrees(output, got, tolerance);
  free(got);
  return agrees;
}

static bool call_check(const RecordedKernel *kernel, const RecordedCall *call, const unsigned char **at) {
  CallValue values[MOST_PARAMETERS];
  Output outputs[MOST_PARAMETERS];
  int count = call->argument_count;
  for (int i = 0; i < count; i++) {
    const RecordedArgument *argument = take(at, sizeof *argument);
    values[i].u64 = argument->bits;
    if (argument->is_buffer) // the spare bytes come from the record's padding
      values[i].pointer = device_allocate(take(at, argument->bits), argument->bits + (size_t)argument->spare);
    outputs[i] = (Output){argument, argument->comparison == COMPARED_NEVER ? NULL : take(at, argument->bits)};
  }
  void *block = NULL;
  bool agrees = kernel->call(values, &block) == TILE_OK && tile_cuda_synchronize() == TILE_OK;
  if (!agrees) printf("  %s\n", tile_last_error());
  for (int i = 0; agrees && i < count; i++)
    agrees = !outputs[i].expected || output_check(outputs[i], values[i].pointer, call->tolerance);
  if (!agrees) printf("FAIL %s with %s\n", kernel->name, call->description);
  (void)fflush(stdout);
  for (int i = 0; i < count; i++)
    if (outputs[i].argument->is_buffer) device_free(values[i].pointer);
  device_free(block);
  return agrees;
}

// Checks the kernel's calls, which are next.
static bool kernel_check(const Recording *recording, int index, const unsigned char **at) {
  int calls = 0, agreed = 0;
  for (; *at < recording->end && ((const RecordedCall *)*at)->kernel == index; calls++)
    agreed += call_check(&recording->kernels[index], take(at, sizeof(RecordedCall)), at);
  printf("%s: %d of %d calls agree with the CPU\n", recording->kernels[index].name, agreed, calls);
  return calls > 0 && agreed == calls;
}

int main(void) {
  device_open("gpu-check");
  int passed = 0, failed = 0;
  for (const Recording *const *recording = recordings; *recording; recording++) {
    const unsigned char *at = (*recording)->start;
    for (int i = 0; i < (*recording)->kernel_count; i++)
      ++*(kernel_check(*recording, i, &at) ? &passed : &failed);
  }
  printf("%d passed, %d failed, 0 skipped\n", passed, failed);
  return failed || !passed;
}
