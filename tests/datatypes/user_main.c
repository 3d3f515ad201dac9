// Calls the kernels of user.tile and prints their results, a line each.
#include "user.h"

#include <math.h>
#include <stdio.h>

static void print_doubles(const double *values, int count) {
  for (int i = 0; i < count; i++) printf("%g%c", values[i] + 0, i + 1 < count ? ' ' : '\n');
}

static void round_trips(void) {
  const float x[] = {-5, -0.625F, -0.62F, 0, 0.625F, 1, 1.01F, NAN};
  uint8_t codes[4] = {0};
  double y[9];
  round_trip(8, x, codes, y);
  printf("%02x %02x ", codes[0], codes[1]);
  print_doubles(y, 8);
  round_shuffled(8, x, codes, y);
  printf("%02x %02x ", codes[0], codes[1]);
  print_doubles(y, 8);
}

int main(void) {
  round_trips();
  const uint8_t book[] = {0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE};
  int32_t integers[20];
  decodings(book, (uint16_t[]){0, 1, 0x0400, 0xFFFF}, integers);
  for (int i = 0; i < 20; i++) printf("%d%c", integers[i], i < 19 ? ' ' : '\n');

  double y[27];
  float sum = 0;
  product(1, 1, 3, (int8_t[]){4, 8, 3}, (uint8_t[]){0xF4}, &sum);
  product_sign(1, 1, 3, (int8_t[]){4, 8, 3}, (uint8_t[]){0xFA}, integers);
  mixed(384, y);
  printf("%g %d ", sum, integers[0]);
  print_doubles(y, 2);

  uint8_t z[4] = {0, 0xF0, 0, 0xF0};
  modular((int8_t[]){1, 7, -1, 4, 0, 25}, 3, y, integers, z);
  print_doubles(y, 27);
  printf("%d %02x %02x %02x %02x\n", integers[0], z[0], z[1], z[2], z[3]);
  return 0;
}
