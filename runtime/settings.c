// Which threads run kernels. A launch takes a copy of the settings, so they may change at any time.
#include "internal.h"

static tile_executor host_executor;
static int pool_threads; // 0 until the default is needed

// Spares a launch the lock. It is 0 if there is an executor, or until the first launch after a change.
static atomic_int known_pool_threads;

static tile_executor executor_find(void) {
  tile_rt_lock();
  if (!pool_threads && !host_executor.run) pool_threads = tile_default_threads();
  tile_executor executor = host_executor.run ? host_executor : (tile_executor){.threads = pool_threads};
  if (executor.threads > MAX_THREADS) executor.threads = MAX_THREADS;
  if (!executor.run) known_pool_threads = executor.threads;
  tile_rt_unlock();
  return executor;
}

tile_executor tile_current_executor(void) {
  int threads = atomic_load_explicit(&known_pool_threads, memory_order_relaxed);
  return threads ? (tile_executor){.threads = threads} : executor_find();
}

int tile_get_threads(void) {
  return tile_current_executor().threads;
}

// If the pool is busy its spare workers just stay asleep.
static void spare_workers_end(void) {
  tile_executor executor = tile_current_executor();
  if (!tile_pool_try_acquire()) return;
  tile_pool_shrink(executor.run ? 0 : executor.threads - 1);
  tile_pool_release();
}

tile_status tile_set_threads(int count) {
  if (count < 0) return tile_rt_fail(TILE_ERR_ARGUMENT, "tile_set_threads: the count is negative");
  tile_rt_lock();
  pool_threads = count;
  known_pool_threads = 0;
  tile_rt_unlock();
  spare_workers_end();
  return TILE_OK;
}

tile_status tile_set_executor(const tile_executor *executor) {
  if (executor && (!executor->run || executor->threads < 1))
    return tile_rt_fail(TILE_ERR_ARGUMENT, "tile_set_executor: run must be set and threads at least 1");
  tile_rt_lock();
  host_executor = executor ? *executor : (tile_executor){0};
  known_pool_threads = 0;
  tile_rt_unlock();
  spare_workers_end();
  return TILE_OK;
}
