#include "driver/codes.h"

#include "driver/call.h"
#include "ir/scalar.h"

#include <string.h>

int parameter_per_byte(const Parameter *parameter) {
  int bits = datatype_field_bits(parameter->datatype);
  return bits ? 8 / bits : 1;
}

static int field_shift(const Parameter *parameter, int64_t offset) {
  return (int)(offset % parameter_per_byte(parameter)) * datatype_field_bits(parameter->datatype);
}

uint64_t parameter_load(const Parameter *parameter, const void *data, int64_t offset) {
  uint64_t bits = element_load(parameter->element, data, offset / parameter_per_byte(parameter));
  return parameter->datatype ? bits >> field_shift(parameter, offset) & datatype_mask(parameter->datatype)
                             : bits;
}

void parameter_store(const Parameter *parameter, void *data, int64_t offset, uint64_t bits) {
  int64_t place = offset / parameter_per_byte(parameter);
  if (parameter_per_byte(parameter) > 1) {
    int shift = field_shift(parameter, offset);
    uint64_t own = datatype_mask(parameter->datatype) << shift;
    bits = (element_load(parameter->element, data, place) & ~own) | (bits << shift & own);
  }
  element_store(parameter->element, data, place, bits);
}

// The float that a linked function takes a number as, or null.
static const Element *number_taken_by(const Extern *line) {
  if (!line->formula.address) return NULL;
  if (strcmp(line->operation, "constant") == 0) return &element_f64;
  const Element *from = line->from ? element_named(line->from) : NULL;
  return from && element_is_float(from) ? from : NULL;
}

bool code_of_number(const Datatype *type, double number, uint64_t *code) {
  if (type->encode) {
    *code = datatype_encode(type, scalar_from_double(type->decodes_to, number));
    return true;
  }
  for (int i = 0; i < type->externs.count; i++) {
    const Element *from = number_taken_by(type->externs.items[i]);
    if (!from) continue;
    uint64_t bits = scalar_from_double(from, number);
    *code =
        formula_evaluate(&type->externs.items[i]->formula, type->storage, from, &bits) & datatype_mask(type);
    return true;
  }
  return false;
}

bool number_of_code(const Datatype *type, uint64_t code, double *number) {
  if (type->decode) *number = scalar_to_double(type->decodes_to, datatype_decode(type, code));
  return type->decode != NULL;
}
