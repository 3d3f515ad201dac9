// A product's warps form a grid over C, and each holds a block of whole instructions. Where the grid does not
// divide the tile, the distributions overhang it, so nothing is left out.
#include "lower/gpu/warps.h"

#include "support/integers.h"

#include <stdlib.h>

enum {
  ELEMENTS_PER_WARP = 8 * WARP_LANES,   // of element-wise work
  SUM_WORDS_PER_WARP = 64 * WARP_LANES, // which leaves room for fragments and addresses
  SCHEDULERS = 4,                       // each runs a warp of its own
  UNROLLED_CYCLES = 1024,
  MAX_DEFAULT_K_PACK = 4,
};

Distribution distribution_coalesced(Type shape, int axis, int64_t run, int warps) {
  int order[MAX_RANK] = {0};
  for (int i = 0; i < shape.rank; i++) order[i] = i == shape.rank - 1 ? axis : i + (i >= axis);

  int64_t counts[MAX_RANK][HOLDER_COUNT];
  int64_t lanes_left = WARP_LANES, warps_left = warps;
  for (int i = shape.rank - 1; i >= 0; i--) {
    int64_t units = int_ceil_div(shape.extents[order[i]], order[i] == axis ? run : 1);
    int64_t lanes = counts[i][HOLDER_LANE] = int_min(lanes_left, int_power_of_two_above(units));
    counts[i][HOLDER_WARP] = int_min(warps_left, int_power_of_two_above(units) / lanes);
    counts[i][HOLDER_REGISTER] = int_ceil_div(units, lanes * counts[i][HOLDER_WARP]);
    lanes_left /= lanes;
    warps_left /= counts[i][HOLDER_WARP];
  }
  static const Holder holders[] = {HOLDER_REGISTER, HOLDER_WARP, HOLDER_LANE};
  Distribution distribution = {.rank = shape.rank};
  for (int i = 0; i < shape.rank; i++)
    for (int h = 0; h < COUNT_OF(holders); h++)
      distribution_append(&distribution, order[i], holders[h], counts[i][holders[h]]);
  if (shape.rank) distribution_append(&distribution, axis, HOLDER_REGISTER, run);
  return distribution;
}

static int warps_within_block(int64_t wanted) {
  return (int)int_min(int_power_of_two_above(wanted), MAX_WARPS);
}

static int64_t element_words(const Element *element) {
  return int_ceil_div(element->bits, element_u32.bits);
}

int warps_for_tile(Type shape) {
  return warps_within_block(type_count(shape) / ELEMENTS_PER_WARP);
}

int warps_for_product(const Intrinsic *entry, Type c) {
  int64_t blocks = int_ceil_div(c.extents[0], entry->m) * int_ceil_div(c.extents[1], entry->n);
  int64_t for_registers = int_ceil_div(type_count(c) * element_words(c.element), SUM_WORDS_PER_WARP);
  return warps_within_block(int_max(for_registers, int_min(blocks, SCHEDULERS)));
}

int64_t distribution_words(const Distribution *distribution, const Element *element) {
  return distribution_holders(distribution, HOLDER_REGISTER) * element_words(element);
}

// By the axis of C.
typedef struct Grid {
  int64_t warps[2], instructions[2];
} Grid;

// Of grids that give each warp as much work, the policy takes the one with the least of this. A sparse
// instruction uses twice as much of B in the same time, so a warp that read B for only one row of them would
// wait for shared memory and gain nothing from the zeros.
static int64_t grid_cost(Grid grid, const Product *product) {
  int64_t rows = grid.instructions[0] * product->intrinsic->m;
  int64_t columns = grid.instructions[1] * product->intrinsic->n;
  int64_t few_rows = (int64_t)product->intrinsic->m * (product->intrinsic->is_sparse ? 2 : 1);
  return product->policy == POLICY_FULL_ROW   ? llabs(rows - few_rows)
         : product->policy == POLICY_FULL_COL ? columns
                                              : rows + columns;
}

static Grid grid_choose(const Product *product, Type c, int warps) {
  int64_t blocks[] = {int_ceil_div(c.extents[0], product->intrinsic->m),
                      int_ceil_div(c.extents[1], product->intrinsic->n)};
  Grid best = {0};
  for (int64_t down = 1; down <= warps; down *= 2) {
    Grid grid = {.warps = {down, warps / down}};
    for (int axis = 0; axis < 2; axis++) {
      grid.instructions[axis] = int_ceil_div(blocks[axis], grid.warps[axis]);
      grid.warps[axis] = int_ceil_div(blocks[axis], grid.instructions[axis]);
    }
    int64_t more = grid.instructions[0] * grid.instructions[1] - best.instructions[0] * best.instructions[1];
    if (down == 1 || more < 0 || (more == 0 && grid_cost(grid, product) < grid_cost(best, product)))
      best = grid;
  }
  return best;
}

static int k_pack_choose(const Product *product, int64_t steps) {
  double cycles = product->warp_rows * product->warp_columns * product->intrinsic->cycles;
  int pack = MAX_DEFAULT_K_PACK;
  while (pack > 1 && (steps % pack || pack * cycles > UNROLLED_CYCLES)) pack--;
  return pack;
}

// A's axis 0 is C's and so is B's axis 1. Along the other, all warps need the same, step by step.
static const Distribution *factor_distribution(Arena *arena, Grid grid, int64_t steps, int axis,
                                               const Distribution *fragment) {
  Distribution outer = {.rank = 2};
  for (int i = 0; i < 2; i++)
    distribution_append(&outer, i == axis ? axis : AXIS_REPLICATED, HOLDER_WARP, grid.warps[i]);
  distribution_append(&outer, !axis, HOLDER_REGISTER, steps);
  distribution_append(&outer, axis, HOLDER_REGISTER, grid.instructions[axis]);
  Distribution whole = distribution_compose(&outer, fragment);
  return arena_copy(arena, &whole, sizeof whole);
}

void product_distribute(Arena *arena, Product *product, Type c, int64_t depth, int warps) {
  const Intrinsic *entry = product->intrinsic;
  Grid grid = grid_choose(product, c, warps);
  product->warp_rows = (int)grid.instructions[0];
  product->warp_columns = (int)grid.instructions[1];
  int64_t steps = int_ceil_div(depth, entry->k);
  if (!product->k_pack) product->k_pack = k_pack_choose(product, steps);
  steps = int_round_up(steps, product->k_pack);

  for (int role = ROLE_A; role <= ROLE_B; role++)
    product->distributions[role] = factor_distribution(arena, grid, steps, role, &entry->fragments[role]);
  if (entry->is_sparse)
    product->sparse.codes = factor_distribution(arena, grid, steps, 0, &entry->fragments[FRAGMENT_CODES]);
  Distribution outer = {.rank = 2};
  for (int axis = 0; axis < 2; axis++) {
    distribution_append(&outer, axis, HOLDER_WARP, grid.warps[axis]);
    distribution_append(&outer, axis, HOLDER_REGISTER, grid.instructions[axis]);
  }
  Distribution sums = distribution_compose(&outer, &entry->fragments[ROLE_C]);
  product->distributions[ROLE_C] = arena_copy(arena, &sums, sizeof sums);
}

const Distribution *product_distribution(const Product *product, int fragment) {
  return fragment == FRAGMENT_CODES ? product->sparse.codes : product->distributions[fragment];
}
