#include "sparse/problem.h"

static tile_status values_check(char name, const void *values, tile_dtype dtype, bool is_empty) {
  const Dtype *described = dtype_describe(dtype);
  if (!described) return argument_error("%c.dtype is %d, which is no tile_dtype", name, (int)dtype);
  if (is_empty) return TILE_OK;
  if (!values) return argument_error("%c.values is a null pointer", name);
  if ((uintptr_t)values % described->bytes)
    return argument_error("%c.values is not aligned for %s", name, described->name);
  return TILE_OK;
}

static tile_status sparse_check(const tile_csr_matrix *a) {
  if (a->rows < 0 || a->cols < 0 || a->nnz < 0)
    return argument_error("a.%s is negative", a->rows < 0 ? "rows" : a->cols < 0 ? "cols" : "nnz");
  if (a->rows > INT32_MAX || a->cols > INT32_MAX || a->nnz > INT32_MAX)
    return argument_error("a.%s is too large for 32-bit indices", a->rows > INT32_MAX   ? "rows"
                                                                  : a->cols > INT32_MAX ? "cols"
                                                                                        : "nnz");
  if (!a->offsets && (a->rows || a->nnz)) return argument_error("a.offsets is a null pointer");
  if (!a->columns && a->nnz) return argument_error("a.columns is a null pointer");
  return values_check('a', a->values, a->dtype, a->nnz == 0);
}

static tile_status dense_check(char name, tile_dense_input matrix, Layout *layout) {
  if (matrix.rows < 0 || matrix.cols < 0)
    return argument_error("%c.%s is negative", name, matrix.rows < 0 ? "rows" : "cols");
  if (matrix.order != TILE_ROW_MAJOR && matrix.order != TILE_COL_MAJOR)
    return argument_error("%c.order is %d, which is no tile_order", name, (int)matrix.order);
  tile_status status = values_check(name, matrix.values, matrix.dtype, !matrix.rows || !matrix.cols);
  if (status != TILE_OK) return status;

  bool by_rows = matrix.order == TILE_ROW_MAJOR;
  int64_t lines = by_rows ? matrix.rows : matrix.cols, length = by_rows ? matrix.cols : matrix.rows;
  int64_t ld = matrix.ld ? matrix.ld : length, bytes;
  if (ld < length)
    return argument_error("%c.ld is %" PRId64 ", which is shorter than a %s of %" PRId64, name, ld,
                          by_rows ? "row" : "column", length);
  if (__builtin_mul_overflow(lines, ld, &bytes) ||
      __builtin_mul_overflow(bytes, dtype_describe(matrix.dtype)->bytes, &bytes))
    return argument_error("%c is so large that its size in bytes overflows", name);
  *layout = (Layout){ld, by_rows};
  return TILE_OK;
}

// A single column lies both ways, and kernels prefer rows.
static Layout layout_simplify(Layout layout, int64_t cols) {
  return cols == 1 && !layout.by_rows ? (Layout){1, true} : layout;
}

tile_status problem_check(const tile_spmm_args *args, Problem *problem) {
  if (!args) return argument_error("args is a null pointer");
  const tile_dense_output *c = &args->c;
  Layout b_layout = {0}, c_layout = {0};
  tile_status status = sparse_check(&args->a);
  if (status == TILE_OK) status = dense_check('b', args->b, &b_layout);
  if (status == TILE_OK)
    status = dense_check('c', (tile_dense_input){c->rows, c->cols, c->ld, c->values, c->dtype, c->order},
                         &c_layout);
  if (status != TILE_OK) return status;

  int64_t m = args->a.rows, k = args->transpose_b ? args->b.cols : args->b.rows;
  int64_t n = args->transpose_b ? args->b.rows : args->b.cols;
  if (k != args->a.cols)
    return argument_error("shapes do not match: a has %" PRId64 " columns, but b%s has %" PRId64 " rows",
                          args->a.cols, args->transpose_b ? ", transposed," : "", k);
  if (c->rows != m || c->cols != n)
    return argument_error("shapes do not match: the product has %" PRId64 " rows and %" PRId64
                          " columns, but c has %" PRId64 " and %" PRId64,
                          m, n, c->rows, c->cols);
  b_layout.by_rows ^= args->transpose_b;
  *problem = (Problem){args, m, n, k, layout_simplify(b_layout, n), layout_simplify(c_layout, n)};
  return TILE_OK;
}
