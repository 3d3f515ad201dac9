// A unit becomes one module: each kernel once for each target, and an exported function that picks
// among them. If a user's table has a part in it, LLVM runs in a child process, because an entry that
// compiles alone may still fail among others.
//
// A GPU's tasks make a module of their own for each target, and the object holds the PTX of each.
#include "codegen/unit.h"

#include "codegen/dispatch.h"
#include "codegen/emitter.h"
#include "codegen/isolate.h"
#include "ir/packing.h"
#include "support/diagnostic.h"
#include "support/timings.h"

#include <string.h>

typedef struct Job {
  const Unit *unit;
  OutputKind kind;
  bool trampolines;
  IntrinsicList users_entries; // those that the kernels use
  const Target *users_target;  // the first, or null
} Job;

const char *unit_trampoline_name(Arena *arena, int number) {
  return string_format(arena, "tile.call.%d", number);
}

static void find_users_entries(Arena *arena, Job *job, const Function *kernel) {
  FunctionList functions = function_with_callees(arena, kernel);
  IntrinsicList *found = &job->users_entries;
  for (int i = 0; i < functions.count; i++) {
    const Block *body = functions.items[i]->body;
    FOR_EACH_NESTED_OP (op, body) {
      const Intrinsic *intrinsic = op_intrinsic(op);
      bool is_new = intrinsic && span_is_users(intrinsic->span);
      for (int known = 0; is_new && known < found->count; known++) is_new = found->items[known] != intrinsic;
      if (is_new) ARRAY_PUSH(arena, found, intrinsic);
    }
  }
}

static void find_users_parts(Arena *arena, Job *job) {
  const Unit *unit = job->unit;
  for (int t = 0; t < unit->targets.count; t++) {
    if (!job->users_target && span_is_users(unit->targets.items[t]->span))
      job->users_target = unit->targets.items[t];
    for (int k = 0; k < unit->kernels[t].count; k++)
      find_users_entries(arena, job, unit->kernels[t].items[k]);
  }
}

// Blames what is likeliest to be at fault.
static void report_failure(Context *context, const Job *job, const char *reason) {
  int length = (int)strcspn(reason, "\n");
  IntrinsicList entries = job->users_entries;
  if (entries.count) {
    diagnostic_error(context, entries.items[0]->span, "LLVM cannot compile the kernels that use '%s': %.*s",
                     entries.items[0]->name, length, reason);
    for (int i = 1; i < entries.count; i++)
      diagnostic_note(context, entries.items[i]->span, "the fault may instead be in '%s'",
                      entries.items[i]->name);
  } else if (job->users_target) {
    diagnostic_error(context, job->users_target->span, "LLVM cannot compile for the target '%s': %.*s",
                     job->users_target->name, length, reason);
  } else {
    diagnostic_error(context, (Span){0}, "LLVM cannot compile these kernels: %s", reason);
  }
}

// Builds one of a kernel's functions for every target, and exports it.
static bool build_part(const Job *job, const Dispatch *dispatch, Variant *variants, int kernel, Part part) {
  Machine *machine = dispatch->machine;
  Arena *arena = &machine->context->arena;
  const Unit *unit = job->unit;
  LLVMValueRef *functions = ARENA_ARRAY(arena, LLVMValueRef, unit->targets.count);
  for (int t = 0; t < unit->targets.count; t++) {
    functions[t] = emit_kernel(&variants[t], kernel_part(unit->kernels[t].items[kernel], part));
    if (!functions[t]) return false;
  }
  const Function *function = kernel_part(unit->kernels[0].items[kernel], part);
  const char *name = string_format(arena, "%s%s", unit->prefix ? unit->prefix : "", function->name);
  LLVMValueRef exported = dispatch_export(dispatch, name, function->span, functions);
  if (!exported) return false;
  if (job->trampolines)
    dispatch_add_trampoline(machine, unit_trampoline_name(arena, (kernel * PART_COUNT) + (int)part),
                            exported);
  if (part == PART_MEASURE) dispatch_return_last(machine, exported);
  return true;
}

// `ptx` is null unless the targets are GPUs.
static bool build_kernels(Machine *machine, Lines *lines, const Job *job, const Text *ptx) {
  const Unit *unit = job->unit;
  Variant *variants = ARENA_ARRAY(&machine->context->arena, Variant, unit->targets.count);
  LLVMValueRef modules = ptx ? host_modules(machine, unit->targets, ptx) : NULL;
  for (int t = 0; t < unit->targets.count; t++) {
    const Target *target = unit->targets.items[t];
    variants[t] = (Variant){.machine = machine, .target = ptx ? target->host : target, .lines = lines};
    if (ptx) variants[t].module = host_module(machine, modules, t);
  }
  Dispatch dispatch = ptx ? (Dispatch){machine, lines, unit->targets.count, modules, NULL}
                          : dispatch_new(machine, lines, unit->targets);
  for (int k = 0; k < unit->kernels[0].count; k++)
    for (Part part = 0; part < PART_COUNT; part++)
      if (kernel_part(unit->kernels[0].items[k], part) && !build_part(job, &dispatch, variants, k, part))
        return false;
  return true;
}

// LLVM's assembly leaves it to the assembler's command line to allow a function's features.
static void print_extensions(Arena *arena, TargetList targets, Text *output) {
  Map printed = {0};
  for (int t = 0; t < targets.count; t++)
    for (int f = 0; f < targets.items[t]->features.count; f++) {
      const char *extension = targets.items[t]->features.items[f]->extension;
      if (!extension || map_find(&printed, extension, strlen(extension))) continue;
      if (!printed.count) text_print(output, "\t.arch armv8.2-a\n"); // GNU as ignores most of them on less
      *map_slot(arena, &printed, extension, strlen(extension)) = output;
      text_print(output, "\t.arch_extension %s\n", extension);
    }
}

static Machine *machine_open(Context *context, const Job *job, const Target *target) {
  const char *error = NULL;
  Machine *machine = machine_new(context, target, &error);
  if (!machine) report_failure(context, job, error);
  const char *source_name = job->unit->source_name ? job->unit->source_name : "tilec";
  if (machine) LLVMSetSourceFileName(machine->module, source_name, strlen(source_name));
  return machine;
}

static bool machine_close(Machine *machine, const Job *job, bool is_built, OutputKind kind, Text *output) {
  bool succeeded = is_built && machine_finish(machine, kind, output);
  if (is_built && !succeeded) report_failure(machine->context, job, machine->error);
  machine_free(machine);
  return succeeded;
}

static bool compile_exports(Context *context, const Job *job, const Target *target, const Text *ptx,
                            Text *output) {
  Machine *machine = machine_open(context, job, target);
  if (!machine) return false;
  Lines *lines = job->unit->line_tables
                     ? lines_new(machine, LLVMGetSourceFileName(machine->module, &(size_t){0}))
                     : NULL;
  bool is_built = build_kernels(machine, lines, job, ptx);
  lines_finish(lines);
  if (is_built && job->kind == OUTPUT_ASSEMBLY) print_extensions(&context->arena, job->unit->targets, output);
  return machine_close(machine, job, is_built, job->kind, output);
}

static bool build_tasks(Variant *variant, const Function *kernel) {
  FunctionList functions = function_with_callees(&variant->machine->context->arena, kernel);
  for (int i = 0; i < functions.count; i++)
    if (functions.items[i]->threads && !emit_kernel(variant, functions.items[i])) return false;
  return true;
}

static bool compile_tasks(Context *context, const Job *job, int target, Text *output) {
  Variant variant = {.target = job->unit->targets.items[target]};
  variant.machine = machine_open(context, job, variant.target);
  if (!variant.machine) return false;
  bool is_built = true;
  const FunctionList *kernels = &job->unit->kernels[target];
  for (int k = 0; k < kernels->count; k++)
    for (Part part = 0; is_built && part < PART_COUNT; part++)
      is_built = !kernel_part(kernels->items[k], part) ||
                 build_tasks(&variant, kernel_part(kernels->items[k], part));
  return machine_close(variant.machine, job, is_built,
                       job->kind == OUTPUT_LLVM ? OUTPUT_LLVM : OUTPUT_ASSEMBLY, output);
}

static bool run_job(Context *context, const void *state, Text *output) {
  const Job *job = state;
  TargetList targets = job->unit->targets;
  if (!target_is_gpu(targets.items[0])) return compile_exports(context, job, targets.items[0], NULL, output);
  Text *ptx = ARENA_ARRAY(&context->arena, Text, targets.count);
  for (int t = 0; t < targets.count; t++) {
    ptx[t].arena = &context->arena;
    if (!compile_tasks(context, job, t, job->kind == OUTPUT_OBJECT ? &ptx[t] : output)) return false;
  }
  return job->kind != OUTPUT_OBJECT || compile_exports(context, job, targets.items[0]->host, ptx, output);
}

static bool run_job_isolated(Context *context, const Job *job, Text *output) {
  machine_initialize();
  Isolation result = isolate(context, run_job, job, 0, output);
  if (!result.finished) report_failure(context, job, result.complaint);
  return result.succeeded;
}

bool unit_compile(Context *context, const Unit *unit, OutputKind kind, bool trampolines, Text *output) {
  Job job = {.unit = unit, .kind = kind, .trampolines = trampolines};
  find_users_parts(&context->arena, &job);
  double start = clock_seconds();
  bool is_users = job.users_entries.count || job.users_target;
  bool succeeded = is_users ? run_job_isolated(context, &job, output) : run_job(context, &job, output);
  timings_add(context->timings, "llvm", start);
  return succeeded;
}

bool codegen_emit(Context *context, const Unit *unit, OutputKind kind, Text *output) {
  return unit_compile(context, unit, kind, false, output);
}
