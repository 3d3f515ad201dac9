#include "lower/indirect.h"
enum {
  MAX_DEPTH = 12,        // of the arithmetic between a list's element and an address
  ITERATIONS_AHEAD = 24, // covers the latency of memory and of a page walk
};

// ---- Addresses

static bool comes_from_a_read(const Op *loop, const Op *value, int depth) {
  if (loop_leaves_alone(loop, value) || depth == MAX_DEPTH) return false;
  for (int i = 0; value->code != OP_READ && i < value->operand_count; i++)
    if (comes_from_a_read(loop, value->operands[i], depth + 1)) return true;
  return value->code == OP_READ;
}

bool read_is_indirect(const Op *loop, const Op *op) {
  return op->code == OP_READ && op->operand_count == 2 && op->type.rank &&
         loop_leaves_alone(loop, op->operands[0]) && op->operands[0]->code != OP_ALLOCATE &&
         type_equal(op->operands[1]->type, type_scalar(&element_i64)) &&
         comes_from_a_read(loop, op->operands[1], 0);
}

typedef enum { TERM_CONSTANT, TERM_INVARIANT, TERM_VARYING } TermKind;

// The sum of an offset's terms of one kind.
static Op *terms_sum(Rewriter *rewriter, const Op *loop, const Op *offset, TermKind kind, int depth) {
  if (offset->code == OP_ADD && depth < MAX_DEPTH) {
    Op *left = terms_sum(rewriter, loop, offset->operands[0], kind, depth + 1);
    return build_binary(&rewriter->builder, OP_ADD, left,
                        terms_sum(rewriter, loop, offset->operands[1], kind, depth + 1));
  }
  TermKind own = offset->code == OP_CONSTANT       ? TERM_CONSTANT
                 : loop_leaves_alone(loop, offset) ? TERM_INVARIANT
                                                   : TERM_VARYING;
  return own == kind ? rewrite_value(rewriter, offset) : build_i64(&rewriter->builder, 0);
}

static Op *pointer_advance(Rewriter *rewriter, const Op *loop, const Op *read, Op *pointer, TermKind kind) {
  return build_op(&rewriter->builder, OP_OFFSET, pointer->type,
                  OPERANDS(pointer, terms_sum(rewriter, loop, read->operands[1], kind, 0)),
                  ATTRIBUTE(is_pinned, true));
}

Op *indirect_first_row(Rewriter *rewriter, const Op *loop, const Op *read) {
  return pointer_advance(rewriter, loop, read, rewrite_operand(rewriter, read, 0), TERM_INVARIANT);
}

Op *indirect_read_copy(Rewriter *rewriter, const Op *loop, const Op *read) {
  Op *row = pointer_advance(rewriter, loop, read, indirect_first_row(rewriter, loop, read), TERM_VARYING);
  return build_read(&rewriter->builder, read->type, row,
                    terms_sum(rewriter, loop, read->operands[1], TERM_CONSTANT, 0));
}

// ---- Prefetching

// The user's own scalar reads are masked by their exact bounds, and so are safe at any position.
static bool can_look_ahead(const Op *loop, const Op *value, int depth) {
  if (value == loop_variable(loop) || loop_leaves_alone(loop, value)) return true;
  bool is_guarded = value->code == OP_READ && value->operand_count > 2 && value->parent == loop->blocks[0];
  if (depth == MAX_DEPTH || value->type.rank || !(is_guarded || op_has(value, TRAIT_PURE))) return false;
  for (int i = 0; i < value->operand_count; i++)
    if (!can_look_ahead(loop, value->operands[i], depth + 1)) return false;
  return true;
}

static Op *value_ahead(Rewriter *rewriter, const Op *loop, const Op *value) {
  Builder *builder = &rewriter->builder;
  if (loop_leaves_alone(loop, value)) return rewrite_value(rewriter, value);
  if (value == loop_variable(loop))
    return build_binary(builder, OP_ADD, rewrite_value(rewriter, value),
                        build_i64(builder, ITERATIONS_AHEAD));
  Op *operands[4] = {0};
  for (int i = 0; i < value->operand_count; i++)
    operands[i] = value_ahead(rewriter, loop, value->operands[i]);
  return build_op(builder, value->code, value->type, value->operand_count, operands, value->as);
}

static const Op *first_indirect_read(const Op *loop, const Op *shortcut) {
  FOR_EACH_OP (op, shortcut->blocks[0])
    if (read_is_indirect(loop, op)) return op;
  return NULL;
}

int64_t indirect_row_bytes(const Op *loop, const Op *shortcut) {
  const Op *first = first_indirect_read(loop, shortcut);
  bool is_users_loop = !loop->as.cannot_wrap && op_equals(loop->operands[2], 1);
  if (!first || !is_users_loop || !can_look_ahead(loop, first->operands[1], 0)) return 0;
  int64_t bytes = 0;
  FOR_EACH_OP (op, shortcut->blocks[0])
    if (read_is_indirect(loop, op) && op->operands[0] == first->operands[0])
      bytes += type_count(op->type) * element_bytes(op->type.element);
  return bytes;
}

// The first line starts the page walk. Asking for the others too takes buffers that loads need.
void indirect_prefetch(Rewriter *rewriter, const Op *loop, const Op *shortcut) {
  const Op *first = first_indirect_read(loop, shortcut);
  Op *ahead = value_ahead(rewriter, loop, first->operands[1]);
  build_prefetch(&rewriter->builder, rewrite_operand(rewriter, first, 0), ahead, 2);
}
