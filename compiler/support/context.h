// What one compilation shares: its memory, its interned names and its diagnostics. The compiler has
// no mutable globals, so compilations are independent.
#pragma once

#include "support/arena.h"
#include "support/map.h"
#include "support/text.h"

#include <stdbool.h>

typedef struct Context {
  Arena arena;
  Map names;
  Text messages; // rendered diagnostics; the driver prints them and the tests read them
  int error_count;
  bool colour;
  struct Timings *timings; // null unless they were asked for
} Context;

Context *context_new(void);
void context_free(Context *context);

// Equal bytes get one address, so that what points to them can be compared by that. A NUL follows them.
const void *bytes_intern(Context *context, const void *bytes, size_t length);
const char *name_intern(Context *context, const char *bytes, size_t length);
