// The runtime's scratch memory, and what a host may bring: its own allocator and its own threads.
#include "runtime_kernels.h"

#include <fenv.h>
#include <stdatomic.h>

enum { MIB = 1 << 20 };

static atomic_int wrong_results;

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

static void run_backward(void *context, tile_job *job, void *argument, int count) {
  (void)context;
  while (count--) job(argument, count);
}

static tile_status fail_at_multiples(const void *captured, void *frame, int64_t begin, int64_t end) {
  (void)frame;
  int64_t step = *(const int64_t *)captured;
  for (int64_t i = begin; i < end; i++)
    if (i > 0 && i % step == 0) return tile_rt_fail(TILE_ERR_REQUIRE, i == step ? "first" : "later");
  return TILE_OK;
}

// With more jobs than runs too.
START_TEST(a_later_failure_does_not_hide_an_earlier_one) {
  static const int jobs[] = {2, 5, 64, 65, 1024};
  tile_set_executor(&(tile_executor){run_backward, NULL, jobs[_i]});
  ck_assert(visits_each_once(5003));
  for (int64_t step = 1; step < 5003; step += 1 + step / 2) {
    ck_assert_int_eq(call(fail_at_multiples, &step, 5003), TILE_ERR_REQUIRE);
    ck_assert_str_eq(tile_last_error(), "first");
  }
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
  TCase *tests = tcase_create("runtime_hooks");
  tcase_add_test(tests, a_warm_call_allocates_nothing);
  tcase_add_test(tests, memory_fails_on_entry_or_not_at_all);
  tcase_add_loop_test(tests, impossible_sizes_are_refused, 0, 4);
  tcase_add_test(tests, a_thread_that_exits_frees_its_scratch);
  tcase_add_test(tests, scratch_grows_and_large_blocks_start_a_huge_page);
  tcase_add_test(tests, an_executor_may_use_any_threads);
  tcase_add_test(tests, an_executor_may_be_serial_and_call_kernels);
  tcase_add_loop_test(tests, a_later_failure_does_not_hide_an_earlier_one, 0, 5);
  tcase_add_test(tests, incomplete_hooks_are_refused);
  Suite *suite = suite_create("runtime_hooks");
  suite_add_tcase(suite, tests);
  return suite;
}
