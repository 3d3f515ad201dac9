// The three calls. They choose a kernel, divide the caller's buffer among the plan, the partial sums of
// split rows and a packed copy of B, and check everything before a kernel writes to C.
#include "sparse/plan.h"
#include "sparse/problem.h"

#include "kernels.h"

#include <string.h>

enum {
  CACHE_LINE = 64,
  MIN_PACKED_USES = 16,      // of each row of B, to repay a copy
  MAX_PANEL_BYTES = 2 << 20, // a copy pays only if it stays in the cache
  MAX_SLAB_BYTES = 4 << 20,  // what is packed at once, unless a panel is larger
  SHARE_BYTES = 128 << 10,   // each thread's part of that, likewise
  MAX_NARROW_COLUMNS = 32,
};

typedef enum {
  F32_WIDE,
  F32_NARROW,
  F32_PRECISE,
  F16_WIDE,
  F16_NARROW,
  F16_PRECISE,
  I8_WIDE,
  I8_NARROW
} Kernel;

// The settings of the instances in kernels.tile.
static const struct {
  int panel_width, sum_bytes;
} kernels[] = {
    [F32_WIDE] = {64, 4},   [F32_NARROW] = {16, 4},  [F32_PRECISE] = {32, 8}, [F16_WIDE] = {64, 4},
    [F16_NARROW] = {16, 4}, [F16_PRECISE] = {32, 8}, [I8_WIDE] = {64, 4},     [I8_NARROW] = {16, 4},
};

typedef struct Job {
  Problem problem;
  Kernel kernel;
  int64_t panel_width;
  int64_t slab_width; // the most columns of B and C that one call of the kernel takes
  size_t plan_bytes, partial_bytes, packed_bytes, bytes; // no packed bytes if B is read where it lies
  Plan *plan;
  void *partials, *packed;
} Job;

static int64_t lesser(int64_t a, int64_t b) {
  return a < b ? a : b;
}

// ---- Preparing

static tile_status kernel_choose(const Problem *problem, Kernel *kernel) {
  const tile_spmm_args *args = problem->args;
  tile_dtype a = args->a.dtype, b = args->b.dtype, c = args->c.dtype;
  bool is_precise = args->algorithm == TILE_SPMM_HIGH_PRECISION, is_narrow = problem->n <= MAX_NARROW_COLUMNS;
  if (!is_precise && args->algorithm != TILE_SPMM_DEFAULT)
    return argument_error("the algorithm %d is no tile_spmm_algorithm", (int)args->algorithm);
  if (a == TILE_F32 && b == a && c == a) {
    *kernel = is_precise ? F32_PRECISE : is_narrow ? F32_NARROW : F32_WIDE;
  } else if (a == TILE_F16 && b == a && c == a) {
    *kernel = is_precise ? F16_PRECISE : is_narrow ? F16_NARROW : F16_WIDE;
  } else if (a == TILE_I8 && b == a && c == TILE_I32) {
    *kernel = is_narrow ? I8_NARROW : I8_WIDE;
  } else {
    argument_error("the types %s, %s, %s are unsupported: a, b, c must be all f32, all f16, or i8, i8, i32",
                   dtype_describe(a)->name, dtype_describe(b)->name, dtype_describe(c)->name);
    return TILE_ERR_UNSUPPORTED;
  }
  return TILE_OK;
}

static int64_t panel_bytes(const Job *job) {
  return job->problem.k * job->panel_width * dtype_describe(job->problem.args->b.dtype)->bytes;
}

static bool job_packs(const Job *job) {
  const Problem *problem = &job->problem;
  if (!problem->m || !problem->k || !problem->args->a.nnz) return false;
  return !problem->b.by_rows ||
         (problem->args->a.nnz >= MIN_PACKED_USES * problem->k && panel_bytes(job) <= MAX_PANEL_BYTES);
}

static tile_status job_measure(const tile_spmm_args *args, Job *job) {
  tile_status status = problem_check(args, &job->problem);
  if (status == TILE_OK) status = kernel_choose(&job->problem, &job->kernel);
  if (status != TILE_OK) return status;
  PlanCounts capacity = plan_capacity(&args->a);
  if (capacity.pieces > INT32_MAX) return argument_error("a has too many rows for a plan's 32-bit indices");

  int64_t n = job->problem.n, width = job->panel_width = kernels[job->kernel].panel_width;
  job->plan_bytes = plan_bytes(capacity);
  job->slab_width = n;
  if (job_packs(job)) {
    int64_t panels = lesser(n / width + (n % width != 0), (MAX_SLAB_BYTES - 1) / panel_bytes(job) + 1);
    job->packed_bytes = panels * panel_bytes(job);
    job->slab_width = panels * width;
  }
  if (__builtin_mul_overflow(capacity.partials * kernels[job->kernel].sum_bytes, job->slab_width,
                             &job->partial_bytes) ||
      __builtin_add_overflow(job->partial_bytes, job->packed_bytes, &job->bytes) ||
      __builtin_add_overflow(job->bytes, job->plan_bytes + 3 * CACHE_LINE, &job->bytes))
    return argument_error("the matrices are so large that the buffer's size overflows");
  return TILE_OK;
}

static void *align_up(void *start, size_t skipped, size_t alignment) {
  char *at = (char *)start + skipped;
  return at + -(uintptr_t)at % alignment;
}

static tile_status job_prepare(const tile_spmm_args *args, void *buffer, size_t bytes, Job *job) {
  tile_status status = job_measure(args, job);
  if (status != TILE_OK) return status;
  if (!buffer) return argument_error("the buffer is a null pointer");
  if (bytes < job->bytes)
    return argument_error("the buffer is too small: it has %zu bytes, and these arguments need %zu", bytes,
                          job->bytes);
  job->plan = align_up(buffer, 0, _Alignof(Plan));
  job->partials = align_up(job->plan, job->plan_bytes, CACHE_LINE);
  job->packed = align_up(job->partials, job->partial_bytes, CACHE_LINE);
  return TILE_OK;
}

// ---- Running

static bool b_needs_packing(const Job *job) {
  const Problem *problem = &job->problem;
  bool is_one_panel = problem->b.by_rows && problem->n == job->panel_width && problem->b.ld == problem->n &&
                      (uintptr_t)problem->args->b.values % CACHE_LINE == 0;
  return job->packed_bytes && !is_one_panel;
}

static size_t column_offset(Layout layout, tile_dtype dtype, int64_t column) {
  return column * (layout.by_rows ? 1 : layout.ld) * dtype_describe(dtype)->bytes;
}

static tile_status slab_pack(const Job *job, int64_t first, int64_t n) {
  const Problem *p = &job->problem;
  const void *b = (const char *)p->args->b.values + column_offset(p->b, p->args->b.dtype, first);
#define PACK_ARGUMENTS n, p->k, p->b.ld, p->b.by_rows, b, b, job->panel_width, job->packed
  switch (dtype_describe(p->args->b.dtype)->bytes) {
  case 1: return sparse_pack_8(PACK_ARGUMENTS);
  case 2: return sparse_pack_16(PACK_ARGUMENTS);
  default: return sparse_pack_32(PACK_ARGUMENTS);
  }
}

typedef struct Panels {
  int64_t width, skew, ld;
  const void *values;
} Panels;

typedef union Scalars {
  float f32[2];
  int32_t i32[2];
} Scalars;

static Scalars scalars_read(const tile_spmm_args *args) {
  Scalars scalars = args->c.dtype == TILE_I32 ? (Scalars){.i32 = {1, 0}} : (Scalars){.f32 = {1, 0}};
  if (args->alpha) memcpy(&scalars.i32[0], args->alpha, sizeof(int32_t));
  if (args->beta) memcpy(&scalars.i32[1], args->beta, sizeof(int32_t));
  return scalars;
}

static tile_status slab_multiply(const Job *job, int64_t first, int64_t n, Panels b) {
  const Problem *p = &job->problem;
  const tile_csr_matrix *a = &p->args->a;
  PlanCounts counts = job->plan->counts;
  PlanTables tables = plan_tables(job->plan);
  Scalars scalars = scalars_read(p->args);
  void *c = (char *)p->args->c.values + column_offset(p->c, p->args->c.dtype, first);
  // Stages serve the one kernel that waits for the second cache, and rows of B that lie together.
  bool is_staged = counts.stages > 1 && b.ld == job->panel_width;
#define PRODUCT_ARGUMENTS                                                                                    \
  p->m, n, p->k, a->nnz, a->columns, a->values, counts.bins, tables.bins, counts.pieces,                     \
      (void *)tables.pieces, counts.stages, tables.cuts, counts.splits, (void *)tables.splits,               \
      counts.partials, job->partials, b.width, b.skew, b.ld, b.values, (void *)&scalars, p->c.ld,            \
      p->c.by_rows, c, c
  switch (job->kernel) {
  case F32_WIDE: return (is_staged ? sparse_f32_staged : sparse_f32_wide)(PRODUCT_ARGUMENTS);
  case F32_NARROW: return sparse_f32_narrow(PRODUCT_ARGUMENTS);
  case F32_PRECISE: return sparse_f32_precise(PRODUCT_ARGUMENTS);
  case F16_WIDE: return sparse_f16_wide(PRODUCT_ARGUMENTS);
  case F16_NARROW: return sparse_f16_narrow(PRODUCT_ARGUMENTS);
  case F16_PRECISE: return sparse_f16_precise(PRODUCT_ARGUMENTS);
  case I8_WIDE: return sparse_i8_wide(PRODUCT_ARGUMENTS);
  default: return sparse_i8_narrow(PRODUCT_ARGUMENTS);
  }
}

// Threads take neighbouring iterations, so with whole panels each they multiply by what they packed
// themselves. The buffer's size leaves the threads out, since their number may change.
static int64_t slab_step(const Job *job) {
  int64_t share = (SHARE_BYTES - 1) / panel_bytes(job) + 1;
  return lesser(job->slab_width, share * tile_get_threads() * job->panel_width);
}

static tile_status job_run(const Job *job) {
  const Problem *p = &job->problem;
  if (!p->m || !p->n) return TILE_OK;
  if (!b_needs_packing(job)) // with no non-zeros, B may lie either way and is given as empty
    return slab_multiply(job, 0, p->n, (Panels){p->b.by_rows ? p->n : 0, 0, p->b.ld, p->args->b.values});

  Panels packed = {job->slab_width, (p->k - 1) * job->panel_width, job->panel_width, job->packed};
  tile_status status = TILE_OK;
  for (int64_t first = 0, step = slab_step(job); status == TILE_OK && first < p->n; first += step) {
    int64_t n = lesser(step, p->n - first);
    status = slab_pack(job, first, n);
    if (status == TILE_OK) status = slab_multiply(job, first, n, packed);
  }
  return status;
}

// ---- The interface

tile_status tile_spmm_buffer_size(const tile_spmm_args *args, size_t *bytes) {
  if (!bytes) return argument_error("bytes is a null pointer");
  Job job = {0};
  tile_status status = job_measure(args, &job);
  if (status == TILE_OK) *bytes = job.bytes;
  return status;
}

tile_status tile_spmm_preprocess(tile_spmm_args *args, void *buffer, size_t bytes) {
  Job job = {0};
  tile_status status = job_prepare(args, buffer, bytes, &job);
  if (status == TILE_OK) status = plan_make(job.plan, &args->a);
  if (status == TILE_OK) status = plan_seal(job.plan, &args->a);
  if (status == TILE_OK) args->plan = buffer;
  return status;
}

// Arguments with a plan may be given another buffer. If that has a plan too, it is used or refused, and
// never overwritten.
tile_status tile_spmm(const tile_spmm_args *args, void *buffer, size_t bytes) {
  Job job = {0};
  tile_status status = job_prepare(args, buffer, bytes, &job);
  if (status != TILE_OK) return status;
  bool has_plan = args->plan && (args->plan == buffer || plan_is_sealed(job.plan));
  status = has_plan ? plan_check(job.plan, &args->a) : plan_make(job.plan, &args->a);
  return status == TILE_OK ? job_run(&job) : status;
}
