// The code of a `parallel` whose iterations can be shared (lower/sharing.h). Before the loop, the kernel
// offers the runtime an estimate of an iteration; only speed depends on that. Within it, the regions that it
// writes end where the thread's share does.
#pragma once

#include "lower/vectorize/vectorizer.h"

// Builds a `parallel`, whether or not it can be shared.
void vectorize_parallel(Vectorizer *vectorizer, Op *parallel);

// Asks for the thread's share. It comes before the body's statements.
void share_declare(Vectorizer *vectorizer, const Op *parallel);

// The part of `box`, which is what a region has inside, that is this thread's.
Box share_of_region(Vectorizer *vectorizer, const Op *region, Box box);
