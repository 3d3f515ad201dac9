/* Sparse matrices for C and C++: a CSR matrix times a dense one, and the 2:4 form that gemm_sp takes.
 *
 * This computes C = alpha A B + beta C, for A of m x k and B of k x n:
 *
 *   tile_spmm_args args = {
 *       .a = {.rows = m, .cols = k, .nnz = nnz, .offsets = offsets, .columns = columns, .values = values},
 *       .b = {.rows = k, .cols = n, .values = b},
 *       .c = {.rows = m, .cols = n, .values = c},
 *       .alpha = &alpha, .beta = &beta,
 *   };
 *   size_t bytes = 0;
 *   tile_status status = tile_spmm_buffer_size(&args, &bytes);
 *   void *buffer = malloc(bytes);
 *   if (status == TILE_OK) status = tile_spmm_preprocess(&args, buffer, bytes);
 *   if (status == TILE_OK) status = tile_spmm(&args, buffer, bytes);
 *   if (status != TILE_OK) fprintf(stderr, "%s\n", tile_last_error());
 *
 * Link with `-ltile_sparse -ltile -lpthread -lm`. A field left zero is the default. A call that fails
 * leaves its outputs untouched. Products run on the threads that tile.h describes, and their results do
 * not depend on how many there are.
 */
#ifndef TILE_SPARSE_H
#define TILE_SPARSE_H

#include "tile.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The 16-bit floats are held as uint16_t. */
typedef enum tile_dtype {
  TILE_F32,
  TILE_F16,
  TILE_BF16,
  TILE_F64,
  TILE_I8,
  TILE_I16,
  TILE_I32,
  TILE_I64,
  TILE_U8,
  TILE_U16,
  TILE_U32,
  TILE_U64
} tile_dtype;

/* ---- CSR times dense */

/* Row i holds values[p] at columns[p], for p from offsets[i] up to offsets[i + 1]. Columns count from 0
 * and come in any order; duplicates add. Rows, columns and nnz are each at most INT32_MAX. */
typedef struct tile_csr_matrix {
  int64_t rows, cols, nnz;
  const int32_t *offsets; /* rows + 1 of them, from 0 to nnz */
  const int32_t *columns;
  const void *values;
  tile_dtype dtype;
} tile_csr_matrix;

typedef enum tile_order { TILE_ROW_MAJOR, TILE_COL_MAJOR } tile_order;

/* `ld` counts the elements from one row to the next, or from one column to the next if the matrix is
 * column-major. 0 means that there is no gap. */
typedef struct tile_dense_input {
  int64_t rows, cols, ld;
  const void *values;
  tile_dtype dtype;
  tile_order order;
} tile_dense_input;

typedef struct tile_dense_output {
  int64_t rows, cols, ld;
  void *values;
  tile_dtype dtype;
  tile_order order;
} tile_dense_output;

typedef enum tile_spmm_algorithm {
  TILE_SPMM_DEFAULT,
  TILE_SPMM_HIGH_PRECISION /* floats are summed and scaled in f64, and rounded once */
} tile_spmm_algorithm;

/* C = alpha A op(B) + beta C. Any types but these are TILE_ERR_UNSUPPORTED:
 *
 *   A and B    C          alpha, beta   sums
 *   TILE_F32   TILE_F32   float         f32
 *   TILE_F16   TILE_F16   float         f32
 *   TILE_I8    TILE_I32   int32_t       i32, which wraps
 *
 * C may not overlap anything else. */
typedef struct tile_spmm_args {
  tile_csr_matrix a;
  tile_dense_input b; /* as it is stored, whether or not it is transposed */
  tile_dense_output c;
  const void *alpha; /* null means 1 */
  const void *beta;  /* null means 0; with 0, C is not read */
  bool transpose_b;
  tile_spmm_algorithm algorithm;
  const void *plan; /* the buffer that tile_spmm_preprocess filled; null forgets it */
} tile_spmm_args;

/* How large a buffer the other two calls need. It depends on the sizes, types, orders and algorithm, and
 * on nothing that the matrices hold. The buffer needs no alignment, and serves one call at a time. */
tile_status tile_spmm_buffer_size(const tile_spmm_args *args, size_t *bytes);

/* Optional. Checks A's pattern, writes a plan for it in `buffer`, and sets args->plan. The plan depends
 * on A's sizes, offsets and columns alone, so all else may change between products. */
tile_status tile_spmm_preprocess(tile_spmm_args *args, void *buffer, size_t bytes);

/* Computes the product. Without a plan it makes one for this call, and gives the same results.
 * A plan that is damaged, or was made for another pattern, is TILE_ERR_ARGUMENT. */
tile_status tile_spmm(const tile_spmm_args *args, void *buffer, size_t bytes);

/* ---- 2:4 matrices
 *
 * `dense` is rows x cols, where cols is a multiple of 4. `values` is rows x cols / 2: two of each group of
 * four. `metadata` is rows x (cols + 7) / 8 bytes: a 4-bit code for each group, the first in the low bits,
 * which says that its values belong at positions code & 3 and code >> 2. All are row-major, have no gaps
 * and do not overlap. The row 1 2 0 0 0 3 0 4 has the values 1 2 3 4 and the metadata 0xD4. */

/* A group with more than two non-zeros is TILE_ERR_ARGUMENT, unless `prune` is set. Pruning keeps the two
 * of greatest magnitude: the earlier of equal ones, and a NaN before any number. */
tile_status tile_2of4_compress(tile_dtype dtype, int64_t rows, int64_t cols, const void *dense, void *values,
                               uint8_t *metadata, bool prune);

/* A code whose second position is not after its first is TILE_ERR_ARGUMENT, unless both values are zero. */
tile_status tile_2of4_decompress(tile_dtype dtype, int64_t rows, int64_t cols, const void *values,
                                 const uint8_t *metadata, void *dense);

#ifdef __cplusplus
}
#endif

#endif
