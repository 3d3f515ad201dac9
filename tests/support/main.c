// Runs a program's suite and ends with the totals that scripts/run-tests adds up.
#include "test.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

// Check forks for each test and has no notion of skipping, so the count lives in shared memory.
static int *skipped;

void test_skip(const char *reason) {
  printf("SKIP %s: %s\n", tcase_name(), reason);
  fflush(stdout);
  ++*skipped;
}

int main(void) {
  skipped = mmap(NULL, sizeof *skipped, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (skipped == MAP_FAILED) return EXIT_FAILURE;

  // Time limits are there to catch hangs, and must hold on a busy machine under a sanitizer.
  setenv("CK_TIMEOUT_MULTIPLIER", "30", 0);
  SRunner *runner = srunner_create(test_suite());
  srunner_run_all(runner, CK_ENV);
  int failed = srunner_ntests_failed(runner);
  int passed = srunner_ntests_run(runner) - failed - *skipped;
  srunner_free(runner);
  printf("%d passed, %d failed, %d skipped\n", passed, failed, *skipped);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
