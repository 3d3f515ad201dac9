// A thread keeps the packs that its next iteration of a `parallel` will want again. Each has a few slots, one
// for each time that an iteration packs it. A slot is tagged with the scalars that its contents follow from,
// so whether it can be used is decided at run time, and no order of iterations can give a wrong tile.
#pragma once

#include "lower/vectorize/vectorizer.h"

struct Kept {
  const Op *parallel, *distribute;
  Kept *next;      // in the same `parallel`
  int first_range; // it is the same over this range and the later ones
  int64_t slots;
  ARRAY(const Op *) scalars;

  Op *memory, *tags;
  Op *filled;    // a variable, with a bit for each slot
  Op *turn;      // a variable: how often this iteration has come by
  Op *is_reused; // those ranges have several iterations

  Op *slot, *is_found; // from kept_find on
};

// Sets `kept` in the storage of each such OP_DISTRIBUTE, and to the first of them in that of its `parallel`.
void kept_plan(Vectorizer *vectorizer, const Function *function);

// Takes memory for a `parallel`'s packs. It comes first in the body.
void kept_declare(Vectorizer *vectorizer, const Op *parallel);

// Whether enough iterations would find the pack that comes next to pay for making it.
Op *kept_pays(Vectorizer *vectorizer, const Kept *kept);

// Picks the slot for the part `box` of the tile, and returns its address.
Op *kept_find(Vectorizer *vectorizer, Kept *kept, Box box);
void kept_fill(Vectorizer *vectorizer, const Kept *kept, Box box); // says that it has been packed

Op *kept_slot_address(Builder *builder, const Kept *kept, Op *slot);
