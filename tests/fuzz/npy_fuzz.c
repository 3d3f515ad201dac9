// Any bytes are either refused with a printable reason, or give an array that survives being written and
// read again. Random bytes seldom get past the magic string and the length, so each input is also tried as
// the text of a header.
#include "driver/npy.h"

#include <stdlib.h>
#include <string.h>

static void file_try(Arena *arena, const char *bytes, size_t length) {
  NpyArray array, again;
  const char *fault = npy_parse(arena, bytes, length, &array);
  for (const char *c = fault; c && *c; c++)
    if (*c < ' ' || *c > '~') abort();
  if (fault) return;

  size_t data_bytes = (size_t)array.count * element_bytes(array.element);
  Text file = {.arena = arena};
  npy_print_header(&file, array.element, array.rank, array.extents);
  text_append(&file, array.data, data_bytes);
  if (npy_parse(arena, file.bytes, file.length, &again) || again.element != array.element ||
      again.rank != array.rank || memcmp(again.extents, array.extents, array.rank * sizeof(int64_t)) != 0 ||
      memcmp(again.data, array.data, data_bytes) != 0)
    abort();
}

// The file gets memory of its exact size, so that the sanitizer sees a read past its end.
static void header_try(Arena *arena, const char *opening, const uint8_t *data, size_t size) {
  uint32_t header_bytes = strlen(opening) + strnlen((const char *)data, size);
  Text file = {.arena = arena};
  text_append(&file, "\x93NUMPY\2\0", 8);
  text_append(&file, &header_bytes, sizeof header_bytes);
  text_print(&file, "%s", opening);
  text_append(&file, data, size);
  char *exact = malloc(file.length);
  if (!exact) abort();
  memcpy(exact, file.bytes, file.length);
  file_try(arena, exact, file.length);
  free(exact);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { // NOLINT(readability-identifier-naming)
  Arena arena = {0};
  file_try(&arena, (const char *)data, size);
  header_try(&arena, "", data, size);
  header_try(&arena, "{'descr': '>i2', 'fortran_order': True, 'shape': (", data, size);
  header_try(&arena, "{'shape': (2, 1), 'fortran_order': False, 'descr': '", data, size);
  arena_free(&arena);
  return 0;
}
