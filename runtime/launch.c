// Runs a parallel loop. The iterations are cut into one run for each job, so neighbouring tiles stay on one
// core, and on the same core in the next call. A job takes its run in chunks that shrink to one iteration,
// and then helps with the others' runs in the same way. Job 0 has the caller's scratch and can finish the
// loop alone; every other job is help that may never come. That is why a launch cannot fail for memory or
// deadlock in a host's pool.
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

enum {
  CHUNK_DIVISOR = 4, // a chunk is this part of what is left of a run, which leaves room to even out the end
  MAX_RUNS = 64,     // they lie on the caller's stack, so beyond this many, jobs share them
};

typedef struct Run {
  _Alignas(CACHE_LINE) _Atomic int64_t next;
  int64_t end;
} Run;

typedef struct Failure {
  pthread_mutex_t mutex;
  tile_status status;
  int64_t chunk_begin;
  char text[ERROR_CAPACITY];
} Failure;

// All that a job reads before its run is in one cache line.
typedef struct Launch {
  _Alignas(CACHE_LINE) tile_rt_task *task;
  const void *captured;
  void *caller_memory;
  size_t task_bytes;
  int jobs, run_count;
  Run *runs;
  Failure *failure;
  FloatMode float_mode;
} Launch;

static void runs_cut(Run *runs, int run_count, int64_t count) {
  int64_t length = count / run_count, longer = count % run_count, begin = 0;
  for (int i = 0; i < run_count; i++) {
    atomic_init(&runs[i].next, begin);
    runs[i].end = begin += length + (i < longer);
  }
}

// Only later iterations are given up, so the earliest failure is the one that a single thread meets.
static void launch_fail(const Launch *launch, Run *run, tile_status status, int64_t chunk_begin) {
  for (; run < launch->runs + launch->run_count; run++) run->next = run->end;
  Failure *failure = launch->failure;
  pthread_mutex_lock(&failure->mutex);
  if (failure->status == TILE_OK || chunk_begin < failure->chunk_begin) {
    failure->status = status;
    failure->chunk_begin = chunk_begin;
    memcpy(failure->text, tile_last_error(), sizeof failure->text);
  }
  pthread_mutex_unlock(&failure->mutex);
}

// False when none was left in the run.
static bool launch_run_chunk(const Launch *launch, Run *run, void *memory) {
  int64_t begin = run->next, end;
  do {
    if (begin == run->end) return false;
    int64_t size = (run->end - begin) / CHUNK_DIVISOR;
    end = begin + (size ? size : 1);
  } while (!atomic_compare_exchange_weak(&run->next, &begin, end));

  tile_status status = launch->task(launch->captured, memory, begin, end);
  if (status != TILE_OK) launch_fail(launch, run, status, begin);
  return true;
}

static void launch_run_rest(const Launch *launch, int job, void *memory) {
  FloatMode own_mode = float_mode_get();
  float_mode_set(launch->float_mode);
  for (int i = 0; i < launch->run_count; i++) {
    Run *run = &launch->runs[(job + i) % launch->run_count];
    while (launch_run_chunk(launch, run, memory)) continue;
  }
  float_mode_set(own_mode);
}

static void launch_job(void *argument, int index) {
  Launch *launch = argument;
  if (index == 0) {
    launch_run_rest(launch, index, launch->caller_memory);
    return;
  }
  Slot *slot = tile_slot_take(index - 1, launch->task_bytes);
  if (!slot) return;
  memory_begin_loop(slot->block.memory, launch->task_bytes);
  launch_run_rest(launch, index, slot->block.memory);
  tile_slot_give_back(slot);
}

// While another caller has the pool, this one works alone and asks again after each chunk.
static void launch_on_pool(Launch *launch) {
  for (Run *run = launch->runs; !tile_pool_try_acquire();) {
    if (!launch_run_chunk(launch, run, launch->caller_memory)) run++;
    if (run == launch->runs + launch->run_count) return;
  }
  tile_slots_reserve(launch->jobs - 1, launch->task_bytes);
  tile_pool_run(launch_job, launch, launch->jobs);
  tile_pool_release();
}

static void launch_on_executor(Launch *launch, const tile_executor *executor) {
  tile_slots_reserve(launch->jobs - 1, launch->task_bytes);
  executor->run(executor->context, launch_job, launch, launch->jobs);
}

// Kept out of line, so that a loop of one iteration does not pay for its stack frame.
__attribute__((noinline)) static tile_status launch_many(const Frame *caller, tile_rt_task *task,
                                                         const void *captured, int64_t count) {
  tile_executor executor = tile_current_executor();
  int jobs = count < executor.threads ? (int)count : executor.threads;
  if (jobs <= 1) return task(captured, caller->task_memory, 0, count);

  Run runs[MAX_RUNS];
  Failure failure; // its text is too long to clear
  failure.mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  failure.status = TILE_OK;
  Launch launch = {
      .task = task,
      .captured = captured,
      .caller_memory = caller->task_memory,
      .task_bytes = caller->task_bytes,
      .jobs = jobs,
      .run_count = jobs < MAX_RUNS ? jobs : MAX_RUNS,
      .runs = runs,
      .failure = &failure,
      .float_mode = float_mode_get(),
  };
  runs_cut(runs, launch.run_count, count);
  if (executor.run)
    launch_on_executor(&launch, &executor);
  else
    launch_on_pool(&launch);
  pthread_mutex_destroy(&failure.mutex);
  return failure.status == TILE_OK ? TILE_OK : tile_rt_fail(failure.status, failure.text);
}

tile_status tile_rt_launch2(void *frame, tile_rt_task *task, const void *captured, int64_t count) {
  const Frame *caller = frame_of(frame);
  memory_begin_loop(caller->task_memory, caller->task_bytes);
  if (count == 1) return task(captured, caller->task_memory, 0, 1);
  return count > 0 ? launch_many(caller, task, captured, count) : TILE_OK;
}

tile_status tile_rt_launch(void *frame, tile_rt_task *task, const void *captured, int64_t count) {
  return tile_rt_launch2(frame, task, captured, count);
}
