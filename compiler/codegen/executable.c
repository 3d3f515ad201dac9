// Loads a unit's object into this process with LLVM's JIT linker, against the runtime that is part of
// tilec. So what `tilec check` runs is the code that users link, dispatch included. A GPU's code is not
// loaded: its loop IR is simulated, thread by thread.
#include "codegen/machine.h"
#include "codegen/unit.h"
#include "interp/parts.h"
#include "ir/formula.h"
#include "support/diagnostic.h"

#include <llvm-c/LLJIT.h>
#include <string.h>

typedef tile_status Trampoline(const Argument *arguments);

struct Executable {
  Context *context;
  LLVMOrcLLJITRef jit;
  FunctionList kernels;
  Trampoline **parts; // PART_COUNT for each kernel; null if they are simulated
  bool failed;
};

// Reports the first error only: the rest follow from it.
static void take_error(void *state, LLVMErrorRef error) {
  Executable *executable = state;
  if (!error) return;
  char *message = LLVMGetErrorMessage(error);
  if (!executable->failed)
    diagnostic_error(executable->context, (Span){0}, "cannot load the code: %s", message);
  LLVMDisposeErrorMessage(message);
  executable->failed = true;
}

static void define_runtime(Executable *executable) {
  const struct {
    const char *name;
    uintptr_t address;
  } functions[] = {{"tile_rt_select", (uintptr_t)tile_rt_select},
                   {"tile_rt_cache_bytes", (uintptr_t)tile_rt_cache_bytes},
                   {"tile_rt_fail", (uintptr_t)tile_rt_fail},
                   {"tile_rt_enter", (uintptr_t)tile_rt_enter},
                   {"tile_rt_leave", (uintptr_t)tile_rt_leave},
                   {"tile_rt_launch2", (uintptr_t)tile_rt_launch2},
                   {"tile_rt_launch_shared", (uintptr_t)tile_rt_launch_shared}};
  LLVMJITSymbolFlags flags = {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0};
  LLVMOrcCSymbolMapPair symbols[COUNT_OF(functions)];
  for (int i = 0; i < COUNT_OF(functions); i++)
    symbols[i] = (LLVMOrcCSymbolMapPair){LLVMOrcLLJITMangleAndIntern(executable->jit, functions[i].name),
                                         {functions[i].address, flags}};
  take_error(executable, LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(executable->jit),
                                               LLVMOrcAbsoluteSymbols(symbols, COUNT_OF(symbols))));
}

static void define_externs(Executable *executable, const FunctionList *kernels) {
  LLVMJITSymbolFlags flags = {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0};
  CallList calls = kernels_c_calls(&executable->context->arena, kernels);
  for (int i = 0; i < calls.count; i++) {
    const Formula *function = calls.items[i]->as.formula;
    if (!function->address) continue;
    LLVMOrcCSymbolMapPair symbol = {LLVMOrcLLJITMangleAndIntern(executable->jit, function->name),
                                    {(uintptr_t)function->address, flags}};
    take_error(executable, LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(executable->jit),
                                                 LLVMOrcAbsoluteSymbols(&symbol, 1)));
  }
}

static void link_object(Executable *executable, const Text *object) {
  LLVMOrcLLJITRef jit = executable->jit;
  LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit), take_error, executable);
  define_runtime(executable);
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(object->bytes, object->length, "unit");
  take_error(executable, LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), buffer));
  for (int k = 0; k < executable->kernels.count * PART_COUNT && !executable->failed; k++) {
    if (!kernel_part(executable->kernels.items[k / PART_COUNT], (Part)(k % PART_COUNT))) continue;
    LLVMOrcExecutorAddress address = 0;
    take_error(executable,
               LLVMOrcLLJITLookup(jit, &address, unit_trampoline_name(&executable->context->arena, k)));
    memcpy((void *)&executable->parts[k], &address, sizeof(Trampoline *));
  }
}

static bool runs_here(Context *context, const Target *target) {
  const char *host = machine_take_message(context, LLVMGetDefaultTargetTriple());
  int length = (int)strcspn(host, "-");
  if (strncmp(host, target->triple, (size_t)length + 1) == 0) return true;
  diagnostic_error(context, (Span){0}, "code for '%s' cannot run on this %.*s machine", target->name, length,
                   host);
  return false;
}

Executable *executable_load(Context *context, const Unit *unit) {
  Executable *executable = ARENA_NEW(&context->arena, Executable);
  *executable = (Executable){.context = context, .kernels = unit->kernels[0]};
  if (target_is_gpu(unit->targets.items[0])) return executable;
  Text object = {.arena = &context->arena};
  if (!runs_here(context, unit->targets.items[0]) ||
      !unit_compile(context, unit, OUTPUT_OBJECT, true, &object))
    return NULL;
  executable->parts = ARENA_ARRAY(&context->arena, Trampoline *, executable->kernels.count * PART_COUNT);
  take_error(executable, LLVMOrcCreateLLJIT(&executable->jit, NULL));
  if (!executable->failed) define_externs(executable, &unit->kernels[0]);
  if (!executable->failed) link_object(executable, &object);
  if (!executable->failed) return executable;
  executable_free(executable);
  return NULL;
}

bool executable_is_simulated(const Executable *executable) {
  return !executable->parts;
}

Outcome executable_run_part(Executable *executable, int kernel, Part part, const Argument *arguments) {
  if (executable_is_simulated(executable))
    return interp_run_function(executable->context, kernel_part(executable->kernels.items[kernel], part),
                               arguments);
  tile_status status = executable->parts[(kernel * PART_COUNT) + (int)part](arguments);
  if (status == TILE_OK) return (Outcome){.status = TILE_OK};
  const char *message = tile_last_error();
  return (Outcome){.status = status, .message = name_intern(executable->context, message, strlen(message))};
}

typedef struct Callee {
  Executable *executable;
  int kernel;
} Callee;

static Outcome callee_run(void *state, Part part, const Argument *arguments) {
  const Callee *callee = state;
  return executable_run_part(callee->executable, callee->kernel, part, arguments);
}

Outcome executable_run(Executable *executable, int kernel, const Argument *arguments) {
  return parts_run(executable->kernels.items[kernel], arguments, callee_run, &(Callee){executable, kernel});
}

void executable_free(Executable *executable) {
  if (executable && executable->jit) take_error(executable, LLVMOrcDisposeLLJIT(executable->jit));
}
