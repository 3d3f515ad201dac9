// What both halves of the library use. It is all inline, since tilec links the 2:4 half alone.
#pragma once

#include "sparse/tile_sparse.h"
#include "tile_abi.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

typedef enum { DTYPE_FLOAT, DTYPE_SIGNED, DTYPE_UNSIGNED } DtypeKind;

typedef struct Dtype {
  const char *name;
  DtypeKind kind;
  int bytes;
} Dtype;

// Null if there is no such type.
static inline const Dtype *dtype_describe(tile_dtype dtype) {
  static const Dtype dtypes[] = {
      [TILE_F32] = {"f32", DTYPE_FLOAT, 4},    [TILE_F16] = {"f16", DTYPE_FLOAT, 2},
      [TILE_BF16] = {"bf16", DTYPE_FLOAT, 2},  [TILE_F64] = {"f64", DTYPE_FLOAT, 8},
      [TILE_I8] = {"i8", DTYPE_SIGNED, 1},     [TILE_I16] = {"i16", DTYPE_SIGNED, 2},
      [TILE_I32] = {"i32", DTYPE_SIGNED, 4},   [TILE_I64] = {"i64", DTYPE_SIGNED, 8},
      [TILE_U8] = {"u8", DTYPE_UNSIGNED, 1},   [TILE_U16] = {"u16", DTYPE_UNSIGNED, 2},
      [TILE_U32] = {"u32", DTYPE_UNSIGNED, 4}, [TILE_U64] = {"u64", DTYPE_UNSIGNED, 8},
  };
  return (size_t)dtype < sizeof dtypes / sizeof dtypes[0] ? &dtypes[dtype] : NULL;
}

// Sets the text of tile_last_error, and returns TILE_ERR_ARGUMENT.
__attribute__((format(printf, 1, 2))) static inline tile_status argument_error(const char *format, ...) {
  char text[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  tile_rt_fail(TILE_ERR_ARGUMENT, text);
  return TILE_ERR_ARGUMENT;
}
