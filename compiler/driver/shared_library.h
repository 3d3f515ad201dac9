// A unit and the runtime, linked into one shared library.
#pragma once

#include "codegen/codegen.h"

// The library exports the kernels and the functions of tile.h. False after diagnostics.
bool shared_library_link(Context *context, const Unit *unit, Text *library);
