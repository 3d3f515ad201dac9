// Compiling a whole unit, for codegen_emit and for executables.
#pragma once

#include "codegen/codegen.h"

// With `trampolines`, the object also exports `tile_status (const Argument *)` for each part of each kernel.
// Their numbers go up by PART_COUNT from one kernel to the next.
bool unit_compile(Context *context, const Unit *unit, OutputKind kind, bool trampolines, Text *output);
const char *unit_trampoline_name(Arena *arena, int number);
