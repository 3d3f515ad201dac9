// What the readers of a table's sections share. Only this folder includes it.
#pragma once

#include "sema/sema.h"
#include "tables/field.h"
#include "tables/tables.h"

// A name for several targets.
typedef struct TargetGroup {
  const char *name;
  const char *arch; // of the hosts on which it has this meaning
  NameList members;
} TargetGroup;

typedef struct TableEntry TableEntry;

struct Tables {
  Context *context;
  Host host;
  const char *host_arch;

  ARRAY(Feature *) features;
  Map features_by_name; // see feature_find
  ARRAY(Target *) rows;
  ARRAY(TargetGroup) groups;
  TargetList targets; // `native` and the rows, made anew after each file
  ARRAY(TableEntry *) entries;
  DatatypeList datatypes;

  bool has_libraries;
  ARRAY(Library *) libraries;
};

// The reading of one file.
typedef struct Loader {
  Context *context;
  Tables *tables;
  const Node *root;
  bool is_shipped;
  Map names;     // what this file has defined
  size_t weight; // of the variants written out so far
} Loader;

// The `name` of a definition of `what` ("target"). Null after a diagnostic, as when the file has it twice.
const char *loader_define(Loader *loader, const char *what, const Node *definition);

const char *arch_read(Context *context, const Node *node, bool may_be_any); // or null
const char *arch_of_triple(Context *context, const char *triple);

void features_load(Loader *loader, NodeList definitions);
const Feature *feature_find(const Tables *tables, const char *arch, const char *name);
// The names in a list, less those that `arch` does not have, which are reported.
NameList features_read(Loader *loader, const Node *list, const char *arch);
// Adds the feature, after all that it implies, unless the target has it.
void feature_add_to_target(const Tables *tables, const Feature *feature, Target *target);

void targets_load(Loader *loader, NodeList definitions);
void targets_refresh(Tables *tables);
const Target *native_target(const Tables *tables);

void datatypes_load(Loader *loader, NodeList definitions);
void intrinsics_load(Loader *loader, NodeList definitions);
