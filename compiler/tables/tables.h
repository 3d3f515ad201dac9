// The YAML tables of intrinsics, datatypes, targets and processor features, and the routines written in the
// tile language. The shipped ones are built into the compiler.
#pragma once

#include "ir/target.h"

typedef struct Tables Tables;
typedef ARRAY(const Intrinsic *) IntrinsicList;
typedef ARRAY(const Target *) TargetList;

// The processor that `native` stands for.
typedef struct Host {
  const char *triple, *cpu;
  const char *features; // as LLVM lists them: "+avx2,-avx512f"
} Host;

Tables *tables_new(Context *context, Host host);

// Adds a user's file, whose entries replace earlier ones of the same name. False after diagnostics.
bool tables_add(Tables *tables, const Source *source);

IntrinsicList tables_intrinsics(const Tables *tables);
// The same list, sooner: an entry that the target cannot issue may lack its description and its operands.
IntrinsicList tables_intrinsics_for(const Tables *tables, const Target *target);
TargetList tables_targets(const Tables *tables);
DatatypeList tables_datatypes(const Tables *tables); // see datatype_prepare

// The targets that a list such as "haswell,portable" names, best first; none, after a diagnostic, if a
// name is unknown or their architectures differ.
TargetList tables_resolve_targets(Tables *tables, const char *names);

// A `fn` of intrinsics/*.tile on scalars of these elements; null if there is none of that name.
const Function *tables_routine(Tables *tables, const char *name, int count, const Element *const *elements);
