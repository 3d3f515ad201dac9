// Writing past the caches. An ordinary store first reads the line that it changes, which is half as much
// traffic again for a kernel that maps one large buffer to another. Stores that bypass the caches read
// nothing, but they are slow unless they fill whole lines, and they leave nothing for a later reader. So they
// are for long, aligned rows of an `out` buffer that is too large to stay in the caches anyway. Where it
// would stay, they can take twice as long, and last caches differ a hundredfold, so the running processor is
// asked.
#pragma once

#include "lower/vectorize/walk.h"

// Whether a region's buffer is one to write so: a bool.
Op *bypass_pays(Vectorizer *vectorizer, const Op *region);

// Whether the vector that the walk now writes to `place` should bypass the caches: a bool, and the same
// along a row.
Op *bypass_condition(Walk *walk, const Index *position, Place place);

void bypass_write(Builder *builder, Place place, Op *value);
