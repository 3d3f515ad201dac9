// Typed readings of YAML nodes.
#include "tables/field.h"

#include "support/diagnostic.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Lists are searched and joined in quadratic time, which this keeps short.
enum { MAX_ITEMS = 1024, MAX_NAME_BYTES = 128, MAX_QUOTED_BYTES = 40 };

static void report_expected(Context *context, const Node *node, const char *wanted) {
  const char *found = node->kind == NODE_LIST ? "a list" : "a mapping";
  if (node->is_null)
    found = "nothing";
  else if (node->kind == NODE_SCALAR && (node->length > MAX_QUOTED_BYTES || strchr(node->text, '\n')))
    found = "text";
  else if (node->kind == NODE_SCALAR)
    found = string_format(&context->arena, "'%s'", node->text);
  diagnostic_error(context, node->span, "expected %s, but found %s", wanted, found);
}

static bool expect_scalar(Context *context, const Node *node, const char *wanted) {
  if (!node) return false;
  if (node->kind == NODE_SCALAR && !node->is_null) return true;
  report_expected(context, node, wanted);
  return false;
}

// A suggestion if there is a near miss, and otherwise all the choices.
static const char *choice_hint(Context *context, const char *name, const char *const *choices, int count) {
  const char *suggestion = diagnostic_suggestion(context, name, choices, count);
  if (*suggestion) return suggestion;
  Text hint = {.arena = &context->arena};
  for (int i = 0; i < count; i++) {
    const char *separator = i == count - 1 ? " or " : ", ";
    text_print(&hint, "%s'%s'", i ? separator : "; expected ", choices[i]);
  }
  return text_string(&hint);
}

static int choice_index(const char *name, const char *const *choices, int count) {
  for (int i = 0; i < count; i++)
    if (!strcmp(choices[i], name)) return i;
  return -1;
}

bool field_record(Context *context, const Node *node, const char *what, const Key *keys) {
  if (node->kind != NODE_MAPPING) {
    report_expected(context, node,
                    string_format(&context->arena, "%s, as a mapping of keys to values", what));
    return false;
  }
  NameList names = {0};
  for (const Key *key = keys; key->name; key++) ARRAY_PUSH(&context->arena, &names, key->name);
  uint32_t misspelt = 0; // a bit for each key that is suggested, and so is not also reported as missing
  for (int i = 0; i < node->pairs.count; i++) {
    const Node *key = node->pairs.items[i].key;
    if (choice_index(key->text, names.items, names.count) >= 0) continue;
    diagnostic_error(context, key->span, "unknown key '%s' in %s%s", key->text, what,
                     choice_hint(context, key->text, names.items, names.count));
    for (int j = 0; j < names.count; j++)
      if (*diagnostic_suggestion(context, key->text, &names.items[j], 1)) misspelt |= 1U << j;
  }
  for (int j = 0; j < names.count; j++)
    if (keys[j].is_required && !(misspelt >> j & 1) && !node_find(node, keys[j].name))
      diagnostic_error(context, node->span, "missing key '%s' in %s", keys[j].name, what);
  return true;
}

bool field_mapping(Context *context, const Node *node) {
  if (!node || node->is_null) return false;
  if (node->kind != NODE_MAPPING) report_expected(context, node, "a mapping of keys to values");
  return node->kind == NODE_MAPPING;
}

NodeList field_list(Context *context, const Node *node) {
  if (!node || node->is_null) return (NodeList){0};
  if (node->kind != NODE_LIST) report_expected(context, node, "a list");
  if (node->items.count <= MAX_ITEMS) return (NodeList){node->items.items, node->items.count};
  diagnostic_error(context, node->span, "a list may have at most %d items", MAX_ITEMS);
  return (NodeList){0};
}

const Source *field_source(Context *context, const Node *node) {
  return expect_scalar(context, node, "text") ? node_source(context, node) : NULL;
}

const char *field_name(Context *context, const Node *node) {
  if (!expect_scalar(context, node, "a name")) return NULL;
  bool is_name = node->length > 0 && node->length <= MAX_NAME_BYTES;
  for (const char *at = node->text; *at; at++) is_name &= isalnum((unsigned char)*at) || strchr("_.-", *at);
  if (is_name && node->text[0] != '-') return node->text;
  report_expected(context, node, "a name of letters, digits, '_', '.' and '-'");
  return NULL;
}

int field_choice(Context *context, const Node *node, const char *what, const char *const *choices,
                 int count) {
  const char *name = field_name(context, node);
  int index = name ? choice_index(name, choices, count) : -1;
  if (name && index < 0)
    diagnostic_error(context, node->span, "unknown %s '%s'%s", what, name,
                     choice_hint(context, name, choices, count));
  return index;
}

bool field_bool(Context *context, const Node *node, bool otherwise) {
  static const char *const words[] = {"false", "true"};
  int index = field_choice(context, node, "truth value", words, COUNT_OF(words));
  return index < 0 ? otherwise : index == 1;
}

int64_t field_integer(Context *context, const Node *node, int64_t low, int64_t high, int64_t otherwise) {
  if (!expect_scalar(context, node, "an integer")) return otherwise;
  char *end = NULL;
  errno = 0;
  int64_t value = strtoll(node->text, &end, strchr(node->text, 'x') ? 16 : 10);
  if (end != node->text && !*end && !errno && value >= low && value <= high) return value;
  report_expected(context, node,
                  string_format(&context->arena, "an integer from %" PRId64 " to %" PRId64, low, high));
  return otherwise;
}

double field_positive(Context *context, const Node *node, double otherwise) {
  if (!expect_scalar(context, node, "a positive number")) return otherwise;
  char *end = NULL;
  double value = strtod(node->text, &end);
  if (!*end && isnormal(value) && value > 0) return value;
  report_expected(context, node, "a positive number");
  return otherwise;
}
