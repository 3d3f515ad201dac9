// The declarations of a file and of all that it imports. Consts, fns and kernels each have their own
// names, and a file sees only what was loaded before it ended, never what its importer declares.
#pragma once

#include "sema/sema.h"
#include "sema/value.h"

typedef struct Definition {
  const Decl *decl;
  int file;       // in the order in which files end
  bool is_active; // it is being expanded or evaluated
  const char *const *parameter_names;

  // A const's value, and the block where it was built.
  Value value;
  const Block *block;
  // Of a `fn` or a kernel: at least how many operations it expands to.
  bool is_counted;
  int operations;
} Definition;

typedef struct Namespace {
  Map by_name;
  ARRAY(Definition *) all;
} Namespace;

typedef struct Module {
  Namespace consts, fns, kernels;
  Program program;
  bool is_incomplete; // some declarations could not be read, so unknown names are no news
} Module;

Module module_load(Context *context, const Source *source, const SemaOptions *options);

// Null unless it is visible from that file.
Definition *namespace_find(const Namespace *space, const char *name, int file);

// Names that one with no meaning may be a slip for. There is a limit, so that errors take little time.
enum { MAX_CANDIDATES = 1024 };
typedef struct Candidates {
  const char *names[MAX_CANDIDATES];
  int count;
} Candidates;

void candidates_add(Candidates *candidates, const char *name);
void candidates_add_namespace(Candidates *candidates, const Namespace *space);
const char *candidates_suggestion(Context *context, const Candidates *candidates, const char *name);
