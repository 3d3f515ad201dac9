#include "sparse/plan.h"

#include "kernels.h"

enum {
  MAX_PIECE_LENGTH = 1024,
  BIN_WORK = 2048,    // in non-zeros; enough to hide the cost of claiming a bin
  PIECE_OVERHEAD = 6, // what starting and storing a piece costs, in non-zeros
  SORTED_ROWS = 256,
  LENGTH_CLASSES = 32,       // longer rows gain little from a predictable end, and keep their order
  MAX_SORTED_COLUMNS = 8192, // beyond this B is seldom in the cache, and prefetching needs rows in order
  STAGE_COLUMNS = 192,       // 48 KiB of a wide panel
  MAX_STAGE_COLUMNS = 320,   // beyond this, too little of a stage stays in the cache
  MIN_STAGES = 3,            // a smaller B is often in the cache as it is
  MIN_STAGE_LENGTH = 24,     // in non-zeros, to repay setting a row's sums aside
  MAX_STAGED_PIECES = 64,    // in a bin; kernels.tile has room for so many
};

static const uint64_t plan_tag = 0x326d6d70736c6974; // "tilspmm2"

static int64_t stage_count(const tile_csr_matrix *a) {
  int64_t wanted = (a->cols - 1) / STAGE_COLUMNS + 1,
          repaid = a->rows ? a->nnz / a->rows / MIN_STAGE_LENGTH : 0;
  int64_t stages = wanted < repaid ? wanted : repaid;
  return stages >= MIN_STAGES && a->cols <= stages * MAX_STAGE_COLUMNS ? stages : 1;
}

PlanCounts plan_capacity(const tile_csr_matrix *a) {
  int64_t cuts = a->nnz / MAX_PIECE_LENGTH, pieces = a->rows + cuts;
  int64_t stages = stage_count(a), bins = (a->nnz + pieces * PIECE_OVERHEAD) / BIN_WORK + 1;
  if (stages > 1) bins += pieces / MAX_STAGED_PIECES;
  return (PlanCounts){bins, pieces, cuts, 2 * cuts, stages};
}

static int64_t cut_count(PlanCounts counts) {
  return counts.stages > 1 ? counts.pieces * (counts.stages + 1) : 0;
}

size_t plan_bytes(PlanCounts counts) {
  return sizeof(Plan) + counts.pieces * sizeof(Piece) + counts.splits * sizeof(Split) +
         (cut_count(counts) + counts.bins + 1) * sizeof(int32_t);
}

PlanTables plan_tables(Plan *plan) {
  Piece *pieces = (Piece *)plan->tables;
  Split *splits = (Split *)(pieces + plan->counts.pieces);
  int32_t *cuts = (int32_t *)(splits + plan->counts.splits);
  return (PlanTables){pieces, splits, cuts, cuts + cut_count(plan->counts)};
}

// ---- Checking a pattern

typedef struct Survey {
  uint32_t hash;
  uint32_t strays; // not zero if some word is outside [0, limit)
} Survey;

static tile_status words_survey(const void *words, int64_t count, Survey *survey, int64_t limit) {
  uint32_t totals[2] = {0};
  tile_status status = sparse_survey(count, words, (uint32_t)limit, totals);
  *survey = (Survey){totals[0], totals[1]};
  return status;
}

static tile_status offsets_check(const tile_csr_matrix *a) {
  if (!a->offsets) return TILE_OK;
  if (a->offsets[0] != 0) return argument_error("a.offsets[0] is %d, but offsets start at 0", a->offsets[0]);
  for (int64_t row = 0; row < a->rows; row++)
    if (a->offsets[row + 1] < a->offsets[row])
      return argument_error("a.offsets go backwards in row %" PRId64 ", from %d to %d", row, a->offsets[row],
                            a->offsets[row + 1]);
  if (a->offsets[a->rows] != a->nnz)
    return argument_error("a.offsets end at %d, but a.nnz is %" PRId64, a->offsets[a->rows], a->nnz);
  return TILE_OK;
}

static tile_status columns_check(const tile_csr_matrix *a, uint32_t *hash) {
  Survey survey;
  tile_status status = words_survey(a->columns, a->nnz, &survey, a->cols);
  *hash = survey.hash;
  for (int64_t p = 0; survey.strays && p < a->nnz; p++)
    if (a->columns[p] < 0 || a->columns[p] >= a->cols)
      return argument_error("a.columns[%" PRId64 "] is %d, which is out of range for %" PRId64 " columns", p,
                            a->columns[p], a->cols);
  return status;
}

// ---- Planning

static int32_t row_length(const tile_csr_matrix *a, int64_t row) {
  return a->offsets[row + 1] - a->offsets[row];
}

static int64_t row_piece_count(const tile_csr_matrix *a, int64_t row) {
  return (row_length(a, row) - 1) / MAX_PIECE_LENGTH + 1;
}

static bool row_is_split(const tile_csr_matrix *a, int64_t row) {
  return row_length(a, row) > MAX_PIECE_LENGTH;
}

static PlanCounts pieces_count(const tile_csr_matrix *a) {
  PlanCounts counts = {.stages = stage_count(a)};
  for (int64_t row = 0; row < a->rows; row++) {
    if (!row_is_split(a, row)) continue;
    counts.splits++;
    counts.partials += row_piece_count(a, row);
  }
  counts.pieces = a->rows - counts.splits + counts.partials;
  return counts;
}

// Partial sum i comes from piece i. These are the longest pieces, and so are best begun first.
static void long_rows_split(const tile_csr_matrix *a, PlanTables tables) {
  int32_t partial = 0;
  for (int32_t row = 0; row < a->rows; row++) {
    if (!row_is_split(a, row)) continue;
    int64_t count = row_piece_count(a, row), begin = a->offsets[row], length = row_length(a, row);
    *tables.splits++ = (Split){row, partial, partial + count};
    for (int64_t i = 0; i < count; i++, partial++)
      tables.pieces[partial] =
          (Piece){~partial, begin + length * i / count, begin + length * (i + 1) / count};
  }
}

static int row_class(const tile_csr_matrix *a, int64_t row) {
  bool is_sorted = a->cols <= MAX_SORTED_COLUMNS && row_length(a, row) < LENGTH_CLASSES;
  return is_sorted ? LENGTH_CLASSES - 1 - row_length(a, row) : 0;
}

// A counting sort, longest first, of the whole rows in [begin, end). Returns the end of their pieces.
static Piece *rows_sort(const tile_csr_matrix *a, int64_t begin, int64_t end, Piece *pieces) {
  int starts[LENGTH_CLASSES + 1] = {0};
  for (int64_t row = begin; row < end; row++) starts[row_class(a, row) + 1] += !row_is_split(a, row);
  for (int i = 0; i < LENGTH_CLASSES; i++) starts[i + 1] += starts[i];
  for (int64_t row = begin; row < end; row++)
    if (!row_is_split(a, row))
      pieces[starts[row_class(a, row)]++] = (Piece){row, a->offsets[row], a->offsets[row + 1]};
  return pieces + starts[LENGTH_CLASSES];
}

// The first non-zero of [begin, end) that is not left of `column`. It has no branch that is hard to predict.
static int32_t column_find(const int32_t *columns, int32_t begin, int32_t end, int64_t column) {
  int32_t length = end - begin;
  for (; length > 1; length -= length / 2) begin += columns[begin + length / 2] < column ? length / 2 : 0;
  return begin + (length && columns[begin] < column);
}

static void pieces_cut(const tile_csr_matrix *a, PlanTables tables, PlanCounts counts) {
  int64_t width = (a->cols - 1) / counts.stages + 1;
  for (int64_t i = 0; i < counts.pieces; i++) {
    Piece piece = tables.pieces[i];
    int32_t cut = tables.cuts[i] = piece.begin;
    for (int64_t stage = 1; stage <= counts.stages; stage++)
      cut = tables.cuts[stage * counts.pieces + i] =
          stage < counts.stages ? column_find(a->columns, cut, piece.end, stage * width) : piece.end;
  }
}

// Each stage of a bin has a bin's work, which uses each of its rows of B about ten times.
static int64_t bins_deal(PlanTables tables, PlanCounts counts) {
  int64_t count = 0, work = 0, bin_work = BIN_WORK * counts.stages;
  tables.bins[0] = 0;
  for (int32_t i = 0; i < counts.pieces; i++) {
    work += tables.pieces[i].end - tables.pieces[i].begin + PIECE_OVERHEAD;
    bool is_full = counts.stages > 1 && i + 1 - tables.bins[count] == MAX_STAGED_PIECES;
    if (work < bin_work && !is_full && i + 1 < counts.pieces) continue;
    tables.bins[++count] = i + 1;
    work = work < bin_work ? 0 : work - bin_work;
  }
  return count;
}

tile_status plan_make(Plan *plan, const tile_csr_matrix *a) {
  uint32_t columns_hash = 0;
  tile_status status = offsets_check(a);
  if (status == TILE_OK) status = columns_check(a, &columns_hash);
  if (status != TILE_OK) return status;

  *plan = (Plan){.rows = a->rows,
                 .cols = a->cols,
                 .nnz = a->nnz,
                 .columns_hash = columns_hash,
                 .counts = pieces_count(a)};
  PlanTables tables = plan_tables(plan);
  long_rows_split(a, tables);
  Piece *next = tables.pieces + plan->counts.partials;
  for (int64_t row = 0; row < a->rows; row += SORTED_ROWS)
    next = rows_sort(a, row, a->rows - row < SORTED_ROWS ? a->rows : row + SORTED_ROWS, next);
  if (plan->counts.stages > 1) pieces_cut(a, tables, plan->counts);
  plan->counts.bins = bins_deal(tables, plan->counts);
  return TILE_OK;
}

// ---- Recognising a plan

static tile_status plan_hash(const Plan *plan, const tile_csr_matrix *a, uint32_t *offsets_hash,
                             uint32_t *own_hash) {
  Survey offsets = {0}, own = {0};
  size_t own_bytes = plan_bytes(plan->counts) - offsetof(Plan, counts);
  tile_status status = words_survey(a->offsets, a->rows ? a->rows + 1 : 0, &offsets, 0);
  if (status == TILE_OK) status = words_survey(&plan->counts, own_bytes / sizeof(int32_t), &own, 0);
  *offsets_hash = offsets.hash;
  *own_hash = own.hash;
  return status;
}

tile_status plan_seal(Plan *plan, const tile_csr_matrix *a) {
  tile_status status = plan_hash(plan, a, &plan->offsets_hash, &plan->own_hash);
  if (status == TILE_OK) plan->tag = plan_tag;
  return status;
}

bool plan_is_sealed(const Plan *plan) {
  return plan->tag == plan_tag;
}

static bool counts_fit(PlanCounts counts, PlanCounts capacity) {
  return (uint64_t)counts.bins <= (uint64_t)capacity.bins &&
         (uint64_t)counts.pieces <= (uint64_t)capacity.pieces &&
         (uint64_t)counts.splits <= (uint64_t)capacity.splits &&
         (uint64_t)counts.partials <= (uint64_t)capacity.partials && counts.stages == capacity.stages;
}

tile_status plan_check(const Plan *plan, const tile_csr_matrix *a) {
  static const char remedy[] = "call tile_spmm_preprocess again";
  if (!plan_is_sealed(plan)) return argument_error("the buffer no longer holds a plan; %s", remedy);
  if (plan->rows != a->rows || plan->cols != a->cols || plan->nnz != a->nnz)
    return argument_error("the plan is for another matrix, of %" PRId64 " x %" PRId64 " with %" PRId64
                          " non-zeros; %s",
                          plan->rows, plan->cols, plan->nnz, remedy);
  if (!counts_fit(plan->counts, plan_capacity(a))) return argument_error("the plan is damaged; %s", remedy);

  uint32_t columns_hash = 0, offsets_hash = 0, own_hash = 0;
  tile_status status = columns_check(a, &columns_hash);
  if (status == TILE_OK) status = plan_hash(plan, a, &offsets_hash, &own_hash);
  if (status == TILE_OK && offsets_hash != plan->offsets_hash) status = offsets_check(a);
  if (status != TILE_OK) return status;
  if (offsets_hash != plan->offsets_hash || columns_hash != plan->columns_hash)
    return argument_error("the plan is stale or another matrix's: it was made for other %s; %s",
                          offsets_hash != plan->offsets_hash ? "offsets" : "columns", remedy);
  return own_hash == plan->own_hash ? TILE_OK : argument_error("the plan is damaged; %s", remedy);
}
