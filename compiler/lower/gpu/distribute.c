// Gives each `parallel` its number of warps, each product its distributions, and each local its home.
//
// A local can stay in registers if every statement takes it whole and element by element, because then each
// thread needs only the elements that it holds. Locals that meet in such a statement must be held alike, so
// they form a family, which takes the distribution of its first product. Any other local lies in shared
// memory.
#include "ir/rewrite.h"
#include "lower/axes.h"
#include "lower/gpu/warps.h"
#include "lower/passes.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <inttypes.h>

typedef struct Facts {
  const Op *relative;               // of a local: a step towards its family's head
  const Distribution *distribution; // of a head: its family's
  bool is_of_product;               // of a head: so is that distribution
  bool needs_memory;                // of a local
  Attribute as;                     // of a `parallel`, a product or a local: its new one
} Facts;

typedef struct Distributor {
  const Lowering *lowering;
  Arena *arena;
  Facts *facts; // by id
  int warps;    // of the `parallel` at hand
} Distributor;

static Facts *family_of(const Distributor *distributor, const Op *local) {
  Facts *facts = &distributor->facts[local->id];
  while (facts->relative) facts = &distributor->facts[facts->relative->id];
  return facts;
}

// `*member` is a local that the statement has met already, or null.
static void family_join(const Distributor *distributor, const Op **member, const Op *local) {
  if (!*member) *member = local;
  Facts *head = family_of(distributor, local);
  if (head != family_of(distributor, *member)) head->relative = *member;
}

static void region_address(const Distributor *distributor, const Op *region) {
  distributor->facts[region->id].needs_memory = true;
  for (int i = 0; region->code == OP_VIEW && i < region->operand_count; i++)
    if (region->operands[i]->type.kind == TYPE_REGION) region_address(distributor, region->operands[i]);
}

// `member` is null once elements have left their positions.
static void recipe_scan(const Distributor *distributor, const Op *tile, const Op **member) {
  for (int i = 0; i < tile->operand_count; i++) {
    const Op *operand = tile->operands[i];
    if (tile->code == OP_LOAD && operand->code == OP_LOCAL && member)
      family_join(distributor, member, operand);
    else if (operand->type.kind == TYPE_REGION)
      region_address(distributor, operand);
    else if (type_is_tile(operand->type))
      recipe_scan(distributor, operand, op_has(tile, TRAIT_ELEMENTWISE) ? member : NULL);
  }
}

static void statement_scan(const Distributor *distributor, const Op *op) {
  const Op *member = NULL;
  if (op->code == OP_STORE || op->code == OP_ATOMIC_ADD) {
    const Op *region = op->operands[0], *value = op->operands[1];
    bool is_moved = value->type.rank && (value->code == OP_REDUCE || value->code == OP_CUMSUM);
    if (op->code == OP_STORE && region->code == OP_LOCAL && !is_moved)
      member = region;
    else
      region_address(distributor, region);
    if (value->type.rank && value->code != OP_REDUCE) recipe_scan(distributor, value, &member);
  } else if (op->code == OP_REDUCE || op_is_product(op)) {
    for (int i = 0; i < op->operand_count; i++, member = NULL)
      if (type_is_tile(op->operands[i]->type)) recipe_scan(distributor, op->operands[i], &member);
  } else if (op->type.kind == TYPE_VALUE && !op->type.rank) {
    recipe_scan(distributor, op, &member);
  }
}

// A user's distribution is followed if it is one for a GPU.
static const Distribution *stated_distribution(const Op *op) {
  const Distribution *stated =
      op->code == OP_STORE && op->operands[1]->code == OP_LOAD ? op->operands[1]->as.distribution : NULL;
  bool is_for_gpu = stated && distribution_holders(stated, HOLDER_LANE) == WARP_LANES &&
                    distribution_holders(stated, HOLDER_WARP) <= MAX_WARPS;
  return is_for_gpu ? stated : NULL;
}

static int warps_choose(const Block *body) {
  int64_t for_tiles = 1, for_products = 0, stated = 1;
  FOR_EACH_NESTED_OP (op, body) {
    if (op_is_product(op))
      for_products =
          int_max(for_products, warps_for_product(op->as.product->intrinsic, op->operands[ROLE_C]->type));
    for (int i = 0; i < op->operand_count; i++)
      if (type_is_tile(op->operands[i]->type))
        for_tiles = int_max(for_tiles, warps_for_tile(op->operands[i]->type));
    if (stated_distribution(op))
      stated = int_max(stated, distribution_holders(stated_distribution(op), HOLDER_WARP));
  }
  return (int)int_max(for_products ? for_products : for_tiles, int_power_of_two_above(stated));
}

// Half of a thread's registers may hold one tile of sums, and a quarter any other tile.
static int64_t words_allowed(const Distributor *distributor, bool is_of_product) {
  return (distributor->lowering->target->vector_registers + 1) / (is_of_product ? 2 : 4);
}

static Product *product_planned(const Distributor *distributor, const Op *gemm, Type c) {
  Product *product = arena_copy(distributor->arena, gemm->as.product, sizeof *product);
  product_distribute(distributor->arena, product, c, gemm->operands[ROLE_B]->type.extents[0],
                     distributor->warps);
  return product;
}

static int64_t product_words(const Distributor *distributor, const Op *gemm, Type c) {
  return distribution_words(product_planned(distributor, gemm, c)->distributions[ROLE_C], c.element);
}

static bool product_fits(const Distributor *distributor, const Op *gemm) {
  Type c = type_with_kind(gemm->operands[ROLE_C]->type, TYPE_VALUE), smaller = c;
  int64_t allowed = words_allowed(distributor, true);
  while (type_count(smaller) > 1 && product_words(distributor, gemm, smaller) > allowed) {
    int64_t *longer = &smaller.extents[smaller.extents[1] > smaller.extents[0]];
    *longer = int_power_of_two_above(*longer) / 2;
  }
  if (type_equal(smaller, c)) return true;
  diagnostic_error(
      distributor->lowering->context, gemm->span,
      "the accumulator %s does not fit the registers of %s: each of %d threads would need %" PRId64
      " for it, and has %" PRId64 "; %s would fit",
      type_name(distributor->arena, c), distributor->lowering->target->name, distributor->warps * WARP_LANES,
      product_words(distributor, gemm, c), allowed, type_name(distributor->arena, smaller));
  return false;
}

static void product_place(const Distributor *distributor, const Op *gemm) {
  const Op *c = gemm->operands[ROLE_C];
  const Product *product = product_planned(distributor, gemm, c->type);
  distributor->facts[gemm->id].as = ATTRIBUTE(product, product);
  Facts *family = family_of(distributor, c);
  if (!family->distribution) family->distribution = product->distributions[ROLE_C];
  family->is_of_product = true;
  distributor->facts[c->id].needs_memory |=
      !distribution_equal(family->distribution, product->distributions[ROLE_C]);
}

static void local_place(const Distributor *distributor, const Op *local) {
  Facts *facts = &distributor->facts[local->id], *family = family_of(distributor, local);
  Type shape = local->type;
  if (!family->distribution) {
    int axis = (int)int_max(type_last_long_axis(shape), 0);
    int run = run_dividing(shape.extents[axis],
                           distributor->lowering->target->vector_bytes / element_bytes(shape.element));
    Distribution coalesced = distribution_coalesced(shape, axis, run, distributor->warps);
    family->distribution = arena_copy(distributor->arena, &coalesced, sizeof coalesced);
  }
  bool fits = distribution_words(family->distribution, shape.element) <=
              words_allowed(distributor, family->is_of_product);
  if (fits && !facts->needs_memory) facts->as = ATTRIBUTE(distribution, family->distribution);
}

static void explain(const Distributor *distributor, const Op *parallel) {
  Text *text = distributor->lowering->explanation;
  Arena *arena = distributor->arena;
  text_print(text, "  blocks of %d threads\n", distributor->warps * WARP_LANES);
  FOR_EACH_NESTED_OP (op, parallel->blocks[0]) {
    Attribute as = distributor->facts[op->id].as;
    if (op_is_product(op))
      text_print(text, "    each warp issues %d x %d of %s, k_pack %d; C is %s\n", as.product->warp_rows,
                 as.product->warp_columns, as.product->intrinsic->name, as.product->k_pack,
                 distribution_name(arena, as.product->distributions[ROLE_C]));
    else if (op->code == OP_LOCAL && op->type.rank && op->name)
      text_print(text, "    '%s' is in %s%s\n", op->name,
                 as.distribution ? "registers, as " : "shared memory",
                 as.distribution ? distribution_name(arena, as.distribution) : "");
  }
}

static bool parallel_plan(Distributor *distributor, const Op *parallel) {
  const Block *body = parallel->blocks[0];
  distributor->warps = warps_choose(body);
  distributor->facts[parallel->id].as = ATTRIBUTE(threads, distributor->warps * WARP_LANES);
  FOR_EACH_NESTED_OP (op, body) statement_scan(distributor, op);
  FOR_EACH_NESTED_OP (op, body) {
    if (op_is_product(op) && !product_fits(distributor, op)) return false;
    if (op_is_product(op)) product_place(distributor, op);
  }
  FOR_EACH_NESTED_OP (op, body)
    if (stated_distribution(op) && !family_of(distributor, op->operands[0])->distribution)
      family_of(distributor, op->operands[0])->distribution = stated_distribution(op);
  FOR_EACH_NESTED_OP (op, body)
    if (op->code == OP_LOCAL) local_place(distributor, op);
  if (distributor->lowering->explanation) explain(distributor, parallel);
  return true;
}

static Op *distribute_op(Rewriter *rewriter, Op *op) {
  const Distributor *distributor = rewriter->state;
  Op *copy = rewrite_copy(rewriter, op);
  if (op->code == OP_PARALLEL || op->code == OP_LOCAL || op_is_product(op))
    copy->as = distributor->facts[op->id].as;
  return copy;
}

const Function *pass_gpu_distribute(Lowering *lowering, const Function *function) {
  Arena *arena = &lowering->context->arena;
  Distributor distributor = {
      .lowering = lowering, .arena = arena, .facts = ARENA_ARRAY(arena, Facts, function->op_count)};
  FOR_EACH_NESTED_OP (op, function->body) {
    if (op->code != OP_PARALLEL) continue;
    if (!parallel_plan(&distributor, op)) return NULL;
    // A local of the call's frame joins the families of each block that uses it, and must not link them.
    FOR_EACH_NESTED_OP (local, function->body)
      if (local->code == OP_LOCAL)
        distributor.facts[local->id] = (Facts){.as = distributor.facts[local->id].as};
  }
  return function_rewrite(lowering->context, function, LEVEL_DISTRIBUTED, distribute_op, &distributor);
}
