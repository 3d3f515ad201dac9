// What the runtime's files share. These names land in users' programs, so each has the prefix, and they
// are hidden, so that a shared library does not export them.
#pragma once

#include "tile_abi.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#pragma GCC visibility push(hidden)

enum {
  CACHE_LINE = 64, // also the alignment that kernels expect of scratch
  MAX_THREADS = 1024,
  ERROR_CAPACITY = 512,
};

// ---- error.c

// Extends the text that tile_rt_fail began. What does not fit is dropped.
void tile_error_append(const char *text);

// ---- lock.c

void tile_rt_lock(void);
void tile_rt_unlock(void);

// ---- processors.c

// TILE_THREADS, or else the processors that this process may keep busy.
int tile_default_threads(void);

// The processors' worth of time that cgroups allow, rounded up, or INT_MAX. `membership` stands for
// /proc/self/cgroup and `mount` for /sys/fs/cgroup.
int tile_cgroup_quota(const char *membership, const char *mount);

// ---- allocator.c

// A block that only grows, and remembers where it came from. All zeros is an empty one.
typedef struct Scratch {
  void *memory;
  size_t bytes;
  void (*release)(void *context, void *memory, size_t bytes);
  void *context;
  unsigned generation; // of the allocator
} Scratch;

extern atomic_uint tile_allocator_generation;

static inline unsigned allocator_generation(void) {
  return atomic_load_explicit(&tile_allocator_generation, memory_order_relaxed);
}

// `bytes` is not 0, so an empty block fits nothing.
static inline bool scratch_fits(const Scratch *scratch, size_t bytes) {
  return bytes <= scratch->bytes && scratch->generation == allocator_generation();
}

void tile_allocator_replace(const tile_allocator *allocator);
// Contents are lost. On failure the block is empty.
bool tile_scratch_replace(Scratch *scratch, size_t bytes);
void tile_scratch_release(Scratch *scratch);

// ---- scratch.c

// What stands before the memory that tile_rt_enter returns. The caller's task scratch comes after it.
typedef struct Frame {
  _Alignas(CACHE_LINE) Scratch block;
  struct Frame *next_idle;
  void *task_memory;
  size_t task_bytes;
} Frame;

static inline Frame *frame_of(void *memory) {
  return (Frame *)memory - 1;
}

static inline void memory_begin_loop(void *memory, size_t task_bytes) {
  if (task_bytes >= TILE_RT_CLEARED_BYTES) memset(memory, 0, TILE_RT_CLEARED_BYTES);
}

// Task scratch for a thread that helps a caller.
typedef struct Slot {
  _Alignas(CACHE_LINE) _Atomic bool taken;
  Scratch block;
  // A copy of the block's fields, so that a caller can see that it fits without taking the helper's line.
  _Alignas(CACHE_LINE) atomic_size_t known_bytes;
  atomic_uint known_generation;
} Slot;

// Tries to make the first `count` slots hold `bytes` each.
void tile_slots_reserve(int count, size_t bytes);
// A free slot that holds `bytes`, number `preferred` if possible, or null. Never allocates.
Slot *tile_slot_take(int preferred, size_t bytes);
void tile_slot_give_back(Slot *slot);

// ---- pool.c

// The pool serves one caller at a time, and only its holder may use the other functions.
bool tile_pool_try_acquire(void);
void tile_pool_release(void);
// Runs job 0 here and offers the others to workers. Those not begun when job 0 ends are withdrawn.
void tile_pool_run(tile_job *job, void *argument, int count);
// Ends all workers but the first `count`.
void tile_pool_shrink(int count);

// Anyone may ask these. The answers are only hints.
bool tile_pool_is_acquired(void);
int tile_pool_workers_awake(void);

// How long an idle worker stays awake: enough to bridge the gap between kernels that are called one after
// another.
enum { SPIN_NANOSECONDS = 200000 };

static inline int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// ---- settings.c

// The host's executor, or one whose `run` is null and whose `threads` is the pool's size.
tile_executor tile_current_executor(void);

#pragma GCC visibility pop
