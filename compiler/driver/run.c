// `tilec run`: one call of one kernel, on .npy files. The outputs are collected from memory into their
// declared shapes, whatever their strides.
#include "driver/codes.h"
#include "driver/command.h"
#include "driver/outputs.h"
#include "driver/workload.h"

#include <limits.h>

static bool kernel_call(const Workload *run, Pipeline *pipeline, bool interpret) {
  Executable *executable = interpret ? NULL : pipeline_load(pipeline);
  if (!interpret && !executable) return false;
  Outcome outcome = interpret ? interp_run(run->context, run->call->kernel, run->call->arguments)
                              : executable_run(executable, 0, run->call->arguments);
  bool ok = outcome.status == TILE_OK || workload_fault(run, outcome.message);
  if (executable) executable_free(executable);
  return ok;
}

static bool results_write(const Workload *run, const Pipeline *pipeline) {
  Outputs outputs = {.context = run->context, .inputs = pipeline_inputs(pipeline)};
  for (int i = 0; i < run->call->count; i++) {
    if (run->parameters[i].access != ACCESS_OUT && run->parameters[i].access != ACCESS_INOUT) continue;
    const BufferShape *shape = &run->call->shapes[i];
    const Element *element = run->parameters[i].element;
    Text *file = outputs_add(&outputs, run->values[i], false);
    npy_print_header(file, element, shape->rank, shape->extents);
    for (int64_t position = 0, count = shape_count(shape); position < count; position++) {
      uint64_t bits = parameter_load(&run->parameters[i], run->memory[i].data, shape_offset(shape, position));
      text_append(file, &bits, element_bytes(element));
    }
  }
  return outputs_commit(&outputs);
}

static bool run_kernel(Invocation *invocation) {
  Pipeline *pipeline = invocation_one_kernel(invocation);
  if (!pipeline) return false;
  Workload run;
  bool ok = workload_read(&run, invocation->context, pipeline->program.kernels.items[0],
                          invocation_assignments(invocation), WORKLOAD_GIVEN) &&
            kernel_call(&run, pipeline, invocation_has(invocation, "--interpret")) &&
            results_write(&run, pipeline);
  workload_free(&run);
  return ok;
}

static const Flag flags[] = {
    {"--kernel", "K", "the kernel or instance to run (default: the first)", false},
    {"--interpret", NULL, "use the interpreter instead of compiling", false},
    LINK_FLAG,
    {0},
};

const Command command_run = {.name = "run",
                             .operands = "FILE NAME=VALUE...",
                             .summary = "Runs a kernel on .npy files.",
                             .example = "tilec run matmul.tile A=a.npy B=b.npy C=c.npy",
                             .max_operands = INT_MAX,
                             .shared = SHARED_SOURCE,
                             .flags = flags,
                             .run = run_kernel};
