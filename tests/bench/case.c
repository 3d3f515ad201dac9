// The data of one case, and the check of a contender's output.
#include "bench.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const matrix_product_shapes[] = {
    "32x32x32",     "64x64x64",     "256x256x256", "1000x1000x1000", "1024x1024x1024", "2048x2048x2048",
    "128x3072x768", "128x768x3072", "3136x64x576", "16x4096x4096",   "1x4096x4096",    NULL,
};

void die(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("bench: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(EXIT_FAILURE);
}

void tile_check(tile_status status) {
  if (status != TILE_OK) die("the kernel failed: %s", tile_last_error());
}

bool shape_parse(const char *shape, const char *prefix, int count, int64_t *sizes) {
  if (strncmp(shape, prefix, strlen(prefix)) != 0) return false;
  const char *next = shape + strlen(prefix);
  for (int i = 0; i < count; i++) {
    char *end;
    sizes[i] = strtoll(next, &end, 10);
    if (sizes[i] < 1 || sizes[i] > 1 << 20 || *end != (i + 1 < count ? 'x' : '\0')) return false;
    next = end + 1;
  }
  return true;
}

void case_defer(Case *c, void (*function)(void *), void *argument) {
  if (c->cleanup_count == MAX_CLEANUPS) die("a case has too many objects");
  c->cleanups[c->cleanup_count].function = function;
  c->cleanups[c->cleanup_count++].argument = argument;
}

void case_finish(Case *c) {
  for (int i = c->cleanup_count - 1; i >= 0; i--) c->cleanups[i].function(c->cleanups[i].argument);
}

void *case_allocate(Case *c, size_t bytes) {
  void *memory;
  if (posix_memalign(&memory, 64, bytes) != 0) die("cannot allocate %zu bytes", bytes);
  case_defer(c, free, memory);
  return memset(memory, 0, bytes);
}

static uint32_t random_next(Case *c) {
  c->random = c->random * 6364136223846793005U + 1442695040888963407U;
  return c->random >> 32;
}

float *case_random_floats(Case *c, size_t count) {
  float *values = case_allocate(c, count * sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] = (float)(random_next(c) >> 8) * 0x1p-23f - 1;
  return values;
}

void *case_random_bytes(Case *c, size_t count) {
  uint8_t *values = case_allocate(c, count);
  for (size_t i = 0; i < count; i++) values[i] = random_next(c) >> 24;
  return values;
}

double *case_widen(Case *c, const float *values, size_t count) {
  double *wide = case_allocate(c, count * sizeof *wide);
  for (size_t i = 0; i < count; i++) wide[i] = values[i];
  return wide;
}

void *case_output(Case *c, size_t count, double tolerance) {
  c->count = count;
  c->tolerance = tolerance;
  c->expected = case_allocate(c, count * sizeof(double));
  return c->output = case_allocate(c, count * sizeof(float));
}

void case_add(Case *c, Contender contender) {
  if (c->contender_count == MAX_CONTENDERS) die("a case has too many contenders");
  c->contenders[c->contender_count++] = contender;
}

size_t case_count_wrong(const Case *c, const Contender *contender) {
  memset(c->output, 0xff, c->count * sizeof(float)); // NaN, so that nobody passes on another's output
  contender->run(contender->state);

  double largest = 0;
  for (size_t i = 0; i < c->count; i++) largest = fmax(largest, fabs(c->expected[i]));
  size_t wrong = 0;
  for (size_t i = 0; i < c->count; i++) {
    double actual = c->tolerance > 0 ? (double)((float *)c->output)[i] : (double)((int32_t *)c->output)[i];
    wrong += !(fabs(actual - c->expected[i]) <= c->tolerance * largest);
  }
  return wrong;
}
