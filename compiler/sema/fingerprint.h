// Tells whether a kernel is still the one that a tuning record was made for.
#pragma once

#include "sema/module.h"

// Sixteen hexadecimal digits, for a kernel or an instance of a module that has no errors.
const char *fingerprint_of(Context *context, const Module *module, const Decl *kernel);
