// Whether compiled code's results are the interpreter's, within the liberties that the language takes.
#pragma once

#include "driver/call.h"

// Null if a buffer's two copies agree; otherwise where they first do not, and both values.
const char *buffer_compare(const Call *call, int parameter, const void *compiled, const void *interpreted);
