// A source is read whole, and its lines are indexed once, so that a place is found by binary search.
#include "support/source.h"

#include "support/diagnostic.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char byte_order_mark[] = "\xEF\xBB\xBF";
enum { MARK_BYTES = sizeof byte_order_mark - 1, READ_BYTES = 4096 };

static void source_index_lines(Arena *arena, Source *source) {
  int count = 1;
  for (uint32_t at = 0; at < source->length; at++) count += source->text[at] == '\n';
  uint32_t *starts = ARENA_ARRAY(arena, uint32_t, count);
  int line = 1;
  for (uint32_t at = 0; at < source->length; at++)
    if (source->text[at] == '\n') starts[line++] = at + 1;
  source->line_starts = starts;
  source->line_count = count;
}

Source *source_from_text(Context *context, const char *path, const char *text, size_t length) {
  Arena *arena = &context->arena;
  if (length >= MARK_BYTES && memcmp(text, byte_order_mark, MARK_BYTES) == 0) {
    text += MARK_BYTES;
    length -= MARK_BYTES;
  }
  Text copy = {.arena = arena};
  text_append(&copy, text, length);
  Source *source = ARENA_NEW(arena, Source);
  source->path = arena_copy(arena, path, strlen(path) + 1);
  source->text = copy.bytes;
  source->length = (uint32_t)length;
  source_index_lines(arena, source);
  return source;
}

// Stops just past the limit, since a pipe or a device may never end. Returns an errno value or 0.
static int file_read(const char *path, Text *text) {
  FILE *file = fopen(path, "rb");
  if (!file) return errno;
  char bytes[READ_BYTES];
  size_t count = sizeof bytes;
  while (count == sizeof bytes && text->length <= SOURCE_MAX_BYTES) {
    count = fread(bytes, 1, sizeof bytes, file);
    text_append(text, bytes, count);
  }
  int error = ferror(file) ? errno : 0;
  fclose(file);
  return error;
}

Source *source_read(Context *context, const char *path, Span blame) {
  Arena scratch = {0};
  Text text = {.arena = &scratch};
  Source *source = NULL;
  int error = file_read(path, &text);
  if (error)
    diagnostic_error(context, blame, "cannot read '%s': %s", path, strerror(error));
  else if (text.length > SOURCE_MAX_BYTES)
    diagnostic_error(context, blame, "'%s' is over the limit of %d MiB for a source", path,
                     SOURCE_MAX_BYTES >> 20);
  else
    source = source_from_text(context, path, text_string(&text), text.length);
  arena_free(&scratch);
  return source;
}

Span span_original(Span span) {
  while (span.source && span.source->origin) {
    const uint32_t *offsets = span.source->origin_offsets;
    uint32_t last = span.source->length;
    uint32_t begin = span.begin < last ? span.begin : last;
    uint32_t end = span.end < last ? span.end : last;
    span = (Span){span.source->origin, offsets[begin], end > begin ? offsets[end - 1] + 1 : offsets[begin]};
  }
  return span;
}

Location span_location(Span span) {
  span = span_original(span);
  if (!span.source) return (Location){0};
  const uint32_t *starts = span.source->line_starts;
  int low = 0;
  int high = span.source->line_count;
  while (high - low > 1) {
    int middle = low + (high - low) / 2;
    if (starts[middle] <= span.begin)
      low = middle;
    else
      high = middle;
  }
  return (Location){span.source->path, low + 1, (int)(span.begin - starts[low]) + 1};
}

bool span_is_users(Span span) {
  return span.source && !span_original(span).source->is_shipped;
}
