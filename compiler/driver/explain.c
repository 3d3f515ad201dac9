// `tilec explain`: lowers each kernel for each target, and prints what the passes say on the way.
#include "driver/command.h"

#include <stdio.h>

static bool kernel_explain(Pipeline pipeline, const Function *kernel, const Target *target) {
  Text explanation = {.arena = &pipeline.context->arena};
  pipeline.options.explanation = &explanation;
  pipeline.program.kernels = (FunctionList){.items = &kernel, .count = 1};
  pipeline.targets = (TargetList){.items = &target, .count = 1};
  bool ok = pipeline_lower(&pipeline, LEVEL_LOOP) != NULL;
  messages_flush(pipeline.context);
  if (ok) printf("kernel %s, for %s\n\n%s\n", kernel->name, target->name, text_string(&explanation));
  return ok;
}

static bool explain(Invocation *invocation) {
  Pipeline *pipeline = invocation_pipeline(invocation);
  if (!pipeline || !program_select(pipeline, invocation_value(invocation, "--kernel"))) return false;
  bool ok = true;
  for (int k = 0; k < pipeline->program.kernels.count; k++)
    for (int t = 0; t < pipeline->targets.count; t++)
      ok &= kernel_explain(*pipeline, pipeline->program.kernels.items[k], pipeline->targets.items[t]);
  return ok;
}

static const Flag flags[] = {
    {"--kernel", "K", "explain only this kernel or instance", false},
    {0},
};

const Command command_explain = {.name = "explain",
                                 .operands = "FILE",
                                 .summary = "Says which instruction each product gets, and why not another.",
                                 .max_operands = 1,
                                 .shared = SHARED_SOURCE,
                                 .flags = flags,
                                 .run = explain};
