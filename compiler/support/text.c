#include "support/text.h"

#include <stdio.h>
#include <string.h>

// Returns the end of the text, with room for `more` bytes and the NUL.
static char *text_reserve(Text *text, size_t more) {
  if (!text->bytes || text->length + more >= text->capacity) {
    text->capacity = 2 * text->length + more + 1;
    char *larger = arena_allocate(text->arena, text->capacity);
    if (text->bytes) memcpy(larger, text->bytes, text->length);
    text->bytes = larger;
  }
  return text->bytes + text->length;
}

void text_append(Text *text, const void *bytes, size_t length) {
  char *end = text_reserve(text, length);
  if (length) memcpy(end, bytes, length);
  end[length] = '\0';
  text->length += length;
}

void text_vprint(Text *text, const char *format, va_list arguments) {
  va_list trial;
  va_copy(trial, arguments);
  int length = vsnprintf(NULL, 0, format, trial);
  va_end(trial);
  if (length < 0) return;
  vsnprintf(text_reserve(text, (size_t)length), (size_t)length + 1, format, arguments);
  text->length += (size_t)length;
}

void text_print(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_vprint(text, format, arguments);
  va_end(arguments);
}

const char *text_string(const Text *text) {
  return text->bytes ? text->bytes : "";
}

const char *string_format(Arena *arena, const char *format, ...) {
  Text text = {.arena = arena};
  va_list arguments;
  va_start(arguments, format);
  text_vprint(&text, format, arguments);
  va_end(arguments);
  return text_string(&text);
}
