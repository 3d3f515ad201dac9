// Picks the subcommand, runs it on a stack that is deep enough for any legal program, and turns the
// result into an exit status.
#include "driver/command.h"
#include "support/diagnostic.h"
#include "support/timings.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TILEC_VERSION "0.1.0"

enum { STACK_BYTES = 128 << 20 };

// The first is the one that needs no name.
static const Command *const commands[] = {
    &command_compile, &command_run,        &command_check,     &command_bench,   &command_tune,
    &command_explain, &command_intrinsics, &command_datatypes, &command_targets, &command_compress,
};

static const Command *command_named(const char *name) {
  for (int i = 1; i < COUNT_OF(commands); i++)
    if (strcmp(commands[i]->name, name) == 0) return commands[i];
  return commands[0];
}

static void example_print(const char *lines) {
  printf("\nExample:\n\n");
  while (*lines) {
    int length = (int)strcspn(lines, "\n");
    printf("  %.*s\n", length, lines);
    lines += length + (lines[length] == '\n');
  }
}

static void help_print(const Command *command) {
  printf("usage: tilec %s%s[OPTION...] %s\n\n%s\n\n", command->name ? command->name : "",
         command->name ? " " : "", command->operands ? command->operands : "", command->summary);
  command_print_flags(command);
  if (command->example) example_print(command->example);
  if (command->name) return;
  printf("\nOther commands, each with its own --help:\n\n");
  for (int i = 1; i < COUNT_OF(commands); i++)
    printf("  tilec %-15s %s\n", commands[i]->name, commands[i]->summary);
}

// A first word that is no file, and does not look like one, was meant as a command.
static bool command_is_unknown(Invocation *invocation, const char *word) {
  if (word[0] == '-' || strpbrk(word, "./") || access(word, F_OK) == 0) return false;
  const char *names[COUNT_OF(commands)];
  for (int i = 0; i < COUNT_OF(commands); i++) names[i] = commands[i]->name;
  invocation_usage_error(invocation, "'%s' is neither a command nor a file%s", word,
                         diagnostic_suggestion(invocation->context, word, names + 1, COUNT_OF(commands) - 1));
  return true;
}

static void misplaced_command_note(const Invocation *invocation) {
  for (int i = 0; i < invocation->operands.count && !invocation->command->name; i++) {
    const char *name = command_named(invocation->operands.items[i])->name;
    if (name)
      diagnostic_note(invocation->context, (Span){0}, "a command comes first, as in 'tilec %s ...'", name);
  }
}

static bool invocation_run(Invocation *invocation, int count, char *const *arguments) {
  if (count > 0 && count <= 2 && strcmp(arguments[0], "help") == 0 && access("help", F_OK) != 0) {
    help_print(command_named(count > 1 ? arguments[1] : ""));
    return true;
  }
  const Command *command = command_named(count > 0 ? arguments[0] : "");
  invocation->command = command;
  if (!command->name && count > 0 && command_is_unknown(invocation, arguments[0])) return false;
  int skipped = command->name ? 1 : 0;
  if (!invocation_parse(invocation, count - skipped, arguments + skipped)) {
    misplaced_command_note(invocation);
    return false;
  }

  if (invocation_has(invocation, "--help"))
    help_print(command);
  else if (invocation_has(invocation, "--version"))
    puts("tilec " TILEC_VERSION);
  else
    return command->run(invocation);
  return true;
}

static bool colour_is_wanted(void) {
  const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
  return isatty(STDERR_FILENO) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

typedef struct Process {
  int count;
  char **arguments;
  int status;
} Process;

static void *process_run(void *data) {
  Process *process = data;
  Context *context = context_new();
  context->colour = colour_is_wanted();
  Invocation invocation = {.context = context};
  bool ok = invocation_run(&invocation, process->count, process->arguments);
  if (fflush(stdout) != 0 || ferror(stdout))
    diagnostic_error(context, (Span){0}, "cannot write to standard output: %s", strerror(errno));
  if (context->timings) timings_print(&context->messages, context->timings);
  messages_flush(context);

  if (invocation.is_misused) {
    const char *name = invocation.command->name;
    fprintf(stderr, "See 'tilec %s%s--help' for usage.\n", name ? name : "", name ? " " : "");
    process->status = EXIT_USAGE;
  } else if (!ok || context->error_count) {
    process->status = EXIT_INPUT;
  }
  context_free(context);
  return NULL;
}

// Signals are left to the thread that does the work, which may want to hold them back.
static void thread_await(pthread_t thread) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
  // A write that fails should return, so that temporary files are removed and the cause is reported.
  signal(SIGXFSZ, SIG_IGN);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGCHLD, SIG_DFL); // if it was inherited as ignored, children could not be waited for

  Process process = {.count = argc - 1, .arguments = argv + 1};
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  if (pthread_create(&thread, &attributes, process_run, &process) == 0)
    thread_await(thread);
  else
    process_run(&process);
  pthread_attr_destroy(&attributes);
  return process.status;
}
