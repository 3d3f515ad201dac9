// Files put together byte by byte, as the format's description has them.
#include "driver/npy.h"
#include "support/test.h"

#include <string.h>

static Arena arena;

static void teardown(void) {
  arena_free(&arena);
}

static Text file_make(char version, const char *header, const char *data, size_t data_bytes) {
  Text file = {.arena = &arena};
  uint32_t length = strlen(header);
  text_print(&file, "\x93NUMPY%c%c", version, 0);
  text_append(&file, &length, version == 1 ? 2 : 4);
  text_print(&file, "%s", header);
  text_append(&file, data, data_bytes);
  return file;
}

static NpyArray file_parse(Text file) {
  NpyArray array;
  ck_assert_pstr_eq(npy_parse(&arena, file.bytes, file.length, &array), NULL);
  return array;
}

START_TEST(every_version_is_read_and_every_cut_is_refused) {
  Text file = file_make(_i, "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }  \n", "\1\2\3\4", 4);
  NpyArray array = file_parse(file);
  ck_assert(array.element == &element_i16 && array.rank == 1 && array.extents[0] == 2);
  ck_assert_mem_eq(array.data, "\1\2\3\4", 4);
  for (size_t length = 1; length < file.length; length++)
    ck_assert_ptr_nonnull(strstr(npy_parse(&arena, file.bytes, length, &array), "cut short"));
}

START_TEST(fortran_order_and_big_endian_are_undone) {
  const char *header = "{\"shape\":(2L,3L,2L),\"fortran_order\":True,\"descr\":\">u2\"}";
  NpyArray array = file_parse(file_make(1, header, "aAgGcCiIeEkKbBhHdDjJfFlL", 24));
  ck_assert_mem_eq(array.data, "AaBbCcDdEeFfGgHhIiJjKkLl", 24);
}

START_TEST(no_axes_and_no_elements) {
  NpyArray array = file_parse(file_make(1, "{'descr': '|b1', 'fortran_order': False, 'shape': ()}", "\1", 1));
  ck_assert(array.element == &element_bool && array.rank == 0 && array.count == 1);
  const char *header = "{'descr': '>f2', 'fortran_order': True, 'shape': (4611686018427387904, 8, 0)}";
  array = file_parse(file_make(1, header, "", 0));
  ck_assert(array.element == &element_f16 && array.rank == 3 && array.count == 0);
}

static const char *const faults[][2] = {
    {"{'descr': '<c8', 'fortran_order': False, 'shape': ()}", "the type '<c8'"},
    {"{'descr': '|O', 'fortran_order': False, 'shape': ()}", "the type '|O'"},
    {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': ()}", "records"},
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "malformed shape"},
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999999999999,)}", "malformed shape"},
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "cut short"},
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 1, 1, 1, 1, 1, 1)}", "more than 6 axes"},
    {"{'descr': '<f4', 'fortran_order': 0, 'shape': ()}", "malformed header"},
    {"{'descr': '<f4', 'shape': ()}", "lacks"},
    {"{'colour': 'red'}", "unknown key 'colour'"},
    {"{'descr", "malformed header"},
};

START_TEST(faults_are_named) {
  Text file = file_make(1, faults[_i][0], "12345678", 8);
  NpyArray array;
  const char *fault = npy_parse(&arena, file.bytes, file.length, &array);
  ck_assert_msg(fault && strstr(fault, faults[_i][1]), "%s: %s", faults[_i][0], fault ? fault : "accepted");
}

Suite *test_suite(void) {
  TCase *tests = tcase_create("npy");
  tcase_add_checked_fixture(tests, NULL, teardown);
  tcase_add_loop_test(tests, every_version_is_read_and_every_cut_is_refused, 1, 4);
  tcase_add_test(tests, fortran_order_and_big_endian_are_undone);
  tcase_add_test(tests, no_axes_and_no_elements);
  tcase_add_loop_test(tests, faults_are_named, 0, COUNT_OF(faults));
  Suite *suite = suite_create("npy");
  suite_add_tcase(suite, tests);
  return suite;
}
