// Who owns scratch between calls. A calling thread keeps its frames; it has more than one only if an
// executor lets it call a kernel while it waits for another. Helping threads own nothing: they borrow
// slots that the caller filled beforehand, so which threads turn up has no effect on what is allocated.
#include "internal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

// ---- Frames

static _Thread_local Frame *idle_frames;

// The key's only use is its destructor.
static pthread_key_t thread_exit_key;
static atomic_bool has_thread_exit_key;

static void frames_release(void *unused) {
  (void)unused;
  while (idle_frames) {
    Frame *frame = idle_frames;
    idle_frames = frame->next_idle;
    tile_scratch_release(&frame->block);
  }
}

static void thread_exit_key_create(void) {
  has_thread_exit_key = pthread_key_create(&thread_exit_key, frames_release) == 0;
}

// Kept out of line, so that a warm call saves no registers for it.
__attribute__((cold, noinline)) static Frame *frame_replace(Frame *old, size_t bytes) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, thread_exit_key_create);
  if (has_thread_exit_key) pthread_setspecific(thread_exit_key, &thread_exit_key);

  Scratch block = old ? old->block : (Scratch){0};
  if (!tile_scratch_replace(&block, bytes)) return NULL;
  Frame *frame = block.memory;
  frame->block = block;
  return frame;
}

static size_t whole_lines(int64_t bytes) {
  return ((size_t)bytes + CACHE_LINE - 1) & ~(size_t)(CACHE_LINE - 1);
}

void *tile_rt_enter(int64_t bytes, int64_t task_bytes) {
  const uint64_t limit = SIZE_MAX / 8; // so that no sum or rounding overflows
  if ((uint64_t)bytes > limit || (uint64_t)task_bytes > limit) {
    tile_rt_fail(TILE_ERR_MEMORY, "the size of the kernel's scratch memory overflows");
    return NULL;
  }
  size_t own = whole_lines(bytes);
  size_t task = task_bytes ? whole_lines(task_bytes) : CACHE_LINE; // allocators need not handle 0
  size_t total = sizeof(Frame) + own + task;

  Frame *frame = idle_frames;
  if (frame) idle_frames = frame->next_idle;
  if (!frame || !scratch_fits(&frame->block, total)) frame = frame_replace(frame, total);
  if (!frame) {
    tile_rt_fail(TILE_ERR_MEMORY, "there is not enough memory for the kernel's scratch");
    return NULL;
  }
  char *memory = (char *)(frame + 1);
  frame->task_memory = memory + own;
  frame->task_bytes = task;
  return memory;
}

void tile_rt_leave(void *frame) {
  frame_of(frame)->next_idle = idle_frames;
  idle_frames = frame_of(frame);
}

// ---- Slots

// Filled from the front and never emptied, so readers need no lock.
static Slot *_Atomic slots[MAX_THREADS];

static Slot *slot_find_or_create(int number) {
  Slot *slot = slots[number];
  if (slot) return slot;
  Slot *fresh = aligned_alloc(CACHE_LINE, sizeof *fresh);
  if (!fresh) return NULL;
  *fresh = (Slot){0};
  if (atomic_compare_exchange_strong(&slots[number], &slot, fresh)) return fresh;
  free(fresh);
  return slot;
}

static bool slot_try_take(Slot *slot) {
  return !atomic_exchange_explicit(&slot->taken, true, memory_order_acquire);
}

void tile_slot_give_back(Slot *slot) {
  atomic_store_explicit(&slot->taken, false, memory_order_release);
}

static void slot_give_back_changed(Slot *slot) {
  slot->known_bytes = slot->block.bytes;
  slot->known_generation = slot->block.generation;
  tile_slot_give_back(slot);
}

void tile_slots_reserve(int count, size_t bytes) {
  for (int number = 0; number < count; number++) {
    Slot *slot = slot_find_or_create(number);
    if (!slot) return;
    if (bytes <= slot->known_bytes && slot->known_generation == allocator_generation()) continue;
    if (!slot_try_take(slot)) continue;
    bool ready = scratch_fits(&slot->block, bytes) || tile_scratch_replace(&slot->block, bytes);
    slot_give_back_changed(slot);
    if (!ready) return;
  }
}

static bool slot_try_take_fitting(Slot *slot, size_t bytes) {
  if (!slot || !slot_try_take(slot)) return false;
  if (scratch_fits(&slot->block, bytes)) return true;
  tile_slot_give_back(slot);
  return false;
}

Slot *tile_slot_take(int preferred, size_t bytes) {
  Slot *slot = slots[preferred];
  if (slot_try_take_fitting(slot, bytes)) return slot;
  for (int number = 0; number < MAX_THREADS && (slot = slots[number]); number++)
    if (slot_try_take_fitting(slot, bytes)) return slot;
  return NULL;
}

// ---- Giving memory back

static void idle_scratch_release(void) {
  frames_release(NULL);
  for (int number = 0; number < MAX_THREADS && slots[number]; number++) {
    Slot *slot = slots[number];
    if (!slot_try_take(slot)) continue;
    tile_scratch_release(&slot->block);
    slot_give_back_changed(slot);
  }
}

tile_status tile_set_allocator(const tile_allocator *allocator) {
  if (allocator && !(allocator->allocate && allocator->release))
    return tile_rt_fail(TILE_ERR_ARGUMENT, "tile_set_allocator: allocate and release must both be set");
  tile_allocator_replace(allocator);
  idle_scratch_release();
  return TILE_OK;
}

// A slot's holder does not exist in the child, and may have been halfway through replacing the block.
static void taken_slots_forget(void) {
  for (int number = 0; number < MAX_THREADS && slots[number]; number++)
    if (slots[number]->taken) *slots[number] = (Slot){0};
}

__attribute__((constructor)) static void scratch_load(void) {
  pthread_atfork(NULL, NULL, taken_slots_forget);
}

// Once a shared library is unloaded, a thread that exits must not call into it. No memory is released
// here: at exit, a host's allocator may be gone already.
__attribute__((destructor)) static void scratch_unload(void) {
  if (atomic_exchange(&has_thread_exit_key, false)) pthread_key_delete(thread_exit_key);
}
