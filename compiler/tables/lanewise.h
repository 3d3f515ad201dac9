// An entry's `lanewise` key.
#pragma once

#include "ir/intrinsic.h"
#include "tables/document.h"

// Sets `entry->lanewise`, once the operands and their keys have been read. `node` may be null.
void lanewise_read(Context *context, const Node *node, Intrinsic *entry);
