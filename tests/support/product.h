// Checks a matrix product against plain loops. It needs no C library, so it also runs under an emulator.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { OF_u8, OF_i8, OF_i16, OF_i32, OF_i64, OF_f16, OF_bf16, OF_f32, OF_f64 } MatrixType;

typedef struct Matrix {
  void *data;
  size_t bytes;
} Matrix;

typedef struct ProductSizes {
  int64_t m, n, k;
} ProductSizes;

enum {
  PRODUCT_TRANSPOSES_B = 1, // B is [N, K]
  PRODUCT_ACCUMULATES = 2,  // C += A B
  PRODUCT_LIMITS_B = 4,     // B stays within -64 to 64
  PRODUCT_AVOIDS_SIGN = 8,  // no i8 is negative
  PRODUCT_IS_SPARSE = 16,   // A is given as its kept values, and a fourth matrix has their codes
};

typedef struct ProductCase {
  MatrixType types[3]; // of A, B and C
  unsigned flags;
  bool (*run)(const void *kernel, ProductSizes sizes, const Matrix *matrices); // false if the call fails
  const void *kernel;
} ProductCase;

// Null if every element is exactly right and nothing beside C was written; otherwise what went wrong.
const char *product_check(const ProductCase *product, ProductSizes sizes);
