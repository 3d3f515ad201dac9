// The module and the target machine. The machine is the architecture's baseline, and each function
// names the features that it may use, so that one object can hold code for several targets.
#include "codegen/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Support.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <string.h>

static bool is_gpu_triple(const char *triple) {
  return strncmp(triple, "nvptx64", strlen("nvptx64")) == 0;
}

// Loop IR is already unrolled and vectorised, so LLVM only inlines entries, promotes small storage to
// registers and tidies up.
#define TIDYING "always-inline,globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)"

// Kernels often have equal warps, which are then compiled once. A GPU's entry points must all stay.
static const char *pipeline_of(const Machine *machine) {
  return is_gpu_triple(machine->triple) ? TIDYING : TIDYING ",mergefunc";
}

enum { UNWIND_TABLES_ASYNCHRONOUS = 2 };

static void initialize_once(void) {
  LLVMInitializeAllTargetInfos();
  LLVMInitializeAllTargets();
  LLVMInitializeAllTargetMCs();
  LLVMInitializeAllAsmPrinters();
  LLVMInitializeAllAsmParsers();
  // gdb takes one object's index of names for the whole program's, and then misses the user's C files.
  // The machine combiner reassociates chains of integer sums, after which register blocks spill.
  const char *const options[] = {"tilec", "-accel-tables=Disable", "-x86-machine-combiner=false"};
  LLVMParseCommandLineOptions(COUNT_OF(options) - !LLVMGetTargetFromName("x86-64"), options, NULL);
}

void machine_initialize(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT; // LLVM's registries belong to the process
  pthread_once(&once, initialize_once);
}

const char *machine_take_message(Context *context, char *message) {
  size_t length = message ? strlen(message) : 0;
  while (length && message[length - 1] == '\n') length--;
  const char *copy = string_format(&context->arena, "%.*s", (int)length, message ? message : "");
  LLVMDisposeMessage(message);
  return copy;
}

Host codegen_host(Context *context) {
  Host host;
  host.triple = machine_take_message(context, LLVMGetDefaultTargetTriple());
  host.cpu = machine_take_message(context, LLVMGetHostCPUName());
  host.features = machine_take_message(context, LLVMGetHostCPUFeatures());
  return host;
}

static const char *baseline_cpu(const char *triple) {
  if (is_gpu_triple(triple)) return "sm_80"; // it has no generic processor
  return strncmp(triple, "x86_64", strlen("x86_64")) == 0 ? "x86-64" : "generic";
}

static const char *feature_string(Arena *arena, const Target *target) {
  Text text = {.arena = arena};
  for (int i = 0; i < target->features.count; i++)
    text_print(&text, "%s+%s", i ? "," : "", target->features.items[i]->name);
  return text_string(&text);
}

// Without a handler, LLVM ends the process on an error.
static void record_error(LLVMDiagnosticInfoRef info, void *state) {
  Machine *machine = state;
  if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !machine->error)
    machine->error = machine_take_message(machine->context, LLVMGetDiagInfoDescription(info));
}

Machine *machine_new(Context *context, const Target *target, const char **error) {
  const char *triple = target->triple;
  machine_initialize();
  LLVMTargetRef back_end = NULL;
  char *message = NULL;
  if (LLVMGetTargetFromTriple(triple, &back_end, &message)) {
    *error = machine_take_message(context, message);
    return NULL;
  }
  Machine *machine = ARENA_NEW(&context->arena, Machine);
  *machine = (Machine){.context = context, .triple = triple, .llvm = LLVMContextCreate()};
  // A module of PTX is for one GPU as a whole.
  bool is_gpu = target_is_gpu(target);
  machine->target_machine =
      LLVMCreateTargetMachine(back_end, triple, is_gpu ? target->cpu : baseline_cpu(triple),
                              is_gpu ? feature_string(&context->arena, target) : "", LLVMCodeGenLevelDefault,
                              LLVMRelocPIC, LLVMCodeModelSmall);
  LLVMSetTargetMachineAsmVerbosity(machine->target_machine, true); // marks loops and spills
  machine->module = LLVMModuleCreateWithNameInContext("tilec", machine->llvm);
  machine->builder = LLVMCreateBuilderInContext(machine->llvm);
  LLVMContextSetDiagnosticHandler(machine->llvm, record_error, machine);
  LLVMSetTarget(machine->module, triple);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine->target_machine);
  LLVMSetModuleDataLayout(machine->module, layout);
  LLVMDisposeTargetData(layout);
  return machine;
}

void machine_free(Machine *machine) {
  LLVMDisposeBuilder(machine->builder);
  LLVMDisposeModule(machine->module);
  LLVMDisposeTargetMachine(machine->target_machine);
  LLVMContextDispose(machine->llvm);
}

void machine_add_attribute(Machine *machine, LLVMValueRef function, LLVMAttributeIndex index,
                           const char *name, uint64_t value) {
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  LLVMAddAttributeAtIndex(function, index, LLVMCreateEnumAttribute(machine->llvm, kind, value));
}

void machine_set_target(Machine *machine, LLVMValueRef function, const Target *target) {
  Arena *arena = &machine->context->arena;
  machine_add_attribute(machine, function, LLVMAttributeFunctionIndex, "nounwind", 0);
  if (target && target_is_gpu(target)) return;
  machine_add_attribute(machine, function, LLVMAttributeFunctionIndex, "uwtable", UNWIND_TABLES_ASYNCHRONOUS);
  LLVMAddTargetDependentFunctionAttr(function, "target-cpu", baseline_cpu(machine->triple));
  if (!target) return;
  LLVMAddTargetDependentFunctionAttr(function, "target-features", feature_string(arena, target));
  LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", target->cpu ? target->cpu : "generic");
  // Every width is legal too, since nothing sets "min-legal-vector-width".
  LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width",
                                     string_format(arena, "%d", 8 * target->vector_bytes));
}

static void verify(Machine *machine) {
  char *message = NULL;
  bool is_broken = LLVMVerifyModule(machine->module, LLVMReturnStatusAction, &message);
  const char *reason = machine_take_message(machine->context, message);
  if (is_broken) machine->error = reason;
}

static void optimize(Machine *machine) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(machine->module, pipeline_of(machine), machine->target_machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (!error) return;
  char *message = LLVMGetErrorMessage(error);
  machine->error = string_format(&machine->context->arena, "%s", message);
  LLVMDisposeErrorMessage(message);
}

static void print(Machine *machine, OutputKind kind, Text *output) {
  if (kind == OUTPUT_LLVM) {
    text_print(output, "%s\n",
               machine_take_message(machine->context, LLVMPrintModuleToString(machine->module)));
    return;
  }
  char *message = NULL;
  LLVMMemoryBufferRef buffer = NULL;
  LLVMCodeGenFileType type = kind == OUTPUT_OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine->target_machine, machine->module, type, &message, &buffer))
    machine->error = machine_take_message(machine->context, message);
  if (!machine->error) text_append(output, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  LLVMDisposeMemoryBuffer(buffer);
}

bool machine_finish(Machine *machine, OutputKind kind, Text *output) {
  if (!machine->error) verify(machine);
  if (!machine->error) optimize(machine);
  if (!machine->error) print(machine, kind, output);
  return !machine->error;
}
