// Folding the lanes of vectors, which is how a reduction along the vector axis ends.
//
// One vector takes a shuffle and an operation for each halving, with ever fewer lanes at work. Where many
// rows are reduced, each leaves its vector in memory instead. A square of those is then folded while it is
// transposed: all lanes work at every step, and the results come out side by side.
#pragma once

#include "lower/vectorize/vectorizer.h"

typedef struct Fold {
  Opcode code;
  Op *identity;
} Fold;

// To `width` lanes, which may be more than the vector has.
Op *fold_to_width(Builder *builder, Fold fold, Op *vector, int width);

// The side of the squares for so many rows of vectors of this width, or 0 if they are too small to pay.
int fold_square_side(int64_t rows, int width);

// `vectors` holds `width` lanes for each row. Gives the folds of `side` rows, from `first` on.
Op *fold_square(Builder *builder, Fold fold, Op *vectors, int64_t width, Op *first, int side);

// Folds at least the rows that are `wanted`, of `side` lanes each, into `results`.
void fold_squares(Builder *builder, Fold fold, Op *vectors, int side, Interval wanted, int64_t rows,
                  Op *results);
