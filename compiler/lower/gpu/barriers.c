// Barriers stand between statements, where all threads are together. One is needed before a statement that
// reads what may have been written since the last, or writes what may have been read or written.
//
// All of shared memory counts as one place, because tiles whose lives do not overlap take turns in it. So
// does global memory, apart from the buffers that the block never writes.
#include "lower/gpu/threader.h"

enum { WRITES_SHIFT = 2 }; // from a read's bit to the write's

bool region_is_shared(const Threader *threader, const Op *region) {
  const Op *root = region_root((Op *)region);
  return root->code == OP_LOCAL && block_contains(threader->parallel->blocks[0], root->parent);
}

static Touches memory_of(const Threader *threader, const Op *root) {
  if (local_is_in_registers(root)) return 0;
  if (region_is_shared(threader, root)) return READS_SHARED;
  const Timeline *timeline = &threader->timeline;
  int id = threader->parallel->id;
  return timeline_disturbs(timeline, (Op *)root, timeline->moment[id], timeline->end[id]) ? READS_GLOBAL : 0;
}

static Touches touches_from_operand(const Threader *threader, const Op *op, int first) {
  Touches touches = 0;
  for (int i = first; i < op->operand_count; i++)
    if (op->operands[i]->type.kind == TYPE_REGION || type_is_tile(op->operands[i]->type))
      touches |= touches_of_reading(threader, op->operands[i]);
  return touches;
}

Touches touches_of_reading(const Threader *threader, const Op *op) {
  if (op->type.kind == TYPE_REGION && op->code != OP_VIEW) return memory_of(threader, op);
  return touches_from_operand(threader, op, 0);
}

Touches touches_of_writing(const Threader *threader, const Op *region) {
  Touches touches = 0;
  for (; region->code == OP_VIEW; region = region->operands[0])
    touches |= touches_from_operand(threader, region, 1);
  return touches | memory_of(threader, region) << WRITES_SHIFT;
}

Touches touches_within(const Threader *threader, const Block *block) {
  Touches touches = 0;
  FOR_EACH_NESTED_OP (op, block) {
    const Op *written = op_written_region(op);
    if (written) touches |= touches_of_writing(threader, written);
    if (written || (op->type.kind == TYPE_VALUE && !op->type.rank))
      touches |= touches_from_operand(threader, op, written && !op_is_product(op));
    if (op_is_product(op) || (op->code == OP_REDUCE && threader->warps > 1))
      touches |= READS_SHARED | WRITES_SHARED;
  }
  return touches;
}

void threader_barrier(Threader *threader) {
  build_op(threader->builder, OP_BARRIER, (Type){0}, 0, NULL, PLAIN);
  threader->pending = 0;
}

void threader_touch(Threader *threader, Touches touches) {
  Touches written = threader->pending >> WRITES_SHIFT, writes = touches >> WRITES_SHIFT;
  if ((written & (touches | writes)) || (threader->pending & writes)) threader_barrier(threader);
  threader->pending |= touches;
}
