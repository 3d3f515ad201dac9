// The `datatypes` section. A user's tile text is checked at once, to report its mistakes, and a shipped
// type's when a kernel first names it.
#include "ir/datatype.h"
#include "ir/scalar.h"
#include "support/diagnostic.h"
#include "tables/loader.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CODE = 129, LAST_CODE = 255, MAX_LISTED_BITS = 8 };

static bool is_identifier(const char *name) {
  return !isdigit((unsigned char)name[0]) && !strpbrk(name, ".-");
}

static const char *name_read(Loader *loader, const Node *definition) {
  const char *name = loader_define(loader, "datatype", definition);
  if (!name) return NULL;
  Span span = node_find(definition, "name")->span;
  if (!is_identifier(name))
    diagnostic_error(loader->context, span,
                     "a datatype's name has letters, digits and '_', and no digit first");
  else if (sema_is_reserved(name))
    diagnostic_error(loader->context, span, "'%s' is a built-in name, and cannot be a datatype's", name);
  return name;
}

static int bits_read(Context *context, const Node *node) {
  static const char *const widths[] = {"1", "2", "4", "8", "16", "32", "64"};
  int index = field_choice(context, node, "number of bits", widths, COUNT_OF(widths));
  return index < 0 ? 0 : 1 << index;
}

static const Element *decoded_element_read(Context *context, const Node *node) {
  const char *names[ELEMENT_BUILTIN_COUNT];
  int count = 0;
  for (int i = 0; i < ELEMENT_BUILTIN_COUNT; i++)
    if (element_builtins[i] != &element_bool) names[count++] = element_builtins[i]->name;
  int index = field_choice(context, node, "built-in number type", names, count);
  return index < 0 ? NULL : element_named(names[index]);
}

// YAML writes .inf and .nan, and C writes them without the dot.
static bool float_parse(const Element *element, const char *text, uint64_t *bits) {
  bool is_negative = text[0] == '-';
  text += is_negative || text[0] == '+';
  text += text[0] == '.' && isalpha((unsigned char)text[1]);
  char *end = NULL;
  double value = strtod(text, &end);
  *bits = scalar_from_double(element, is_negative ? -value : value);
  bool overflows = isinf(scalar_to_double(element, *bits)) && !isalpha((unsigned char)text[0]);
  return end != text && !*end && text[0] != '-' && text[0] != '+' && !overflows;
}

static uint64_t value_read(Context *context, const Node *node, const Element *element) {
  uint64_t bits = 0;
  if (element_is_integer(element)) {
    Range range = range_of_element(element);
    int64_t high = range.high > INT64_MAX ? INT64_MAX : (int64_t)range.high;
    bits = scalar_from_integer(element, field_integer(context, node, (int64_t)range.low, high, 0));
  } else if (node->kind != NODE_SCALAR || node->is_null || !float_parse(element, node->text, &bits)) {
    diagnostic_error(context, node->span, "expected a number within the range of %s", element->name);
  }
  return bits;
}

static void values_read(Context *context, const Node *node, Datatype *type) {
  NodeList list = field_list(context, node);
  int bits = type->element.bits;
  if (bits > MAX_LISTED_BITS) {
    diagnostic_error(context, node->span, "only a type of up to %d bits can list its values",
                     MAX_LISTED_BITS);
  } else if (list.count != 1 << bits) {
    diagnostic_error(context, node->span, "a type of %d bits has %d values, but this lists %d", bits,
                     1 << bits, list.count);
  } else {
    uint64_t *values = ARENA_ARRAY(&context->arena, uint64_t, list.count);
    for (int i = 0; i < list.count; i++) values[i] = value_read(context, list.items[i], type->decodes_to);
    type->values = values;
  }
}

static void decoding_read(Context *context, const Node *node, Datatype *type) {
  const Node *decodes_to = node_find(node, "decodes_to");
  const Node *decode = node_find(node, "decode");
  const Node *encode = node_find(node, "encode");
  const Node *values = node_find(node, "values");
  if (!decodes_to && (decode || encode || values))
    diagnostic_error(context, node->span, "missing key 'decodes_to' in a datatype that decodes or encodes");
  else if (decodes_to && !decode && !values)
    diagnostic_error(context, node->span, "missing key 'decode' or 'values' in a datatype with 'decodes_to'");
  else if (decode && values)
    diagnostic_error(context, values->span, "a datatype has 'decode' or 'values', not both");
  type->decodes_to = decoded_element_read(context, decodes_to);
  type->decode_text = field_source(context, decode);
  type->encode_text = field_source(context, encode);
  if (values && type->decodes_to && type->element.bits) values_read(context, values, type);
}

static bool file_defines(const Loader *loader, const char *name) {
  const Node *list = node_find(loader->root, "datatypes");
  for (int i = 0; i < list->items.count; i++) {
    const Node *own = node_find(list->items.items[i], "name");
    if (own && own->kind == NODE_SCALAR && !own->is_null && strcmp(own->text, name) == 0) return true;
  }
  return false;
}

static const char *cast_side_read(Loader *loader, const Node *node) {
  const char *name = field_name(loader->context, node);
  if (name && !element_named(name) && !datatype_named(&loader->tables->datatypes, name) &&
      !file_defines(loader, name))
    diagnostic_error(loader->context, node->span, "unknown type '%s'", name);
  return name;
}

static void extern_check(Context *context, const Node *node, const Extern *line) {
  bool is_cast = strcmp(line->operation, "cast") == 0;
  int sides = (line->from != NULL) + (line->to != NULL);
  if (!line->formula.operand_count)
    diagnostic_error(
        context, node_find(node, "op")->span,
        "unknown operation '%s'; expected add, sub, mul, div, mod, neg, eq, ne, lt, le, gt, ge, cast, "
        "constant or an element-wise built-in function, such as min or sqrt",
        line->operation);
  else if (sides != is_cast)
    diagnostic_error(context, node->span, "%s",
                     is_cast ? "a cast needs either 'from' or 'to'" : "only a cast has 'from' or 'to'");
  if (!is_identifier(line->formula.name))
    diagnostic_error(context, line->formula.span, "'%s' is not the name of a C function", line->formula.name);
}

static void extern_read(Loader *loader, const Node *node, Datatype *type) {
  static const Key keys[] = {{"op", true},  {"function", true}, {"from", false},
                             {"to", false}, {"arch", false},    {0}};
  Context *context = loader->context;
  if (!field_record(context, node, "an extern", keys)) return;
  Extern *line = ARENA_NEW(&context->arena, Extern);
  line->operation = field_name(context, node_find(node, "op"));
  line->from = cast_side_read(loader, node_find(node, "from"));
  line->to = cast_side_read(loader, node_find(node, "to"));
  line->arch = arch_read(context, node_find(node, "arch"), true);
  if (line->arch && strcmp(line->arch, "any") == 0) line->arch = NULL;
  line->formula.name = field_name(context, node_find(node, "function"));
  if (!line->operation || !line->formula.name) return;
  line->formula.span = node_find(node, "function")->span;
  line->formula.operand_count = extern_operand_count(line->operation);
  extern_check(context, node, line);

  const Formula *earlier = datatype_extern(type, *line);
  Extern general = *line;
  general.arch = NULL;
  if (earlier && (!line->arch || earlier != datatype_extern(type, general))) {
    diagnostic_error(context, node->span, "this '%s' is defined twice", line->operation);
    diagnostic_note(context, earlier->span, "it was first defined here");
  }
  ARRAY_PUSH(&context->arena, &type->externs, line);
}

static Datatype *holder_of_stated_code(const DatatypeList *list, int code) {
  for (int i = 0; i < list->count; i++)
    if (list->items[i]->has_stated_code && list->items[i]->code == code) return list->items[i];
  return NULL;
}

static void datatype_add(Loader *loader, const Node *node, Datatype *type) {
  DatatypeList *list = &loader->tables->datatypes;
  Datatype *replaced = datatype_named(list, type->element.name);
  const Datatype *holder = type->has_stated_code ? holder_of_stated_code(list, type->code) : NULL;
  if (holder && holder != replaced) {
    diagnostic_error(loader->context, node_find(node, "code")->span, "code %d already belongs to '%s'",
                     type->code, holder->element.name);
    diagnostic_note(loader->context, holder->span, "'%s' is defined here", holder->element.name);
  } else if (replaced) {
    *replaced = *type;
  } else if (list->count > LAST_CODE - FIRST_CODE) {
    diagnostic_error(loader->context, type->span, "no code from %d to %d is left for '%s'", FIRST_CODE,
                     LAST_CODE, type->element.name);
  } else {
    ARRAY_PUSH(&loader->context->arena, list, type);
  }
}

static void datatype_load(Loader *loader, const Node *node) {
  static const Key keys[] = {{"name", true},        {"bits", true},    {"code", false},
                             {"decodes_to", false}, {"decode", false}, {"encode", false},
                             {"values", false},     {"extern", false}, {0}};
  Context *context = loader->context;
  int errors = context->error_count;
  if (!field_record(context, node, "a datatype", keys)) return;
  Datatype *type = ARENA_NEW(&context->arena, Datatype);
  type->element.name = name_read(loader, node);
  type->element.kind = ELEMENT_TABLE;
  type->element.bits = bits_read(context, node_find(node, "bits"));
  type->storage = element_integer(ELEMENT_UNSIGNED, type->element.bits < 8 ? 8 : type->element.bits);
  type->span = type->element.name ? node_find(node, "name")->span : node->span;
  type->code = (int)field_integer(context, node_find(node, "code"), FIRST_CODE, LAST_CODE, 0);
  type->has_stated_code = type->code != 0;
  decoding_read(context, node, type);
  NodeList externs = field_list(context, node_find(node, "extern"));
  for (int i = 0; i < externs.count; i++) extern_read(loader, externs.items[i], type);
  if (context->error_count == errors && (loader->is_shipped || datatype_prepare(context, type)))
    datatype_add(loader, node, type);
}

// Codes are given out anew after each file, so a stated one never clashes with one that was assigned.
void datatypes_load(Loader *loader, NodeList definitions) {
  for (int i = 0; i < definitions.count; i++) datatype_load(loader, definitions.items[i]);
  const DatatypeList *list = &loader->tables->datatypes;
  for (int i = 0, code = FIRST_CODE; i < list->count; i++) {
    if (list->items[i]->has_stated_code) continue;
    while (holder_of_stated_code(list, code)) code++;
    list->items[i]->code = code++;
  }
}

DatatypeList tables_datatypes(const Tables *tables) {
  return tables->datatypes;
}
