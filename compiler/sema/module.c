// Follows imports and collects declarations. A file is known by its real path, so one that is reached
// twice is loaded once.
#include "sema/module.h"

#include "support/diagnostic.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct Loader {
  Context *context;
  const SemaOptions *options;
  Module module;
  Map files;
  int finished_files;
} Loader;

typedef enum { FILE_NEW, FILE_OPEN, FILE_LOADED } FileState;

static void load_source(Loader *loader, const Source *source, int depth);

Definition *namespace_find(const Namespace *space, const char *name, int file) {
  Definition *definition = map_find(&space->by_name, (const void *)&name, sizeof name);
  return definition && definition->file <= file ? definition : NULL;
}

void candidates_add(Candidates *candidates, const char *name) {
  if (candidates->count < MAX_CANDIDATES) candidates->names[candidates->count++] = name;
}

void candidates_add_namespace(Candidates *candidates, const Namespace *space) {
  for (int i = 0; i < space->all.count && candidates->count < MAX_CANDIDATES; i++)
    candidates_add(candidates, space->all.items[i]->decl->name.text);
}

const char *candidates_suggestion(Context *context, const Candidates *candidates, const char *name) {
  return diagnostic_suggestion(context, name, candidates->names, candidates->count);
}

static void report_twice(Context *context, const Name *name, const Name *first) {
  diagnostic_error(context, name->span, "'%s' is declared twice", name->text);
  diagnostic_note(context, first->span, "the first '%s' is here", name->text);
}

static bool is_first_of_its_name(Context *context, Arena *arena, Map *seen, const Name *name) {
  void **slot = map_slot(arena, seen, (const void *)&name->text, sizeof name->text);
  if (*slot) {
    report_twice(context, name, *slot);
    return false;
  }
  *slot = (void *)name;
  return true;
}

static bool has_distinct_names(Context *context, const Decl *decl) {
  if (decl->settings.count + decl->parameters.count < 2) return true;
  Arena scratch = {0};
  Map seen = {0};
  bool distinct = true;
  for (int i = 0; i < decl->settings.count; i++)
    distinct &= is_first_of_its_name(context, &scratch, &seen, &decl->settings.items[i].name);
  for (int i = 0; i < decl->parameters.count; i++)
    distinct &= is_first_of_its_name(context, &scratch, &seen, &decl->parameters.items[i].name);
  arena_free(&scratch);
  return distinct;
}

static void define(Loader *loader, Namespace *space, const Decl *decl) {
  Arena *arena = &loader->context->arena;
  if (!decl->is_broken && !has_distinct_names(loader->context, decl)) {
    Decl *broken = arena_copy(arena, decl, sizeof *decl);
    broken->is_broken = true;
    decl = broken;
  }
  void **slot = map_slot(arena, &space->by_name, (const void *)&decl->name.text, sizeof decl->name.text);
  if (*slot) {
    report_twice(loader->context, &decl->name, &((const Definition *)*slot)->decl->name);
    return;
  }
  const char **names = ARENA_ARRAY(arena, const char *, decl->parameters.count + 1);
  for (int i = 0; i < decl->parameters.count; i++) names[i] = decl->parameters.items[i].name.text;
  Definition *definition = ARENA_NEW(arena, Definition);
  *definition = (Definition){.decl = decl, .file = loader->finished_files, .parameter_names = names};
  *slot = definition;
  ARRAY_PUSH(arena, &space->all, definition);
}

static FileState *file_state(Loader *loader, const char *path) {
  Arena *arena = &loader->context->arena;
  char *real = realpath(path, NULL);
  const char *key = real ? real : path;
  void **slot = map_slot(arena, &loader->files, key, strlen(key));
  free(real);
  if (!*slot) *slot = ARENA_NEW(arena, FileState);
  return *slot;
}

static bool is_file(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static const char *find_import(Loader *loader, const Source *importer, const char *name) {
  Arena *arena = &loader->context->arena;
  if (name[0] == '/') return is_file(name) ? name : NULL;
  const char *slash = strrchr(importer->path, '/');
  int directory_length = slash ? (int)(slash - importer->path) + 1 : 0;
  const char *path = string_format(arena, "%.*s%s", directory_length, importer->path, name);
  for (int i = 0; !is_file(path); i++) {
    if (i == loader->options->import_directories.count) return NULL;
    path = string_format(arena, "%s/%s", loader->options->import_directories.items[i], name);
  }
  return path;
}

// False if its declarations will never be there.
static bool load_import(Loader *loader, const Source *importer, const Name *name, int depth) {
  Context *context = loader->context;
  const char *path = find_import(loader, importer, name->text);
  if (!path) {
    diagnostic_error(context, name->span, "cannot find a file '%s' beside this one or in a -I directory",
                     name->text);
    return false;
  }
  FileState state = *file_state(loader, path);
  if (state == FILE_LOADED) return true;
  if (state == FILE_OPEN) {
    diagnostic_error(context, name->span, "imports form a cycle: '%s' is already being imported", name->text);
    return false;
  }
  if (depth == MAX_NESTING) {
    diagnostic_error(context, name->span, "nesting of imports is deeper than the limit of %d", MAX_NESTING);
    return false;
  }
  const Source *source = source_read(context, path, name->span);
  if (source) load_source(loader, source, depth + 1);
  return source != NULL;
}

static void load_source(Loader *loader, const Source *source, int depth) {
  Module *module = &loader->module;
  FileState *state = file_state(loader, source->path);
  *state = FILE_OPEN;
  ARRAY_PUSH(&loader->context->arena, &module->program.sources, source);
  SyntaxTree tree = syntax_parse_file(loader->context, source);
  module->is_incomplete |= tree.is_incomplete;
  for (int i = 0; i < tree.decls.count; i++) {
    const Decl *decl = tree.decls.items[i];
    if (decl->kind == DECL_IMPORT && !load_import(loader, source, &decl->name, depth))
      module->is_incomplete = true;
  }
  for (int i = 0; i < tree.decls.count; i++) {
    const Decl *decl = tree.decls.items[i];
    if (decl->kind == DECL_CONST)
      define(loader, &module->consts, decl);
    else if (decl->kind == DECL_FN)
      define(loader, &module->fns, decl);
    else if (decl->kind != DECL_IMPORT && depth == 0)
      define(loader, &module->kernels, decl);
  }
  loader->finished_files++;
  *state = FILE_LOADED;
}

Module module_load(Context *context, const Source *source, const SemaOptions *options) {
  Loader loader = {.context = context, .options = options};
  load_source(&loader, source, 0);
  return loader.module;
}
