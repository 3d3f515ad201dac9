// Which iterations the runtime cuts into shares, and that the shares make up each iteration exactly.
#include "runtime_kernels.h"

#include <stdatomic.h>

enum { ROWS = 22, COLUMNS = 4, MAX_COUNT = 70 };

// How often each grain of each iteration has been done.
typedef struct Tally {
  atomic_int grains[MAX_COUNT][ROWS][COLUMNS];
  atomic_int shares;
} Tally;

static int64_t share_bound(int64_t share, int axis, bool is_end, int64_t grains) {
  int64_t field = share >> (2 * axis + is_end) * TILE_RT_SHARE_BITS & (TILE_RT_SHARE_WHOLE - 1);
  return (is_end ? TILE_RT_SHARE_WHOLE - field : field) * grains / TILE_RT_SHARE_WHOLE;
}

static tile_status tally_add(const void *captured, void *frame, int64_t begin, int64_t end, int64_t share) {
  (void)frame;
  Tally *tally = (Tally *)captured;
  tally->shares += share != 0;
  for (; begin < end; begin++)
    for (int64_t i = share_bound(share, 0, false, ROWS); i < share_bound(share, 0, true, ROWS); i++)
      for (int64_t j = share_bound(share, 1, false, COLUMNS); j < share_bound(share, 1, true, COLUMNS); j++)
        tally->grains[begin][i][j]++;
  return TILE_OK;
}

static bool tally_is_exact(const Tally *tally, int64_t count, int launches) {
  for (int n = 0; n < MAX_COUNT; n++)
    for (int i = 0; i < ROWS * COLUMNS; i++)
      if (tally->grains[n][i / COLUMNS][i % COLUMNS] != (n < count ? launches : 0)) return false;
  return true;
}

static int shares_run(int64_t count, tile_rt_offer offer) {
  Tally *tally = calloc(1, sizeof *tally);
  void *frame = tile_rt_enter(0, TASK_BYTES);
  tile_status status = tile_rt_launch_shared(frame, tally_add, tally, count, &offer);
  tile_rt_leave(frame);
  bool is_exact = status == TILE_OK && tally_is_exact(tally, count, 1);
  int shares = tally->shares;
  free(tally);
  return is_exact ? shares : -1;
}

static void run_in_turn(void *context, tile_job *job, void *argument, int count) {
  (void)context;
  for (int i = 0; i < count; i++) job(argument, i);
}

START_TEST(every_grain_is_done_once) {
  static const int counts[] = {0, 1, 2, 3, 5, 7, 16, 17, 31, MAX_COUNT};
  for (int threads = 1; threads <= 67; threads += threads < 16 ? 1 : 17) {
    if (threads <= 4)
      tile_set_threads(threads);
    else
      tile_set_executor(&(tile_executor){.run = run_in_turn, .threads = threads});
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
      ck_assert_int_ge(shares_run(counts[i], (tile_rt_offer){1000, ROWS, COLUMNS, counts[i]}), 0);
      ck_assert_int_ge(shares_run(counts[i], (tile_rt_offer){3, ROWS, COLUMNS, counts[i] / 2}), 0);
    }
  }
}
END_TEST

static const struct {
  int threads, count;
  tile_rt_offer offer;
  int shares;
} choices[] = {
    {1, 3, {100, ROWS, COLUMNS, 3}, 0},
    {2, 3, {100, ROWS, COLUMNS, 3}, 2},   // only the last iteration
    {2, 4, {100, ROWS, COLUMNS, 4}, 0},   // no thread is idle
    {2, 41, {100, ROWS, COLUMNS, 41}, 0}, // one is, but not for long
    {2, 2, {100, ROWS, COLUMNS, 1}, 4},   // either iteration may be the large one
    {16, 1, {100, ROWS, COLUMNS, 1}, 16},
    {16, 1, {3, ROWS, COLUMNS, 1}, 3}, // the work pays for no more
    {16, 1, {1, ROWS, COLUMNS, 1}, 0},
    {16, 1, {100, 1, COLUMNS, 1}, COLUMNS},
    {3, 2, {100, ROWS, 1, 2}, 6},
    {4, 3, {0, ROWS, COLUMNS, 1}, 0},
    {2, 3, {INT64_MAX, ROWS, COLUMNS, INT64_MIN}, 2}, // an estimate may have wrapped
};

START_TEST(shares_go_to_threads_that_would_be_idle) {
  tile_set_executor(&(tile_executor){.run = run_in_turn, .threads = choices[_i].threads});
  ck_assert_int_eq(shares_run(choices[_i].count, choices[_i].offer), choices[_i].shares);
}
END_TEST

static tile_status require_no_shares(int64_t iteration) {
  (void)iteration;
  return shares_run(1, (tile_rt_offer){1000, ROWS, COLUMNS, 1}) == 0 ? TILE_OK : TILE_ERR_REQUIRE;
}

START_TEST(a_caller_without_the_pool_cuts_nothing) {
  tile_set_threads(2);
  ck_assert_int_eq(shares_run(1, (tile_rt_offer){1000, ROWS, COLUMNS, 1}), 2);
  ck_assert_int_eq(meet(2, require_no_shares), TILE_OK);
  tile_set_threads(1); // the worker has been a caller, and frees its frame as it ends
}
END_TEST

// The burst's tally is checked only at its end: under a sanitizer, checking takes long enough to end a burst.
START_TEST(only_a_burst_of_short_loops_wakes_a_worker) {
  enum { LONGEST_BURST = 1000000 };
  const tile_rt_offer offer = {4, ROWS, COLUMNS, 1};
  tile_set_threads(2);
  for (int i = 0; i < 3; i++) {
    ck_assert_int_eq(shares_run(1, offer), 0);
    usleep(1000);
  }
  static Tally tally;
  int launches = 0;
  void *frame = tile_rt_enter(0, TASK_BYTES);
  tile_status status = TILE_OK;
  for (; status == TILE_OK && launches < LONGEST_BURST && !tally.shares; launches++)
    status = tile_rt_launch_shared(frame, tally_add, &tally, 1, &offer);
  tile_rt_leave(frame);
  ck_assert_int_eq(status, TILE_OK);
  ck_assert(tally_is_exact(&tally, 1, launches));
  ck_assert_int_eq(tally.shares, 2);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("runtime shares");
  TCase *tests = tcase_create("shares");
  tcase_set_timeout(tests, 30);
  tcase_add_test(tests, every_grain_is_done_once);
  tcase_add_loop_test(tests, shares_go_to_threads_that_would_be_idle, 0, sizeof choices / sizeof *choices);
  tcase_add_test(tests, a_caller_without_the_pool_cuts_nothing);
  tcase_add_test(tests, only_a_burst_of_short_loops_wakes_a_worker);
  suite_add_tcase(suite, tests);
  return suite;
}
