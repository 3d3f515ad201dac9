// Loads a unit's object into this process with LLVM's JIT linker, against the runtime that is part of
// tilec. So what `tilec check` runs is the code that users link, dispatch included.
#include "codegen/machine.h"
#include "codegen/unit.h"
#include "support/diagnostic.h"

#include <llvm-c/LLJIT.h>
#include <string.h>

typedef tile_status Trampoline(const Argument *arguments);

struct Executable {
  Context *context;
  LLVMOrcLLJITRef jit;
  Trampoline **kernels;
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
                   {"tile_rt_fail", (uintptr_t)tile_rt_fail},
                   {"tile_rt_enter", (uintptr_t)tile_rt_enter},
                   {"tile_rt_leave", (uintptr_t)tile_rt_leave},
                   {"tile_rt_launch", (uintptr_t)tile_rt_launch}};
  LLVMJITSymbolFlags flags = {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0};
  LLVMOrcCSymbolMapPair symbols[COUNT_OF(functions)];
  for (int i = 0; i < COUNT_OF(functions); i++)
    symbols[i] = (LLVMOrcCSymbolMapPair){LLVMOrcLLJITMangleAndIntern(executable->jit, functions[i].name),
                                         {functions[i].address, flags}};
  take_error(executable, LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(executable->jit),
                                               LLVMOrcAbsoluteSymbols(symbols, COUNT_OF(symbols))));
}

static void link_object(Executable *executable, const Text *object, int kernel_count) {
  LLVMOrcLLJITRef jit = executable->jit;
  LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit), take_error, executable);
  define_runtime(executable);
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(object->bytes, object->length, "unit");
  take_error(executable, LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), buffer));
  for (int k = 0; k < kernel_count && !executable->failed; k++) {
    LLVMOrcExecutorAddress address = 0;
    take_error(executable,
               LLVMOrcLLJITLookup(jit, &address, unit_trampoline_name(&executable->context->arena, k)));
    memcpy((void *)&executable->kernels[k], &address, sizeof(Trampoline *));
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
  Text object = {.arena = &context->arena};
  if (!runs_here(context, unit->targets.items[0]) ||
      !unit_compile(context, unit, OUTPUT_OBJECT, true, &object))
    return NULL;
  Executable *executable = ARENA_NEW(&context->arena, Executable);
  executable->context = context;
  executable->kernels = ARENA_ARRAY(&context->arena, Trampoline *, unit->kernels[0].count);
  take_error(executable, LLVMOrcCreateLLJIT(&executable->jit, NULL));
  if (!executable->failed) link_object(executable, &object, unit->kernels[0].count);
  if (!executable->failed) return executable;
  executable_free(executable);
  return NULL;
}

Outcome executable_run(Executable *executable, int kernel, const Argument *arguments) {
  tile_status status = executable->kernels[kernel](arguments);
  if (status == TILE_OK) return (Outcome){.status = TILE_OK};
  const char *message = tile_last_error();
  return (Outcome){.status = status, .message = name_intern(executable->context, message, strlen(message))};
}

void executable_free(Executable *executable) {
  if (executable && executable->jit) take_error(executable, LLVMOrcDisposeLLJIT(executable->jit));
}
