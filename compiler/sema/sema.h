// Checks a source and turns each kernel and instance into tile IR.
#pragma once

#include "ir/ir.h"

typedef struct Define {
  const char *name, *value; // -D NAME=VALUE
} Define;

typedef ARRAY(Define) DefineList;
const char *defines_find(const DefineList *defines, const char *name); // its value, or null

typedef struct SemaOptions {
  DefineList defines;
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

typedef enum { SETTING_INTEGER, SETTING_POLICY, SETTING_OTHER } SettingKind;

typedef struct Setting {
  const char *name;
  SettingKind kind;
  int64_t value; // the integer or the Policy
} Setting;

typedef ARRAY(Setting) SettingList;

typedef struct Variation {
  const Function *function; // null after diagnostics
  SettingList settings;     // as they came out
  const char *fingerprint;  // of its text; see fingerprint.c
} Variation;

// One kernel or instance of a source that has passed sema_check. `settings` win over all other values.
Variation sema_vary(Context *context, const Source *source, const SemaOptions *options, const char *kernel,
                    DefineList settings);
const Setting *variation_setting(const Variation *variation, const char *name); // or null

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
