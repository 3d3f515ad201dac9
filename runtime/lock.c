// The one lock, which guards what the host has set. It is held across a fork, so a child finds it free and
// the settings whole. Nothing of the host's is called under it.
#include "internal.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void tile_rt_lock(void) {
  pthread_mutex_lock(&mutex);
}

void tile_rt_unlock(void) {
  pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void hold_lock_across_fork(void) {
  pthread_atfork(tile_rt_lock, tile_rt_unlock, tile_rt_unlock);
}
