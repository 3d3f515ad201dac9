// `tilec explain`: lowers each kernel for each target, and prints what the passes say on the way. The picture
// is drawn from the distributed IR.
#include "driver/command.h"
#include "driver/outputs.h"
#include "driver/picture/picture.h"

#include <stdio.h>
#include <string.h>

static bool kernel_describe(Pipeline pipeline) {
  Text explanation = {.arena = &pipeline.context->arena};
  pipeline.options.explanation = &explanation;
  bool ok = pipeline_lower(&pipeline, LEVEL_LOOP) != NULL;
  messages_flush(pipeline.context);
  if (ok)
    printf("kernel %s, for %s\n\n%s\n", pipeline.program.kernels.items[0]->name,
           pipeline.targets.items[0]->name, text_string(&explanation));
  return ok;
}

// If the kernel has been described, the passes have had their say.
static bool kernel_draw(Pipeline pipeline, Canvas *canvas, bool is_described) {
  const Unit *unit = pipeline_lower(&pipeline, LEVEL_DISTRIBUTED);
  if (!unit) return false;
  if (is_described) pipeline.context->messages = (Text){.arena = &pipeline.context->arena};
  picture_add_kernel(canvas, unit->kernels[0].items[0], pipeline.targets.items[0]);
  return true;
}

static bool explain(Invocation *invocation) {
  Pipeline *pipeline = invocation_pipeline(invocation);
  if (!pipeline || !program_select(pipeline, invocation_value(invocation, "--kernel"))) return false;
  const char *svg = invocation_value(invocation, "--svg");
  bool has_text = !svg || strcmp(svg, "-") != 0, ok = true;
  Canvas canvas = {.body = {.arena = &pipeline->context->arena}};
  for (int k = 0; k < pipeline->program.kernels.count; k++) {
    for (int t = 0; t < pipeline->targets.count; t++) {
      Pipeline one = *pipeline;
      one.program.kernels = (FunctionList){.items = &pipeline->program.kernels.items[k], .count = 1};
      one.targets = (TargetList){.items = &pipeline->targets.items[t], .count = 1};
      ok &= (!has_text || kernel_describe(one)) && (!svg || kernel_draw(one, &canvas, has_text));
    }
  }
  if (!ok || !svg) return ok;
  Outputs outputs = {.context = pipeline->context, .inputs = pipeline_inputs(pipeline)};
  canvas_print(outputs_add(&outputs, svg, false), &canvas);
  return fflush(stdout) == 0 && outputs_commit(&outputs);
}

static const Flag flags[] = {
    {"--kernel", "K", "explain only this kernel or instance", false},
    {"--svg", "FILE", "draw which warp, register and lane holds each element", false},
    {0},
};

const Command command_explain = {.name = "explain",
                                 .operands = "FILE",
                                 .summary = "Says which instruction each product gets, and why not another.",
                                 .example = "tilec explain matmul.tile --kernel matmul --svg matmul.svg",
                                 .max_operands = 1,
                                 .shared = SHARED_SOURCE,
                                 .flags = flags,
                                 .run = explain};
