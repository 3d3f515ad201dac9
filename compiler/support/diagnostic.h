// Errors, warnings and notes: `file:line:column: error: text`, then the line with the span underlined.
// They collect in the context. A span that is nowhere gives `tilec: error: text`.
#pragma once

#include "support/source.h"

void diagnostic_error(Context *context, Span span, const char *format, ...) PRINTF_LIKE(3);
void diagnostic_warning(Context *context, Span span, const char *format, ...) PRINTF_LIKE(3);
void diagnostic_note(Context *context, Span span, const char *format, ...) PRINTF_LIKE(3);

// "; did you mean 'x'?" for the candidate that `name` is most likely a slip for, or "".
const char *diagnostic_suggestion(Context *context, const char *name, const char *const *candidates,
                                  int count);

// The text as a diagnostic would show it: valid UTF-8, with <XX> for each byte that cannot be printed.
const char *string_visible(Arena *arena, const char *bytes);

// So many errors have been reported that further ones are only counted; looking for more is wasted.
bool diagnostic_is_saturated(const Context *context);
