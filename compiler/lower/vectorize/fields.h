// Accesses to elements narrower than a byte. The place's offset counts elements, and its pointer is to bytes.
#pragma once

#include "lower/vectorize/site.h"

Op *fields_read(Site *site, Place place, Op *pad);
void fields_write(Site *site, Place place, Op *value);
