// The shipped table types by their standards' definitions, written with none of the tables' tricks.
#pragma once

#include <stdint.h>

// `name` is a shipped type's.
double format_value(const char *name, uint32_t code);
// Of a posit with two bits of exponent. One of a bit more lies at each boundary of rounding.
double posit_value(int bits, uint32_t code);

// The code at a position of a row whose codes have `bits` bits, up to 16.
uint32_t row_code(const uint8_t *row, int bits, int64_t position);
void row_set_code(uint8_t *row, int bits, int64_t position, uint32_t code);
int64_t row_bytes(int bits, int64_t length);
