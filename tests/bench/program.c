// No shell stands between, so a path may hold any character.
#include "program.h"

#include "bench.h"
#include "clock.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

double program_run(const char *const *arguments) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child;
  int status;
  double start = clock_seconds();
  if (posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ) != 0)
    die("cannot run %s", arguments[0]);
  if (waitpid(child, &status, 0) != child || status != 0) die("%s %s failed", arguments[0], arguments[1]);
  double seconds = clock_seconds() - start;
  posix_spawn_file_actions_destroy(&actions);
  return seconds;
}

const char *text_format(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&text, format, arguments) < 0) die("out of memory");
  va_end(arguments);
  return text;
}
