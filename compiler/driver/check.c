// `tilec check`: each kernel, compiled for each target on its own, against the interpreter. A check that
// compared nothing has not passed.
#include "driver/command.h"
#include "driver/trial.h"
#include "support/diagnostic.h"

#include <limits.h>
#include <stdio.h>

// Gives a scalar its value in every kernel that has it.
static bool assignment_fix(Context *context, Call *const *calls, int count, const char *assignment) {
  Define given = assignment_split(context, assignment);
  bool is_used = false;
  for (int i = 0; i < count; i++) {
    int parameter = call_find_parameter(calls[i], given.name);
    if (parameter < 0 || calls[i]->buffers[parameter]) continue;
    if (!call_set_text(calls[i], parameter, given.value)) return false;
    is_used = true;
  }
  if (!is_used)
    diagnostic_error(context, (Span){0}, "no kernel has a scalar parameter called '%s'", given.name);
  return is_used;
}

static TrialResult kernel_check(Sampler *sampler, Executable *executable, int index, const Target *target) {
  const Call *call = sampler->call;
  const Function *kernel = call->kernel;
  int agreed = 0;
  const char *obstacle = NULL;
  for (int round = 0; round < sampler->round_count; round++) {
    TrialResult result = {TRIAL_REFUSED, sampler_choose_scalars(sampler, round)};
    // Code strays past the end of a buffer more often than before its start.
    if (!result.message)
      result = trial_run(sampler, executable, index, round % 4 == 3 ? GUARD_BEFORE : GUARD_AFTER);
    if (result.kind == TRIAL_FAILED)
      diagnostic_error(call->context, kernel->span, "'%s' fails on %s with %s: %s", kernel->name,
                       target->name, call_describe(call), result.message);
    if (result.kind == TRIAL_FAILED || result.kind == TRIAL_UNSUPPORTED) return result;
    if (result.kind == TRIAL_REFUSED) obstacle = result.message;
    agreed += result.kind == TRIAL_AGREED;
  }
  if (!agreed) {
    diagnostic_error(
        call->context, kernel->span,
        "'%s' was not checked, because it refused all arguments tried (%s); give some as NAME=VALUE",
        kernel->name, obstacle);
    return (TrialResult){TRIAL_REFUSED, obstacle};
  }
  printf("%s on %s: ok, %d calls agree with the interpreter%s\n", kernel->name, target->name, agreed,
         target_is_gpu(target) ? ", in simulation" : "");
  return (TrialResult){TRIAL_AGREED, NULL};
}

// Whether this processor could run the target.
static bool target_check(Pipeline pipeline, const Target *target, Sampler *samplers) {
  pipeline.targets = (TargetList){.items = &target, .count = 1};
  Executable *executable = pipeline_load(&pipeline);
  if (!executable) return false;
  bool is_supported = true;
  for (int i = 0; is_supported && i < pipeline.program.kernels.count; i++) {
    // The awkward sizes are those around the tiles that this target really has.
    Call *call = samplers[i].call;
    const Tuned *tuned = pipeline_tuned(&pipeline, call->kernel, target);
    call->usages = kernel_usages(&pipeline.context->arena, tuned ? tuned->kernel : call->kernel);
    TrialResult result = kernel_check(&samplers[i], executable, i, target);
    is_supported = result.kind != TRIAL_UNSUPPORTED;
    if (!is_supported) printf("%s: skipped: %s\n", target->name, result.message);
    messages_flush(pipeline.context);
  }
  executable_free(executable);
  return is_supported;
}

static bool check(Invocation *invocation) {
  Context *context = invocation->context;
  Pipeline *pipeline = invocation_pipeline(invocation);
  if (!pipeline || !program_select(pipeline, invocation_value(invocation, "--kernel")) ||
      !invocation_link(invocation, pipeline))
    return false;

  const FunctionList *kernels = &pipeline->program.kernels;
  Call **calls = ARENA_ARRAY(&context->arena, Call *, kernels->count);
  for (int i = 0; i < kernels->count; i++) calls[i] = call_new(context, kernels->items[i]);
  bool ok = true;
  for (int i = 1; i < invocation->operands.count; i++)
    ok &= assignment_fix(context, calls, kernels->count, invocation->operands.items[i]);
  if (!ok) return false;

  Sampler *samplers = ARENA_ARRAY(&context->arena, Sampler, kernels->count);
  for (int i = 0; i < kernels->count; i++) samplers[i] = sampler_new(calls[i]);
  bool has_run = false;
  for (int t = 0; t < pipeline->targets.count; t++)
    has_run |= target_check(*pipeline, pipeline->targets.items[t], samplers);
  if (!has_run && !context->error_count)
    diagnostic_error(context, (Span){0}, "nothing was checked: this processor runs none of the targets");
  return !context->error_count;
}

static const Flag flags[] = {
    {"--kernel", "K", "check only this kernel or instance", false},
    LINK_FLAG,
    {0},
};

const Command command_check = {.name = "check",
                               .operands = "FILE [NAME=VALUE...]",
                               .summary = "Compares compiled code with the interpreter on random data.",
                               .example = "tilec check matmul.tile --target portable K=100",
                               .max_operands = INT_MAX,
                               .shared = SHARED_SOURCE,
                               .flags = flags,
                               .run = check};
