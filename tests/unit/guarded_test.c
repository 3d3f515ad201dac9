// Other tests rely on guarded buffers to notice a stray access, so here each kind is made on purpose.
#include "driver/guarded.h"
#include "support/test.h"

#include <signal.h>
#include <string.h>

START_TEST(the_canary_notices_one_byte) {
  Guarded buffer = guarded_new(100, (GuardSide)_i);
  memset(buffer.data, 1, 100);
  ck_assert(guarded_is_intact(&buffer));
  ((char *)buffer.data)[_i == GUARD_AFTER ? -1 : 100] = 0;
  ck_assert(!guarded_is_intact(&buffer));
  guarded_free(&buffer);
}

static const struct {
  size_t bytes;
  GuardSide side;
  int offset;
} strays[] = {{100, GUARD_AFTER, 100}, {100, GUARD_BEFORE, -1}, {0, GUARD_AFTER, 0}, {0, GUARD_BEFORE, 0}};

START_TEST(a_read_at_the_guard_faults) {
  signal(SIGSEGV, SIG_DFL); // a sanitizer would catch it
  Guarded buffer = guarded_new(strays[_i].bytes, strays[_i].side);
  ck_assert_ptr_nonnull(buffer.data);
  (void)((volatile char *)buffer.data)[strays[_i].offset];
}

START_TEST(a_write_to_a_read_only_buffer_faults) {
  signal(SIGSEGV, SIG_DFL);
  Guarded buffer = guarded_new(100, GUARD_AFTER);
  ck_assert(guarded_make_read_only(&buffer));
  *(volatile char *)buffer.data = 1;
}

Suite *test_suite(void) {
  TCase *tests = tcase_create("guarded");
  tcase_add_loop_test(tests, the_canary_notices_one_byte, GUARD_AFTER, GUARD_BEFORE + 1);
  tcase_add_loop_test_raise_signal(tests, a_read_at_the_guard_faults, SIGSEGV, 0,
                                   sizeof strays / sizeof *strays);
  tcase_add_test_raise_signal(tests, a_write_to_a_read_only_buffer_faults, SIGSEGV);
  Suite *suite = suite_create("guarded");
  suite_add_tcase(suite, tests);
  return suite;
}
