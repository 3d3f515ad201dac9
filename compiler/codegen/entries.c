// Each entry is parsed into a module of its own and checked there. Its functions then get names that
// nothing else has, and the target's attributes in place of their own, and are linked in.
#include "codegen/entries.h"

#include "codegen/values.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Comdat.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <llvm/Config/llvm-config.h>
#include <stdlib.h>
#include <string.h>

// An entry while it is in its own module.
typedef struct Draft {
  Machine *machine;
  Context *context;
  const Intrinsic *intrinsic;
  LLVMModuleRef module;
  const char *prefix; // of its names in the machine's module
} Draft;

const Intrinsic *op_intrinsic(const Op *op) {
  bool uses_entry = op->code == OP_INTRINSIC || op->code == OP_FRAGMENT_READ ||
                    op->code == OP_FRAGMENT_WRITE || op->code == OP_WARP_PRODUCT;
  return uses_entry ? op->as.entry.intrinsic : NULL;
}

static const char *value_name(LLVMValueRef value) {
  size_t length = 0;
  return LLVMGetValueName2(value, &length);
}

// Where the text first mentions a global, or else its start.
static Span name_span(const Draft *draft, const char *name) {
  const Source *source = draft->intrinsic->llvm;
  const char *mention = string_format(&draft->context->arena, "@%s(", name);
  const char *found = strstr(source->text, mention);
  if (!found) return (Span){source, 0, 0};
  uint32_t begin = (uint32_t)(found - source->text);
  return (Span){source, begin, begin + (uint32_t)strlen(mention) - 1};
}

// The parser says ":LINE:COLUMN: error: TEXT", and then quotes the line.
static void report_parse_error(const Draft *draft, const char *message) {
  const Source *source = draft->intrinsic->llvm;
  const char *marker = "error: ";
  const char *text = strstr(message, marker);
  text = text ? text + strlen(marker) : message;
  int64_t offset = 0;
  const char *colon = strchr(message, ':');
  if (colon && colon < text) {
    char *rest = NULL;
    long line = strtol(colon + 1, &rest, 10);
    long column = *rest == ':' ? strtol(rest + 1, NULL, 10) : 1;
    if (line >= 1 && line <= source->line_count)
      offset = source->line_starts[line - 1] + int_max(column, 1) - 1;
  }
  uint32_t begin = (uint32_t)int_min(offset, source->length);
  diagnostic_error(draft->context, (Span){source, begin, begin}, "in the LLVM text of '%s': %.*s",
                   draft->intrinsic->name, (int)strcspn(text, "\n"), text);
}

// Lists such as `!llvm.module.flags` would govern the whole object, or clash with another entry's, and the C
// API cannot remove them. Spaces take their place, so that all else keeps its line and column.
static const char *without_module_metadata(Arena *arena, const Source *source) {
  char *text = arena_copy(arena, source->text, source->length + 1);
  for (int line = 0; line < source->line_count; line++) {
    char *at = text + source->line_starts[line];
    at += strspn(at, " \t");
    const char *end = strncmp(at, "!llvm.", strlen("!llvm.")) == 0 ? strchr(at, '}') : NULL;
    for (; end && at <= end; at++)
      if (*at != '\n') *at = ' ';
  }
  return text;
}

static bool parse(Draft *draft) {
  const Source *source = draft->intrinsic->llvm;
  LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(
      without_module_metadata(&draft->context->arena, source), source->length, "entry");
  char *message = NULL;
#if LLVM_VERSION_MAJOR >= 22
  bool failed = LLVMParseIRInContext2(draft->machine->llvm, buffer, &draft->module, &message);
  LLVMDisposeMemoryBuffer(buffer);
#else
  bool failed = LLVMParseIRInContext(draft->machine->llvm, buffer, &draft->module, &message);
#endif
  if (failed) report_parse_error(draft, machine_take_message(draft->context, message));
  return !failed;
}

static bool verify(const Draft *draft) {
  char *message = NULL;
  bool is_broken = LLVMVerifyModule(draft->module, LLVMReturnStatusAction, &message);
  const char *reason = machine_take_message(draft->context, message);
  if (is_broken)
    diagnostic_error(draft->context, name_span(draft, draft->intrinsic->function),
                     "the LLVM text of '%s' is not valid: %.*s", draft->intrinsic->name,
                     (int)strcspn(reason, "\n"), reason);
  return !is_broken;
}

static bool is_missing(LLVMValueRef global) {
  bool is_intrinsic = LLVMIsAFunction(global) && LLVMGetIntrinsicID(global);
  return LLVMIsDeclaration(global) && LLVMGetFirstUse(global) && !is_intrinsic;
}

// The functions, and then the variables.
static LLVMValueRef next_global(LLVMModuleRef module, LLVMValueRef global) {
  if (global && !LLVMIsAFunction(global)) return LLVMGetNextGlobal(global);
  LLVMValueRef function = global ? LLVMGetNextFunction(global) : LLVMGetFirstFunction(module);
  return function ? function : LLVMGetFirstGlobal(module);
}

// An object may need nothing from outside on an entry's account.
static bool check_self_contained(const Draft *draft) {
  for (LLVMValueRef global = NULL; (global = next_global(draft->module, global));) {
    if (!is_missing(global)) continue;
    diagnostic_error(draft->context, name_span(draft, value_name(global)),
                     "'%s' uses @%s, which it does not define and which is no intrinsic of LLVM %d",
                     draft->intrinsic->name, value_name(global), LLVM_VERSION_MAJOR);
    return false;
  }
  return true;
}

static Type operand_type(const Intrinsic *intrinsic, Role role) {
  if (intrinsic->has_fragments) return intrinsic_fragment_type(intrinsic, role);
  const IntrinsicOperand *operand = &intrinsic->operands[role];
  return type_vector(operand->element, distribution_holders(&operand->layout, HOLDER_LANE));
}

// Clang passes a vector of up to eight bytes as one scalar, and every `__m128i` as a vector of i64.
static bool is_register_type(const Machine *machine, LLVMTypeRef actual, Type type) {
  int64_t bits = type_count(type) * type.element->bits;
  if (bits <= 32) return actual == llvm_integer_type(machine, (int)bits);
  if (bits == 64 && LLVMGetTypeKind(actual) != LLVMVectorTypeKind)
    return actual == llvm_integer_type(machine, 64) || LLVMGetTypeKind(actual) == LLVMDoubleTypeKind;
  return element_is_integer(type.element) && bits % 64 == 0 &&
         actual == LLVMVectorType(llvm_integer_type(machine, 64), (unsigned)(bits / 64));
}

// Clang passes a vector that is wider than its target's registers as `ptr byval(T)`. Gives T, or null.
static LLVMTypeRef type_in_memory(LLVMValueRef function, unsigned parameter) {
  unsigned kind = LLVMGetEnumAttributeKindForName("byval", strlen("byval"));
  LLVMAttributeRef attribute = LLVMGetEnumAttributeAtIndex(function, parameter + 1, kind);
  return attribute ? LLVMGetTypeAttributeValue(attribute) : NULL;
}

static LLVMTypeRef parameter_type(LLVMValueRef function, unsigned parameter) {
  LLVMTypeRef stored = type_in_memory(function, parameter);
  return stored ? stored : LLVMTypeOf(LLVMGetParam(function, parameter));
}

// One element may be a scalar, and a 16-bit float may have LLVM's type for it.
static bool spells(const Machine *machine, LLVMTypeRef actual, Type type) {
  if (type.kind == TYPE_NONE) return LLVMGetTypeKind(actual) == LLVMVoidTypeKind;
  if (actual == llvm_stored_type(machine, type)) return true;
  if (type.rank && is_register_type(machine, actual, type)) return true;
  bool is_vector = LLVMGetTypeKind(actual) == LLVMVectorTypeKind;
  if (!type.rank || (is_vector ? LLVMGetVectorSize(actual) : 1) != type_count(type)) return false;
  LLVMTypeRef element = is_vector ? LLVMGetElementType(actual) : actual;
  return element == llvm_stored_type(machine, type_scalar(type.element)) ||
         (type.element == &element_f16 && LLVMGetTypeKind(element) == LLVMHalfTypeKind) ||
         (type.element == &element_bf16 && LLVMGetTypeKind(element) == LLVMBFloatTypeKind);
}

static const char *llvm_type_name(const Draft *draft, LLVMTypeRef type) {
  return machine_take_message(draft->context, LLVMPrintTypeToString(type));
}

static bool check_function(const Draft *draft, const char *name, Type result, int count,
                           const Type *parameters) {
  Machine *machine = draft->machine;
  LLVMValueRef function = LLVMGetNamedFunction(draft->module, name);
  if (!function || LLVMIsDeclaration(function)) {
    diagnostic_error(draft->context, name_span(draft, name), "the LLVM text of '%s' does not define @%s",
                     draft->intrinsic->name, name);
    return false;
  }
  LLVMTypeRef actual = LLVMGlobalGetValueType(function);
  bool fits = (int)LLVMCountParams(function) == count && !LLVMIsFunctionVarArg(actual) &&
              spells(machine, LLVMGetReturnType(actual), result);
  LLVMTypeRef wanted[FRAGMENT_COUNT];
  for (int i = 0; i < count; i++) {
    wanted[i] = llvm_stored_type(machine, parameters[i]);
    fits = fits && spells(machine, parameter_type(function, (unsigned)i), parameters[i]);
  }
  if (fits) return true;
  LLVMTypeRef returned =
      result.kind == TYPE_NONE ? LLVMVoidTypeInContext(machine->llvm) : llvm_stored_type(machine, result);
  diagnostic_error(draft->context, name_span(draft, name), "@%s has the signature '%s', but '%s' needs '%s'",
                   name, llvm_type_name(draft, actual), draft->intrinsic->name,
                   llvm_type_name(draft, LLVMFunctionType(returned, wanted, (unsigned)count, false)));
  return false;
}

static bool check_signatures(const Draft *draft) {
  const Intrinsic *intrinsic = draft->intrinsic;
  Type operands[FRAGMENT_COUNT] = {[FRAGMENT_CODES] = type_vector(&element_u32, 1)};
  bool fits = true;
  for (int role = 0; role < ROLE_COUNT; role++) {
    const IntrinsicOperand *operand = &intrinsic->operands[role];
    Type type = operand_type(intrinsic, (Role)role);
    Type access[] = {type_pointer(type.element), type_scalar(&element_i64), type};
    operands[operand->parameter] = type;
    if (operand->load) fits &= check_function(draft, operand->load, type, 2, access);
    if (operand->store) fits &= check_function(draft, operand->store, (Type){0}, 3, access);
  }
  return check_function(draft, intrinsic->function, operand_type(intrinsic, ROLE_C),
                        ROLE_COUNT + intrinsic->is_sparse, operands) &&
         fits;
}

static const char *linked_name(const Draft *draft, const char *name) {
  return string_format(&draft->context->arena, "%s%s", draft->prefix, name);
}

// Whatever made the text may have had other ideas about inlining, tuning and floating point.
static void remove_attributes(Arena *arena, LLVMValueRef function) {
  unsigned count = LLVMGetAttributeCountAtIndex(function, LLVMAttributeFunctionIndex);
  LLVMAttributeRef *attributes = ARENA_ARRAY(arena, LLVMAttributeRef, count);
  LLVMGetAttributesAtIndex(function, LLVMAttributeFunctionIndex, attributes);
  for (unsigned i = 0; i < count; i++) {
    if (LLVMIsStringAttribute(attributes[i])) {
      unsigned length = 0;
      const char *key = LLVMGetStringAttributeKind(attributes[i], &length);
      LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, key, length);
    } else {
      LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                     LLVMGetEnumAttributeKind(attributes[i]));
    }
  }
}

// Definitions stay external until they are linked, because the linker drops unused internal ones.
static NameList adopt_definitions(const Draft *draft, const Target *target) {
  Arena *arena = &draft->context->arena;
  NameList names = {0};
  for (LLVMValueRef global = NULL; (global = next_global(draft->module, global));) {
    if (LLVMIsDeclaration(global)) continue;
    const char *name = linked_name(draft, value_name(global));
    LLVMSetValueName2(global, name, strlen(name));
    LLVMSetLinkage(global, LLVMExternalLinkage);
    LLVMSetComdat(global, NULL);
    ARRAY_PUSH(arena, &names, string_format(arena, "%s", value_name(global)));
    if (!LLVMIsAFunction(global)) continue;
    remove_attributes(arena, global);
    machine_set_target(draft->machine, global, target);
    machine_add_attribute(draft->machine, global, LLVMAttributeFunctionIndex, "alwaysinline", 0);
  }
  return names;
}

// Uses up the draft's module.
static bool link_module(const Draft *draft, const Target *target) {
  Machine *machine = draft->machine;
  LLVMStripModuleDebugInfo(draft->module);
  LLVMSetTarget(draft->module, machine->triple);
  LLVMSetDataLayout(draft->module, LLVMGetDataLayoutStr(machine->module));
  NameList names = adopt_definitions(draft, target);
  if (LLVMLinkModules2(machine->module, draft->module)) {
    diagnostic_error(draft->context, draft->intrinsic->span, "the LLVM text of '%s' cannot be linked: %s",
                     draft->intrinsic->name, machine->error);
    return false;
  }
  for (int i = 0; i < names.count; i++) {
    LLVMValueRef function = LLVMGetNamedFunction(machine->module, names.items[i]);
    LLVMSetLinkage(function ? function : LLVMGetNamedGlobal(machine->module, names.items[i]),
                   LLVMInternalLinkage);
  }
  return true;
}

static LLVMValueRef linked_function(const Draft *draft, const char *name) {
  return name ? LLVMGetNamedFunction(draft->machine->module, linked_name(draft, name)) : NULL;
}

Entry *entry_link(Machine *machine, const Intrinsic *intrinsic, const Target *target) {
  Arena *arena = &machine->context->arena;
  Draft draft = {.machine = machine,
                 .context = machine->context,
                 .intrinsic = intrinsic,
                 .prefix = string_format(arena, "entry.%d.", machine->entry_count++)};
  if (!parse(&draft)) return NULL;
  if (!check_signatures(&draft) || !check_self_contained(&draft) || !verify(&draft)) {
    LLVMDisposeModule(draft.module);
    return NULL;
  }
  if (!link_module(&draft, target)) return NULL;
  Entry *entry = ARENA_NEW(arena, Entry);
  entry->compute = linked_function(&draft, intrinsic->function);
  for (int role = 0; role < ROLE_COUNT; role++) {
    entry->loads[role] = linked_function(&draft, intrinsic->operands[role].load);
    entry->stores[role] = linked_function(&draft, intrinsic->operands[role].store);
  }
  return entry;
}

// The slot is in the function's first block, so that it becomes registers once the entry is inlined.
static LLVMValueRef copy_to_stack(Machine *machine, LLVMValueRef value) {
  LLVMBasicBlockRef first =
      LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(LLVMGetInsertBlock(machine->builder)));
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(machine->llvm);
  LLVMPositionBuilder(builder, first, LLVMGetFirstInstruction(first));
  LLVMValueRef slot = LLVMBuildAlloca(builder, LLVMTypeOf(value), "");
  LLVMDisposeBuilder(builder);
  LLVMBuildStore(machine->builder, value, slot);
  return slot;
}

LLVMValueRef entry_call(Machine *machine, LLVMValueRef function, LLVMValueRef operands[FRAGMENT_COUNT],
                        LLVMTypeRef result) {
  unsigned count = LLVMCountParams(function);
  for (unsigned i = 0; i < count && i < FRAGMENT_COUNT; i++) {
    operands[i] = LLVMBuildBitCast(machine->builder, operands[i], parameter_type(function, i), "");
    if (type_in_memory(function, i)) operands[i] = copy_to_stack(machine, operands[i]);
  }
  LLVMValueRef call = llvm_call(machine, function, (int)count, operands);
  return result ? LLVMBuildBitCast(machine->builder, call, result, "") : NULL;
}

void entry_add_trial(Machine *machine, const Intrinsic *intrinsic, const Entry *entry, const Target *target) {
  LLVMTypeRef pointer = llvm_pointer_type(machine);
  LLVMTypeRef parameters[ROLE_COUNT + 1] = {pointer, pointer, pointer, llvm_integer_type(machine, 64)};
  LLVMTypeRef type =
      LLVMFunctionType(LLVMVoidTypeInContext(machine->llvm), parameters, COUNT_OF(parameters), false);
  LLVMValueRef trial = llvm_add_function(machine, "trial", type, target);
  LLVMSetLinkage(trial, LLVMExternalLinkage);
  LLVMPositionBuilderAtEnd(machine->builder, LLVMAppendBasicBlockInContext(machine->llvm, trial, ""));
  LLVMValueRef stride = LLVMGetParam(trial, ROLE_COUNT);

  LLVMValueRef operands[FRAGMENT_COUNT] = {[FRAGMENT_CODES] = llvm_i32(machine, 0)};
  for (int role = 0; role < ROLE_COUNT; role++) {
    LLVMValueRef access[FRAGMENT_COUNT] = {LLVMGetParam(trial, (unsigned)role), stride};
    LLVMTypeRef vector = llvm_stored_type(machine, operand_type(intrinsic, (Role)role));
    operands[intrinsic->operands[role].parameter] =
        entry->loads[role] ? entry_call(machine, entry->loads[role], access, vector)
                           : llvm_load(machine, vector, access[0], 1);
  }
  LLVMValueRef c = entry_call(machine, entry->compute, operands,
                              llvm_stored_type(machine, operand_type(intrinsic, ROLE_C)));
  LLVMValueRef access[FRAGMENT_COUNT] = {LLVMGetParam(trial, ROLE_C), stride, c};
  if (entry->stores[ROLE_C])
    entry_call(machine, entry->stores[ROLE_C], access, NULL);
  else
    llvm_store(machine, c, access[0], 1);
  LLVMBuildRetVoid(machine->builder);
}
