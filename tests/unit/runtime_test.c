// The runtime, called as a generated object calls it: the pool, scratch and the host's hooks. Tests that
// need threads to overlap make them meet, so nothing depends on timing. Each runs in a process of its own.
#include "support/test.h"
#include "tile_abi.h"

#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__SANITIZE_THREAD__)
enum { THREADS_SURVIVE_FORK = 0 }; // ThreadSanitizer cannot follow a child that starts threads
#else
enum { THREADS_SURVIVE_FORK = 1 };
#endif

enum { TASK_BYTES = 1000, MIB = 1 << 20 };

static tile_status call(tile_rt_task *task, const void *captured, int64_t count) {
  void *frame = tile_rt_enter(100, TASK_BYTES);
  if (!frame) return TILE_ERR_MEMORY;
  tile_status status = tile_rt_launch(frame, task, captured, count);
  tile_rt_leave(frame);
  return status;
}

static pthread_t thread_start(void *(*function)(void *), void *argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, &attributes, function, argument), 0);
  pthread_attr_destroy(&attributes);
  return thread;
}

static int threads_alive(void) {
  DIR *directory = opendir("/proc/self/task");
  if (!directory) return -1;
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(directory));) count += entry->d_name[0] != '.';
  closedir(directory);
  return count;
}

// ---- A kernel that counts its iterations, and would notice if its scratch were shared

static tile_status visit(const void *captured, void *frame, int64_t begin, int64_t end) {
  char *visits = (char *)captured, pattern[TASK_BYTES];
  memset(pattern, (int)begin, TASK_BYTES);
  memcpy(frame, pattern, TASK_BYTES);
  for (int64_t i = begin; i < end; i++) visits[i]++;
  bool sound = begin < end && (uintptr_t)frame % 64 == 0 && memcmp(frame, pattern, TASK_BYTES) == 0;
  return sound ? TILE_OK : TILE_ERR_ARGUMENT;
}

static bool visits_each_once(int64_t count) {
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

static tile_status attend(const void *captured, void *frame, int64_t begin, int64_t end) {
  (void)frame, (void)end;
  Meeting *meeting = (Meeting *)captured;
  pthread_barrier_wait(&meeting->barrier);
  return meeting->action ? meeting->action(begin) : TILE_OK;
}

static tile_status meet(int threads, tile_status (*action)(int64_t)) {
  Meeting meeting = {.action = action};
  pthread_barrier_init(&meeting.barrier, NULL, threads);
  tile_status status = call(attend, &meeting, threads);
  pthread_barrier_destroy(&meeting.barrier);
  return status;
}

// ---- The pool

START_TEST(every_iteration_runs_once) {
  static const int64_t counts[] = {0, 1, 2, 3, 20, 29, 1000, 1000003};
  tile_set_threads(_i);
  for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) ck_assert(visits_each_once(counts[i]));
}
END_TEST

static _Atomic int64_t chunks, iterations, largest_chunk;

static tile_status record_chunk(const void *captured, void *frame, int64_t begin, int64_t end) {
  (void)captured, (void)frame;
  chunks++;
  iterations += end - begin;
  if (begin == 0) largest_chunk = end;
  return TILE_OK;
}

START_TEST(chunks_are_few_and_small_enough_to_balance) {
  tile_set_threads(2);
  call(record_chunk, NULL, 20);
  ck_assert_int_le(largest_chunk, 2);
  chunks = iterations = 0;
  call(record_chunk, NULL, INT64_MAX);
  ck_assert_int_eq(iterations, INT64_MAX);
  ck_assert_int_lt(chunks, 400);
}
END_TEST

START_TEST(threads_start_when_needed_and_end_when_not) {
  tile_set_threads(7);
  ck_assert_int_eq(meet(2, NULL), TILE_OK); // a sanitizer starts a thread of its own with our first
  int with_two = threads_alive();
  ck_assert_int_eq(meet(7, NULL), TILE_OK);
  ck_assert_int_eq(threads_alive(), with_two + 5);
  tile_set_threads(2);
  while (threads_alive() != with_two) usleep(1000); // /proc lags behind a join
  ck_assert_int_eq(tile_set_threads(-1), TILE_ERR_ARGUMENT);
  ck_assert_int_eq(tile_get_threads(), 2);
}
END_TEST

START_TEST(an_idle_pool_sleeps_and_wakes_again) {
  tile_set_threads(4);
  meet(4, NULL);
  usleep(50000);
  clock_t before = clock();
  usleep(200000);
  ck_assert_int_lt(clock() - before, CLOCKS_PER_SEC / 200);
  ck_assert_int_eq(meet(4, NULL), TILE_OK);
}
END_TEST

static tile_status require_rounding_down(int64_t iteration) {
  (void)iteration;
  volatile float one = 1, three = 3; // to nearest, a third rounds up
  return (double)(one / three) < 1.0 / 3 ? TILE_OK : TILE_ERR_REQUIRE;
}

START_TEST(workers_round_as_the_caller_does) {
  tile_set_threads(3);
  ck_assert_int_eq(meet(3, require_rounding_down), TILE_ERR_REQUIRE);
  fesetround(FE_DOWNWARD);
  ck_assert_int_eq(meet(3, require_rounding_down), TILE_OK);
}
END_TEST

static atomic_int threads_with_signals;

static tile_status count_if_signals_arrive(int64_t iteration) {
  (void)iteration;
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  threads_with_signals += !sigismember(&blocked, SIGUSR1);
  return TILE_OK;
}

START_TEST(only_the_caller_receives_signals) {
  tile_set_threads(3);
  meet(3, count_if_signals_arrive);
  ck_assert_int_eq(threads_with_signals, 1);
}
END_TEST

static tile_status fail_from_the_second(int64_t iteration) {
  if (iteration == 0) return TILE_OK;
  if (iteration > 1) return tile_rt_fail(TILE_ERR_ARGUMENT, "later");
  usleep(5000);
  return tile_rt_fail(TILE_ERR_REQUIRE, "second");
}

START_TEST(the_earliest_failure_reaches_the_caller) {
  tile_set_threads(4);
  ck_assert_str_eq(tile_last_error(), "");
  ck_assert_int_eq(meet(4, fail_from_the_second), TILE_ERR_REQUIRE);
  ck_assert_str_eq(tile_last_error(), "second");
  ck_assert(visits_each_once(100));
}
END_TEST

static atomic_int wrong_results;
static atomic_bool stop;

static void *call_until_stopped(void *unused) {
  for (int i = 0; i < 200 || !stop; i++) wrong_results += !visits_each_once(1 + i % 50);
  return unused;
}

START_TEST(many_callers_while_the_settings_change) {
  pthread_t callers[5];
  for (int i = 0; i < 5; i++) callers[i] = thread_start(call_until_stopped, NULL);
  for (int i = 0; i < 100; i++) {
    tile_set_threads(i % 6);
    if (i % 7 == 0) tile_set_allocator(NULL);
    usleep(500);
  }
  stop = true;
  for (int i = 0; i < 5; i++) pthread_join(callers[i], NULL);
  ck_assert_int_eq(wrong_results, 0);
}
END_TEST

static bool child_succeeds(void) {
  pid_t child = fork();
  if (child == 0) _exit(meet(3, NULL) == TILE_OK && visits_each_once(100) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

static pthread_barrier_t around_fork;

static tile_status wait_for_fork(int64_t iteration) {
  (void)iteration;
  pthread_barrier_wait(&around_fork);
  pthread_barrier_wait(&around_fork);
  return TILE_OK;
}

static void *stay_in_a_kernel(void *unused) {
  wrong_results += meet(3, wait_for_fork) != TILE_OK;
  return unused;
}

START_TEST(both_sides_of_a_fork_have_a_whole_pool) {
  if (!THREADS_SURVIVE_FORK) {
    test_skip("ThreadSanitizer does not support threads after a fork");
    return;
  }
  tile_set_threads(3);
  meet(3, NULL);
  ck_assert(child_succeeds());

  pthread_barrier_init(&around_fork, NULL, 4);
  pthread_t other = thread_start(stay_in_a_kernel, NULL);
  pthread_barrier_wait(&around_fork);
  ck_assert(child_succeeds());
  ck_assert(visits_each_once(100)); // with the pool held by the other caller
  pthread_barrier_wait(&around_fork);
  pthread_join(other, NULL);
  ck_assert_int_eq(wrong_results, 0);
  ck_assert_int_eq(meet(3, NULL), TILE_OK);
}
END_TEST

// ---- Scratch

typedef struct Account {
  atomic_int allocations, allowed;
  atomic_size_t bytes;
} Account;

static void *account_allocate(void *context, size_t bytes, size_t alignment) {
  Account *account = context;
  if (account->allocations >= account->allowed) return NULL;
  account->allocations++;
  account->bytes += bytes;
  return aligned_alloc(alignment, bytes);
}

static void account_release(void *context, void *memory, size_t bytes) {
  ((Account *)context)->bytes -= bytes;
  free(memory);
}

static Account *account_open(int allowed) {
  static Account account;
  account.allowed = allowed;
  ck_assert_int_eq(tile_set_allocator(&(tile_allocator){account_allocate, account_release, &account}),
                   TILE_OK);
  return &account;
}

START_TEST(a_warm_call_allocates_nothing) {
  tile_set_threads(5);
  ck_assert(visits_each_once(5)); // with the default allocator, whose blocks must not be kept
  Account *account = account_open(100);
  ck_assert(visits_each_once(5)); // too short for most workers to join
  ck_assert_int_eq(account->allocations, 5);
  ck_assert_int_eq(meet(5, NULL), TILE_OK);
  tile_rt_leave(tile_rt_enter(0, 0));
  ck_assert(visits_each_once(1000));
  ck_assert_int_eq(account->allocations, 5);
  tile_set_allocator(NULL);
  ck_assert_uint_eq(account->bytes, 0);
}
END_TEST

START_TEST(memory_fails_on_entry_or_not_at_all) {
  tile_set_threads(4);
  Account *account = account_open(0);
  ck_assert_ptr_null(tile_rt_enter(0, 0));
  ck_assert_ptr_nonnull(strstr(tile_last_error(), "memory"));
  account->allowed = 1;
  ck_assert(visits_each_once(1000));
  account->allowed = 2;
  ck_assert(visits_each_once(1000));
}
END_TEST

START_TEST(impossible_sizes_are_refused) {
  static const int64_t sizes[] = {-1, INT64_MIN, INT64_MAX, (int64_t)1 << 60};
  ck_assert_ptr_null(tile_rt_enter(sizes[_i], 0));
  ck_assert_ptr_null(tile_rt_enter(64, sizes[_i]));
  ck_assert_str_ne(tile_last_error(), "");
  ck_assert(visits_each_once(10));
}
END_TEST

static void *call_once(void *unused) {
  wrong_results += !visits_each_once(1);
  return unused;
}

START_TEST(a_thread_that_exits_frees_its_scratch) {
  Account *account = account_open(100);
  pthread_join(thread_start(call_once, NULL), NULL);
  ck_assert_int_eq(account->allocations, 1);
  ck_assert_uint_eq(account->bytes, 0);
}
END_TEST

START_TEST(scratch_grows_and_large_blocks_start_a_huge_page) {
  static const int64_t sizes[] = {1, 100 << 10, 256 << 10, 2 * MIB - 4096, 5 * MIB + 1};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    char *frame = tile_rt_enter(sizes[i], TASK_BYTES), visits = 0;
    ck_assert_uint_eq((uintptr_t)frame % 64, 0);
    if (sizes[i] >= 256 << 10) ck_assert_uint_le((uintptr_t)frame % (2 * MIB), 128);
    memset(frame, 7, sizes[i]);
    ck_assert_int_eq(tile_rt_launch(frame, visit, &visits, 1), TILE_OK);
    ck_assert_ptr_null(memchr(frame, 0, sizes[i])); // the task wrote zeros to its own
    tile_rt_leave(frame);
  }
}
END_TEST

// ---- Executors

typedef struct Job {
  tile_job *function;
  void *argument;
  int index;
} Job;

static void *job_main(void *argument) {
  const Job *job = argument;
  job->function(job->argument, job->index);
  wrong_results += fegetround() != FE_TONEAREST;
  return NULL;
}

static void run_on_new_threads(void *context, tile_job *job, void *argument, int count) {
  ++*(int *)context;
  int mode = fegetround();
  fesetround(FE_TONEAREST);
  Job jobs[count];
  pthread_t threads[count];
  for (int i = 0; i < count; i++) {
    jobs[i] = (Job){job, argument, i};
    threads[i] = thread_start(job_main, &jobs[i]);
  }
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  fesetround(mode);
}

START_TEST(an_executor_may_use_any_threads) {
  int runs = 0;
  Account *account = account_open(100);
  ck_assert_int_eq(tile_set_executor(&(tile_executor){run_on_new_threads, &runs, 4}), TILE_OK);
  ck_assert_int_eq(tile_get_threads(), 4);
  ck_assert(visits_each_once(1000));
  fesetround(FE_DOWNWARD);
  ck_assert_int_eq(meet(4, require_rounding_down), TILE_OK);
  ck_assert_int_eq(meet(4, fail_from_the_second), TILE_ERR_REQUIRE);
  ck_assert_str_eq(tile_last_error(), "second");
  ck_assert_int_eq(account->allocations, 4);
  ck_assert_int_eq(wrong_results, 0);

  tile_set_executor(NULL);
  ck_assert(visits_each_once(1000));
  ck_assert_int_eq(runs, 3);
}
END_TEST

// As a work-stealing pool may, this calls another kernel on the thread that waits for the first.
static void run_backward_after_another_kernel(void *context, tile_job *job, void *argument, int count) {
  int *depth = context;
  if (++*depth < 3) wrong_results += !visits_each_once(50);
  while (count--) job(argument, count);
}

START_TEST(an_executor_may_be_serial_and_call_kernels) {
  int depth = 0;
  tile_set_executor(&(tile_executor){run_backward_after_another_kernel, &depth, 3});
  char *frame = tile_rt_enter(4096, TASK_BYTES), visits[2] = {0};
  memset(frame, 0xff, 4096);
  ck_assert_int_eq(tile_rt_launch(frame, visit, visits, 2), TILE_OK);
  for (int i = 0; i < 4096; i++) ck_assert_int_eq(frame[i], (char)0xff);
  tile_rt_leave(frame);
  ck_assert_mem_eq(visits, "\1\1", 2);
  ck_assert_int_eq(depth, 3);
  ck_assert_int_eq(wrong_results, 0);
}
END_TEST

START_TEST(incomplete_hooks_are_refused) {
  ck_assert_int_eq(tile_set_executor(&(tile_executor){.threads = 2}), TILE_ERR_ARGUMENT);
  ck_assert_int_eq(tile_set_executor(&(tile_executor){.run = run_on_new_threads}), TILE_ERR_ARGUMENT);
  ck_assert_int_eq(tile_set_allocator(&(tile_allocator){.allocate = account_allocate}), TILE_ERR_ARGUMENT);
  ck_assert(visits_each_once(10));
}
END_TEST

Suite *test_suite(void) {
  TCase *tests = tcase_create("runtime");
  tcase_add_loop_test(tests, every_iteration_runs_once, 1, 8);
  tcase_add_test(tests, chunks_are_few_and_small_enough_to_balance);
  tcase_add_test(tests, threads_start_when_needed_and_end_when_not);
  tcase_add_test(tests, an_idle_pool_sleeps_and_wakes_again);
  tcase_add_test(tests, workers_round_as_the_caller_does);
  tcase_add_test(tests, only_the_caller_receives_signals);
  tcase_add_test(tests, the_earliest_failure_reaches_the_caller);
  tcase_add_test(tests, many_callers_while_the_settings_change);
  tcase_add_test(tests, both_sides_of_a_fork_have_a_whole_pool);
  tcase_add_test(tests, a_warm_call_allocates_nothing);
  tcase_add_test(tests, memory_fails_on_entry_or_not_at_all);
  tcase_add_loop_test(tests, impossible_sizes_are_refused, 0, 4);
  tcase_add_test(tests, a_thread_that_exits_frees_its_scratch);
  tcase_add_test(tests, scratch_grows_and_large_blocks_start_a_huge_page);
  tcase_add_test(tests, an_executor_may_use_any_threads);
  tcase_add_test(tests, an_executor_may_be_serial_and_call_kernels);
  tcase_add_test(tests, incomplete_hooks_are_refused);
  Suite *suite = suite_create("runtime");
  suite_add_tcase(suite, tests);
  return suite;
}
