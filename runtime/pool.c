// The thread pool. Each worker has a mailbox, one word on which it spins briefly and then sleeps. The
// caller never waits for a worker to wake: when it runs out of work it withdraws the invitations that are
// still unread. So a short kernel on a cold or crowded machine costs about what it would on one thread.
#include "internal.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef enum {
  IDLE,
  ASLEEP, // idle, and must be woken
  INVITED,
  WORKING,
  AWAITED, // working, and must wake the caller
  DISMISSED,
} State;

typedef struct Worker {
  _Alignas(CACHE_LINE) atomic_int state;
  int index;
  tile_job *job;
  void *argument;
  pthread_t thread;
  struct Worker *next;
} Worker;

static atomic_bool acquired;
static Worker *workers;
static _Alignas(CACHE_LINE) atomic_int workers_awake;

// ---- Waiting

enum { SPINS_PER_YIELD = 256 };

static bool changes_soon(Worker *worker, int from) {
  for (int i = 0; i < SPINS_PER_YIELD; i++) {
    if (worker->state != from) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb"); // `yield` takes no time on most cores
#endif
  }
  return false;
}

// False if the state is still `from` when it is time to sleep.
static bool state_spin(Worker *worker, int from) {
  if (changes_soon(worker, from)) return true;
  for (int64_t deadline = nanoseconds() + SPIN_NANOSECONDS; nanoseconds() < deadline;) {
    sched_yield(); // the other side may be waiting for this very processor
    if (changes_soon(worker, from)) return true;
  }
  return false;
}

// Sleeps until the state is not `from`. It first changes that to `sleeping`, to ask for a wake.
static void state_sleep(Worker *worker, int from, int sleeping) {
  if (!atomic_compare_exchange_strong(&worker->state, &from, sleeping)) return;
  while (worker->state == sleeping) syscall(SYS_futex, &worker->state, FUTEX_WAIT_PRIVATE, sleeping, NULL);
}

static void state_announce(Worker *worker, int state) {
  int old = atomic_exchange(&worker->state, state);
  if (old == ASLEEP || old == AWAITED) syscall(SYS_futex, &worker->state, FUTEX_WAKE_PRIVATE, 2);
}

// ---- Workers

static void *worker_main(void *argument) {
  Worker *worker = argument;
  workers_awake++;
  for (;;) {
    if (!state_spin(worker, IDLE)) {
      workers_awake--;
      state_sleep(worker, IDLE, ASLEEP);
      workers_awake++;
    }
    int state = INVITED;
    if (atomic_compare_exchange_strong(&worker->state, &state, WORKING)) {
      worker->job(worker->argument, worker->index);
      state_announce(worker, IDLE);
    } else if (state == DISMISSED) {
      workers_awake--;
      return NULL;
    }
  }
}

// Signals are the host's to handle, on threads that it knows. A fault is the worker's own, and blocking
// that would only kill the process before the host's crash handler ran.
static bool thread_start(Worker *worker) {
  static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
  sigset_t blocked, saved;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &saved);
  bool started = pthread_create(&worker->thread, NULL, worker_main, worker) == 0;
  pthread_sigmask(SIG_SETMASK, &saved, NULL);
  return started;
}

static Worker *worker_start(int index) {
  Worker *worker = aligned_alloc(CACHE_LINE, sizeof *worker);
  if (!worker) return NULL;
  *worker = (Worker){.state = IDLE, .index = index};
  if (thread_start(worker)) return worker;
  free(worker);
  return NULL;
}

// ---- The pool

bool tile_pool_try_acquire(void) {
  return !atomic_exchange_explicit(&acquired, true, memory_order_acquire);
}

void tile_pool_release(void) {
  atomic_store_explicit(&acquired, false, memory_order_release);
}

bool tile_pool_is_acquired(void) {
  return atomic_load_explicit(&acquired, memory_order_relaxed);
}

int tile_pool_workers_awake(void) {
  return atomic_load_explicit(&workers_awake, memory_order_relaxed);
}

void tile_pool_run(tile_job *job, void *argument, int count) {
  Worker **link = &workers;
  for (int index = 1; index < count; index++, link = &(*link)->next) {
    if (!*link) *link = worker_start(index);
    if (!*link) break; // the threads that there are will do all the work
    (*link)->job = job;
    (*link)->argument = argument;
    state_announce(*link, INVITED);
  }

  job(argument, 0);

  for (Worker *worker = workers; worker != *link; worker = worker->next) {
    int state = INVITED;
    if (!atomic_compare_exchange_strong(&worker->state, &state, IDLE) && !state_spin(worker, WORKING))
      state_sleep(worker, WORKING, AWAITED);
  }
}

void tile_pool_shrink(int count) {
  Worker **link = &workers;
  for (; *link && count > 0; count--) link = &(*link)->next;
  while (*link) {
    Worker *worker = *link;
    *link = worker->next;
    state_announce(worker, DISMISSED);
    pthread_join(worker->thread, NULL);
    free(worker);
  }
}

// The child has none of the threads, and their list may have been caught halfway through a change.
static void pool_forget(void) {
  workers = NULL;
  workers_awake = 0;
  acquired = false;
}

__attribute__((constructor)) static void pool_load(void) {
  pthread_atfork(NULL, NULL, pool_forget);
}

// Workers must not outlive a shared library's code.
__attribute__((destructor)) static void pool_unload(void) {
  if (!tile_pool_try_acquire()) return;
  tile_pool_shrink(0);
  tile_pool_release();
}
