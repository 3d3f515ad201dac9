// Line tables from spans. A `fn` is expanded long before this, so its lines belong to the function
// that uses it, in a scope that names the file they came from.
//
// A line has many copies: for the interior and the edges, for whole vectors and the tail. gdb puts a
// breakpoint on only one copy in each scope, so every basic block is a scope of its own.
#include "codegen/lines.h"

#include "codegen/values.h"
#include "support/diagnostic.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

enum { DWARF_VERSION = 5 }; // the first with which GNU as takes a directory in `.file`

struct Lines {
  Machine *machine;
  LLVMDIBuilderRef builder;
  LLVMMetadataRef main_file, function;
  LLVMBasicBlockRef block; // the one that `scope` is for
  LLVMMetadataRef scope;
};

// There is no directory, so that the object does not depend on where it was built. LLVM copies the
// path into comments in assembly, which a line break would end.
static LLVMMetadataRef file_named(const Lines *lines, const char *path) {
  if (strpbrk(path, "\n\r")) path = string_visible(&lines->machine->context->arena, path);
  return LLVMDIBuilderCreateFile(lines->builder, path, strlen(path), "", 0);
}

static void add_flag(Machine *machine, const char *name, unsigned value) {
  LLVMAddModuleFlag(machine->module, LLVMModuleFlagBehaviorWarning, name, strlen(name),
                    LLVMValueAsMetadata(llvm_i32(machine, value)));
}

Lines *lines_new(Machine *machine, const char *source_name) {
  Lines *lines = ARENA_NEW(&machine->context->arena, Lines);
  *lines = (Lines){.machine = machine, .builder = LLVMCreateDIBuilder(machine->module)};
  lines->main_file = file_named(lines, source_name);
  LLVMDIBuilderCreateCompileUnit(lines->builder, LLVMDWARFSourceLanguageC11, lines->main_file, "tilec",
                                 strlen("tilec"), true, "", 0, 0, "", 0, LLVMDWARFEmissionFull, 0, false,
                                 false, "", 0, "", 0);
  add_flag(machine, "Debug Info Version", LLVMDebugMetadataVersion());
  add_flag(machine, "Dwarf Version", DWARF_VERSION);
  return lines;
}

void lines_finish(Lines *lines) {
  if (!lines) return;
  LLVMDIBuilderFinalize(lines->builder);
  LLVMDisposeDIBuilder(lines->builder);
}

void lines_enter_function(Lines *lines, LLVMValueRef function, Span span) {
  if (!lines) return;
  size_t length = 0;
  const char *name = LLVMGetValueName2(function, &length);
  Location at = span.source ? span_location(span) : (Location){0};
  LLVMMetadataRef file = at.path ? file_named(lines, at.path) : lines->main_file;
  LLVMMetadataRef type = LLVMDIBuilderCreateSubroutineType(lines->builder, file, NULL, 0, LLVMDIFlagZero);
  bool is_local = LLVMGetLinkage(function) == LLVMInternalLinkage;
  lines->function =
      LLVMDIBuilderCreateFunction(lines->builder, file, name, length, "", 0, file, (unsigned)at.line, type,
                                  is_local, true, (unsigned)at.line, LLVMDIFlagZero, true);
  LLVMSetSubprogram(function, lines->function);
  lines->scope = lines->function;
  lines->block = LLVMGetInsertBlock(lines->machine->builder);
  lines_locate(lines, span);
}

// LLVM and gdb both drop a scope that declares nothing. Importing the function is a declaration that never
// shows.
static LLVMMetadataRef scope_new(const Lines *lines) {
  LLVMMetadataRef scope =
      LLVMDIBuilderCreateLexicalBlock(lines->builder, lines->function, lines->main_file, 0, 0);
  LLVMDIBuilderCreateImportedDeclaration(lines->builder, scope, lines->function, NULL, 0, "", 0, NULL, 0);
  return scope;
}

void lines_locate(Lines *lines, Span span) {
  if (!lines) return;
  Location at = span.source ? span_location(span) : (Location){0};
  LLVMBasicBlockRef block = LLVMGetInsertBlock(lines->machine->builder);
  if (block != lines->block) lines->scope = scope_new(lines);
  lines->block = block;
  LLVMMetadataRef scope = lines->scope;
  if (at.path)
    scope = LLVMDIBuilderCreateLexicalBlockFile(lines->builder, scope, file_named(lines, at.path), 0);
  LLVMSetCurrentDebugLocation2(lines->machine->builder,
                               LLVMDIBuilderCreateDebugLocation(lines->machine->llvm, (unsigned)at.line,
                                                                (unsigned)at.column, scope, NULL));
}
