// Reading and writing go on until they are done, so that they work on pipes and devices too.
#include "driver/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool close_after_failure(int descriptor) {
  int cause = errno;
  close(descriptor);
  errno = cause;
  return false;
}

bool file_read(const char *path, Text *contents) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  // Text that grows leaves its earlier copies in the arena, which matters for a large array.
  struct stat status;
  if (!contents->bytes && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    contents->capacity = (size_t)status.st_size + 1;
    contents->bytes = arena_allocate(contents->arena, contents->capacity);
  }
  char chunk[1 << 16];
  for (ssize_t count; (count = read(descriptor, chunk, sizeof chunk)) != 0;) {
    if (count < 0 && errno != EINTR) return close_after_failure(descriptor);
    if (count > 0) text_append(contents, chunk, (size_t)count);
  }
  close(descriptor);
  return true;
}

bool file_write_and_close(int descriptor, const Text *contents) {
  for (size_t done = 0; done < contents->length;) {
    ssize_t count = write(descriptor, contents->bytes + done, contents->length - done);
    if (count < 0 && errno != EINTR) return close_after_failure(descriptor);
    if (count > 0) done += (size_t)count;
  }
  return close(descriptor) == 0;
}

const char *path_base(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *path_directory(Arena *arena, const char *path) {
  int length = (int)(path_base(path) - path);
  return length ? string_format(arena, "%.*s", length, path) : "./";
}

const char *path_with_extension(Arena *arena, const char *path, const char *extension) {
  const char *base = path_base(path), *dot = strrchr(base, '.');
  size_t length = dot && dot != base ? (size_t)(dot - path) : strlen(path);
  return string_format(arena, "%.*s%s", (int)length, path, extension);
}

// If even the directory is missing, writing the file will say so.
static const char *path_resolved(Arena *arena, const char *path) {
  char real[PATH_MAX];
  if (realpath(path, real)) return string_format(arena, "%s", real);
  if (!realpath(path_directory(arena, path), real)) return path;
  return string_format(arena, "%s/%s", real[1] ? real : "", path_base(path));
}

const char *path_seen_from(Arena *arena, const char *origin, const char *path) {
  origin = path_resolved(arena, origin);
  path = path_resolved(arena, path);
  size_t shared = 0;
  for (size_t i = 0; origin[i] && origin[i] == path[i]; i++)
    if (origin[i] == '/') shared = i + 1;
  Text text = {.arena = arena};
  for (const char *c = origin + shared; *c; c++)
    if (*c == '/') text_print(&text, "../");
  text_print(&text, "%s", path + shared);
  return text_string(&text);
}
