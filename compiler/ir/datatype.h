// A type from a table. No operation of the IR has one: a value of it is an unsigned integer, its code, and
// what the type means is in the formulas that sema applies to that.
#pragma once

#include "ir/formula.h"

// One line of a type's `extern` list.
typedef struct Extern {
  const char *operation;
  const char *from, *to; // of a cast, the other type's name, in one of the two
  const char *arch;      // null for any
  Formula formula;
} Extern;

struct Datatype {
  Element element; // of kind ELEMENT_TABLE; first, so that each leads to the other
  Span span;
  int code;
  bool has_stated_code;
  const Element *storage; // the unsigned integer that holds a code
  ARRAY(Extern *) externs;

  const Element *decodes_to; // null if there is no way to decode
  const Source *decode_text, *encode_text;
  const uint64_t *values; // one for each code, as bits of `decodes_to`; or null

  // The rest is filled in by datatype_prepare.
  bool is_prepared;
  const Formula *decode, *encode; // either may be null
  bool has_zero;                  // `zero` decodes to it
  uint64_t zero;                  // otherwise what zero encodes to, if that is known
};

// Null for a built-in type.
static inline const Datatype *element_datatype(const Element *element) {
  return element && element->kind == ELEMENT_TABLE ? (const Datatype *)element : NULL;
}

Datatype *datatype_named(const DatatypeList *list, const char *name); // or null

// The bits of each element in a buffer if they are fewer than a byte's, and otherwise 0.
int datatype_field_bits(const Datatype *type);
uint64_t datatype_mask(const Datatype *type); // of the bits that a code has

// The C function for `wanted`'s operation and types, on its architecture; or null.
const Formula *datatype_extern(const Datatype *type, Extern wanted);

uint64_t datatype_decode(const Datatype *type, uint64_t code); // to bits of `decodes_to`
uint64_t datatype_encode(const Datatype *type, uint64_t bits);
