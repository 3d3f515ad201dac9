// It always takes all of K and all columns. Only rows are skipped, since a single one is common.
#include "lower/vectorize/small_product.h"

#include "lower/register_block.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/fragment.h"
#include "lower/vectorize/packed.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/rows.h"

enum {
  MAX_INSTRUCTIONS = 256,
  MAX_KEPT_FRAGMENTS = 4,
  MAX_ACCUMULATORS = 16,
  PREFETCH_BYTES = 4096,
};

// Counted in instructions.
typedef struct Extents {
  int64_t rows, columns, depths;
} Extents;

typedef struct SmallProduct {
  Vectorizer *vectorizer;
  const Op *gemm;
  Extents extents;
  const Intrinsic *intrinsic;
  int64_t c_stride;
  Rows a_rows;  // if a is read by rows
  Op *computed; // where those rows are put, unless they are plainly loaded
  Op *clear;
} SmallProduct;

static Extents extents_of(const Op *gemm) {
  const Intrinsic *intrinsic = gemm->as.product->intrinsic;
  const int64_t *c = gemm->operands[ROLE_C]->type.extents;
  return (Extents){int_ceil_div(c[0], intrinsic->m), int_ceil_div(c[1], intrinsic->n),
                   int_ceil_div(gemm->operands[ROLE_B]->type.extents[0], intrinsic->k)};
}

bool product_is_small(const Op *op) {
  if (op->code != OP_GEMM) return false;
  for (int role = 0; role < ROLE_COUNT; role++)
    if (op->as.product->intrinsic->operands[role].load) return false;
  Extents extents = extents_of(op);
  int64_t accumulators = extents.rows * extents.columns;
  return accumulators <= MAX_ACCUMULATORS && accumulators * extents.depths <= MAX_INSTRUCTIONS;
}

static Op *row_evaluate(Site *site, const Op *tile, int64_t row, int64_t column) {
  Builder *builder = site->vectorizer->builder;
  Index position[] = {index_uniform(build_i64(builder, row)),
                      index_linear(builder, build_i64(builder, column))};
  return site_widen(site, site_evaluate(site, tile, position));
}

// The rows go through memory, from where a load can spread a fragment over the lanes for nothing.
static void compute_rows(const SmallProduct *self, int64_t first, int64_t end) {
  Builder *builder = self->vectorizer->builder;
  const Op *tile = self->gemm->operands[ROLE_A];
  int64_t depth = tile->type.extents[1];
  int64_t stride = self->extents.depths * self->intrinsic->k;
  int64_t lanes =
      int_max(self->vectorizer->lowering->target->vector_bytes / element_bytes(tile->type.element), 1);
  Site site = {.vectorizer = self->vectorizer, .width = (int)int_min(lanes, depth)};
  site_begin_probe(&site, depth);
  for (int64_t row = first; row < end; row++) row_evaluate(&site, tile, row, 0);
  Op *is_interior = both(builder, site.is_interior,
                         interval_covers(builder, site.interior, interval_whole(builder, depth)));
  for (Branch branch = branch_on(builder, is_interior); branch_next(&branch);) {
    site.checks = branch.is_taken ? CHECKS_PROVED : CHECKS_KEPT;
    for (int64_t row = first; row < end; row++) {
      for (int64_t column = 0; column < depth; column += lanes) {
        site.width = (int)int_min(lanes, depth - column);
        build_write(builder, self->computed, build_i64(builder, (row * stride) + column),
                    row_evaluate(&site, tile, row, column));
      }
    }
  }
  for (int64_t row = first; row < end && depth < stride; row++)
    build_write(builder, self->computed, build_i64(builder, (row * stride) + depth),
                build_constant(builder, type_vector(tile->type.element, stride - depth), 0));
}

static void place_rows(SmallProduct *self, Interval wanted) {
  Vectorizer *vectorizer = self->vectorizer;
  Builder *builder = vectorizer->builder;
  Op *tile = self->gemm->operands[ROLE_A];
  int64_t stride = self->extents.depths * self->intrinsic->k;
  Interval depth = interval_whole(builder, stride);
  if (tile->code == OP_LOAD) {
    self->a_rows = rows_find(vectorizer, self->gemm, wanted, depth);
    rows_place(vectorizer, &self->a_rows, wanted);
    return;
  }
  self->computed = build_op(builder, OP_ALLOCATE, type_pointer(tile->type.element),
                            OPERANDS(build_i64(builder, self->extents.rows * stride)),
                            ATTRIBUTE(allocation.small, tile->code == OP_CONSTANT));
  self->a_rows =
      (Rows){depth, self->computed, build_i64(builder, stride), .in_place = build_bool(builder, true)};
}

static Op *operand_fragment(const SmallProduct *self, Role role, int64_t row, int64_t column) {
  Vectorizer *vectorizer = self->vectorizer;
  Builder *builder = vectorizer->builder;
  const Op *tile = self->gemm->operands[role];
  Type type = fragment_type(self->intrinsic, role);
  if (role == ROLE_A && self->gemm->as.product->reads_rows)
    return build_read(builder, type, rows_address(vectorizer, &self->a_rows, build_i64(builder, row), 0),
                      build_i64(builder, column));
  int64_t offset = distribution_packed_offset(tile->as.distribution, (int64_t[]){row, column});
  const Storage *storage = &vectorizer->storage[tile->id];
  if (role == ROLE_B && storage->fragments) return storage->fragments[offset / type.extents[0]];
  return storage->pointer
             ? build_read(builder, type, storage->pointer, build_i64(builder, offset))
             : packed_evaluate(vectorizer, tile->operands[0], build_i64(builder, offset), type.extents[0]);
}

// A b of very few fragments is decoded once, for all the rows and for any product that follows.
static void keep_fragments(const SmallProduct *self) {
  Vectorizer *vectorizer = self->vectorizer;
  const Op *b = self->gemm->operands[ROLE_B];
  Storage *storage = &vectorizer->storage[b->id];
  int64_t lanes = fragment_type(self->intrinsic, ROLE_B).extents[0];
  int64_t count =
      distribution_extent(b->as.distribution, 0) * distribution_extent(b->as.distribution, 1) / lanes;
  if (storage->fragments && storage->fragments[0]->type.extents[0] == lanes &&
      block_contains(storage->fragment_scope, vectorizer->builder->block))
    return;
  storage->fragments = NULL;
  if (storage->pointer || count > MAX_KEPT_FRAGMENTS) return;
  storage->fragment_scope = vectorizer->builder->block;
  storage->fragments = ARENA_ARRAY(vectorizer->arena, Op *, count);
  for (int64_t i = 0; i < count; i++)
    storage->fragments[i] =
        packed_evaluate(vectorizer, b->operands[0], build_i64(vectorizer->builder, i * lanes), lanes);
}

static Op *sums_address(const SmallProduct *self, int64_t row, int64_t column) {
  Builder *builder = self->vectorizer->builder;
  const Intrinsic *intrinsic = self->intrinsic;
  return build_offset(builder, self->vectorizer->storage[self->gemm->operands[ROLE_C]->id].pointer,
                      build_i64(builder, (row * intrinsic->m * self->c_stride) + (column * intrinsic->n)));
}

// One register block, from instruction `top` and `left` on.
static void multiply_block(const SmallProduct *self, int64_t top, int64_t left, RegisterBlock block) {
  Builder *builder = self->vectorizer->builder;
  const Intrinsic *intrinsic = self->intrinsic;
  Op *zeros = build_constant(builder, fragment_type(intrinsic, ROLE_C), 0);
  Op *addresses[MAX_ACCUMULATORS] = {0};
  Op *sums[MAX_ACCUMULATORS] = {0};
  for (int i = 0; i < block.rows * block.columns; i++) {
    addresses[i] = sums_address(self, top + (i / block.columns), left + (i % block.columns));
    sums[i] = build_select(builder, self->clear, zeros,
                           fragment_read_sums(builder, intrinsic, addresses[i], self->c_stride));
  }
  for (int64_t depth = 0; depth < self->extents.depths * intrinsic->k; depth += intrinsic->k) {
    Op *b[MAX_ACCUMULATORS] = {0};
    for (int column = 0; column < block.columns; column++)
      b[column] = operand_fragment(self, ROLE_B, depth, (left + column) * intrinsic->n);
    for (int row = 0, i = 0; row < block.rows; row++) {
      Op *a = operand_fragment(self, ROLE_A, (top + row) * intrinsic->m, depth);
      for (int column = 0; column < block.columns; column++, i++)
        sums[i] = fragments_multiply(builder, intrinsic, a, b[column], sums[i]);
    }
  }
  for (int i = 0; i < block.rows * block.columns; i++)
    fragment_write_sums(builder, intrinsic, addresses[i], build_i64(builder, self->c_stride), sums[i]);
}

static void multiply_rows(const SmallProduct *self, int64_t first, int64_t end) {
  const Product *product = self->gemm->as.product;
  if (self->computed) compute_rows(self, first, end);
  for (int64_t top = first; top < end; top += product->warp_rows)
    for (int64_t left = 0; left < self->extents.columns; left += product->warp_columns)
      multiply_block(self, top, left,
                     (RegisterBlock){(int)int_min(product->warp_rows, end - top),
                                     (int)int_min(product->warp_columns, self->extents.columns - left)});
}

static void multiply_wanted_rows(const SmallProduct *self, Interval wanted) {
  Builder *builder = self->vectorizer->builder;
  int64_t height = self->intrinsic->m;
  for (int64_t row = 0; row < self->extents.rows; row++) {
    Op *is_wanted = both(builder, is_below(builder, wanted.lo, build_i64(builder, (row + 1) * height)),
                         is_below(builder, build_i64(builder, row * height), wanted.hi));
    for (Branch branch = branch_on(builder, is_wanted); branch_next(&branch);)
      if (branch.is_taken) multiply_rows(self, row, row + 1);
  }
}

// The block is read from front to back, so each slot fetches one as long as itself from further on.
static void prefetch_block(Vectorizer *vectorizer, const Op *packed) {
  Builder *builder = vectorizer->builder;
  int64_t stride = 0;
  if (!packed || !op_is_integer(packed->operands[1], &stride) ||
      vectorizer->storage[packed->id].is_prefetched)
    return;
  vectorizer->storage[packed->id].is_prefetched = true;
  Op *bytes = build_pointer_cast(builder, vectorize_scalar(vectorizer, packed->operands[0]), &element_u8);
  int64_t own = type_count(packed->type) * element_bytes(packed->type.element);
  for (int64_t at = 0; at < int_min(stride, own + CACHE_LINE_BYTES); at += CACHE_LINE_BYTES)
    build_prefetch(builder, bytes, build_i64(builder, PREFETCH_BYTES + at), 1);
}

void vectorize_small_product(Vectorizer *vectorizer, const Op *gemm) {
  Builder *builder = vectorizer->builder;
  const Product *product = gemm->as.product;
  const Op *c = gemm->operands[ROLE_C];
  SmallProduct self = {vectorizer, gemm, extents_of(gemm), product->intrinsic,
                       .clear = vectorize_scalar(vectorizer, gemm->operands[3])};
  op_is_integer(vectorizer->storage[c->id].strides[0], &self.c_stride);
  Interval wanted = vectorizer->storage[c->id].wanted.axes[0];
  if (product->reads_rows) place_rows(&self, wanted);
  for (int role = ROLE_A; role <= ROLE_B; role++)
    prefetch_block(vectorizer, packed_source(gemm->operands[role]));
  keep_fragments(&self);
  Op *wants_all = interval_covers(builder, wanted, interval_whole(builder, c->type.extents[0]));
  for (Branch branch = branch_on(builder, wants_all); branch_next(&branch);) {
    if (branch.is_taken)
      multiply_rows(&self, 0, self.extents.rows);
    else
      multiply_wanted_rows(&self, wanted);
  }
}
