// How tiles and products are cut among a block's warps and their lanes.
#pragma once

#include "ir/target.h"

enum { MAX_WARPS = 8 }; // so that every thread may have all the registers that it can name

// Neighbouring threads hold neighbouring runs of `run` elements along `axis`. It may cover more than the
// shape, and may leave threads out.
Distribution distribution_coalesced(Type shape, int axis, int64_t run, int warps);

int warps_for_tile(Type shape);
int warps_for_product(const Intrinsic *entry, Type c);

// Fills in the register block, `k_pack` and the distributions. They cover whole instructions for every warp.
void product_distribute(Arena *arena, Product *product, Type c, int64_t depth, int warps);
const Distribution *product_distribution(const Product *product, int fragment);

// The 32-bit registers that each thread needs to hold a tile so.
int64_t distribution_words(const Distribution *distribution, const Element *element);

// The longest run of at most `most` elements that is a power of two and divides `extent`.
static inline int run_dividing(int64_t extent, int64_t most) {
  int run = 1;
  while (2 * (int64_t)run <= most && extent % (2 * (int64_t)run) == 0) run *= 2;
  return run;
}
