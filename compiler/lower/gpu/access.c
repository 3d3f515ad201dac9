// Leaves only the accesses that a GPU has. A thread moves a vector at once only if it is aligned and has no
// mask, and buffers promise no more than their element's alignment. So each vector access tests for that, and
// otherwise goes lane by lane. The host cannot touch the GPU's memory at all, and fetches the scalars that it
// needs.
#include "lower/gpu/access.h"

#include "lower/passes.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/fields.h"

enum { WIDEST_BYTES = 16 };

static const Op *pointer_root(const Op *pointer) {
  while (pointer->code == OP_OFFSET || pointer->code == OP_BITCAST) pointer = pointer->operands[0];
  return pointer;
}

Op *access_is_whole(Builder *builder, Op *pointer, Op *offset, Op *mask, int bytes) {
  Op *is_whole = build_bool(builder, true);
  if (pointer->code != OP_ALLOCATE ||
      !position_is_multiple(offset, int_max(bytes / element_bytes(pointer->type.element), 1))) {
    Op *address = build_pointer_bits(builder, build_offset(builder, pointer, offset));
    is_whole = build_with(builder, OP_EQ, build_with(builder, OP_AND, address, bytes - 1), 0);
  }
  for (int lane = 0; mask && lane < type_count(mask->type); lane++)
    is_whole = both(builder, is_whole, mask->type.rank ? build_extract(builder, mask, lane) : mask);
  return is_whole;
}

// An OP_READ or OP_WRITE, with its new operands.
typedef struct Transfer {
  const Op *old;
  Type type;
  Op *operands[4];
  Op *mask;
} Transfer;

static Op *transfer_by_lanes(Builder *builder, const Transfer *transfer) {
  const Op *old = transfer->old;
  int count = (int)type_count(transfer->type);
  Op **values = ARENA_ARRAY(&builder->context->arena, Op *, count);
  for (int lane = 0; lane < count; lane++) {
    Op *operands[4] = {transfer->operands[0]};
    for (int i = 1; i < old->operand_count; i++) {
      Op *whole = transfer->operands[i];
      operands[i] = whole->type.rank ? build_extract(builder, whole, lane) : plus(builder, whole, lane);
    }
    operands[1] = build_convert(builder, operands[1], &element_i64);
    values[lane] =
        build_op(builder, old->code, old->code == OP_READ ? type_scalar(old->type.element) : old->type,
                 old->operand_count, operands, old->as);
  }
  return old->code == OP_READ ? build_op(builder, OP_ASSEMBLE, old->type, count, values, PLAIN) : NULL;
}

static Op *transfer_at_once(Builder *builder, const Transfer *transfer) {
  const Op *old = transfer->old;
  Attribute as = old->as;
  as.access.is_aligned = true;
  return build_op(builder, old->code, old->type, old->code == OP_READ ? 2 : 3, transfer->operands, as);
}

static Op *transfer_vector(Builder *builder, const Transfer *transfer) {
  int64_t bytes = type_count(transfer->type) * element_bytes(transfer->type.element);
  if (transfer->old->operands[1]->type.rank || type_count(transfer->type) == 1 || !int_is_power_of_two(bytes))
    return transfer_by_lanes(builder, transfer);
  Op *is_whole = access_is_whole(builder, transfer->operands[0], transfer->operands[1], transfer->mask,
                                 (int)int_min(bytes, WIDEST_BYTES));
  if (op_equals(is_whole, true)) return transfer_at_once(builder, transfer);
  Op *result = transfer->old->code == OP_READ ? build_variable(builder, transfer->type) : NULL;
  for (Branch branch = branch_on(builder, is_whole); branch_next(&branch);) {
    Op *value = (branch.is_taken ? transfer_at_once : transfer_by_lanes)(builder, transfer);
    if (result) build_write(builder, result, NULL, value);
  }
  return result ? build_read(builder, transfer->type, result, NULL) : NULL;
}

static Op *transfer_to_host(Builder *builder, const Transfer *transfer) {
  if (!transfer->mask) return build_op(builder, OP_FETCH, transfer->type, 2, transfer->operands, PLAIN);
  Op *result = build_variable(builder, transfer->type);
  for (Branch branch = branch_on(builder, transfer->mask); branch_next(&branch);)
    build_write(builder, result, NULL,
                branch.is_taken ? build_op(builder, OP_FETCH, transfer->type, 2, transfer->operands, PLAIN)
                                : transfer->operands[3]);
  return build_read(builder, transfer->type, result, NULL);
}

static Op *access_op(Rewriter *rewriter, Op *op) {
  if ((op->code != OP_READ && op->code != OP_WRITE) || op->as.access.is_aligned)
    return rewrite_copy(rewriter, op);
  const Op *root = pointer_root(op->operands[0]);
  if (root->code == OP_ALLOCATE && root->as.allocation.small) return rewrite_copy(rewriter, op);
  Transfer transfer = {.old = op, .type = op->code == OP_READ ? op->type : op->operands[2]->type};
  transfer.operands[0] = rewrite_operand(rewriter, op, 0);
  transfer.operands[1] = rewrite_operand(rewriter, op, 1);
  for (int i = 2; i < op->operand_count; i++) transfer.operands[i] = rewrite_operand(rewriter, op, i);
  transfer.mask = transfer.operands[op->code == OP_READ ? 2 : 3];
  if (!block_parallel(op->parent)) return transfer_to_host(&rewriter->builder, &transfer);
  return transfer.type.rank ? transfer_vector(&rewriter->builder, &transfer) : rewrite_copy(rewriter, op);
}

const Function *pass_access(Lowering *lowering, const Function *function) {
  return function_rewrite(lowering->context, function, LEVEL_LOOP, access_op, NULL);
}
