// Builds the tree from libyaml's events. An alias shares its anchor's node and only adds to the weight, so
// a bomb is refused before anything walks it. libyaml gives a scalar's value and where it starts and ends;
// the place of each byte is recovered by walking the value and the file side by side.
#include "tables/document.h"

#include "support/diagnostic.h"

#include <string.h>
#include <yaml.h>

enum { MAX_DEPTH = 32, NODE_WEIGHT = 8 };

typedef struct Reader {
  Context *context;
  const Source *source;
  yaml_parser_t parser;
  yaml_event_t event;
  Map anchors;
  size_t weight;
  // libyaml counts characters and we count bytes. This is one place in both measures.
  size_t character;
  uint32_t byte;
} Reader;

static bool is_continuation(char byte) {
  return (byte & 0xC0) == 0x80;
}

static bool is_blank(char byte) {
  return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static uint32_t mark_offset(Reader *reader, yaml_mark_t mark) {
  const char *text = reader->source->text;
  for (; reader->character < mark.index && reader->byte < reader->source->length; reader->character++) {
    reader->byte++;
    while (is_continuation(text[reader->byte])) reader->byte++;
  }
  for (; reader->character > mark.index && reader->byte > 0; reader->character--) {
    reader->byte--;
    while (reader->byte > 0 && is_continuation(text[reader->byte])) reader->byte--;
  }
  return reader->byte;
}

static Span mark_span(Reader *reader, yaml_mark_t begin, yaml_mark_t end) {
  uint32_t first = mark_offset(reader, begin);
  return (Span){reader->source, first, mark_offset(reader, end)};
}

static Span event_span(Reader *reader) {
  return mark_span(reader, reader->event.start_mark, reader->event.end_mark);
}

static void report_syntax_error(Reader *reader) {
  const yaml_parser_t *parser = &reader->parser;
  Span span = mark_span(reader, parser->problem_mark, parser->problem_mark);
  if (parser->error == YAML_READER_ERROR && parser->problem_offset <= reader->source->length)
    span.begin = span.end = (uint32_t)parser->problem_offset;
  diagnostic_error(reader->context, span, "invalid YAML: %s",
                   parser->problem ? parser->problem : "out of memory");
  if (parser->context)
    diagnostic_note(reader->context, mark_span(reader, parser->context_mark, parser->context_mark), "%s",
                    parser->context);
}

static bool reader_advance(Reader *reader) {
  yaml_event_delete(&reader->event);
  if (yaml_parser_parse(&reader->parser, &reader->event)) return true;
  report_syntax_error(reader);
  return false;
}

static bool reader_charge(Reader *reader, size_t weight) {
  reader->weight += weight;
  if (reader->weight <= DOCUMENT_MAX_WEIGHT) return true;
  diagnostic_error(reader->context, event_span(reader),
                   "with its aliases written out, the table is larger than %d MiB",
                   DOCUMENT_MAX_WEIGHT >> 20);
  return false;
}

// Passes a scalar's anchor and tag, and its opening quote or block header.
static uint32_t skip_opening(Span span, yaml_scalar_style_t style) {
  const char *text = span.source->text;
  uint32_t at = span.begin;
  while (at < span.end && strchr("&!#", text[at])) {
    at += (uint32_t)strcspn(text + at, text[at] == '#' ? "\r\n" : " \t\r\n");
    while (is_blank(text[at])) at++;
  }
  if (at >= span.end) return span.end;
  if (style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE)
    return at + (uint32_t)strcspn(text + at, "\r\n");
  return style == YAML_PLAIN_SCALAR_STYLE ? at : at + 1;
}

static uint32_t skip_blanks(Span span, uint32_t at, yaml_scalar_style_t style) {
  const char *text = span.source->text;
  while (at < span.end) {
    bool is_escape = style == YAML_DOUBLE_QUOTED_SCALAR_STYLE && text[at] == '\\';
    if (is_escape && strchr("nrt \t\r\n", text[at + 1]))
      at++;
    else if (!is_blank(text[at]))
      break;
    at++;
  }
  return at;
}

// How many bytes of the file spell the byte of the value at `value`.
static uint32_t spelling_length(const char *spelling, const char *value, yaml_scalar_style_t style) {
  if (style == YAML_SINGLE_QUOTED_SCALAR_STYLE && spelling[0] == '\'') return 2;
  if (style != YAML_DOUBLE_QUOTED_SCALAR_STYLE || spelling[0] != '\\') return 1;
  if (is_continuation(value[1])) return 0;
  switch (spelling[1]) {
  case 'x': return 4;
  case 'u': return 6;
  case 'U': return 10;
  default: return 2;
  }
}

// YAML folds, indents and escapes blanks, so they are not matched: each is put at the end of the word before.
static const uint32_t *scalar_offsets(Arena *arena, const Node *node, yaml_scalar_style_t style) {
  Span span = node->span;
  uint32_t *offsets = ARENA_ARRAY(arena, uint32_t, node->length + 1);
  uint32_t at = skip_opening(span, style);
  for (uint32_t i = 0; i <= node->length; i++) {
    bool is_visible = i < node->length && !is_blank(node->text[i]);
    if (is_visible) at = skip_blanks(span, at, style);
    offsets[i] = at < span.end ? at : span.end;
    if (is_visible && at < span.end) at += spelling_length(span.source->text + at, node->text + i, style);
  }
  return offsets;
}

static bool read_scalar(Reader *reader, Node *node) {
  Arena *arena = &reader->context->arena;
  const char *value = (const char *)reader->event.data.scalar.value;
  size_t length = reader->event.data.scalar.length;
  yaml_scalar_style_t style = reader->event.data.scalar.style;
  if (strlen(value) != length) {
    diagnostic_error(reader->context, node->span, "text in a table cannot hold a NUL character");
    return false;
  }
  node->kind = NODE_SCALAR;
  node->text = arena_copy(arena, value, length + 1);
  node->length = (uint32_t)length;
  node->offsets = scalar_offsets(arena, node, style);
  node->is_null =
      style == YAML_PLAIN_SCALAR_STYLE && (!length || !strcmp(value, "~") || !strcmp(value, "null"));
  return reader_charge(reader, length);
}

static const Node *read_node(Reader *reader, int depth);

static bool read_list(Reader *reader, Node *node, int depth) {
  node->kind = NODE_LIST;
  while (reader_advance(reader)) {
    if (reader->event.type == YAML_SEQUENCE_END_EVENT) return true;
    const Node *item = read_node(reader, depth + 1);
    if (!item) break;
    ARRAY_PUSH(&reader->context->arena, &node->items, item);
  }
  return false;
}

static bool read_mapping(Reader *reader, Node *node, int depth) {
  Context *context = reader->context;
  Map keys = {0};
  node->kind = NODE_MAPPING;
  while (reader_advance(reader)) {
    if (reader->event.type == YAML_MAPPING_END_EVENT) return true;
    const Node *key = read_node(reader, depth + 1);
    const Node *value = key && reader_advance(reader) ? read_node(reader, depth + 1) : NULL;
    if (!value) break;
    if (key->kind != NODE_SCALAR) {
      diagnostic_error(context, key->span, "a key must be a word");
      break;
    }
    void **earlier = map_slot(&context->arena, &keys, key->text, key->length);
    if (*earlier) {
      diagnostic_error(context, key->span, "duplicate key '%s'", key->text);
      diagnostic_note(context, ((const Node *)*earlier)->span, "it was first given here");
      continue;
    }
    *earlier = (void *)key;
    ARRAY_PUSH(&context->arena, &node->pairs, (Pair){key, value});
  }
  return false;
}

static const Node *read_alias(Reader *reader) {
  const char *name = (const char *)reader->event.data.alias.anchor;
  const Node *node = map_find(&reader->anchors, name, strlen(name));
  if (node) return reader_charge(reader, node->weight) ? node : NULL;
  diagnostic_error(reader->context, event_span(reader), "no anchor '&%s' ends before this alias", name);
  return NULL;
}

// The name that the current event gives its node, or null.
static const char *event_anchor(Reader *reader) {
  const yaml_event_t *event = &reader->event;
  const yaml_char_t *anchor = event->data.scalar.anchor;
  if (event->type == YAML_SEQUENCE_START_EVENT) anchor = event->data.sequence_start.anchor;
  if (event->type == YAML_MAPPING_START_EVENT) anchor = event->data.mapping_start.anchor;
  return anchor ? string_format(&reader->context->arena, "%s", (const char *)anchor) : NULL;
}

// Reads the node that starts with the current event, and stops at its last one.
static const Node *read_node(Reader *reader, int depth) {
  yaml_event_type_t type = reader->event.type;
  if (type == YAML_ALIAS_EVENT) return read_alias(reader);
  Node *node = ARENA_NEW(&reader->context->arena, Node);
  node->span = event_span(reader);
  if (depth > MAX_DEPTH) {
    diagnostic_error(reader->context, node->span, "the table is nested deeper than %d levels", MAX_DEPTH);
    return NULL;
  }
  const char *anchor = event_anchor(reader);
  size_t weight_before = reader->weight;
  if (!reader_charge(reader, NODE_WEIGHT)) return NULL;
  if (type == YAML_SCALAR_EVENT && !read_scalar(reader, node)) return NULL;
  if (type == YAML_SEQUENCE_START_EVENT && !read_list(reader, node, depth)) return NULL;
  if (type == YAML_MAPPING_START_EVENT && !read_mapping(reader, node, depth)) return NULL;
  node->weight = reader->weight - weight_before;
  if (anchor) *map_slot(&reader->context->arena, &reader->anchors, anchor, strlen(anchor)) = node;
  return node;
}

// Passes an event that says nothing: the start of the stream, or the end of a document.
static bool reader_advance_twice(Reader *reader) {
  if (!reader_advance(reader)) return false;
  return reader_advance(reader);
}

static const Node *read_stream(Reader *reader) {
  static const Node nothing = {.kind = NODE_SCALAR, .text = "", .is_null = true};
  if (!reader_advance_twice(reader)) return NULL;
  if (reader->event.type == YAML_STREAM_END_EVENT) return &nothing;
  const Node *root = reader_advance(reader) ? read_node(reader, 0) : NULL;
  if (!root || !reader_advance_twice(reader)) return NULL;
  if (reader->event.type == YAML_STREAM_END_EVENT) return root;
  diagnostic_error(reader->context, event_span(reader),
                   "a table is one YAML document, and a second starts here");
  return NULL;
}

const Node *document_parse(Context *context, const Source *source) {
  Reader reader = {.context = context, .source = source};
  if (!yaml_parser_initialize(&reader.parser)) {
    diagnostic_error(context, (Span){0}, "out of memory");
    return NULL;
  }
  yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
  yaml_parser_set_input_string(&reader.parser, (const unsigned char *)source->text, source->length);
  const Node *root = read_stream(&reader);
  yaml_event_delete(&reader.event);
  yaml_parser_delete(&reader.parser);
  return root;
}

const Node *node_find(const Node *mapping, const char *key) {
  for (int i = 0; i < mapping->pairs.count; i++)
    if (!strcmp(mapping->pairs.items[i].key->text, key)) return mapping->pairs.items[i].value;
  return NULL;
}

const Source *node_source(Context *context, const Node *scalar) {
  Source *source = source_from_text(context, scalar->span.source->path, scalar->text, scalar->length);
  source->origin = scalar->span.source;
  source->origin_offsets = scalar->offsets + (scalar->length - source->length); // past a byte order mark
  return source;
}
