#include "ir/datatype.h"

#include <string.h>

Datatype *datatype_named(const DatatypeList *list, const char *name) {
  for (int i = 0; i < list->count; i++)
    if (strcmp(list->items[i]->element.name, name) == 0) return list->items[i];
  return NULL;
}

int datatype_field_bits(const Datatype *type) {
  return type && type->element.bits < 8 ? type->element.bits : 0;
}

uint64_t datatype_mask(const Datatype *type) {
  return UINT64_MAX >> (64 - type->element.bits);
}

static bool names_equal(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

const Formula *datatype_extern(const Datatype *type, Extern wanted) {
  const Formula *general = NULL;
  for (int i = 0; type && i < type->externs.count; i++) {
    const Extern *line = type->externs.items[i];
    if (!names_equal(line->operation, wanted.operation) || !names_equal(line->from, wanted.from) ||
        !names_equal(line->to, wanted.to))
      continue;
    if (names_equal(line->arch, wanted.arch)) return &line->formula;
    if (!line->arch) general = &line->formula;
  }
  return general;
}

uint64_t datatype_decode(const Datatype *type, uint64_t code) {
  return formula_evaluate(type->decode, type->decodes_to, type->storage, &code);
}

uint64_t datatype_encode(const Datatype *type, uint64_t bits) {
  return formula_evaluate(type->encode, type->storage, type->decodes_to, &bits) & datatype_mask(type);
}
