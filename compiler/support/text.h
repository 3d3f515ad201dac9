// Strings built in an arena.
#pragma once

#include "support/arena.h"

#include <stdarg.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Start with `Text text = {.arena = arena}`. It may hold any bytes, and a NUL always follows them.
typedef struct Text {
  Arena *arena;
  char *bytes;
  size_t length, capacity;
} Text;

void text_append(Text *text, const void *bytes, size_t length);
void text_print(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_vprint(Text *text, const char *format, va_list arguments);
const char *text_string(const Text *text); // "" when nothing was appended

const char *string_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
