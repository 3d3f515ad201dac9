// The rule that tells make and ninja when to compile again.
#pragma once

#include "ir/intrinsic.h"
#include "support/context.h"

// False, after a diagnostic, if a path cannot be written so that make reads it as a path.
bool depfile_print(Context *context, Text *text, const NameList *targets, const NameList *prerequisites);
