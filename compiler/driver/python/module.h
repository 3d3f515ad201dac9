// What Python sees of a program's kernels.
#pragma once

#include "driver/pipeline.h"

// `library` is the shared library's path from the module's directory. False after diagnostics.
bool python_module_print(Text *text, const Pipeline *pipeline, const char *library);
