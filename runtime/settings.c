// Which threads run kernels. A launch takes a copy of the settings, so they may change at any time.
#include "internal.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static tile_executor host_executor;
static int pool_threads; // 0 until the default is needed

static void lock(void) {
  pthread_mutex_lock(&mutex);
}

static void unlock(void) {
  pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void hold_lock_across_fork(void) {
  pthread_atfork(lock, unlock, unlock);
}

tile_executor tile_current_executor(void) {
  lock();
  if (!pool_threads && !host_executor.run) pool_threads = tile_default_threads();
  tile_executor executor = host_executor.run ? host_executor : (tile_executor){.threads = pool_threads};
  unlock();
  if (executor.threads > MAX_THREADS) executor.threads = MAX_THREADS;
  return executor;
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
  lock();
  pool_threads = count;
  unlock();
  spare_workers_end();
  return TILE_OK;
}

tile_status tile_set_executor(const tile_executor *executor) {
  if (executor && (!executor->run || executor->threads < 1))
    return tile_rt_fail(TILE_ERR_ARGUMENT, "tile_set_executor: run must be set and threads at least 1");
  lock();
  host_executor = executor ? *executor : (tile_executor){0};
  unlock();
  spare_workers_end();
  return TILE_OK;
}
