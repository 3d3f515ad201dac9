// Finds accesses whose order hardware does not promise. Between two barriers, a byte that one thread of a
// block writes may be touched by no other, not even in the same warp, unless all their accesses are atomic or
// are writes that may collide. Each byte remembers its latest readers and writers, so the finding does not
// depend on the order in which the threads were simulated. Races between blocks are the kernel's own, and are
// not looked for.
#include "interp/machine.h"

#include <inttypes.h>
#include <string.h>

typedef struct Visit {
  uint32_t epoch;
  int16_t thread; // or SEVERAL_THREADS
  bool may_collide;
  bool is_unfinished; // an asynchronous copy
} Visit;

struct Shadow {
  Visit read, write;
};

// Null for memory that cannot be raced for.
static Shadow *shadow_at(Machine *machine, Pointer pointer) {
  Storage *storage = (Storage *)pointer.storage;
  if (storage->is_private || storage->is_read_only) return NULL;
  if (storage->shadow_size < storage->size) {
    storage->shadow = ARENA_ARRAY(&machine->arena, Shadow, storage->size);
    storage->shadow_size = storage->size;
  }
  return storage->shadow + pointer.offset;
}

static bool is_by_another(const Machine *machine, Visit visit) {
  return visit.epoch == machine->epoch &&
         (visit.thread != machine->thread || visit.thread == SEVERAL_THREADS);
}

static const char *visit_add(const Machine *machine, Shadow *shadow, bool writes, bool may_collide) {
  if (shadow->write.is_unfinished) return "a copy to it has not been awaited";
  if (is_by_another(machine, shadow->write) && !(may_collide && shadow->write.may_collide))
    return "another thread has written it since the last barrier";
  if (writes && is_by_another(machine, shadow->read))
    return "another thread has read it since the last barrier";
  Visit *visit = writes ? &shadow->write : &shadow->read;
  may_collide &= visit->epoch != machine->epoch || visit->may_collide;
  *visit =
      (Visit){machine->epoch, (int16_t)(is_by_another(machine, *visit) ? SEVERAL_THREADS : machine->thread),
              .may_collide = may_collide};
  return NULL;
}

void race_check(Machine *machine, const Op *op, Pointer pointer, size_t bytes, bool writes) {
  Shadow *shadow = shadow_at(machine, pointer);
  // Swapping a byte is how one of the narrow elements in it is written, while others may be read.
  if (!shadow || (op->code == OP_COMPARE_SWAP && bytes == 1)) return;
  bool may_collide = op->code == OP_COMPARE_SWAP || op->code == OP_ATOMIC_WRITE_SUM ||
                     (op->code == OP_WRITE && op->as.access.may_collide);
  // Neighbouring bytes have mostly had the same visits, and then fare alike.
  Shadow before = {0};
  for (size_t i = 0; i < bytes; i++) {
    if (i && memcmp(&shadow[i], &before, sizeof before) == 0) {
      shadow[i] = shadow[i - 1];
      continue;
    }
    before = shadow[i];
    const char *hazard = visit_add(machine, &shadow[i], writes, may_collide);
    if (hazard)
      machine_fault(machine, op, "a race for byte %" PRIu64 " of %s: %s", pointer.offset + i,
                    pointer.storage->name, hazard);
  }
}

static void mark_unfinished(Machine *machine, Pointer pointer, size_t bytes, bool is_unfinished) {
  Shadow *shadow = shadow_at(machine, pointer);
  for (size_t i = 0; shadow && i < bytes; i++) shadow[i].write.is_unfinished = is_unfinished;
}

void race_begin_copy(Machine *machine, const Op *op, Pointer pointer, size_t bytes) {
  race_check(machine, op, pointer, bytes, true);
  mark_unfinished(machine, pointer, bytes, true);
}

// The write may have been made only now, so other threads still need a barrier to see it.
void race_end_copy(Machine *machine, const Op *op, Pointer pointer, size_t bytes) {
  mark_unfinished(machine, pointer, bytes, false);
  race_check(machine, op, pointer, bytes, true);
}
