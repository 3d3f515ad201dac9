// Lays out frames. An allocation lives from its declaration to the last use of any pointer derived
// from it, and a use in a loop that was entered since lasts as long as that loop. Allocations are
// placed in the order of their declarations, each in the first gap between those that still live.
#include "lower/frame.h"

#include "support/integers.h"

#include <stdlib.h>
#include <string.h>

// Gaps are sought only among this many allocations at the top of a frame, which keeps the time linear.
enum { SEARCH_DEPTH = 64 };

// Operations are numbered in the order of the text. These tables are indexed by their ids.
typedef struct Lives {
  int *position;
  int *end;      // the position of the last operation within one
  int *last_use; // of a pointer
} Lives;

typedef struct Slot {
  const Op *allocation;
  int64_t bytes, offset;
} Slot;

typedef ARRAY(Slot) SlotList;

static int number_block(Lives *lives, const Block *block, int position) {
  FOR_EACH_OP (op, block) {
    lives->position[op->id] = ++position;
    for (int i = 0; i < 2 && op->blocks[i]; i++) position = number_block(lives, op->blocks[i], position);
    lives->end[op->id] = position;
  }
  return position;
}

// How long `user` needs `pointer`.
static int use_end(const Lives *lives, const Op *user, const Op *pointer) {
  int end = lives->position[user->id];
  for (const Block *block = user->parent; block != pointer->parent; block = block->owner->parent)
    if (block->owner->code != OP_IF) end = lives->end[block->owner->id];
  return (int)int_max(end, lives->last_use[user->id]);
}

// Backwards, so that a derived pointer's life is known before it is added to its origin's.
static void find_last_uses(Lives *lives, const Block *block) {
  FOR_EACH_OP_BACKWARD (op, block) {
    for (int i = 0; i < 2 && op->blocks[i]; i++) find_last_uses(lives, op->blocks[i]);
    for (int i = 0; i < op->operand_count; i++) {
      const Op *pointer = op->operands[i];
      if (pointer->type.kind != TYPE_POINTER) continue;
      lives->last_use[pointer->id] = (int)int_max(lives->last_use[pointer->id], use_end(lives, op, pointer));
    }
  }
}

// The allocations of a fixed size that stay in the block's own function.
static void collect_slots(Arena *arena, const Block *block, SlotList *slots) {
  FOR_EACH_OP (op, block) {
    int64_t count = 0;
    if (op->code == OP_ALLOCATE && !allocation_is_scratch(op) && op_is_integer(op->operands[0], &count))
      ARRAY_PUSH(arena, slots, (Slot){.allocation = op, .bytes = count * element_bytes(op->type.element)});
    for (int i = 0; i < 2 && op->blocks[i] && op->code != OP_PARALLEL; i++)
      collect_slots(arena, op->blocks[i], slots);
  }
}

static int compare_sizes(const void *left, const void *right) {
  const Slot *a = left;
  const Slot *b = right;
  if (a->bytes != b->bytes) return a->bytes < b->bytes ? -1 : 1;
  return a->allocation->id - b->allocation->id;
}

// The smallest go first, because they are the likeliest to end up in registers.
static void fill_stack(Arena *arena, SlotList slots, int64_t room, int64_t *offsets) {
  Slot *sorted = arena_copy(arena, slots.items, (size_t)slots.count * sizeof(Slot));
  qsort(sorted, (size_t)slots.count, sizeof(Slot), compare_sizes);
  for (int i = 0; i < slots.count && sorted[i].bytes <= room; i++) {
    if (!sorted[i].allocation->as.allocation.small) continue;
    offsets[sorted[i].allocation->id] = FRAME_ON_STACK;
    room -= sorted[i].bytes;
  }
}

static int64_t slot_end(Slot slot) {
  return slot.offset + int_round_up(slot.bytes, FRAME_ALIGNMENT);
}

// Adds a slot to `live`, which is in the order of offsets and has room for it.
static Slot place_slot(const Lives *lives, SlotList *live, Slot slot) {
  int first = (int)int_max(0, live->count - SEARCH_DEPTH);
  int kept = first;
  for (int i = first; i < live->count; i++)
    if (live->items[i].allocation->as.allocation.lasting ||
        lives->last_use[live->items[i].allocation->id] >= lives->position[slot.allocation->id])
      live->items[kept++] = live->items[i];

  int at = first;
  slot.offset = at ? slot_end(live->items[at - 1]) : 0;
  for (; at < kept && slot_end(slot) > live->items[at].offset; at++) slot.offset = slot_end(live->items[at]);
  memmove(live->items + at + 1, live->items + at, (size_t)(kept - at) * sizeof(Slot));
  live->items[at] = slot;
  live->count = kept + 1;
  return slot;
}

// Returns the size of the frame.
static int64_t lay_out(Arena *arena, const Lives *lives, const Block *body, int64_t stack_bytes,
                       int64_t *offsets) {
  SlotList slots = {0};
  collect_slots(arena, body, &slots);
  fill_stack(arena, slots, stack_bytes, offsets);
  SlotList live = {.items = ARENA_ARRAY(arena, Slot, slots.count), .capacity = slots.count};
  int64_t bytes = 0;
  for (int i = 0; i < slots.count; i++) {
    int64_t *offset = &offsets[slots.items[i].allocation->id];
    if (*offset == FRAME_ON_STACK) continue;
    Slot placed = place_slot(lives, &live, slots.items[i]);
    *offset = placed.offset;
    bytes = int_max(bytes, slot_end(placed));
  }
  return bytes;
}

FrameLayout frame_layout(Arena *arena, const Function *kernel, int64_t stack_bytes) {
  int count = kernel->op_count;
  Lives lives = {ARENA_ARRAY(arena, int, count), ARENA_ARRAY(arena, int, count),
                 ARENA_ARRAY(arena, int, count)};
  number_block(&lives, kernel->body, 0);
  find_last_uses(&lives, kernel->body);

  FrameLayout layout = {.offsets = ARENA_ARRAY(arena, int64_t, count)};
  layout.bytes = lay_out(arena, &lives, kernel->body, stack_bytes, layout.offsets);
  FOR_EACH_NESTED_OP (op, kernel->body)
    if (op->code == OP_PARALLEL)
      layout.task_bytes =
          int_max(layout.task_bytes, lay_out(arena, &lives, op->blocks[0], stack_bytes, layout.offsets));
  return layout;
}
