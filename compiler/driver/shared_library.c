// The system's `cc` does the linking, in a private directory. The runtime is found from where this
// program is, so that an installation works wherever it is moved.
#include "driver/shared_library.h"

#include "driver/c_names.h"
#include "driver/files.h"
#include "support/diagnostic.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct LinkPaths {
  const char *runtime, *object, *exports, *library;
} LinkPaths;

static bool failure(Context *context, const char *action, const char *path) {
  diagnostic_error(context, (Span){0}, "cannot %s '%s': %s", action, path, strerror(errno));
  return false;
}

static const char *runtime_find(Context *context) {
  char program[PATH_MAX];
  if (!realpath("/proc/self/exe", program)) {
    failure(context, "find the installation from", "/proc/self/exe");
    return NULL;
  }
  const char *path =
      string_format(&context->arena, "%s../lib/libtile.a", path_directory(&context->arena, program));
  return access(path, R_OK) == 0 || failure(context, "read the runtime", path) ? path : NULL;
}

static Text version_script(Arena *arena, const Unit *unit) {
  Text script = {.arena = arena};
  text_print(&script, "{ global: ");
  for (int i = 0; i < unit->kernels[0].count; i++) {
    for (Part part = 0; part < PART_COUNT; part++) {
      const Function *function = kernel_part(unit->kernels[0].items[i], part);
      if (function) text_print(&script, "\"%s%s\"; ", unit->prefix, function->name);
    }
  }
  for (const char *c = c_runtime_functions; *c; c++) text_append(&script, *c == ' ' ? ";" : c, 1);
  text_print(&script, "; local: *; };\n");
  return script;
}

static bool file_create(Context *context, const char *path, const Text *contents) {
  int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  return (descriptor >= 0 && file_write_and_close(descriptor, contents)) || failure(context, "write", path);
}

static bool linker_run(Context *context, const LinkPaths *paths) {
  // The pool's threads outlive any call, so dlclose must leave their code in place: hence nodelete.
  const char *arguments[] = {"cc",
                             "-shared",
                             "-o",
                             paths->library,
                             paths->object,
                             "-Wl,--whole-archive",
                             paths->runtime,
                             "-Wl,--no-whole-archive,-z,nodelete,--version-script",
                             "-Xlinker",
                             paths->exports,
                             "-lpthread",
                             "-lm",
                             NULL};
  pid_t child;
  errno = posix_spawnp(&child, arguments[0], NULL, NULL, (char *const *)arguments, environ);
  if (errno) return failure(context, "run the linker", arguments[0]);
  int status;
  if (waitpid(child, &status, 0) < 0) return failure(context, "wait for the linker", arguments[0]);
  if (status) diagnostic_error(context, (Span){0}, "'%s' could not link the shared library", arguments[0]);
  return status == 0;
}

static bool is_for_this_machine(Context *context, const Target *target) {
  if (target_is_gpu(target)) {
    diagnostic_error(context, (Span){0},
                     "there is no shared library for '%s'; emit an object and link it with -ltile_cuda",
                     target->name);
    return false;
  }
  const char *host = codegen_host(context).triple;
  if (strncmp(host, target->triple, strcspn(host, "-") + 1) == 0) return true;
  diagnostic_error(context, (Span){0},
                   "--emit shared links this machine's runtime, which is not for %s; emit an object and link "
                   "it with a runtime built for '%s'",
                   target->arch, target->name);
  return false;
}

bool shared_library_link(Context *context, const Unit *unit, Text *library) {
  Arena *arena = &context->arena;
  if (!is_for_this_machine(context, unit->targets.items[0])) return false;
  const char *runtime = runtime_find(context);
  Text object = {.arena = arena}, script = version_script(arena, unit), directory = {.arena = arena};
  if (!runtime || !codegen_emit(context, unit, OUTPUT_OBJECT, &object)) return false;

  const char *parent = getenv("TMPDIR");
  if (!parent || parent[0] != '/') parent = "/tmp";
  text_print(&directory, "%s/tilec-XXXXXX", parent);
  if (!mkdtemp(directory.bytes)) return failure(context, "make a directory in", parent);
  LinkPaths paths = {.runtime = runtime,
                     .object = string_format(arena, "%s/kernels.o", directory.bytes),
                     .exports = string_format(arena, "%s/exports", directory.bytes),
                     .library = string_format(arena, "%s/kernels.so", directory.bytes)};

  bool ok = file_create(context, paths.object, &object) && file_create(context, paths.exports, &script) &&
            linker_run(context, &paths) &&
            (file_read(paths.library, library) || failure(context, "read", paths.library));
  unlink(paths.object);
  unlink(paths.exports);
  unlink(paths.library);
  rmdir(directory.bytes);
  return ok;
}
