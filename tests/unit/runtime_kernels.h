// Stand-ins for generated kernels, which the runtime's tests share.
#pragma once

#include "support/test.h"
#include "tile_abi.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TASK_BYTES = 1000 };

static inline tile_status call(tile_rt_task *task, const void *captured, int64_t count) {
  void *frame = tile_rt_enter(100, TASK_BYTES);
  if (!frame) return TILE_ERR_MEMORY;
  tile_status status = tile_rt_launch2(frame, task, captured, count);
  tile_rt_leave(frame);
  return status;
}

static inline pthread_t thread_start(void *(*function)(void *), void *argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, &attributes, function, argument), 0);
  pthread_attr_destroy(&attributes);
  return thread;
}

// ---- A kernel that counts its iterations, and would notice if its scratch were shared

static inline tile_status visit(const void *captured, void *frame, int64_t begin, int64_t end) {
  char *visits = (char *)captured, pattern[TASK_BYTES];
  memset(pattern, (int)begin, TASK_BYTES);
  memcpy(frame, pattern, TASK_BYTES);
  for (int64_t i = begin; i < end; i++) visits[i]++;
  bool sound = begin < end && (uintptr_t)frame % 64 == 0 && memcmp(frame, pattern, TASK_BYTES) == 0;
  return sound ? TILE_OK : TILE_ERR_ARGUMENT;
}

static inline bool visits_each_once(int64_t count) {
  char *visits = calloc(count + 1, 1);
  bool right = call(visit, visits, count) == TILE_OK;
  for (int64_t i = 0; i <= count; i++) right &= visits[i] == (i < count);
  free(visits);
  return right;
}

// ---- A kernel whose iterations all wait for each other, so that each has a thread of its own

typedef struct Meeting {
  pthread_barrier_t barrier;
  tile_status (*action)(int64_t iteration);
} Meeting;

static inline tile_status attend(const void *captured, void *frame, int64_t begin, int64_t end) {
  (void)frame, (void)end;
  Meeting *meeting = (Meeting *)captured;
  pthread_barrier_wait(&meeting->barrier);
  return meeting->action ? meeting->action(begin) : TILE_OK;
}

static inline tile_status meet(int threads, tile_status (*action)(int64_t)) {
  Meeting meeting = {.action = action};
  pthread_barrier_init(&meeting.barrier, NULL, threads);
  tile_status status = call(attend, &meeting, threads);
  pthread_barrier_destroy(&meeting.barrier);
  return status;
}

// ---- Actions for a meeting

static inline tile_status require_rounding_down(int64_t iteration) {
  (void)iteration;
  volatile float one = 1, three = 3; // to nearest, a third rounds up
  return (double)(one / three) < 1.0 / 3 ? TILE_OK : TILE_ERR_REQUIRE;
}

static inline tile_status fail_from_the_second(int64_t iteration) {
  if (iteration == 0) return TILE_OK;
  if (iteration > 1) return tile_rt_fail(TILE_ERR_ARGUMENT, "later");
  usleep(5000);
  return tile_rt_fail(TILE_ERR_REQUIRE, "second");
}
