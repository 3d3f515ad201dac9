#include "lower/vectorize/bias.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/fragment.h"
#include "lower/vectorize/small_product.h"

// The statement is `c = row`, `c = c + row`, or an `if` with those two as its sides.
struct Bias {
  const Op *statement;
  const Op *set, *add; // the stores; one may be null
  const Op *row;       // a local
};

static bool is_load_of(const Op *op, const Op *region) {
  return op->code == OP_LOAD && op->operands[0] == region;
}

// The local of one row that a tile repeats, or null.
static const Op *repeated_row(const Op *tile) {
  if (tile->code != OP_BROADCAST || tile->operands[0]->code != OP_LOAD) return NULL;
  const Op *row = tile->operands[0]->operands[0];
  bool is_row = row->code == OP_LOCAL && row->type.rank == 2 && row->type.extents[0] == 1 &&
                row->type.extents[1] == tile->type.extents[1];
  return is_row ? row : NULL;
}

static bool bias_take(Bias *bias, const Op *store, const Op *c) {
  if (!store || store->code != OP_STORE || store->operands[0] != c) return false;
  const Op *value = store->operands[1];
  bool adds = value->code == OP_ADD && is_load_of(value->operands[0], c);
  const Op *row = repeated_row(adds ? value->operands[1] : value);
  if (!row || row == c || (bias->row && bias->row != row)) return false;
  bias->row = row;
  *(adds ? &bias->add : &bias->set) = store;
  return true;
}

// A block's last operation, if all the others only compute what it stores.
static const Op *sole_statement(const Block *block) {
  FOR_EACH_OP (op, block)
    if (op != block->last && op->code != OP_LOAD && !(op_has(op, TRAIT_PURE) && op->code != OP_DISTRIBUTE))
      return NULL;
  return block->last;
}

// Null if something between the two looks at c.
static const Op *statement_before(const Op *gemm) {
  const Op *op = gemm->previous;
  for (; op && !op_has(op, TRAIT_EFFECT); op = op->previous)
    if (op->code == OP_LOAD && region_root(op->operands[0]) == gemm->operands[ROLE_C]) return NULL;
  return op;
}

static bool bias_find(Bias *bias, const Op *gemm) {
  const Op *c = gemm->operands[ROLE_C], *statement = bias->statement = statement_before(gemm);
  if (!statement || statement->code != OP_IF) return bias_take(bias, statement, c);
  return bias_take(bias, sole_statement(statement->blocks[0]), c) && bias->set &&
         bias_take(bias, sole_statement(statement->blocks[1]), c) && bias->add;
}

void bias_plan(Vectorizer *vectorizer, const Function *function) {
  FOR_EACH_NESTED_OP (gemm, function->body) {
    if (gemm->code != OP_GEMM || product_is_small(gemm) || !op_equals(gemm->operands[3], false)) continue;
    const Intrinsic *intrinsic = gemm->as.product->intrinsic;
    Bias bias = {0};
    if (fragment_can_clear(intrinsic) && gemm->operands[ROLE_C]->type.extents[1] % intrinsic->n == 0 &&
        bias_find(&bias, gemm))
      vectorizer->biases[gemm->id] = vectorizer->biases[bias.statement->id] =
          arena_copy(vectorizer->arena, &bias, sizeof bias);
  }
}

bool bias_is_deferred(const Vectorizer *vectorizer, const Op *statement) {
  const Bias *bias = vectorizer->biases[statement->id];
  return bias && bias->statement == statement;
}

BiasRow bias_apply(Vectorizer *vectorizer, const Op *gemm, Op *is_complete) {
  Builder *builder = vectorizer->builder;
  const Bias *bias = vectorizer->biases[gemm->id];
  if (!bias) return (BiasRow){0};
  Op *is_set = bias->set && bias->add ? vectorize_scalar(vectorizer, bias->statement->operands[0])
                                      : build_bool(builder, bias->set != NULL);
  for (Branch warps = branch_on(builder, is_complete); branch_next(&warps);) {
    if (warps.is_taken) continue;
    for (Branch side = branch_on(builder, is_set); branch_next(&side);) {
      const Op *store = side.is_taken ? bias->set : bias->add;
      if (store) vectorize_store(vectorizer, store->operands[0], store->operands[1]);
    }
  }
  return (BiasRow){vectorizer->storage[bias->row->id].pointer, is_complete,
                   both(builder, is_complete, is_set)};
}
