// Our end of the conversation that torch_peer.py describes.
#include "torch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE_CAPACITY = 128 };

static struct {
  pid_t process;
  FILE *requests, *replies;
  char version[LINE_CAPACITY], instruction_set[LINE_CAPACITY];
} child;

static void line_read(char line[LINE_CAPACITY]) {
  if (fflush(child.requests) != 0 || !fgets(line, LINE_CAPACITY, child.replies)) die("PyTorch has stopped");
  line[strcspn(line, "\n")] = '\0';
}

const char *torch_start(void) {
  int requests[2], replies[2];
  if (pipe2(requests, O_CLOEXEC) != 0 || pipe2(replies, O_CLOEXEC) != 0) die("cannot make a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, requests[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, replies[1], STDOUT_FILENO);
  char *arguments[] = {TORCH_PYTHON, TORCH_SCRIPT, NULL};
  if (posix_spawn(&child.process, TORCH_PYTHON, &actions, NULL, arguments, environ) != 0)
    die("cannot run %s", TORCH_PYTHON);
  posix_spawn_file_actions_destroy(&actions);
  close(requests[0]);
  close(replies[1]);
  signal(SIGPIPE, SIG_IGN); // so that a child that died gets a message

  child.requests = fdopen(requests[1], "w");
  child.replies = fdopen(replies[0], "r");
  if (!child.requests || !child.replies) die("cannot open a pipe");
  line_read(child.version);
  line_read(child.instruction_set);
  return child.version;
}

void torch_stop(void) {
  if (!child.process) return;
  fclose(child.requests);
  fclose(child.replies);
  waitpid(child.process, NULL, 0);
}

static void torch_run(void *state) {
  const Case *c = state;
  fputs("output\n", child.requests);
  if (fflush(child.requests) != 0 || fread(c->output, sizeof(float), c->count, child.replies) != c->count)
    die("PyTorch has stopped");
}

static double torch_time(void *state, int calls) {
  (void)state;
  char line[LINE_CAPACITY];
  fprintf(child.requests, "time %d\n", calls);
  line_read(line);
  return strtod(line, NULL);
}

void torch_enter(Case *c, const char *workload, const TorchInput *inputs) {
  for (; inputs->values; inputs++) {
    size_t count = 1;
    fputs("input", child.requests);
    for (const int64_t *size = inputs->sizes; *size; size++) {
      fprintf(child.requests, " %" PRId64, *size);
      count *= *size;
    }
    fputc('\n', child.requests);
    fwrite(inputs->values, sizeof(float), count, child.requests);
  }
  fprintf(child.requests, "prepare %s %d\n", workload, c->threads);
  case_add(c,
           (Contender){ROLE_PEER, "PyTorch", child.instruction_set, c, torch_run, torch_time, child.process});
}
