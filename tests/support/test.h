// What every unit test program includes. SOURCE_DIR and BUILD_DIR are absolute paths, as strings.
#pragma once

#include <check.h>

// Each program defines this, and main.c runs it.
Suite *test_suite(void);

// Counts the running test as skipped and says why. The test should return next.
void test_skip(const char *reason);
