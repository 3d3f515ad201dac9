// Checks a source and turns each kernel and instance into tile IR.
#pragma once

#include "ir/ir.h"

typedef struct Define {
  const char *name, *value; // -D NAME=VALUE
} Define;

typedef struct SemaOptions {
  ARRAY(Define) defines;
  ARRAY(const char *) import_directories;
  DatatypeList datatypes;
  const char *arch; // picks among their C functions
} SemaOptions;

typedef struct Program {
  FunctionList kernels;          // in the order of the source; those with errors are left out
  ARRAY(const Source *) sources; // the file and all that it imports
} Program;

// A kernel starts with its arguments' checks and an OP_BUFFER for every buffer, used or not. Its leading
// `require`s follow, then every OP_SCRATCH, and only then anything that writes.
Program sema_check(Context *context, const Source *source, const SemaOptions *options);

// A file of `fn`s, checked once and expanded on demand.
typedef struct Library Library;
Library *library_load(Context *context, const Source *source); // null after errors

// The `fn` as a FUNCTION_ROUTINE on scalars of these elements; null if there is none of that name.
const Function *library_routine(Library *library, const char *name, int count,
                                const Element *const *elements);
// The same for one parameter, made anew. A result that has no type is converted to `result`.
const Function *library_expand(Library *library, const char *name, const Element *parameter,
                               const Element *result);

// Checks a datatype's tile text and makes its formulas, unless that has been done. False after diagnostics.
bool datatype_prepare(Context *context, Datatype *type);
int extern_operand_count(const char *operation); // 0 if a C function cannot stand for it
bool sema_is_reserved(const char *name);         // a keyword, or a name that the language declares
