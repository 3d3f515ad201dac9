// Runs a parallel loop. Each thread claims a share of the iterations that are left, so chunks start large
// and shrink to one. Job 0 has the caller's scratch and can finish the loop alone; every other job is help
// that may never come. That is why a launch cannot fail for memory or deadlock in a host's pool.
#include "internal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

// ---- Rounding and flushing to zero, which must not depend on the thread that runs an iteration

#if defined(__x86_64__)
typedef unsigned FloatMode;

static FloatMode float_mode_get(void) {
  return __builtin_ia32_stmxcsr();
}

static void float_mode_set(FloatMode mode) {
  __builtin_ia32_ldmxcsr(mode);
}
#elif defined(__aarch64__)
typedef uint64_t FloatMode;

static FloatMode float_mode_get(void) {
  FloatMode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static void float_mode_set(FloatMode mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
#include <fenv.h>
typedef fenv_t FloatMode;

static FloatMode float_mode_get(void) {
  FloatMode mode;
  fegetenv(&mode);
  return mode;
}

static void float_mode_set(FloatMode mode) {
  fesetenv(&mode);
}
#endif

// ---- Launching

// A thread claims this fraction of its fair share, which leaves room to even out unequal iterations.
enum { CHUNKS_PER_SHARE = 4 };

typedef struct Failure {
  pthread_mutex_t mutex;
  tile_status status;
  int64_t chunk_begin;
  char text[ERROR_CAPACITY];
} Failure;

typedef struct Launch {
  _Alignas(CACHE_LINE) _Atomic int64_t next;
  int64_t count;
  int jobs;
  FloatMode float_mode;
  tile_rt_task *task;
  const void *captured;
  void *caller_memory;
  size_t task_bytes;
  Failure failure;
} Launch;

// Chunks are claimed in order and always run, so the earliest failure is the one a single thread meets.
static void launch_fail(Launch *launch, tile_status status, int64_t chunk_begin) {
  Failure *failure = &launch->failure;
  launch->next = launch->count;
  pthread_mutex_lock(&failure->mutex);
  if (failure->status == TILE_OK || chunk_begin < failure->chunk_begin) {
    failure->status = status;
    failure->chunk_begin = chunk_begin;
    memcpy(failure->text, tile_last_error(), sizeof failure->text);
  }
  pthread_mutex_unlock(&failure->mutex);
}

// False when none was left.
static bool launch_run_chunk(Launch *launch, void *memory) {
  int64_t begin = launch->next, end;
  do {
    if (begin == launch->count) return false;
    int64_t size = (launch->count - begin) / (launch->jobs * CHUNKS_PER_SHARE);
    end = begin + (size ? size : 1);
  } while (!atomic_compare_exchange_weak(&launch->next, &begin, end));

  tile_status status = launch->task(launch->captured, memory, begin, end);
  if (status != TILE_OK) launch_fail(launch, status, begin);
  return true;
}

static void launch_run_rest(Launch *launch, void *memory) {
  FloatMode own_mode = float_mode_get();
  float_mode_set(launch->float_mode);
  while (launch_run_chunk(launch, memory)) continue;
  float_mode_set(own_mode);
}

static void launch_job(void *argument, int index) {
  Launch *launch = argument;
  if (index == 0) {
    launch_run_rest(launch, launch->caller_memory);
    return;
  }
  Slot *slot = tile_slot_take(index - 1, launch->task_bytes);
  if (!slot) return;
  launch_run_rest(launch, slot->block.memory);
  tile_slot_give_back(slot);
}

// While another caller has the pool, this one works alone and asks again after each chunk.
static void launch_on_pool(Launch *launch) {
  while (!tile_pool_try_acquire())
    if (!launch_run_chunk(launch, launch->caller_memory)) return;
  tile_slots_reserve(launch->jobs - 1, launch->task_bytes);
  tile_pool_run(launch_job, launch, launch->jobs);
  tile_pool_release();
}

static void launch_on_executor(Launch *launch, const tile_executor *executor) {
  tile_slots_reserve(launch->jobs - 1, launch->task_bytes);
  executor->run(executor->context, launch_job, launch, launch->jobs);
}

tile_status tile_rt_launch(void *frame, tile_rt_task *task, const void *captured, int64_t count) {
  if (count <= 0) return TILE_OK;
  const Frame *caller = frame_of(frame);
  tile_executor executor = count == 1 ? (tile_executor){.threads = 1} : tile_current_executor();
  if (executor.threads == 1) return task(captured, caller->task_memory, 0, count);

  Launch launch = {
      .count = count,
      .jobs = count < executor.threads ? (int)count : executor.threads,
      .float_mode = float_mode_get(),
      .task = task,
      .captured = captured,
      .caller_memory = caller->task_memory,
      .task_bytes = caller->task_bytes,
      .failure.mutex = PTHREAD_MUTEX_INITIALIZER,
  };
  if (executor.run)
    launch_on_executor(&launch, &executor);
  else
    launch_on_pool(&launch);
  pthread_mutex_destroy(&launch.failure.mutex);
  return launch.failure.status == TILE_OK ? TILE_OK
                                          : tile_rt_fail(launch.failure.status, launch.failure.text);
}
