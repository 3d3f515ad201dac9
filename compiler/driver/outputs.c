// A regular file is written under a temporary name beside its place, and all are renamed only when every
// write has succeeded. Devices, pipes and open descriptors cannot be replaced or taken back, so they
// are written in between. A symbolic link stays, and what it points to is replaced.
#include "driver/outputs.h"

#include "driver/files.h"
#include "support/diagnostic.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

struct Output {
  const char *path; // as the user gave it
  Text contents;
  bool is_executable;

  const char *place; // after symbolic links
  bool is_stream, exists;
  struct stat status;    // of the file, or of its directory if it does not exist
  const char *temporary; // the name to remove at the end, if any
  bool is_exchanged;     // the old file is at `temporary`
};

Text *outputs_add(Outputs *outputs, const char *path, bool is_executable) {
  Arena *arena = &outputs->context->arena;
  Output *output = ARENA_NEW(arena, Output);
  *output = (Output){.path = path, .contents = {.arena = arena}, .is_executable = is_executable};
  ARRAY_PUSH(arena, &outputs->files, output);
  return &output->contents;
}

static bool same_file(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_standard_output(const Output *output) {
  return strcmp(output->path, "-") == 0;
}

// A link in /proc, such as the one behind /dev/stdout, stands for an open file and not for a name.
static void links_follow(Arena *arena, Output *output) {
  struct stat link, proc;
  bool has_proc = stat("/proc/self", &proc) == 0;
  for (int i = 0; i < MAX_LINKS && lstat(output->place, &link) == 0 && S_ISLNK(link.st_mode); i++) {
    if (has_proc && link.st_dev == proc.st_dev) {
      output->is_stream = true;
      return;
    }
    char target[PATH_MAX];
    ssize_t length = readlink(output->place, target, sizeof target);
    if (length <= 0) return;
    const char *directory = target[0] == '/' ? "" : path_directory(arena, output->place);
    output->place = string_format(arena, "%s%.*s", directory, (int)length, target);
  }
}

// This and the steps that follow it are false with the cause in errno.
static bool output_locate(Arena *arena, Output *output) {
  if (is_standard_output(output)) {
    output->is_stream = output->exists = true;
    return fstat(STDOUT_FILENO, &output->status) == 0;
  }
  output->place = output->path;
  links_follow(arena, output);
  output->exists = stat(output->place, &output->status) == 0;
  if (!output->exists)
    return errno == ENOENT && stat(path_directory(arena, output->place), &output->status) == 0;
  if (S_ISDIR(output->status.st_mode)) {
    errno = EISDIR;
    return false;
  }
  output->is_stream |= !S_ISREG(output->status.st_mode);
  return output->is_stream || access(output->place, W_OK) == 0;
}

static bool output_write_temporary(Arena *arena, Output *output) {
  if (output->is_stream) return true;
  for (int attempt = 0;; attempt++) {
    const char *name =
        string_format(arena, "%s.tilec-%d-%d", path_directory(arena, output->place), (int)getpid(), attempt);
    int descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, output->is_executable ? 0777 : 0666);
    if (descriptor < 0 && errno == EEXIST) continue;
    if (descriptor < 0) return false;
    output->temporary = name;
    // Some file systems keep no modes, which is no reason to fail.
    if (output->exists) (void)fchmod(descriptor, output->status.st_mode & 0777);
    return file_write_and_close(descriptor, &output->contents);
  }
}

static bool output_write_stream(Arena *arena, Output *output) {
  (void)arena;
  if (!output->is_stream) return true;
  // Standard output is shared, not opened again: it may be a socket, and others may write after us.
  struct stat standard;
  bool is_shared = fstat(STDOUT_FILENO, &standard) == 0 && same_file(&standard, &output->status);
  int descriptor = is_shared ? dup(STDOUT_FILENO) : open(output->place, O_WRONLY | O_APPEND | O_CLOEXEC);
  return descriptor >= 0 && file_write_and_close(descriptor, &output->contents);
}

static bool output_exchange(const Output *output) {
  return renameat2(AT_FDCWD, output->temporary, AT_FDCWD, output->place, RENAME_EXCHANGE) == 0;
}

// Where the file system can exchange two names, the old file is kept until every new one is in place.
static bool output_rename(Arena *arena, Output *output) {
  (void)arena;
  if (output->is_stream) return true;
  output->is_exchanged = output->exists && output_exchange(output);
  if (output->is_exchanged) return true;
  if (rename(output->temporary, output->place) != 0) return false;
  output->temporary = NULL;
  return true;
}

static void output_undo_rename(const Output *output) {
  if (output->is_exchanged) output_exchange(output);
  if (!output->is_stream && !output->exists && !output->temporary) unlink(output->place);
}

// Applies a step to each output in turn, and returns how many it succeeded for.
static int outputs_step(Outputs *outputs, bool (*step)(Arena *, Output *)) {
  for (int i = 0; i < outputs->files.count; i++) {
    Output *output = outputs->files.items[i];
    if (step(&outputs->context->arena, output)) continue;
    diagnostic_error(outputs->context, (Span){0}, "cannot write '%s': %s", output->path, strerror(errno));
    return i;
  }
  return outputs->files.count;
}

static bool outputs_collide(const Output *a, const Output *b) {
  if (is_standard_output(a) && is_standard_output(b)) return true;
  if (a->exists != b->exists || !same_file(&a->status, &b->status)) return false;
  if (!a->exists) return strcmp(path_base(a->place), path_base(b->place)) == 0;
  return !S_ISCHR(a->status.st_mode); // anything may go to /dev/null
}

static bool output_is_apart(const Outputs *outputs, int index) {
  const Output *output = outputs->files.items[index];
  for (int i = 0; i < outputs->inputs.count && S_ISREG(output->status.st_mode); i++) {
    struct stat input;
    if (stat(outputs->inputs.items[i], &input) != 0 || !same_file(&input, &output->status)) continue;
    diagnostic_error(outputs->context, (Span){0}, "the output '%s' would overwrite the input '%s'",
                     output->path, outputs->inputs.items[i]);
    return false;
  }
  for (int i = 0; i < index; i++) {
    if (!outputs_collide(outputs->files.items[i], output)) continue;
    diagnostic_error(outputs->context, (Span){0}, "the outputs '%s' and '%s' are the same file",
                     outputs->files.items[i]->path, output->path);
    return false;
  }
  return true;
}

bool outputs_commit(Outputs *outputs) {
  int count = outputs->files.count;
  bool ok = outputs_step(outputs, output_locate) == count;
  for (int i = 0; ok && i < count; i++) ok = output_is_apart(outputs, i);
  ok = ok && outputs_step(outputs, output_write_temporary) == count;
  ok = ok && outputs_step(outputs, output_write_stream) == count;
  int renamed = ok ? outputs_step(outputs, output_rename) : 0;
  ok = ok && renamed == count;

  for (int i = 0; i < count; i++) {
    const Output *output = outputs->files.items[i];
    if (!ok && i < renamed) output_undo_rename(output);
    if (output->temporary) unlink(output->temporary);
  }
  return ok;
}
