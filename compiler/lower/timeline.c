#include "lower/timeline.h"

typedef ARRAY(int) Moments;

// Regions with equal keys may overlap.
typedef struct Memory {
  uintptr_t identity, rank;
} Memory;

// No argument overlaps a part of a packed block, and nor does another part.
static bool is_in_block(const Op *pointer) {
  return (pointer->code == OP_BITCAST ? pointer->operands[0] : pointer)->code == OP_OFFSET;
}

static Memory memory_of(Op *region) {
  const Op *root = region_root(region);
  if (root->code == OP_BUFFER && !is_in_block(root->operands[0]))
    return (Memory){(uintptr_t)root->type.element, (uintptr_t)root->type.rank};
  return (Memory){(uintptr_t)root, 0};
}

bool regions_may_overlap(Op *a, Op *b) {
  Memory first = memory_of(a);
  Memory second = memory_of(b);
  return first.identity == second.identity && first.rank == second.rank;
}

Op *op_written_region(const Op *op) {
  if (op->code == OP_STORE || op->code == OP_ATOMIC_ADD) return op->operands[0];
  return op_is_product(op) ? op->operands[ROLE_C] : NULL;
}

static int timeline_number(Arena *arena, Timeline *timeline, const Block *block, int now) {
  FOR_EACH_OP (op, block) {
    Op *written = op_written_region(op);
    if (written) {
      Memory memory = memory_of(written);
      void **slot = map_slot(arena, &timeline->writes, &memory, sizeof memory);
      if (!*slot) *slot = ARENA_NEW(arena, Moments);
      ARRAY_PUSH(arena, (Moments *)*slot, now);
    }
    timeline->moment[op->id] = now++;
    for (int i = 0; i < 2 && op->blocks[i]; i++) now = timeline_number(arena, timeline, op->blocks[i], now);
    timeline->end[op->id] = now;
  }
  return now;
}

Timeline timeline_new(Arena *arena, const Function *function) {
  Timeline timeline = {.moment = ARENA_ARRAY(arena, int, function->op_count),
                       .end = ARENA_ARRAY(arena, int, function->op_count)};
  timeline_number(arena, &timeline, function->body, 0);
  return timeline;
}

static bool moments_meet(const Moments *moments, int from, int to) {
  int low = 0;
  for (int high = moments->count; low < high;) {
    int middle = (low + high) / 2;
    if (moments->items[middle] < from)
      low = middle + 1;
    else
      high = middle;
  }
  return low < moments->count && moments->items[low] < to;
}

bool timeline_disturbs(const Timeline *timeline, Op *region, int from, int to) {
  for (; region->code == OP_VIEW; region = region->operands[0])
    for (int i = 1; i < region->operand_count; i++)
      if (region->operands[i]->type.kind == TYPE_REGION &&
          timeline_disturbs(timeline, region->operands[i], from, to))
        return true;
  Memory memory = memory_of(region);
  const Moments *writes = map_find(&timeline->writes, &memory, sizeof memory);
  return writes && moments_meet(writes, from, to);
}

Op *loop_between(const Op *definition, const Op *use) {
  Op *loop = NULL;
  for (const Block *block = use->parent; block != definition->parent; block = block->owner->parent)
    if (block->owner->code != OP_IF) loop = block->owner;
  return loop;
}
