// The runtime, called as a generated object calls it: the pool and how it deals iterations. Tests that
// need threads to overlap make them meet, so nothing depends on timing. Each runs in a process of its own.
#include "runtime_kernels.h"

#include <dirent.h>
#include <fenv.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__SANITIZE_THREAD__)
enum { THREADS_SURVIVE_FORK = 0 }; // ThreadSanitizer cannot follow a child that starts threads
#else
enum { THREADS_SURVIVE_FORK = 1 };
#endif

static int threads_alive(void) {
  DIR *directory = opendir("/proc/self/task");
  if (!directory) return -1;
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(directory));) count += entry->d_name[0] != '.';
  closedir(directory);
  return count;
}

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

// Each thread's first chunk waits for the others', so none can have begun on another's run.
static _Atomic int64_t calls_made;
enum { DEALT_THREADS = 3, DEALT_EACH = 10 };
static _Thread_local int64_t first_begin = -1;

static tile_status check_first_chunk(const void *captured, void *frame, int64_t begin, int64_t end) {
  (void)frame, (void)end;
  static _Thread_local int64_t latest_call;
  if (latest_call == calls_made) return TILE_OK;
  latest_call = calls_made;
  pthread_barrier_wait((pthread_barrier_t *)captured);
  if (first_begin < 0) first_begin = begin;
  return begin == first_begin && begin % DEALT_EACH == 0 ? TILE_OK : TILE_ERR_REQUIRE;
}

START_TEST(a_thread_starts_on_the_same_run_in_every_call) {
  tile_set_threads(DEALT_THREADS);
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, DEALT_THREADS);
  for (calls_made = 1; calls_made <= 20; calls_made++)
    ck_assert_int_eq(call(check_first_chunk, &barrier, DEALT_THREADS * DEALT_EACH), TILE_OK);
  ck_assert_int_eq(first_begin, 0);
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

Suite *test_suite(void) {
  TCase *tests = tcase_create("runtime");
  tcase_add_loop_test(tests, every_iteration_runs_once, 1, 8);
  tcase_add_test(tests, chunks_are_few_and_small_enough_to_balance);
  tcase_add_test(tests, a_thread_starts_on_the_same_run_in_every_call);
  tcase_add_test(tests, threads_start_when_needed_and_end_when_not);
  tcase_add_test(tests, an_idle_pool_sleeps_and_wakes_again);
  tcase_add_test(tests, workers_round_as_the_caller_does);
  tcase_add_test(tests, only_the_caller_receives_signals);
  tcase_add_test(tests, the_earliest_failure_reaches_the_caller);
  tcase_add_test(tests, many_callers_while_the_settings_change);
  tcase_add_test(tests, both_sides_of_a_fork_have_a_whole_pool);
  Suite *suite = suite_create("runtime");
  suite_add_tcase(suite, tests);
  return suite;
}
