// The child has one pipe to its parent. First comes whatever LLVM prints. If the work returns, its
// diagnostics and output follow, and last a trailer that says how long those are.
#include "codegen/isolate.h"

#include <errno.h>
#include <llvm-c/ErrorHandling.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Trailer {
  size_t message_bytes, output_bytes;
  int new_errors, succeeded;
  char mark[8];
} Trailer;

#define TRAILER_MARK "\0tilec\0"

static void send_bytes(const void *data, size_t bytes) {
  for (const char *at = data; bytes;) {
    ssize_t written = write(STDERR_FILENO, at, bytes);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) _exit(1);
    at += written;
    bytes -= (size_t)written;
  }
}

static void end_on_fatal_error(const char *reason) {
  send_bytes(reason, strlen(reason));
  _exit(1);
}

// A crash here is expected: it must not reach the parent's handlers or leave a core file.
static void prepare_child(int pipe_end, int seconds) {
  static const int crashes[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGXCPU};
  for (int i = 0; i < COUNT_OF(crashes); i++) (void)signal(crashes[i], SIG_DFL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  if (seconds) setrlimit(RLIMIT_CPU, &(struct rlimit){(rlim_t)seconds, (rlim_t)seconds + 1});
  dup2(pipe_end, STDOUT_FILENO);
  dup2(pipe_end, STDERR_FILENO);
  LLVMInstallFatalErrorHandler(end_on_fatal_error);
}

static _Noreturn void run_child(Context *context, IsolatedWork *work, const void *state) {
  size_t old_length = context->messages.length;
  int old_errors = context->error_count;
  Text output = {.arena = &context->arena};
  bool succeeded = work(context, state, &output);
  Trailer trailer = {context->messages.length - old_length, output.length, context->error_count - old_errors,
                     succeeded, TRAILER_MARK};
  send_bytes(text_string(&context->messages) + old_length, trailer.message_bytes);
  send_bytes(output.bytes, output.length);
  send_bytes(&trailer, sizeof trailer);
  _exit(0);
}

static Text receive_all(Arena *arena, int pipe_end) {
  Text text = {.arena = arena};
  char buffer[4096];
  for (;;) {
    ssize_t count = read(pipe_end, buffer, sizeof buffer);
    if (count > 0) text_append(&text, buffer, (size_t)count);
    if (count == 0 || (count < 0 && errno != EINTR)) return text;
  }
}

static const char *first_line(Arena *arena, const char *bytes, size_t length) {
  size_t line = strcspn(bytes, "\n");
  return string_format(arena, "%.*s", (int)(line < length ? line : length), bytes);
}

static const char *why_unfinished(Arena *arena, const Text *received, int status) {
  if (received->length) return first_line(arena, received->bytes, received->length);
  if (!WIFSIGNALED(status)) return "it ended without a result";
  if (WTERMSIG(status) == SIGXCPU) return "it took too long";
  return string_format(arena, "it was ended by signal %d", WTERMSIG(status));
}

static Isolation unpack(Context *context, const Text *received, int status, Text *output) {
  const char *bytes = text_string(received);
  Trailer trailer = {0};
  size_t rest = received->length >= sizeof trailer ? received->length - sizeof trailer : 0;
  if (received->length >= sizeof trailer) memcpy(&trailer, bytes + rest, sizeof trailer);
  if (memcmp(trailer.mark, TRAILER_MARK, sizeof trailer.mark) != 0 || trailer.output_bytes > rest ||
      trailer.message_bytes > rest - trailer.output_bytes)
    return (Isolation){.complaint = why_unfinished(&context->arena, received, status)};

  size_t printed = rest - trailer.output_bytes - trailer.message_bytes;
  text_append(&context->messages, bytes + printed, trailer.message_bytes);
  context->error_count += trailer.new_errors;
  if (output) text_append(output, bytes + printed + trailer.message_bytes, trailer.output_bytes);
  return (Isolation){trailer.succeeded != 0, true, first_line(&context->arena, bytes, printed)};
}

static Isolation not_started(Context *context, int error) {
  return (Isolation){.complaint =
                         string_format(&context->arena, "it cannot be started: %s", strerror(error))};
}

Isolation isolate(Context *context, IsolatedWork *work, const void *state, int seconds, Text *output) {
  int ends[2];
  if (pipe(ends) != 0) return not_started(context, errno);
  pid_t child = fork();
  int fork_error = errno;
  if (child == 0) {
    close(ends[0]);
    prepare_child(ends[1], seconds);
    run_child(context, work, state);
  }
  close(ends[1]);
  Text received = receive_all(&context->arena, ends[0]);
  close(ends[0]);
  if (child < 0) return not_started(context, fork_error);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return unpack(context, &received, status, output);
}
