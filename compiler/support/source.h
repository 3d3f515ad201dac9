// Input text, and places in it.
#pragma once

#include "support/context.h"

#include <stdint.h>

enum { SOURCE_MAX_BYTES = 4 << 20 };

typedef struct Source Source;

struct Source {
  const char *path;
  const char *text; // without a byte order mark, and followed by a NUL
  uint32_t length;
  const uint32_t *line_starts;
  int line_count;
  bool is_shipped; // built into the compiler, and so no user's mistake
  // Text quoted from another file, as tile and LLVM text are from YAML, is reported at its place there:
  // byte i, up to and including `length`, came from byte `origin_offsets[i]` of `origin`.
  const Source *origin;
  const uint32_t *origin_offsets;
};

// Bytes [begin, end) of a source. With no source it is nowhere.
typedef struct Span {
  const Source *source;
  uint32_t begin, end;
} Span;

typedef struct Location {
  const char *path;
  int line, column; // from 1
} Location;

Source *source_from_text(Context *context, const char *path, const char *text, size_t length);

// Null, after a diagnostic at `blame`, if the file cannot be read or is too long.
Source *source_read(Context *context, const char *path, Span blame);

Location span_location(Span span);
Span span_original(Span span); // the same bytes in the file that they were quoted from
bool span_is_users(Span span); // it is in a file, and not one that is built into the compiler
