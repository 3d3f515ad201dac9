// Laws of the distribution algebra, each checked at every position of seeded random distributions.
#include "ir/distribution.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

enum { SEEDS = 300, MOST_POSITIONS = 4096 };

static int random_below(unsigned *seed, int bound) {
  return rand_r(seed) % bound;
}

// Mixed radix, with replicas. Axes are split in any order, so the weights come in any order too.
static Distribution distribution_random(unsigned *seed, int rank, int most_factors) {
  Distribution distribution = {.rank = rank};
  for (int count = random_below(seed, most_factors + 1); count > 0; count--) {
    int axis = random_below(seed, 6) ? random_below(seed, rank) : AXIS_REPLICATED;
    Holder holder = (Holder)random_below(seed, HOLDER_COUNT);
    ck_assert(distribution_append(&distribution, axis, holder, 1 + random_below(seed, 4)));
  }
  ck_assert(distribution_is_valid(&distribution));
  return distribution;
}

static int64_t position_count(const Distribution *distribution) {
  int64_t count = 1;
  for (int axis = 0; axis < distribution->rank; axis++) count *= distribution_extent(distribution, axis);
  return count;
}

typedef struct Position {
  int64_t at[MAX_RANK];
} Position;

static Position position_number(const Distribution *distribution, int64_t number) {
  Position position = {{0}};
  for (int axis = distribution->rank - 1; axis >= 0; axis--) {
    position.at[axis] = number % distribution_extent(distribution, axis);
    number /= distribution_extent(distribution, axis);
  }
  return position;
}

static int64_t holder_count(const Distribution *distribution) {
  return distribution_holders(distribution, HOLDER_WARP) *
         distribution_holders(distribution, HOLDER_REGISTER) *
         distribution_holders(distribution, HOLDER_LANE);
}

// Warp by warp, register by register and lane by lane.
static Owner owner_number(const Distribution *distribution, int64_t number) {
  Owner owner = {{0}};
  for (int holder = HOLDER_COUNT - 1; holder >= 0; holder--) {
    owner.numbers[holder] = number % distribution_holders(distribution, (Holder)holder);
    number /= distribution_holders(distribution, (Holder)holder);
  }
  return owner;
}

static Position held_by(const Distribution *distribution, Owner owner) {
  Position position = {{0}};
  distribution_position(distribution, owner, position.at);
  return position;
}

static bool positions_equal(Position a, Position b) {
  return memcmp(&a, &b, sizeof a) == 0;
}

static bool owners_equal(Owner a, Owner b) {
  return memcmp(&a, &b, sizeof a) == 0;
}

// Whether the same holders hold the same elements.
static bool act_alike(const Distribution *a, const Distribution *b) {
  for (Holder holder = 0; holder < HOLDER_COUNT; holder++)
    if (distribution_holders(a, holder) != distribution_holders(b, holder)) return false;
  for (int64_t i = 0; i < holder_count(a); i++)
    if (!positions_equal(held_by(a, owner_number(a, i)), held_by(b, owner_number(b, i)))) return false;
  return true;
}

static Distribution worked_example(void) {
  Distribution distribution = {.rank = 1};
  distribution_append(&distribution, 0, HOLDER_WARP, 2);
  distribution_append(&distribution, 0, HOLDER_REGISTER, 3);
  distribution_append(&distribution, 0, HOLDER_LANE, 8);
  return distribution;
}

START_TEST(positions_are_mixed_radix_numbers) {
  Distribution distribution = worked_example();
  for (int64_t i = 0; i < 48; i++)
    ck_assert(owners_equal(distribution_owner(&distribution, &i), (Owner){{i / 24, i / 8 % 3, i % 8}}));
}

START_TEST(the_owner_of_an_element_holds_it) {
  for (unsigned start = 0; start < SEEDS; start++) {
    unsigned seed = start;
    Distribution distribution = distribution_random(&seed, 1 + (int)start % 3, 6);
    bool holds = true;
    for (int64_t i = 0; i < position_count(&distribution); i++) {
      Position position = position_number(&distribution, i);
      holds &=
          positions_equal(held_by(&distribution, distribution_owner(&distribution, position.at)), position);
    }
    ck_assert_msg(holds, "seed %u", start);
  }
}

// Walking the holders in order meets each element first at its owner, in packed order, and equally often.
START_TEST(replicas_are_even_and_packing_leaves_them_out) {
  for (unsigned start = 0; start < SEEDS; start++) {
    unsigned seed = start;
    Distribution distribution = distribution_random(&seed, 1 + (int)start % 3, 6);
    int64_t copies[MOST_POSITIONS] = {0};
    int64_t met = 0;
    bool is_right = true;
    for (int64_t i = 0; i < holder_count(&distribution); i++) {
      Owner owner = owner_number(&distribution, i);
      Position position = held_by(&distribution, owner);
      int64_t offset = distribution_packed_offset(&distribution, position.at);
      if (copies[offset]++ == 0)
        is_right &= offset == met++ && owners_equal(owner, distribution_owner(&distribution, position.at));
    }
    for (int64_t i = 0; i < met; i++)
      is_right &= copies[i] == distribution_extent(&distribution, AXIS_REPLICATED);
    ck_assert_msg(is_right && met == position_count(&distribution), "seed %u", start);
  }
}

static Owner owner_in_blocks(const Distribution *outer, const Distribution *inner, Position position) {
  Position block = {{0}};
  for (int axis = 0; axis < outer->rank; axis++) {
    block.at[axis] = position.at[axis] / distribution_extent(inner, axis);
    position.at[axis] %= distribution_extent(inner, axis);
  }
  Owner owner = distribution_owner(inner, position.at);
  for (Holder holder = 0; holder < HOLDER_COUNT; holder++)
    owner.numbers[holder] +=
        distribution_owner(outer, block.at).numbers[holder] * distribution_holders(inner, holder);
  return owner;
}

START_TEST(composing_nests_blocks_and_associates) {
  for (unsigned start = 0; start < SEEDS; start++) {
    unsigned seed = start;
    Distribution a = distribution_random(&seed, 2, 3);
    Distribution b = distribution_random(&seed, 2, 3);
    Distribution c = distribution_random(&seed, 2, 3);
    Distribution ab = distribution_compose(&a, &b);
    bool is_right = distribution_is_valid(&ab);
    for (int64_t i = 0; i < position_count(&ab); i++) {
      Position position = position_number(&ab, i);
      is_right &= owners_equal(distribution_owner(&ab, position.at), owner_in_blocks(&a, &b, position));
    }
    Distribution bc = distribution_compose(&b, &c);
    Distribution left = distribution_compose(&ab, &c);
    Distribution right = distribution_compose(&a, &bc);
    ck_assert_msg(is_right && distribution_equal(&left, &right), "seed %u", start);
  }
}

START_TEST(transposing_swaps_the_last_two_axes) {
  for (unsigned start = 0; start < SEEDS; start++) {
    unsigned seed = start;
    int rank = 2 + (int)start % 2;
    Distribution distribution = distribution_random(&seed, rank, 6);
    Distribution transposed = distribution_transpose(&distribution);
    bool is_right = true;
    for (int64_t i = 0; i < holder_count(&distribution); i++) {
      Position before = held_by(&distribution, owner_number(&distribution, i));
      Position swapped = before;
      swapped.at[rank - 1] = before.at[rank - 2];
      swapped.at[rank - 2] = before.at[rank - 1];
      is_right &= positions_equal(held_by(&transposed, owner_number(&transposed, i)), swapped);
    }
    ck_assert_msg(is_right, "seed %u", start);
  }
}

START_TEST(simplifying_keeps_the_meaning_and_equality_is_by_meaning) {
  int merged = 0;
  for (unsigned start = 0; start < 10 * SEEDS; start++) {
    unsigned seed = start;
    Distribution a = distribution_random(&seed, 2, 4);
    Distribution b = distribution_random(&seed, 2, 4);
    Distribution simple = distribution_simplify(&a);
    ck_assert_msg(distribution_is_valid(&simple) && act_alike(&a, &simple) &&
                      distribution_equal(&a, &simple) && distribution_equal(&a, &b) == act_alike(&a, &b),
                  "seed %u", start);
    merged += simple.factor_count < a.factor_count;
  }
  ck_assert_int_gt(merged, 0);
}

START_TEST(a_lane_run_is_the_neighbours_that_start_a_register) {
  for (unsigned start = 0; start < SEEDS; start++) {
    unsigned seed = start;
    Distribution distribution = distribution_random(&seed, 2, 6);
    int64_t run = 1;
    while (run < distribution_extent(&distribution, 1) &&
           owners_equal(distribution_owner(&distribution, (int64_t[]){0, run}), (Owner){{0, 0, run}}))
      run++;
    ck_assert_msg(distribution_lane_run(&distribution, 1) == run, "seed %u", start);
  }
}

START_TEST(weights_that_are_no_mixed_radix_are_invalid) {
  Distribution distribution = worked_example();
  distribution_append(&distribution, 0, HOLDER_LANE, 2);
  ck_assert(distribution_is_valid(&distribution));
  for (int64_t weight = 0; weight < 5; weight++) {
    distribution.factors[2].weight = weight;
    ck_assert(distribution_is_valid(&distribution) == (weight == 2));
  }
}

START_TEST(a_full_distribution_takes_no_more_factors) {
  Distribution distribution = {.rank = 1};
  for (int i = 0; i < MAX_FACTORS; i++) ck_assert(distribution_append(&distribution, 0, HOLDER_LANE, 2));
  ck_assert(!distribution_append(&distribution, 0, HOLDER_LANE, 2));
  ck_assert(distribution_is_valid(&distribution));
}

START_TEST(names_show_what_the_language_cannot_write) {
  Arena arena = {0};
  Distribution distribution = worked_example();
  ck_assert_str_eq(distribution_name(&arena, &distribution), "[[warp(2), reg(3), lane(8)]]");
  distribution.rank = 2;
  distribution_append(&distribution, 1, HOLDER_LANE, 4);
  distribution_append(&distribution, AXIS_REPLICATED, HOLDER_WARP, 5);
  distribution = distribution_transpose(&distribution);
  ck_assert_str_eq(distribution_name(&arena, &distribution),
                   "[[lane(4)@1], [warp(2), reg(3), lane(8)@4]] replicated [warp(5)]");
  arena_free(&arena);
}

Suite *test_suite(void) {
  Suite *suite = suite_create("distribution");
  TCase *laws = tcase_create("laws");
  tcase_add_test(laws, positions_are_mixed_radix_numbers);
  tcase_add_test(laws, the_owner_of_an_element_holds_it);
  tcase_add_test(laws, replicas_are_even_and_packing_leaves_them_out);
  tcase_add_test(laws, composing_nests_blocks_and_associates);
  tcase_add_test(laws, transposing_swaps_the_last_two_axes);
  tcase_add_test(laws, simplifying_keeps_the_meaning_and_equality_is_by_meaning);
  tcase_add_test(laws, a_lane_run_is_the_neighbours_that_start_a_register);
  tcase_add_test(laws, weights_that_are_no_mixed_radix_are_invalid);
  tcase_add_test(laws, a_full_distribution_takes_no_more_factors);
  tcase_add_test(laws, names_show_what_the_language_cannot_write);
  suite_add_tcase(suite, laws);
  return suite;
}
