// What C sees of a program's kernels.
#pragma once

#include "driver/pipeline.h"

// Reports each kernel that cannot be a C function under its name with this prefix.
bool header_check_names(Context *context, const FunctionList *kernels, const char *prefix);

void header_print(Text *text, const FunctionList *kernels, const char *prefix, const char *source_path);
