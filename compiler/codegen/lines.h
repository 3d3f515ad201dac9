// DWARF line tables, for gdb and perf. Each function here does nothing when `lines` is null.
#pragma once

#include "codegen/machine.h"

typedef struct Lines Lines;

Lines *lines_new(Machine *machine, const char *source_name);
void lines_finish(Lines *lines);

void lines_enter_function(Lines *lines, LLVMValueRef function, Span span);
void lines_locate(Lines *lines, Span span); // the instructions that are built next
