// What the driver knows of the codes in a parameter of a table type.
#pragma once

#include "ir/datatype.h"

// An element of a parameter's memory, at an offset that counts elements.
uint64_t parameter_load(const Parameter *parameter, const void *data, int64_t offset);
void parameter_store(const Parameter *parameter, void *data, int64_t offset, uint64_t bits);
int parameter_per_byte(const Parameter *parameter); // how many elements share a byte, or 1

// Each is false if the type's table, and the functions that are linked, give no way to do it.
bool code_of_number(const Datatype *type, double number, uint64_t *code);
bool number_of_code(const Datatype *type, uint64_t code, double *number);
