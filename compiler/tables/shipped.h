// The files of intrinsics/ and the text that Python modules share. The build embeds them, so that tilec works
// wherever it is moved.
#pragma once

#include <stddef.h>

typedef struct ShippedFile {
  const char *path; // as in "intrinsics/x86.yaml"
  const char *text; // followed by a NUL that `length` does not count
  size_t length;
} ShippedFile;

// Sorted by path.
extern const ShippedFile shipped_files[];
extern const int shipped_file_count;
