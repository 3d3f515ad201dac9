// Both commands time one kernel, the first unless --kernel names another, as `tilec run` calls one.
#include "driver/timing/timed_command.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024, MAX_SECONDS = 1000000 };

static void threads_set(Invocation *invocation) {
  const char *text = invocation_value(invocation, "--threads");
  if (!text) return;
  char *end;
  long count = strtol(text, &end, 10);
  if (*end || count < 1 || count > MAX_THREADS || tile_set_threads((int)count) != TILE_OK)
    invocation_usage_error(invocation, "--threads takes a number from 1 to %d, not '%s'", MAX_THREADS, text);
}

static void budget_read(Invocation *invocation, double *seconds) {
  const char *text = invocation_value(invocation, "--budget");
  if (!text) return;
  char *end;
  *seconds = strtod(text, &end);
  if ((*end && strcmp(end, "s") != 0) || !(*seconds > 0 && *seconds <= MAX_SECONDS))
    invocation_usage_error(invocation, "--budget takes a number of seconds, above 0 and up to %d, not '%s'",
                           MAX_SECONDS, text);
}

Pipeline *timed_command_start(Invocation *invocation, double *seconds, Workload *workload) {
  *workload = (Workload){0};
  threads_set(invocation);
  budget_read(invocation, seconds);
  Pipeline *pipeline = invocation->is_misused ? NULL : invocation_one_kernel(invocation);
  bool ok = pipeline && workload_read(workload, invocation->context, pipeline->program.kernels.items[0],
                                      invocation_assignments(invocation), WORKLOAD_TYPICAL);
  messages_flush(invocation->context);
  return ok ? pipeline : NULL;
}

const char *timed_command_heading(const Call *call, const Target *target) {
  int threads = tile_get_threads();
  return string_format(&call->context->arena, "%s on %s, %d thread%s, with %s", call->kernel->name,
                       record_target_name(target), threads, threads == 1 ? "" : "s", call_describe(call));
}

const char *settings_describe(Arena *arena, const DefineList *settings) {
  Text text = {.arena = arena};
  for (int i = 0; i < settings->count; i++)
    text_print(&text, "%s%s = %s", i ? ", " : "", settings->items[i].name, settings->items[i].value);
  return text.length ? text_string(&text) : "no settings";
}
