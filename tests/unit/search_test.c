// The tuner's search, against made-up costs in place of a clock.
#include "driver/timing/search.h"
#include "support/test.h"

#include <stdlib.h>

enum { SIDE = 16 };

static Space cube(Arena *arena, int rank, int side, int start) {
  Space space = {0};
  for (int i = 0; i < rank; i++)
    ARRAY_PUSH(arena, &space, (Dimension){.values = {.count = side}, .start = start});
  return space;
}

// A valley along a diagonal, as when two tile sizes share a cache: no setting can gain by moving alone.
static int valley_cost(const int *point) {
  return (5 * abs(point[0] + point[1] - 16)) + abs(point[0] - 11) + abs(point[2] - 3);
}

START_TEST(it_follows_a_valley_to_the_bottom) {
  Arena arena = {0};
  Space space = cube(&arena, 3, SIDE, 8);
  Search search = search_new(&arena, &space, (const int[]){8, 8, 8});
  int tried = 0;
  for (const int *point = search_next(&search); point; point = search_next(&search), tried++)
    if (valley_cost(point) < valley_cost(search.best)) search_accept(&search, point);
  ck_assert_int_le(valley_cost(search.best), 1);
  ck_assert_int_lt(tried, SIDE * SIDE * SIDE / 10);
  arena_free(&arena);
}

START_TEST(a_small_space_is_tried_once_over_from_the_suggestion_on) {
  Arena arena = {0};
  Space space = cube(&arena, 2, 5, 1);
  const int first[] = {4, 0};
  Search search = search_new(&arena, &space, first);
  int visits[5][5] = {[1][1] = 1};
  const int *point = search_next(&search);
  ck_assert_ptr_eq(point, first);
  for (; point; point = search_next(&search)) visits[point[0]][point[1]]++;
  for (int i = 0; i < 25; i++) ck_assert_int_eq(visits[i / 5][i % 5], 1);
  arena_free(&arena);
}

static int rematches_played(double claimed, const double *speedups) {
  int count = 0;
  while (!rematches_suffice(claimed, speedups, count)) count++;
  return count;
}

START_TEST(one_rematch_may_confirm_a_winner_but_never_drops_it) {
  ck_assert_int_eq(rematches_played(1.07, (double[]){1.06}), 1);
  ck_assert_int_eq(rematches_played(1.07, (double[]){1.02, 1.06, 1.07}), 3);
  ck_assert_int_eq(rematches_played(1.07, (double[]){1.5, 1.06, 1.07}), 3);
  ck_assert_int_eq(rematches_played(1.07, (double[]){0.9, 1.06, 1.07, 1.06}), 4);
  ck_assert_int_eq(rematches_played(1.07, (double[]){0.9, 1.06, 0.99, 1.06, 1.07}), 5);
  ck_assert_int_eq(rematches_played(1.07, (double[]){0.99, 1, 0.98}), 3);
}

Suite *test_suite(void) {
  TCase *tests = tcase_create("search");
  tcase_add_test(tests, it_follows_a_valley_to_the_bottom);
  tcase_add_test(tests, a_small_space_is_tried_once_over_from_the_suggestion_on);
  tcase_add_test(tests, one_rematch_may_confirm_a_winner_but_never_drops_it);
  Suite *suite = suite_create("search");
  suite_add_tcase(suite, tests);
  return suite;
}
