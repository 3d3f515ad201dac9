// Accesses to elements narrower than a byte. The place's offset counts elements, and its pointer is to bytes.
#pragma once

#include "lower/vectorize/site.h"

// Whether an integer is known to be a multiple of `factor`, a power of two.
bool position_is_multiple(const Op *position, int64_t factor);

Op *fields_read(Site *site, Place place, Op *pad);
void fields_write(Site *site, Place place, Op *value);

// For a byte that has been read already: the place's element in it, and the byte with that replaced.
Op *field_of_byte(Builder *builder, Place place, Op *byte);
Op *byte_with_field(Builder *builder, Place place, Op *byte, Op *field);
