#include "lower/vectorize/share.h"

#include "lower/sharing.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "tile_abi.h"

#include <inttypes.h>

// A share has to pay for waking a thread and filling its cache. It must have one instruction for every so
// many bytes of the nearest cache.
enum { CACHE_BYTES_FOR_AN_INSTRUCTION = 4 };

// What a share has of one store's region.
typedef struct Part {
  Interval ranges[DIRECTIONS];
} Part;

struct Share {
  Sharing sharing;
  Op *offer[OFFER_COUNT];
  Part *parts; // by store, from share_declare on
};

static Op *parts_covering(Builder *builder, Op *total, int64_t part) {
  return quotient(builder, plus(builder, total, part - 1), part);
}

static Op *variable_holding(Builder *builder, Op *value) {
  Op *variable = build_variable(builder, value->type);
  build_write(builder, variable, NULL, value);
  return variable;
}

// Of the current iteration, or the most that there may be.
static Op *grains_inside(Vectorizer *vectorizer, const Sharing *sharing, const SharedStore *store,
                         int direction) {
  int axis = store->axes[direction];
  Op *end = sharing_can_foresee(sharing, store->region)
                ? region_bounds(vectorizer, store->region).box.axes[axis].hi
                : build_i64(vectorizer->builder, store->region->type.extents[axis]);
  return parts_covering(vectorizer->builder, end, sharing->grains[direction]);
}

// ---- The offer. It is made of the first iteration, which is seldom at an edge.

static Op *block_instructions(Vectorizer *vectorizer, const Sharing *sharing, const Block *block);

// The last step counts by the part that is inside the range. An unknown range counts as one step.
static Op *loop_instructions(Vectorizer *vectorizer, const Sharing *sharing, const Op *loop) {
  Builder *builder = vectorizer->builder;
  Op *each = block_instructions(vectorizer, sharing, loop->blocks[0]);
  int64_t step = 0;
  if (!op_is_integer(loop->operands[2], &step) || step < 1 ||
      !sharing_can_foresee(sharing, loop->operands[0]) || !sharing_can_foresee(sharing, loop->operands[1]))
    return each;
  Op *length = difference(builder, vectorize_scalar(vectorizer, loop->operands[1]),
                          vectorize_scalar(vectorizer, loop->operands[0]));
  return quotient(builder, product_of(builder, greater(builder, length, build_i64(builder, 0)), each), step);
}

// For whole tiles.
static Op *block_instructions(Vectorizer *vectorizer, const Sharing *sharing, const Block *block) {
  Builder *builder = vectorizer->builder;
  Op *total = build_i64(builder, 0);
  FOR_EACH_OP (op, block) {
    if (is_main_product(op)) total = plus(builder, total, product_instructions(op));
    if (op->code == OP_FOR) total = sum(builder, total, loop_instructions(vectorizer, sharing, op));
    if (op->code != OP_IF) continue;
    Op *taken = block_instructions(vectorizer, sharing, op->blocks[0]);
    total =
        sum(builder, total, greater(builder, taken, block_instructions(vectorizer, sharing, op->blocks[1])));
  }
  return total;
}

// Those that no range's end cuts short by more than an eighth.
static Op *large_iterations(Vectorizer *vectorizer, const Op *parallel) {
  Builder *builder = vectorizer->builder;
  Op *one = build_i64(builder, 1), *count = one;
  for (Op *const *range = parallel->operands; range < parallel->operands + parallel->operand_count;
       range += 3) {
    Op *step = vectorize_scalar(vectorizer, range[2]);
    Op *length =
        difference(builder, vectorize_scalar(vectorizer, range[1]), vectorize_scalar(vectorizer, range[0]));
    Op *steps = build_unsigned(builder, OP_DIV, sum(builder, length, quotient(builder, step, 8)), step);
    count = product_of(builder, count, greater(builder, steps, one));
  }
  return count;
}

static Op *has_no_hazard(Vectorizer *vectorizer, const Sharing *sharing) {
  Builder *builder = vectorizer->builder;
  Op *is_safe = build_bool(builder, true);
  for (int i = 0; i < sharing->hazards.count; i++) {
    const Hazard *hazard = &sharing->hazards.items[i];
    Op *input = build_pointer_bits(builder, vectorize_scalar(vectorizer, hazard->input->operands[0]));
    Op *output = build_pointer_bits(builder, vectorize_scalar(vectorizer, hazard->output->operands[0]));
    is_safe = both(builder, is_safe, build_binary(builder, OP_NE, input, output));
  }
  return is_safe;
}

static void offer_make(Vectorizer *vectorizer, Share *share) {
  Builder *builder = vectorizer->builder;
  const Sharing *sharing = &share->sharing;
  const Op *parallel = sharing->parallel;
  for (int i = 0; i < parallel->blocks[0]->arguments.count; i++)
    vectorizer->rewriter->values[parallel->blocks[0]->arguments.items[i]->id] =
        rewrite_operand(vectorizer->rewriter, parallel, 3 * i);

  Op *work = block_instructions(vectorizer, sharing, parallel->blocks[0]);
  int64_t least = int_max(vectorizer->lowering->target->l1_bytes / CACHE_BYTES_FOR_AN_INSTRUCTION, 1);
  for (int direction = 0; direction < DIRECTIONS; direction++) {
    Op **grains = &share->offer[OFFER_ROWS + direction];
    *grains = build_i64(builder, 1);
    if (!sharing->grains[direction]) continue;
    *grains = grains_inside(vectorizer, sharing, &sharing->stores.items[0], direction);
    work = product_of(builder, work, *grains);
    least *=
        int_ceil_div(sharing->product->operands[ROLE_C]->type.extents[direction], sharing->grains[direction]);
  }

  // A call that is too small to share should not pay for the rest.
  Op *shares = variable_holding(builder, build_i64(builder, 0)),
     *large = variable_holding(builder, build_i64(builder, 0));
  build_if(builder, is_below(builder, build_i64(builder, least), work));
  build_write(builder, shares, NULL,
              build_select(builder, has_no_hazard(vectorizer, sharing), parts_covering(builder, work, least),
                           build_i64(builder, 0)));
  build_write(builder, large, NULL, large_iterations(vectorizer, parallel));
  builder_leave(builder);
  share->offer[OFFER_SHARES] = build_read(builder, work->type, shares, NULL);
  share->offer[OFFER_LARGE] = build_read(builder, work->type, large, NULL);
}

static void sharing_explain(Text *text, const Sharing *sharing) {
  int line = span_location(sharing->parallel->span).line;
  if (sharing->obstacle) {
    text_print(text, "  threads cannot share an iteration of line %d: line %d %s\n", line,
               span_location(sharing->culprit->span).line, sharing->obstacle);
    return;
  }
  text_print(text, "  spare threads share an iteration of line %d, in multiples of ", line);
  if (sharing->grains[0]) text_print(text, "%" PRId64 " rows", sharing->grains[0]);
  if (sharing->grains[0] && sharing->grains[1]) text_print(text, " and ");
  if (sharing->grains[1]) text_print(text, "%" PRId64 " columns", sharing->grains[1]);
  text_print(text, "\n");
}

void vectorize_parallel(Vectorizer *vectorizer, Op *parallel) {
  Share share = {.sharing = sharing_analyse(vectorizer->arena, vectorizer->demands, parallel)};
  if (share.sharing.product && vectorizer->lowering->explanation)
    sharing_explain(vectorizer->lowering->explanation, &share.sharing);
  if (share.sharing.product && !share.sharing.obstacle) {
    offer_make(vectorizer, &share);
    vectorizer->share = &share;
  }
  rewrite_copy(vectorizer->rewriter, parallel);
  vectorizer->share = NULL;
}

// ---- The body

static Op *share_field(Builder *builder, Op *value, int index) {
  return both(builder, build_with(builder, OP_SHR, value, (int64_t)index * TILE_RT_SHARE_BITS),
              build_i64(builder, TILE_RT_SHARE_WHOLE - 1));
}

// Where a share ends, the next computes the same position from the same fraction.
static Interval part_compute(Vectorizer *vectorizer, const Sharing *sharing, const SharedStore *store,
                             int direction, Op *value) {
  Builder *builder = vectorizer->builder;
  Op *grains = grains_inside(vectorizer, sharing, store, direction);
  Op *ends[] = {share_field(builder, value, 2 * direction),
                difference(builder, build_i64(builder, TILE_RT_SHARE_WHOLE),
                           share_field(builder, value, 2 * direction + 1))};
  for (int i = 0; i < COUNT_OF(ends); i++)
    ends[i] = times(builder, quotient(builder, product_of(builder, ends[i], grains), TILE_RT_SHARE_WHOLE),
                    sharing->grains[direction]);
  return (Interval){ends[0], lesser(builder, ends[1],
                                    build_i64(builder, store->region->type.extents[store->axes[direction]]))};
}

// A whole iteration, which may be tiny, only pays for a branch.
static Interval part_find(Vectorizer *vectorizer, const Sharing *sharing, const SharedStore *store,
                          int direction, Op *value) {
  Builder *builder = vectorizer->builder;
  Interval whole = interval_whole(builder, store->region->type.extents[store->axes[direction]]);
  Op *lo = variable_holding(builder, whole.lo), *hi = variable_holding(builder, whole.hi);
  build_if(builder, build_convert(builder, value, &element_bool))->as.is_rare = true;
  Interval part = part_compute(vectorizer, sharing, store, direction, value);
  build_write(builder, lo, NULL, part.lo);
  build_write(builder, hi, NULL, part.hi);
  builder_leave(builder);
  return (Interval){build_read(builder, value->type, lo, NULL), build_read(builder, value->type, hi, NULL)};
}

void share_declare(Vectorizer *vectorizer, const Op *parallel) {
  Share *share = vectorizer->share;
  if (!share || share->sharing.parallel != parallel) return;
  const Sharing *sharing = &share->sharing;
  Op *value =
      build_op(vectorizer->builder, OP_SHARE, type_scalar(&element_i64), OFFER_COUNT, share->offer, PLAIN);
  Part *parts = ARENA_ARRAY(vectorizer->arena, Part, sharing->stores.count);
  for (int i = 0; i < sharing->stores.count; i++)
    for (int direction = 0; direction < DIRECTIONS; direction++)
      if (sharing->grains[direction])
        parts[i].ranges[direction] =
            part_find(vectorizer, sharing, &sharing->stores.items[i], direction, value);
  share->parts = parts;
}

Box share_of_region(Vectorizer *vectorizer, const Op *region, Box box) {
  const Share *share = vectorizer->share;
  const SharedStore *store = share && share->parts ? sharing_store(&share->sharing, region) : NULL;
  for (int direction = 0; store && direction < DIRECTIONS; direction++) {
    if (!share->sharing.grains[direction]) continue;
    int axis = store->axes[direction];
    box.axes[axis] = interval_intersect(vectorizer->builder, box.axes[axis],
                                        share->parts[store - share->sharing.stores.items].ranges[direction],
                                        region->type.extents[axis]);
  }
  return box;
}
