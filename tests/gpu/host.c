// Calls one kernel of host.tile as its argument says, and prints the status, the error and some of the
// results.
#include "device.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tile_status scale(int64_t n, uint16_t factor, bool negates, int8_t shift, float *x);
tile_status count(int64_t n, const int32_t *limit, const int32_t *keys, int32_t *counts);
tile_status many(int64_t n, int64_t *y);
tile_status turn(float *x);

enum { HALF_TWO = 0x4000, TURNED = 32768 };

static bool report(tile_status status) {
  printf("status %d%s%s\n", status, status ? ": " : "", status ? tile_last_error() : "");
  return status == TILE_OK;
}

static void call_scale(void) {
  float x[] = {1, 2, 3};
  float *on_gpu = device_allocate(x, sizeof x);
  if (report(scale(3, HALF_TWO, true, -5, on_gpu))) report(scale(3, HALF_TWO, false, 1, on_gpu));
  device_read(x, on_gpu, sizeof x);
  printf("%g %g %g\n", x[0], x[1], x[2]);
  device_free(on_gpu);
}

static void call_count(int32_t last_key) {
  int32_t words[] = {5, /* keys */ 3, 1, 3, 0, last_key, 9, /* counts */ 7, 7, 7, 7};
  int32_t *on_gpu = device_allocate(words, sizeof words);
  report(count(6, on_gpu, on_gpu + 1, on_gpu + 7));
  device_read(words, on_gpu, sizeof words);
  printf("%d %d %d %d\n", words[7], words[8], words[9], words[10]);
  device_free(on_gpu);
}

static void call_turn(void) {
  static float x[TURNED] = {1, 2};
  float *on_gpu = device_allocate(x, sizeof x);
  report(turn(on_gpu));
  device_read(x, on_gpu, sizeof x);
  printf("%g %g\n", x[TURNED - 2], x[TURNED - 1]);
  device_free(on_gpu);
}

int main(int words_count, char **words) {
  const char *what = words_count > 1 ? words[1] : "";
  static float nowhere[1];
  if (strcmp(what, "checks") == 0) {
    report(scale(-1, 0, false, 0, nowhere));
    report(scale(1, 0, false, 0, NULL));
    report(scale(13, 0, false, 0, nowhere));
    report(scale(1, 0, false, 0, nowhere));
    return 0;
  }
  tile_cuda_set_stream(words_count > 3 ? (void *)nowhere : NULL);
  printf("stream %p\n", tile_cuda_get_stream());
  device_open("host");
  if (strcmp(what, "scale") == 0) call_scale();
  if (strcmp(what, "count") == 0) call_count((int32_t)strtol(words[2], NULL, 10));
  if (strcmp(what, "turn") == 0) call_turn();
  if (strcmp(what, "many") == 0) report(many(INT64_C(3) << 30, (int64_t *)words));
  return 0;
}
