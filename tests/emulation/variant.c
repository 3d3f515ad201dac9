// Prints which variant of variant.tile runs, by standing between the object and the runtime: link it with
// --wrap=tile_rt_select. The exit status is 0 if the result is right, 2 if the call fails, and otherwise 1.
#include "tile_abi.h"

#include <stdio.h>
#include <string.h>

tile_status square(const uint8_t *a, int32_t *c);

int32_t real_select(const tile_rt_variant *variants, int32_t count) __asm__("__real_tile_rt_select");
int32_t wrap_select(const tile_rt_variant *variants, int32_t count) __asm__("__wrap_tile_rt_select");

int32_t wrap_select(const tile_rt_variant *variants, int32_t count) {
  int32_t index = real_select(variants, count);
  puts(index < 0 ? tile_last_error() : variants[index].name);
  return index;
}

int main(void) {
  uint8_t a[16];
  int32_t c[16];
  memset(a, 255, sizeof a);
  if (square(a, c) != TILE_OK) return 2;
  for (int i = 0; i < 16; i++)
    if (c[i] != 4 * 255 * 255) return 1;
  return 0;
}
