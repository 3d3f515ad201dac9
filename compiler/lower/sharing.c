#include "lower/sharing.h"

#include "ir/formula.h"
#include "ir/intrinsic.h"
#include "lower/timeline.h"
#include "lower/vectorize/small_product.h"
#include "support/integers.h"

#include <string.h>

enum {
  MAX_STORES = 16,
  MAX_FOLLOWED = 200, // operations, counted as a tree, to answer one question
  REPEATED_PART = 8,  // every share may have to do one in so many of the products' instructions
};

typedef struct Analysis {
  Arena *arena;
  AxisDemand *const *demands;
  const Block *body;
  Sharing sharing;
} Analysis;

int64_t product_grain(const Op *product, int axis) {
  const Product *plan = product->as.product;
  if (product->code == OP_GEMM_SP)
    return axis ? plan->sparse.columns : plan->sparse.lanes * (plan->sparse.has_teams ? TEAM_ROWS : 1);
  // Its few rows all read the same b, so they stay together.
  if (product->code == OP_GEMM_THIN)
    return axis ? lanewise_square_side(plan->intrinsic) : product->operands[ROLE_C]->type.extents[0];
  return axis ? plan->warp_columns * plan->intrinsic->n : plan->warp_rows * plan->intrinsic->m;
}

bool is_main_product(const Op *op) {
  return op_is_product(op) && !op->as.product->is_spare;
}

int64_t product_instructions(const Op *product) {
  const Intrinsic *entry = product->as.product->intrinsic;
  int64_t terms = type_count(product->operands[ROLE_C]->type) * product->operands[ROLE_A]->type.extents[1];
  return int_ceil_div(terms, entry ? entry->m * entry->n * entry->k : product->as.product->sparse.lanes);
}

// ---- Questions about values. One that takes too long is answered with a no.

static bool is_foreseen(const Block *body, const Op *value, int *budget) {
  if (!block_contains(body, value->parent) || (value->code == OP_ARGUMENT && value->parent == body))
    return true;
  bool is_so = op_has(value, TRAIT_PURE) && !type_is_tile(value->type) && --*budget >= 0;
  for (int i = 0; is_so && i < value->operand_count; i++)
    is_so = !type_is_tile(value->operands[i]->type) && is_foreseen(body, value->operands[i], budget);
  return is_so;
}

bool sharing_can_foresee(const Sharing *sharing, const Op *value) {
  return is_foreseen(sharing->parallel->blocks[0], value, &(int){MAX_FOLLOWED});
}

// Whether it has one value throughout an iteration.
static bool is_steady(const Block *body, const Op *value, int *budget) {
  const Block *block = value->parent;
  while (block->depth > body->depth && block->owner->code == OP_IF) block = block->owner->parent;
  if (block->depth <= body->depth) return true;
  bool is_so = op_has(value, TRAIT_PURE) && --*budget >= 0;
  for (int i = 0; is_so && i < value->operand_count; i++) is_so = is_steady(body, value->operands[i], budget);
  return is_so;
}

// The two sides of an `if` each have their own copy of a pure operation.
static bool is_same(const Op *a, const Op *b, int *budget) {
  if (a == b) return true;
  bool is_so = op_has(a, TRAIT_PURE) && a->code == b->code && type_equal(a->type, b->type) &&
               a->operand_count == b->operand_count && memcmp(a->as.raw, b->as.raw, sizeof a->as.raw) == 0 &&
               --*budget >= 0;
  for (int i = 0; is_so && i < a->operand_count; i++) is_so = is_same(a->operands[i], b->operands[i], budget);
  return is_so;
}

static bool have_same_subscripts(const Op *a, const Op *b) {
  int budget = MAX_FOLLOWED;
  for (; a->code == OP_VIEW && b->code == OP_VIEW; a = a->operands[0], b = b->operands[0]) {
    if (memcmp(a->as.subscripts, b->as.subscripts, sizeof a->as.subscripts) != 0 ||
        a->operand_count != b->operand_count)
      return false;
    for (int i = 1; i < a->operand_count; i++)
      if (!is_same(a->operands[i], b->operands[i], &budget)) return false;
  }
  return a->code != OP_VIEW && b->code != OP_VIEW;
}

static bool is_same_region(const Op *a, const Op *b) {
  return region_root((Op *)a) == region_root((Op *)b) && have_same_subscripts(a, b);
}

const SharedStore *sharing_store(const Sharing *sharing, const Op *region) {
  for (int i = 0; i < sharing->stores.count; i++)
    if (is_same_region(sharing->stores.items[i].region, region)) return &sharing->stores.items[i];
  return NULL;
}

// Whether each position of the axis has its own line of the buffer, the same throughout an iteration.
static bool axis_is_steady(const Block *body, const Op *region, int axis) {
  if (region->code != OP_VIEW) return true;
  for (int parent_axis = 0;; parent_axis++) {
    Subscript subscript = view_subscript(region, parent_axis);
    axis -=
        subscript.kind == SUBSCRIPT_GATHER ? subscript.start->type.rank : subscript.kind == SUBSCRIPT_WINDOW;
    if (axis >= 0) continue;
    int budget = MAX_FOLLOWED;
    return subscript.kind == SUBSCRIPT_WINDOW && op_is_integer(subscript.step, NULL) &&
           !op_equals(subscript.step, 0) && is_steady(body, subscript.start, &budget) &&
           is_steady(body, subscript.count, &budget) &&
           axis_is_steady(body, region->operands[0], parent_axis);
  }
}

// ---- The analysis

static void direction_refuse(Analysis *analysis, int direction, const Op *culprit, const char *obstacle) {
  Sharing *sharing = &analysis->sharing;
  if (!sharing->grains[direction]) return;
  sharing->grains[direction] = 0;
  if (sharing->grains[!direction]) return;
  sharing->culprit = culprit;
  sharing->obstacle = obstacle;
}

static void refuse(Analysis *analysis, const Op *culprit, const char *obstacle) {
  for (int direction = 0; direction < DIRECTIONS; direction++)
    direction_refuse(analysis, direction, culprit, obstacle);
}

static const AxisDemand *product_demand(const Analysis *analysis, const Op *op) {
  return is_main_product(op) ? analysis->demands[op->operands[ROLE_C]->id] : NULL;
}

static Op *written_buffer_region(const Op *op) {
  Op *region = op_written_region(op);
  return region && region_root(region)->code != OP_LOCAL ? region : NULL;
}

static void store_add(Analysis *analysis, const Op *store, Op *region) {
  Sharing *sharing = &analysis->sharing;
  if (region_field_bits(region)) refuse(analysis, store, "writes elements that share bytes");
  if (region->code != OP_VIEW) refuse(analysis, store, "writes all of a buffer");
  for (int i = 0; i < sharing->stores.count; i++) {
    Op *other = sharing->stores.items[i].region;
    if (region_root(other) != region_root(region)) continue;
    if (!have_same_subscripts(other, region)) refuse(analysis, store, "writes a second region of one buffer");
    return;
  }
  if (sharing->stores.count == MAX_STORES) refuse(analysis, store, "writes one buffer too many");
  ARRAY_PUSH(analysis->arena, &sharing->stores, ((SharedStore){region, {NO_AXIS, NO_AXIS}}));
}

static void statements_survey(Analysis *analysis) {
  FOR_EACH_NESTED_OP (op, analysis->body) {
    if (op->code == OP_REQUIRE) refuse(analysis, op, "may end the call");
    if (op->code == OP_PACK) refuse(analysis, op, "fills a packed block");
    if (op_calls_c(op)) refuse(analysis, op, "calls a C function");
    if (written_buffer_region(op)) store_add(analysis, op, written_buffer_region(op));
    if (analysis->sharing.obstacle) return;
  }
}

static bool is_limited_by_buffers(const AxisDemand *demand) {
  for (int i = 0; i < demand->count; i++)
    if (region_root(demand->limits[i].region)->code == OP_LOCAL) return false;
  return !demand->is_whole;
}

static void limit_cut(Analysis *analysis, int direction, const Op *product, Limit limit) {
  for (int i = 0; i < analysis->sharing.stores.count; i++) {
    SharedStore *store = &analysis->sharing.stores.items[i];
    if (!is_same_region(store->region, limit.region)) continue;
    bool is_taken = analysis->sharing.grains[!direction] && store->axes[!direction] == limit.axis;
    if (is_taken || (store->axes[direction] != NO_AXIS && store->axes[direction] != limit.axis))
      direction_refuse(analysis, direction, product, "is stored both ways round");
    store->axes[direction] = limit.axis;
  }
}

// Finds the axis of each store that limits the products in a direction.
static void direction_trace(Analysis *analysis, int direction) {
  int64_t instructions = 0, repeated = 0;
  const Op *culprit = NULL;
  FOR_EACH_NESTED_OP (op, analysis->body) {
    const AxisDemand *demand = product_demand(analysis, op);
    if (!demand) continue;
    instructions += product_instructions(op);
    if (product_is_small(op) || !is_limited_by_buffers(&demand[direction])) {
      repeated += product_instructions(op);
      culprit = op;
      continue;
    }
    for (int i = 0; i < demand[direction].count; i++)
      limit_cut(analysis, direction, op, demand[direction].limits[i]);
  }
  if (repeated > instructions / REPEATED_PART)
    direction_refuse(analysis, direction, culprit, "has a product that every share would repeat");
}

static void stores_check(Analysis *analysis, int direction) {
  FOR_EACH_NESTED_OP (op, analysis->body) {
    const Op *region = written_buffer_region(op);
    if (!region) continue;
    int axis = sharing_store(&analysis->sharing, region)->axes[direction];
    if (axis == NO_AXIS)
      direction_refuse(analysis, direction, op, "stores what does not follow a product's rows or columns");
    else if (!axis_is_steady(analysis->body, region, axis))
      direction_refuse(analysis, direction, op, "may write a position twice");
  }
}

// Whether a share uses, of what it reads, only positions that it would write itself.
static bool read_stays_in_share(const Analysis *analysis, const Op *load, const SharedStore *store,
                                int direction) {
  if (!load || !load->type.rank || !have_same_subscripts(load->operands[0], store->region)) return false;
  if (!analysis->demands[load->id]) return true;
  const AxisDemand *demand = &analysis->demands[load->id][store->axes[direction]];
  for (int i = 0; i < demand->count; i++)
    if (demand->limits[i].axis != store->axes[direction] ||
        !is_same_region(demand->limits[i].region, store->region))
      return false;
  return !demand->is_whole;
}

static void hazard_add(Analysis *analysis, Hazard hazard) {
  Sharing *sharing = &analysis->sharing;
  for (int i = 0; i < sharing->hazards.count; i++)
    if (sharing->hazards.items[i].input == hazard.input && sharing->hazards.items[i].output == hazard.output)
      return;
  ARRAY_PUSH(analysis->arena, &sharing->hazards, hazard);
}

// `load` is null if the region holds a gather's positions.
static void read_check(Analysis *analysis, const Op *reader, Op *region, const Op *load) {
  const Sharing *sharing = &analysis->sharing;
  for (int i = 0; i < sharing->stores.count; i++) {
    const SharedStore *store = &sharing->stores.items[i];
    for (int direction = 0; direction < DIRECTIONS; direction++) {
      if (!sharing->grains[direction] || !regions_may_overlap(region, store->region) ||
          read_stays_in_share(analysis, load, store, direction))
        continue;
      if (region_root(region) == region_root(store->region))
        direction_refuse(analysis, direction, reader, "reads what another share would write");
      else
        hazard_add(analysis, (Hazard){region_root(region), region_root(store->region)});
    }
  }
}

static void gathers_check(Analysis *analysis, const Op *reader, const Op *region) {
  for (; region->code == OP_VIEW; region = region->operands[0]) {
    for (int i = 1; i < region->operand_count; i++) {
      if (region->operands[i]->type.kind != TYPE_REGION) continue;
      read_check(analysis, reader, region->operands[i], NULL);
      gathers_check(analysis, reader, region->operands[i]);
    }
  }
}

static void reads_check(Analysis *analysis) {
  FOR_EACH_NESTED_OP (op, analysis->body) {
    bool reads = op->code == OP_LOAD || op->code == OP_INSIDE;
    if (reads) read_check(analysis, op, op->operands[0], op);
    if (reads || op_written_region(op)) gathers_check(analysis, op, op->operands[0]);
  }
}

static const Op *largest_product(const Analysis *analysis) {
  const Op *largest = NULL;
  FOR_EACH_NESTED_OP (op, analysis->body)
    if (product_demand(analysis, op) && !product_is_small(op) &&
        (!largest || product_instructions(op) >= product_instructions(largest)))
      largest = op;
  return largest;
}

Sharing sharing_analyse(Arena *arena, AxisDemand *const *demands, const Op *parallel) {
  Analysis analysis = {arena, demands, parallel->blocks[0], {.parallel = parallel}};
  Sharing *sharing = &analysis.sharing;
  const Op *product = sharing->product = largest_product(&analysis);
  if (!product) return *sharing;
  for (int direction = 0; direction < DIRECTIONS; direction++)
    sharing->grains[direction] = product_grain(product, direction);
  for (int direction = 0; direction < DIRECTIONS; direction++)
    if (sharing->grains[direction] >= product->operands[ROLE_C]->type.extents[direction])
      direction_refuse(&analysis, direction, product, "has a product of one warp");

  statements_survey(&analysis);
  for (int direction = 0; !sharing->obstacle && direction < DIRECTIONS; direction++) {
    direction_trace(&analysis, direction);
    stores_check(&analysis, direction);
  }
  reads_check(&analysis);
  return *sharing;
}
