// An entry's `fragments`: which lane of a GPU's warp holds each element of each operand, and in which
// register.
#pragma once

#include "tables/field.h"

// What can be known before the description is read. `node` may be null.
void fragments_declare(Context *context, const Node *node, Intrinsic *entry);
void fragments_read(Context *context, const Node *node, Intrinsic *entry);
