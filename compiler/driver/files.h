// Whole files and the parts of paths.
#pragma once

#include "support/text.h"

#include <stdbool.h>

// Each is false with the cause in errno.
bool file_read(const char *path, Text *contents);
bool file_write_and_close(int descriptor, const Text *contents);

const char *path_base(const char *path);
const char *path_directory(Arena *arena, const char *path); // ends with a slash
const char *path_with_extension(Arena *arena, const char *path, const char *extension);
// The relative path that leads to `path` from the directory of the file `origin`. Neither file need exist.
const char *path_seen_from(Arena *arena, const char *origin, const char *path);
