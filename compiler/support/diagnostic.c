// Renders diagnostics. Input may hold any bytes and lines of any length, and the result goes to a
// terminal, so whatever is quoted is clipped, and bytes that are not printable text are spelled out.
#include "support/diagnostic.h"

#include "support/integers.h"

#include <ctype.h>
#include <string.h>

enum {
  MAX_ERRORS = 1000,
  MAX_MESSAGE_BYTES = 4096,
  EXCERPT_BYTES = 160, // of a line
  EXCERPT_LEAD = 60,   // how much of a clipped line comes before the span
  MAX_SUGGESTED = 48,  // no one mistypes a longer name
  TAB_COLUMNS = 4,
};

static const char bold[] = "\033[1m", red[] = "\033[1;31m", magenta[] = "\033[1;35m", cyan[] = "\033[1;36m",
                  green[] = "\033[1;32m", plain[] = "\033[0m";

static void style(Context *context, const char *code) {
  if (context->colour) text_print(&context->messages, "%s", code);
}

static bool is_continuation(char byte) {
  return ((unsigned char)byte & 0xC0) == 0x80;
}

// The length of the printable UTF-8 character at `bytes`, or 0.
static int printable_length(const char *bytes, int64_t available) {
  unsigned char first = (unsigned char)bytes[0];
  if (first < 0x80) return first >= ' ' && first != 0x7F;
  int length = 2 + (first >= 0xE0) + (first >= 0xF0);
  if (first < 0xC2 || first > 0xF4 || length > available) return 0;
  uint32_t code = first & (0x7FU >> length);
  for (int i = 1; i < length; i++) {
    if (!is_continuation(bytes[i])) return 0;
    code = code << 6 | ((unsigned char)bytes[i] & 0x3FU);
  }
  static const uint32_t least[] = {[2] = 0xA0, [3] = 0x800, [4] = 0x10000};
  bool is_no_character = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
  bool turns_text_round = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < least[length] || code > 0x10FFFF || is_no_character || turns_text_round ? 0 : length;
}

// Returns how many columns it took.
static int append_visibly(Text *text, const char *bytes, int64_t count) {
  int columns = 0;
  for (int64_t at = 0; at < count;) {
    int length = printable_length(bytes + at, count - at);
    if (length) {
      text_append(text, bytes + at, (size_t)length);
      columns += 1;
    } else if (bytes[at] == '\t') {
      text_print(text, "%*s", TAB_COLUMNS, "");
      columns += TAB_COLUMNS;
    } else {
      text_print(text, "<%02X>", (unsigned char)bytes[at]);
      columns += (int)strlen("<00>");
    }
    at += length ? length : 1;
  }
  return columns;
}

const char *string_visible(Arena *arena, const char *bytes) {
  Text text = {.arena = arena};
  append_visibly(&text, bytes, (int64_t)strlen(bytes));
  return text_string(&text);
}

static void append_message(Text *text, const char *message) {
  int64_t length = (int64_t)strnlen(message, MAX_MESSAGE_BYTES);
  for (int64_t at = 0; at < length;) {
    int64_t count = int_min((int64_t)strcspn(message + at, "\n"), length - at);
    append_visibly(text, message + at, count);
    at += count + 1;
    if (at < length) text_print(text, "\n");
  }
  if (message[length]) text_print(text, "...");
}

static int64_t character_start(const Source *source, int64_t at, int64_t lowest) {
  for (int i = 0; i < 3 && at > lowest && is_continuation(source->text[at]); i++) at--;
  return at;
}

static void append_excerpt(Context *context, Span span, int line) {
  const Source *source = span.source;
  int64_t line_begin = source->line_starts[line - 1];
  int64_t line_end = line < source->line_count ? source->line_starts[line] - 1 : source->length;
  if (line_end > line_begin && source->text[line_end - 1] == '\r') line_end--;

  int64_t begin = int_min(span.begin, line_end);
  int64_t first = line_begin;
  int64_t last = line_end;
  if (last - first > EXCERPT_BYTES) {
    first = character_start(source, int_max(first, begin - EXCERPT_LEAD), line_begin);
    last = character_start(source, int_min(last, first + EXCERPT_BYTES), begin);
  }
  int64_t end = int_max(begin, int_min(span.end, last));

  Text *text = &context->messages;
  const char *ellipsis = first > line_begin ? "..." : "";
  text_print(text, "%5d | %s", line, ellipsis);
  int indent = (int)strlen(ellipsis) + append_visibly(text, source->text + first, begin - first);
  int width = append_visibly(text, source->text + begin, end - begin);
  append_visibly(text, source->text + end, last - end);
  int margin = 5;
  for (int rest = line; rest > 99999; rest /= 10) margin++;
  text_print(text, "%s\n%*s | %*s", last < line_end ? "..." : "", margin, "", indent, "");
  style(context, green);
  text_print(text, "^");
  for (int i = 1; i < width; i++) text_append(text, "~", 1);
  style(context, plain);
  text_print(text, "\n");
}

static void report(Context *context, Span span, const char *severity, const char *colour,
                   const char *message) {
  Text *text = &context->messages;
  span = span_original(span);
  Location location = span_location(span);
  style(context, bold);
  if (span.source) {
    append_visibly(text, location.path, (int64_t)strlen(location.path));
    text_print(text, ":%d:%d: ", location.line, location.column);
  } else {
    text_print(text, "tilec: ");
  }
  style(context, colour);
  text_print(text, "%s: ", severity);
  style(context, plain);
  append_message(text, message);
  text_print(text, "\n");
  if (span.source) append_excerpt(context, span, location.line);
}

static void report_formatted(Context *context, Span span, const char *severity, const char *colour,
                             const char *format, va_list arguments) {
  if (diagnostic_is_saturated(context)) return;
  Arena scratch = {0};
  Text message = {.arena = &scratch};
  text_vprint(&message, format, arguments);
  report(context, span, severity, colour, text_string(&message));
  arena_free(&scratch);
}

bool diagnostic_is_saturated(const Context *context) {
  return context->error_count > MAX_ERRORS;
}

void diagnostic_error(Context *context, Span span, const char *format, ...) {
  if (context->error_count++ == MAX_ERRORS)
    report(context, (Span){0}, "error", red, "too many errors; the rest are not shown");
  va_list arguments;
  va_start(arguments, format);
  report_formatted(context, span, "error", red, format, arguments);
  va_end(arguments);
}

// A kernel that is lowered for several targets would give each warning once for each.
void diagnostic_warning(Context *context, Span span, const char *format, ...) {
  Text *text = &context->messages;
  size_t start = text->length;
  va_list arguments;
  va_start(arguments, format);
  report_formatted(context, span, "warning", magenta, format, arguments);
  va_end(arguments);
  if (start == 0 || !memmem(text->bytes, start, text->bytes + start, text->length - start)) return;
  text->length = start;
  text->bytes[start] = 0;
}

void diagnostic_note(Context *context, Span span, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report_formatted(context, span, "note", cyan, format, arguments);
  va_end(arguments);
}

// Inserting, dropping, changing or swapping letters costs 1. Case is free.
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
  unsigned char cost[MAX_SUGGESTED + 1][MAX_SUGGESTED + 1] = {{0}};
  for (int i = 0; i <= a_length; i++) cost[i][0] = (unsigned char)i;
  for (int j = 0; j <= b_length; j++) cost[0][j] = (unsigned char)j;
  for (int i = 1; i <= a_length; i++) {
    for (int j = 1; j <= b_length; j++) {
      bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
      int64_t best = int_min(cost[i - 1][j - 1] + differ, int_min(cost[i - 1][j], cost[i][j - 1]) + 1);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        best = int_min(best, cost[i - 2][j - 2] + 1);
      cost[i][j] = (unsigned char)best;
    }
  }
  return cost[a_length][b_length];
}

const char *diagnostic_suggestion(Context *context, const char *name, const char *const *candidates,
                                  int count) {
  int length = (int)strnlen(name, MAX_SUGGESTED + 1);
  if (length > MAX_SUGGESTED) return "";
  const char *best = NULL;
  int to_beat = (length + 1) / 3 + (length != 2);
  for (int i = 0; i < count; i++) {
    int other = (int)strnlen(candidates[i], MAX_SUGGESTED + 1);
    if (other > MAX_SUGGESTED || other - length >= to_beat || length - other >= to_beat) continue;
    int distance = edit_distance(name, length, candidates[i], other);
    if (distance < to_beat && strcmp(name, candidates[i]) != 0) {
      to_beat = distance;
      best = candidates[i];
    }
  }
  return best ? string_format(&context->arena, "; did you mean '%s'?", best) : "";
}
