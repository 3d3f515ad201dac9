// Textual substitution in a copy of an entry's tree. A substituted value takes the place of its `$(NAME)`
// in the file, and all other bytes keep theirs, so errors still point at the right line and column.
#include "tables/variant.h"

#include "support/diagnostic.h"
#include "tables/field.h"

#include <ctype.h>
#include <string.h>

typedef struct Substitution {
  Context *context;
  const Node *variant;
  Map values;
  NameList names;
  size_t weight;
  bool failed;
} Substitution;

// The length of the `$(NAME)` that the text starts with, or 0. Inline assembly's `$0` and `${0:x}` are not
// one.
static size_t reference_length(const char *text) {
  if (text[0] != '$' || text[1] != '(' || !isupper((unsigned char)text[2])) return 0;
  size_t end = 2 + strspn(text + 2, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
  return text[end] == ')' ? end + 1 : 0;
}

static const Node *reference_value(Substitution *substitution, const Node *scalar, size_t at, size_t length) {
  Context *context = substitution->context;
  const char *name = name_intern(context, scalar->text + at + 2, length - 3);
  const Node *value = map_find(&substitution->values, name, length - 3);
  if (value) return value;
  diagnostic_error(
      context, (Span){scalar->span.source, scalar->offsets[at], scalar->offsets[at + length]},
      "the variant gives no value for '%s'%s", name,
      diagnostic_suggestion(context, name, substitution->names.items, substitution->names.count));
  substitution->failed = true;
  return NULL;
}

static void substitution_charge(Substitution *substitution, size_t weight) {
  substitution->weight += weight;
  if (substitution->failed || substitution->weight <= DOCUMENT_MAX_WEIGHT) return;
  diagnostic_error(substitution->context, substitution->variant->span,
                   "with its variants written out, the table is larger than %d MiB",
                   DOCUMENT_MAX_WEIGHT >> 20);
  substitution->failed = true;
}

static void substitute_text(Substitution *substitution, Node *scalar) {
  Arena *arena = &substitution->context->arena;
  Text text = {.arena = arena};
  ARRAY(uint32_t) offsets = {0};
  for (size_t at = 0; at < scalar->length && !substitution->failed;) {
    size_t length = reference_length(scalar->text + at);
    const Node *value = length ? reference_value(substitution, scalar, at, length) : NULL;
    size_t count = value ? value->length : 1;
    if (value) substitution_charge(substitution, count);
    text_append(&text, value ? value->text : scalar->text + at, count);
    for (size_t i = 0; i < count; i++) ARRAY_PUSH(arena, &offsets, scalar->offsets[at]);
    at += value ? length : 1;
  }
  ARRAY_PUSH(arena, &offsets, scalar->offsets[scalar->length]);
  scalar->text = text_string(&text);
  scalar->length = (uint32_t)text.length;
  scalar->offsets = offsets.items;
}

// An entry's values nest only so deep. What lies deeper is an error whatever it says, and is not copied.
enum { VALUE_DEPTH = 3 };

static const Node *substitute(Substitution *substitution, const Node *node, int depth) {
  if (substitution->failed || depth > VALUE_DEPTH) return node;
  if (node->kind == NODE_SCALAR && !strstr(node->text, "$(")) return node;
  Arena *arena = &substitution->context->arena;
  Node *copy = arena_copy(arena, node, sizeof *node);
  if (node->kind == NODE_SCALAR) substitute_text(substitution, copy);
  copy->items.items = ARENA_ARRAY(arena, const Node *, node->items.count);
  for (int i = 0; i < node->items.count; i++)
    copy->items.items[i] = substitute(substitution, node->items.items[i], depth + 1);
  copy->pairs.items = ARENA_ARRAY(arena, Pair, node->pairs.count);
  for (int i = 0; i < node->pairs.count; i++) {
    Pair pair = node->pairs.items[i];
    copy->pairs.items[i] = (Pair){pair.key, substitute(substitution, pair.value, depth + 1)};
  }
  return copy;
}

static void define_value(Substitution *substitution, Pair pair) {
  Arena *arena = &substitution->context->arena;
  if (pair.value->kind != NODE_SCALAR) {
    diagnostic_error(substitution->context, pair.value->span, "the value of '%s' must be text",
                     pair.key->text);
    substitution->failed = true;
  }
  *map_slot(arena, &substitution->values, pair.key->text, pair.key->length) = (void *)pair.value;
  ARRAY_PUSH(arena, &substitution->names, pair.key->text);
}

const Node *variant_apply(Context *context, const Node *entry, const Node *variant, size_t *weight) {
  if (variant->kind != NODE_MAPPING) {
    diagnostic_error(context, variant->span, "expected a variant, as a mapping of keys to values");
    return NULL;
  }
  Substitution substitution = {.context = context, .variant = variant, .weight = *weight};
  Node *merged = ARENA_NEW(&context->arena, Node);
  *merged = (Node){.kind = NODE_MAPPING, .span = variant->span};
  Map overridden = {0};
  for (int i = 0; i < variant->pairs.count; i++) {
    Pair pair = variant->pairs.items[i];
    *map_slot(&context->arena, &overridden, pair.key->text, pair.key->length) = (void *)pair.key;
    if (isupper((unsigned char)pair.key->text[0]))
      define_value(&substitution, pair);
    else
      ARRAY_PUSH(&context->arena, &merged->pairs, pair);
  }
  for (int i = 0; i < entry->pairs.count; i++) {
    Pair pair = entry->pairs.items[i];
    if (!strcmp(pair.key->text, "variants") || map_find(&overridden, pair.key->text, pair.key->length))
      continue;
    ARRAY_PUSH(&context->arena, &merged->pairs, pair);
    substitution_charge(&substitution, pair.key->weight + pair.value->weight);
  }
  const Node *result = substitute(&substitution, merged, 0);
  *weight = substitution.weight;
  return substitution.failed ? NULL : result;
}
