// Loads files into the tables. Entries and targets name features, so of the files that are loaded together,
// all `features` sections are read first.
#include "support/diagnostic.h"
#include "tables/loader.h"
#include "tables/shipped.h"

#include <string.h>

const char *loader_define(Loader *loader, const char *what, const Node *definition) {
  Context *context = loader->context;
  const Node *node = node_find(definition, "name");
  const char *name = field_name(context, node);
  if (!name) return NULL;
  const char *key = string_format(&context->arena, "%s '%s'", what, name);
  void **earlier = map_slot(&context->arena, &loader->names, key, strlen(key));
  if (!*earlier) {
    *earlier = (void *)node;
    return name;
  }
  diagnostic_error(context, node->span, "the %s is defined twice in this file", key);
  diagnostic_note(context, ((const Node *)*earlier)->span, "it was first defined here");
  return NULL;
}

static Loader loader_open(Tables *tables, const Source *source) {
  static const Key keys[] = {
      {"intrinsics", false}, {"targets", false}, {"features", false}, {"datatypes", false}, {0}};
  const Node *root = document_parse(tables->context, source);
  bool has_sections = root && !root->is_null && field_record(tables->context, root, "a table", keys);
  return (Loader){.context = tables->context, .tables = tables, .root = has_sections ? root : NULL};
}

static void load_together(Tables *tables, Loader *loaders, int count) {
  static const struct {
    const char *key;
    void (*load)(Loader *loader, NodeList definitions);
  } sections[] = {
      {"features", features_load},
      {"targets", targets_load},
      {"datatypes", datatypes_load},
      {"intrinsics", intrinsics_load},
  };
  for (int s = 0; s < COUNT_OF(sections); s++)
    for (int i = 0; i < count; i++)
      if (loaders[i].root)
        sections[s].load(&loaders[i],
                         field_list(tables->context, node_find(loaders[i].root, sections[s].key)));
  targets_refresh(tables);
}

// Null unless the file's name ends in `extension`.
static const Source *shipped_source(Context *context, const ShippedFile *file, const char *extension) {
  const char *dot = strrchr(file->path, '.');
  if (!dot || strcmp(dot, extension) != 0) return NULL;
  Source *source = source_from_text(context, file->path, file->text, file->length);
  source->is_shipped = true;
  return source;
}

Tables *tables_new(Context *context, Host host) {
  Tables *tables = ARENA_NEW(&context->arena, Tables);
  *tables = (Tables){.context = context, .host = host, .host_arch = arch_of_triple(context, host.triple)};
  ARRAY(Loader) loaders = {0};
  for (int i = 0; i < shipped_file_count; i++) {
    const Source *source = shipped_source(context, &shipped_files[i], ".yaml");
    if (!source) continue;
    Loader loader = loader_open(tables, source);
    loader.is_shipped = true;
    ARRAY_PUSH(&context->arena, &loaders, loader);
  }
  load_together(tables, loaders.items, loaders.count);
  return tables;
}

bool tables_add(Tables *tables, const Source *source) {
  int errors = tables->context->error_count;
  Loader loader = loader_open(tables, source);
  load_together(tables, &loader, 1);
  return tables->context->error_count == errors;
}

TargetList tables_targets(const Tables *tables) {
  return tables->targets;
}

static void libraries_load(Tables *tables) {
  tables->has_libraries = true;
  for (int i = 0; i < shipped_file_count; i++) {
    const Source *source = shipped_source(tables->context, &shipped_files[i], ".tile");
    Library *library = source ? library_load(tables->context, source) : NULL;
    if (library) ARRAY_PUSH(&tables->context->arena, &tables->libraries, library);
  }
}

const Function *tables_routine(Tables *tables, const char *name, int count, const Element *const *elements) {
  if (!tables->has_libraries) libraries_load(tables);
  for (int i = 0; i < tables->libraries.count; i++) {
    const Function *routine = library_routine(tables->libraries.items[i], name, count, elements);
    if (routine) return routine;
  }
  return NULL;
}
