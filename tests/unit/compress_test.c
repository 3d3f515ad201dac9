// The 2:4 form: known codes, round trips of every pattern in every type, pruning and errors.
#include "sparse/tile_sparse.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

START_TEST(the_manuals_row_has_its_codes) {
  float dense[16] = {1, 2, 0, 0, 0, 3, 0, 4, 5, 0, 6, 0, 0, 0, 7, 8}, values[8];
  uint8_t metadata[2];
  ck_assert_int_eq(tile_2of4_compress(TILE_F32, 1, 16, dense, values, metadata, false), TILE_OK);
  for (int i = 0; i < 8; i++) ck_assert_float_eq(values[i], i + 1);
  ck_assert_int_eq(metadata[0] | metadata[1] << 8, 0xE8D4);
}

static const struct {
  tile_dtype dtype;
  int bytes;
} types[] = {{TILE_F32, 4}, {TILE_F16, 2}, {TILE_BF16, 2}, {TILE_F64, 8}, {TILE_I8, 1},  {TILE_I16, 2},
             {TILE_I32, 4}, {TILE_I64, 8}, {TILE_U8, 1},   {TILE_U16, 2}, {TILE_U32, 4}, {TILE_U64, 8}};

// Two rows of 11 groups, so that each row's metadata ends in half a byte.
START_TEST(all_eleven_patterns_round_trip) {
  enum { ROWS = 2, GROUPS = 11, COLS = 4 * GROUPS, METADATA_COLS = 6 };
  int bytes = types[_i].bytes, group = 0;
  uint8_t dense[ROWS * COLS * 8] = {0}, values[ROWS * COLS * 4], back[sizeof dense],
                              metadata[ROWS * METADATA_COLS];
  for (int pattern = 0; pattern < ROWS * 16; pattern++) {
    if (__builtin_popcount(pattern % 16) > 2) continue;
    for (int at = 0; at < 4; at++)
      if (pattern >> at & 1) memset(&dense[(4 * group + at) * bytes], 1 + 7 * pattern + at, bytes);
    group++;
  }
  ck_assert_int_eq(group, ROWS * GROUPS);
  ck_assert_int_eq(tile_2of4_compress(types[_i].dtype, ROWS, COLS, dense, values, metadata, false), TILE_OK);
  for (group = 0; group < ROWS * GROUPS; group++) {
    int code = metadata[group / GROUPS * METADATA_COLS + group % GROUPS / 2] >> group % GROUPS % 2 * 4 & 15;
    ck_assert_int_lt(code & 3, code >> 2);
    ck_assert_mem_eq(&values[2 * group * bytes], &dense[(4 * group + (code & 3)) * bytes], bytes);
    ck_assert_mem_eq(&values[(2 * group + 1) * bytes], &dense[(4 * group + (code >> 2)) * bytes], bytes);
  }
  memset(back, 0xFF, sizeof back);
  ck_assert_int_eq(tile_2of4_decompress(types[_i].dtype, ROWS, COLS, values, metadata, back), TILE_OK);
  ck_assert_mem_eq(back, dense, ROWS * COLS * bytes);
}

static int pruned_code(tile_dtype dtype, const void *group) {
  uint64_t values[2];
  uint8_t metadata;
  ck_assert_int_eq(tile_2of4_compress(dtype, 1, 4, group, values, &metadata, true), TILE_OK);
  return metadata & 15;
}

// An element stays if fewer than two beat it.
START_TEST(pruning_keeps_the_two_largest) {
  static const int8_t choices[] = {-128, -3, 0, 3, 127};
  for (int digits = 0; digits < 5 * 5 * 5 * 5; digits++) {
    int8_t bytes[4];
    float floats[4];
    for (int i = 0, rest = digits; i < 4; i++, rest /= 5) floats[i] = bytes[i] = choices[rest % 5];
    int expected = 0;
    for (int i = 3; i >= 0; i--) {
      int beaten_by = 0;
      for (int j = 0; j < 4; j++)
        beaten_by += abs(bytes[j]) > abs(bytes[i]) || (abs(bytes[j]) == abs(bytes[i]) && j < i);
      if (beaten_by < 2) expected = expected << 2 | i;
    }
    ck_assert_int_eq(pruned_code(TILE_I8, bytes), expected);
    ck_assert_int_eq(pruned_code(TILE_F32, floats), expected);
  }
  ck_assert_int_eq(pruned_code(TILE_F32, (float[]){1, -INFINITY, 2, NAN}), 1 | 3 << 2);
  ck_assert_int_eq(pruned_code(TILE_U8, (uint8_t[]){1, 2, 255, 128}), 2 | 3 << 2);
  ck_assert_int_eq(pruned_code(TILE_I64, (int64_t[]){INT64_MAX, 1, INT64_MIN, -2}), 0 | 2 << 2);
}

START_TEST(a_negative_zero_is_a_zero) {
  float dense[8] = {-0.f, 1, -0.f, 2, 0, 0, -0.f, 5}, values[4], back[8];
  uint8_t metadata;
  ck_assert_int_eq(tile_2of4_compress(TILE_F32, 1, 8, dense, values, &metadata, false), TILE_OK);
  ck_assert_int_eq(tile_2of4_decompress(TILE_F32, 1, 8, values, &metadata, back), TILE_OK);
  for (int i = 0; i < 8; i++) ck_assert_float_eq(back[i], dense[i]);
  ck_assert(signbit(back[6]));
}

static void expect_error(tile_status status, const char *cause) {
  ck_assert_int_eq(status, TILE_ERR_ARGUMENT);
  ck_assert_msg(strstr(tile_last_error(), cause), "'%s' lacks '%s'", tile_last_error(), cause);
}

START_TEST(errors_name_the_cause_and_write_nothing) {
  int8_t dense[16] = {1, [12] = 1, 2, 3}, values[8] = {0};
  uint8_t metadata[2] = {0};
  expect_error(tile_2of4_compress(TILE_I8, 2, 8, dense, values, metadata, false),
               "row 1, group 1 (columns 4 to 7)");
  ck_assert(values[0] == 0 && metadata[0] == 0);
  expect_error(tile_2of4_compress(TILE_I8, 2, 6, dense, values, metadata, true), "no multiple of 4");
  expect_error(tile_2of4_compress(TILE_I8, -1, 8, dense, values, metadata, true), "negative");
  expect_error(tile_2of4_compress(TILE_I8, INT64_MAX, 8, dense, values, metadata, true), "overflows");
  expect_error(tile_2of4_compress(TILE_I8, 2, 8, dense, NULL, metadata, true), "null");
  ck_assert_int_eq(tile_2of4_compress(TILE_I8, 0, 8, NULL, NULL, NULL, false), TILE_OK);

  values[5] = 1;
  expect_error(tile_2of4_decompress(TILE_I8, 2, 8, values, metadata, dense), "row 1, group 0");
  ck_assert_int_eq(dense[0], 1);
  values[5] = 0;
  ck_assert_int_eq(tile_2of4_decompress(TILE_I8, 2, 8, values, metadata, dense), TILE_OK);
  ck_assert_mem_eq(dense, (int8_t[16]){0}, sizeof dense);
}

Suite *test_suite(void) {
  TCase *cases = tcase_create("compress");
  tcase_add_test(cases, the_manuals_row_has_its_codes);
  tcase_add_loop_test(cases, all_eleven_patterns_round_trip, 0, sizeof types / sizeof *types);
  tcase_add_test(cases, pruning_keeps_the_two_largest);
  tcase_add_test(cases, a_negative_zero_is_a_zero);
  tcase_add_test(cases, errors_name_the_cause_and_write_nothing);
  Suite *suite = suite_create("compress");
  suite_add_tcase(suite, cases);
  return suite;
}
