// Users keep these files, so every later release must read version 1 as this does. The reader is strict:
// a key that it passed over would be a misspelt setting that silently did nothing, or text that the next
// `tilec tune` dropped.
#include "driver/records.h"

#include "support/diagnostic.h"
#include "tables/field.h"

#include <ctype.h>
#include <string.h>

#define RECORDS_VERSION "1"

enum { FINGERPRINT_DIGITS = 16 };

static const Key file_keys[] = {{"version", true}, {"records", true}, {0}};
static const Key record_keys[] = {{"kernel", true},       {"target", true},   {"file", false},
                                  {"fingerprint", false}, {"defines", false}, {"settings", true},
                                  {"measured", false},    {"note", false},    {0}};

static bool is_word(const char *text) {
  const char *at = text + (*text == '-');
  if (!isalnum((unsigned char)*at) && *at != '_') return false;
  while (isalnum((unsigned char)*at) || (*at && strchr("_.-", *at))) at++;
  return !*at;
}

bool record_value_is_valid(const char *text) {
  return is_word(text);
}

static const char *text_read(Context *context, const Node *node) {
  return field_source(context, node) ? node->text : NULL;
}

static DefineList pairs_read(Context *context, const Node *node, bool are_settings) {
  DefineList pairs = {0};
  if (!field_mapping(context, node)) return pairs;
  for (int i = 0; i < node->pairs.count; i++) {
    Pair pair = node->pairs.items[i];
    Define define = {field_name(context, pair.key), text_read(context, pair.value)};
    if (!define.name || !define.value) continue;
    if (are_settings && !record_value_is_valid(define.value))
      diagnostic_error(context, pair.value->span, "expected a number or a name as the value of '%s'",
                       define.name);
    ARRAY_PUSH(&context->arena, &pairs, define);
  }
  return pairs;
}

static const char *fingerprint_read(Context *context, const Node *node) {
  const char *text = text_read(context, node);
  if (text && (node->length != FINGERPRINT_DIGITS || strspn(text, "0123456789abcdefABCDEF") != node->length))
    diagnostic_error(context, node->span, "expected a fingerprint of %d hexadecimal digits",
                     FINGERPRINT_DIGITS);
  return text;
}

static Record record_read(Context *context, const Node *node) {
  if (!field_record(context, node, "a tuning record", record_keys)) return (Record){0};
  const Node *kernel = node_find(node, "kernel");
  Record record = {.span = kernel ? kernel->span : node->span};
  record.kernel = field_name(context, kernel);
  record.target = field_name(context, node_find(node, "target"));
  record.file = text_read(context, node_find(node, "file"));
  record.fingerprint = fingerprint_read(context, node_find(node, "fingerprint"));
  record.defines = pairs_read(context, node_find(node, "defines"), false);
  record.settings = pairs_read(context, node_find(node, "settings"), true);
  record.measured = pairs_read(context, node_find(node, "measured"), false);
  record.note = text_read(context, node_find(node, "note"));
  return record;
}

static bool defines_include(const DefineList *all, const DefineList *some) {
  for (int i = 0; i < some->count; i++) {
    const char *value = defines_find(all, some->items[i].name);
    if (!value || strcmp(value, some->items[i].value) != 0) return false;
  }
  return true;
}

static Record *records_find_rival(const RecordList *records, const Record *record) {
  for (int i = 0; i < records->count; i++) {
    Record *other = &records->items[i];
    if (strcmp(other->kernel, record->kernel) == 0 && strcmp(other->target, record->target) == 0 &&
        other->defines.count == record->defines.count && defines_include(&other->defines, &record->defines))
      return other;
  }
  return NULL;
}

// The version is read before all else, since a later one may have other keys.
static bool version_is_known(Context *context, const Source *file, const Node *root) {
  const Node *node = root->kind == NODE_MAPPING ? node_find(root, "version") : NULL;
  if (!node) {
    diagnostic_error(context, root->span, "'%s' is not a file of tuning records: it has no 'version'",
                     file->path);
    return false;
  }
  const char *version = field_name(context, node);
  if (!version || strcmp(version, RECORDS_VERSION) == 0) return version != NULL;
  diagnostic_error(context, node->span,
                   "unknown version '%s' of tuning records; this tilec reads version " RECORDS_VERSION,
                   version);
  return false;
}

bool records_read(Context *context, const Source *file, RecordList *records) {
  int errors = context->error_count;
  const Node *root = document_parse(context, file);
  if (!root || !version_is_known(context, file, root)) return false;
  field_record(context, root, "a file of tuning records", file_keys);
  const Node *list = node_find(root, "records");
  // A file may hold more records than field_list allows a table's lists.
  if (list && list->kind != NODE_LIST) field_list(context, list);
  RecordList own = {0};
  for (int i = 0; list && i < list->items.count; i++) {
    Record record = record_read(context, list->items.items[i]);
    if (!record.kernel || !record.target) continue;
    const Record *rival = records_find_rival(&own, &record);
    if (rival) {
      diagnostic_error(context, record.span, "there are two records for '%s' on %s", record.kernel,
                       record.target);
      diagnostic_note(context, rival->span, "the first is here");
    }
    ARRAY_PUSH(&context->arena, &own, record);
    ARRAY_PUSH(&context->arena, records, record);
  }
  return context->error_count == errors;
}

void records_put(Arena *arena, RecordList *records, Record record) {
  Record *rival = records_find_rival(records, &record);
  if (!rival) {
    ARRAY_PUSH(arena, records, record);
    return;
  }
  record.note = rival->note;
  *rival = record;
}

static void quoted_print(Text *text, const char *value) {
  text_print(text, "\"");
  for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
    bool is_wide_control = at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0;
    at += is_wide_control;
    if (*at < ' ' || *at == 0x7F || is_wide_control)
      text_print(text, "\\x%02x", *at);
    else
      text_print(text, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
  }
  text_print(text, "\"");
}

static void scalar_print(Text *text, const char *value) {
  if (is_word(value) && strcasecmp(value, "null") != 0)
    text_print(text, "%s", value);
  else
    quoted_print(text, value);
}

static void entry_print(Text *text, const char *key, const char *value) {
  if (!value) return;
  text_print(text, "\n    %s: ", key);
  scalar_print(text, value);
}

static void pairs_print(Text *text, const char *key, const DefineList *pairs) {
  text_print(text, "\n    %s: {", key);
  for (int i = 0; i < pairs->count; i++) {
    if (i) text_print(text, ", ");
    scalar_print(text, pairs->items[i].name);
    text_print(text, ": ");
    scalar_print(text, pairs->items[i].value);
  }
  text_print(text, "}");
}

void records_print(Text *text, const RecordList *records) {
  text_print(text, "# For tilec --tuning. tilec tune rewrites this file, and keeps a `note` but no comment.\n"
                   "version: " RECORDS_VERSION "\nrecords:");
  for (int i = 0; i < records->count; i++) {
    const Record *record = &records->items[i];
    text_print(text, "\n  - kernel: ");
    scalar_print(text, record->kernel);
    entry_print(text, "target", record->target);
    entry_print(text, "file", record->file);
    // In quotes, or other tools would take some for numbers.
    if (record->fingerprint) text_print(text, "\n    fingerprint: \"%s\"", record->fingerprint);
    if (record->defines.count) pairs_print(text, "defines", &record->defines);
    pairs_print(text, "settings", &record->settings);
    if (record->measured.count) pairs_print(text, "measured", &record->measured);
    entry_print(text, "note", record->note);
  }
  text_print(text, "\n");
}

const char *record_target_name(const Target *target) {
  return strcmp(target->name, "native") == 0 ? target->cpu : target->name;
}

bool record_is_for(const Record *record, const Target *target, const DefineList *defines) {
  return (strcmp(record->target, target->name) == 0 ||
          strcmp(record->target, record_target_name(target)) == 0) &&
         defines_include(defines, &record->defines);
}

const char *record_spelling(Arena *arena, const char *text) {
  char *copy = arena_copy(arena, text, strlen(text) + 1);
  for (char *at = copy; *at; at++)
    if ((unsigned char)*at >= 0x80) *at = '?';
  return copy;
}
