// The file is read again just before it is replaced, under a lock on its directory, so that tuners of
// different kernels can share it.
#include "driver/timing/record_file.h"

#include "driver/files.h"
#include "driver/outputs.h"
#include "support/diagnostic.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool old_records_read(Context *context, const char *path, RecordList *records) {
  struct stat status;
  if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
    return true;
  const Source *file = source_read(context, path, (Span){0});
  if (file && records_read(context, file, records)) return true;
  diagnostic_note(context, (Span){0}, "'%s' is left as it is; mend it, or give -o another file", path);
  return false;
}

static bool is_writable(Arena *arena, const char *path) {
  struct stat status;
  if (strcmp(path, "-") == 0) return true;
  if (stat(path, &status) != 0) return errno == ENOENT && access(path_directory(arena, path), W_OK) == 0;
  errno = EISDIR;
  return !S_ISDIR(status.st_mode) && access(path, W_OK) == 0 &&
         (!S_ISREG(status.st_mode) || access(path_directory(arena, path), W_OK) == 0);
}

bool record_file_open(const Pipeline *pipeline, const char *path, RecordList *records) {
  Context *context = pipeline->context;
  if (is_writable(&context->arena, path)) return old_records_read(context, path, records);
  diagnostic_error(context, (Span){0}, "cannot write '%s': %s", path, strerror(errno));
  return false;
}

bool record_file_update(const Pipeline *pipeline, const char *path, const RecordList *fresh) {
  Context *context = pipeline->context;
  int directory = open(path_directory(&context->arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (directory >= 0) flock(directory, LOCK_EX);
  RecordList records = {0};
  bool ok = old_records_read(context, path, &records);
  for (int i = 0; i < fresh->count; i++) records_put(&context->arena, &records, fresh->items[i]);
  Pipeline untuned = *pipeline; // the file may also be one that --tuning names
  untuned.options.tunings.count = 0;
  Outputs outputs = {.context = context, .inputs = pipeline_inputs(&untuned)};
  records_print(outputs_add(&outputs, path, false), &records);
  ok = ok && outputs_commit(&outputs);
  if (directory >= 0) close(directory);
  return ok;
}
