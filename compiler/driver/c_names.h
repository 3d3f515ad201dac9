// Which names a C or C++ program can use for what.
#pragma once

#include <stdbool.h>

// The functions of tile.h, with a space between each two.
extern const char c_runtime_functions[];

bool c_name_is_identifier(const char *name);

// Whether a prototype cannot safely call a parameter this.
bool c_name_is_reserved_for_parameter(const char *name);

// Who reserves the name of a function with C linkage, such as "the C library"; null if it is free.
const char *c_name_function_owner(const char *name);

// Whether this system's C library exports the name, although no standard reserves it.
bool c_name_is_in_system_library(const char *name);
