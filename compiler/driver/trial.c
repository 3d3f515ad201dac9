// Both runs happen in a child process, which sends back one report. Its buffers are mapped before the
// fork, so that the parent can tell which of them a faulting address belongs to.
#include "driver/trial.h"

#include "driver/compare.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30 }; // how much longer than the interpreter compiled code may take

typedef struct Report {
  TrialKind kind;
  bool is_access_fault;
  const void *address;
  char message[1024];
} Report;

// The interpreter has its own copy of each buffer.
typedef struct Trial {
  Call *call;
  Executable *executable;
  int kernel;
  Guarded *compiled, *interpreted;
} Trial;

// In the child, standard output is the pipe to the parent.
static _Noreturn void report_send(const Report *report) {
  _exit(write(STDOUT_FILENO, report, sizeof *report) != sizeof *report);
}

static void on_access_fault(int number, siginfo_t *info, void *unused) {
  (void)number, (void)unused;
  report_send(&(Report){.kind = TRIAL_FAILED, .is_access_fault = true, .address = info->si_addr});
}

static Argument *arguments_with(const Call *call, const Guarded *memory) {
  Argument *arguments = arena_copy(&call->context->arena, call->arguments, call->count * sizeof(Argument));
  for (int i = 0; i < call->count; i++) arguments[i].data = memory[i].data;
  return arguments;
}

static const char *buffers_compare(const Trial *trial, bool has_results) {
  const Call *call = trial->call;
  for (int i = 0; i < call->count; i++) {
    const Parameter *parameter = &call->kernel->parameters[i];
    if (!call->buffers[i] || parameter->access == ACCESS_READ) continue;
    if (!guarded_is_intact(&trial->compiled[i]))
      return string_format(&call->context->arena, "compiled code wrote outside %s", parameter->name);
    const char *difference =
        has_results ? buffer_compare(call, i, trial->compiled[i].data, trial->interpreted[i].data) : NULL;
    if (difference) return difference;
  }
  return NULL;
}

static TrialResult trial_compare(const Trial *trial) {
  const Call *call = trial->call;
  Arena *arena = &call->context->arena;
  time_t start = time(NULL);
  Outcome wanted = interp_run(call->context, call->kernel, arguments_with(call, trial->interpreted));
  if (wanted.is_fault)
    return (TrialResult){TRIAL_FAILED, string_format(arena, "the interpreter faulted: %s", wanted.message)};

  struct sigaction action = {.sa_sigaction = on_access_fault, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGBUS, &action, NULL);
  // A simulation of every thread is far slower than the interpreter.
  if (!executable_is_simulated(trial->executable)) alarm(PATIENCE_SECONDS + (unsigned)(time(NULL) - start));
  Outcome got = executable_run(trial->executable, trial->kernel, arguments_with(call, trial->compiled));
  alarm(0);

  if (got.status == TILE_ERR_CPU) return (TrialResult){TRIAL_UNSUPPORTED, got.message};
  if (got.status != wanted.status)
    return (TrialResult){TRIAL_FAILED,
                         string_format(arena, "the result is '%s' compiled and '%s' interpreted",
                                       got.status ? got.message : "success",
                                       wanted.status ? wanted.message : "success")};
  const char *difference = buffers_compare(trial, got.status == TILE_OK);
  if (difference) return (TrialResult){TRIAL_FAILED, difference};
  return got.status == TILE_OK ? (TrialResult){TRIAL_AGREED, ""} : (TrialResult){TRIAL_REFUSED, got.message};
}

static const char *access_describe(const Trial *trial, const void *address) {
  Arena *arena = &trial->call->context->arena;
  for (int i = 0; i < trial->call->count; i++) {
    const Guarded *buffer = &trial->compiled[i];
    if (guarded_surrounds(buffer, address))
      return string_format(arena, "compiled code crashed at byte %" PRIdPTR " of %s, which has %zu bytes",
                           (intptr_t)address - (intptr_t)buffer->data,
                           trial->call->kernel->parameters[i].name, buffer->bytes);
  }
  return "compiled code crashed at an address outside all its buffers";
}

static TrialResult report_receive(const Trial *trial, pid_t child, int descriptor) {
  Arena *arena = &trial->call->context->arena;
  Report report;
  bool has_report = read(descriptor, &report, sizeof report) == sizeof report;
  int status = 0;
  waitpid(child, &status, 0);
  if (has_report)
    return (TrialResult){report.kind, report.is_access_fault ? access_describe(trial, report.address)
                                                             : string_format(arena, "%s", report.message)};
  if (!WIFSIGNALED(status)) return (TrialResult){TRIAL_FAILED, "the run ended without a result"};
  if (WTERMSIG(status) == SIGALRM) return (TrialResult){TRIAL_FAILED, "compiled code did not finish"};
  return (TrialResult){TRIAL_FAILED,
                       string_format(arena, "the run crashed: %s", strsignal(WTERMSIG(status)))};
}

static TrialResult system_failure(const Trial *trial, const char *action) {
  return (TrialResult){TRIAL_FAILED,
                       string_format(&trial->call->context->arena, "cannot %s: %s", action, strerror(errno))};
}

static TrialResult trial_isolate(const Trial *trial) {
  int ends[2];
  if (pipe(ends) != 0) return system_failure(trial, "make a pipe");
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    TrialResult result = trial_compare(trial);
    Report report = {.kind = result.kind};
    snprintf(report.message, sizeof report.message, "%s", result.message);
    report_send(&report);
  }
  close(ends[1]);
  TrialResult result =
      child < 0 ? system_failure(trial, "start a process") : report_receive(trial, child, ends[0]);
  close(ends[0]);
  return result;
}

static bool buffer_prepare(const Trial *trial, Sampler *sampler, int parameter, GuardSide side) {
  size_t bytes = trial->call->arguments[parameter].bytes;
  Guarded *compiled = &trial->compiled[parameter], *interpreted = &trial->interpreted[parameter];
  *compiled = guarded_new(bytes, side);
  *interpreted = guarded_new(bytes, side);
  if (!compiled->data || !interpreted->data) return false;
  sampler_fill(sampler, parameter, compiled->data);
  memcpy(interpreted->data, compiled->data, bytes);
  return trial->call->kernel->parameters[parameter].access != ACCESS_READ || guarded_make_read_only(compiled);
}

TrialResult trial_run(Sampler *sampler, Executable *executable, int kernel, GuardSide side) {
  Call *call = sampler->call;
  Trial trial = {.call = call,
                 .executable = executable,
                 .kernel = kernel,
                 .compiled = ARENA_ARRAY(&call->context->arena, Guarded, call->count),
                 .interpreted = ARENA_ARRAY(&call->context->arena, Guarded, call->count)};
  bool is_ready = true;
  for (int i = 0; is_ready && i < call->count; i++)
    is_ready = !call->buffers[i] || buffer_prepare(&trial, sampler, i, side);
  TrialResult result =
      is_ready ? trial_isolate(&trial) : (TrialResult){TRIAL_FAILED, "there is no memory for the buffers"};
  for (int i = 0; i < call->count; i++) {
    guarded_free(&trial.compiled[i]);
    guarded_free(&trial.interpreted[i]);
  }
  return result;
}
