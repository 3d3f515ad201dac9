// An entry with `variants` stands for one entry for each of them.
#pragma once

#include "tables/document.h"

// The entry with the variant's lower-case keys in place of its own, and with every `$(NAME)` replaced by
// the value of the variant's upper-case key. Adds its size to `weight`. Null after diagnostics.
const Node *variant_apply(Context *context, const Node *entry, const Node *variant, size_t *weight);
