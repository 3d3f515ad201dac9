// Turns a loop nest that is a product into tiled loops around OP_GEMM. nest.c finds the nest and says what
// each operation becomes; this file copies it that way. The three loops stay where and what they were, `for`
// or `parallel`, but step by a tile. A scalar that depends on them becomes a tile with those axes, and a
// position becomes a window that is clipped to its loop's range:
//
//   for i ... { for j ... { var s = bias[j]; for k ... { s += A[i, k] * B[k, j]; } C[i, j] = max(s, 0); } }
//
// comes out as a user would have tiled it, with the statements before and after the product.
#include "ir/rewrite.h"
#include "lower/nest.h"
#include "lower/passes.h"

typedef struct Raiser {
  const Range *ranges;
  Lift *lifts;
  Text *explanation;
  bool is_for_gpu;
  const Nest *nest; // the one being copied, or null
  Op *sums;         // the local that holds its accumulator, while one does
} Raiser;

static const Nest *current_nest(const Rewriter *rewriter) {
  return ((const Raiser *)rewriter->state)->nest;
}

// The shape with the axes of `frame`, where those that are not also in `axes` have extent 1.
static Type tile_type(const Nest *nest, const Element *element, AxisSet axes, AxisSet frame) {
  Type type = type_scalar(element);
  for (int axis = 0; axis < NEST_AXES; axis++)
    if (frame & axis_set_of(axis))
      type.extents[type.rank++] = axes & axis_set_of(axis) ? nest->extents[axis] : 1;
  return type;
}

static Op *build_spread(Rewriter *rewriter, Op *tile, AxisSet axes, AxisSet frame) {
  const Nest *nest = current_nest(rewriter);
  if (axes) tile = build_reshape(&rewriter->builder, tile, tile_type(nest, tile->type.element, axes, frame));
  return build_broadcast(&rewriter->builder, tile, tile_type(nest, tile->type.element, frame, frame));
}

static Op *build_lifted(Rewriter *rewriter, const Op *value, AxisSet frame) {
  return build_spread(rewriter, rewrite_value(rewriter, value), nest_lift(current_nest(rewriter), value).axes,
                      frame);
}

// How many positions of the current tile are in the loop's range.
static Op *build_count(Rewriter *rewriter, NestAxis axis) {
  const Nest *nest = current_nest(rewriter);
  Builder *builder = &rewriter->builder;
  Op *extent = build_i64(builder, nest->extents[axis]);
  if (!nest->is_ragged[axis]) return extent;
  const Op *variable = nest->variables[axis];
  Op *end = rewrite_value(rewriter, variable_range(variable)[1]);
  return build_binary(builder, OP_MIN, build_binary(builder, OP_SUB, end, rewrite_value(rewriter, variable)),
                      extent);
}

static Subscript window_from_zero(Builder *builder, Op *count) {
  return (Subscript){SUBSCRIPT_WINDOW, build_i64(builder, 0), count, build_i64(builder, 1)};
}

static Subscript raise_subscript(Rewriter *rewriter, Subscript old) {
  Lift lift = nest_lift(current_nest(rewriter), old.start);
  Op *start = rewrite_value(rewriter, old.start);
  if (lift.axes)
    return (Subscript){SUBSCRIPT_WINDOW, start, build_count(rewriter, __builtin_ctz(lift.axes)),
                       build_i64(&rewriter->builder, lift.step)};
  if (old.kind == SUBSCRIPT_POSITION) return (Subscript){.kind = old.kind, .start = start};
  return (Subscript){old.kind, start, rewrite_value(rewriter, old.count), rewrite_value(rewriter, old.step)};
}

static Op *raise_view(Rewriter *rewriter, const Op *view) {
  Lift lift = nest_lift(current_nest(rewriter), view->operands[0]);
  Op *parent = rewrite_operand(rewriter, view, 0);
  Subscript subscripts[MAX_RANK];
  for (int axis = 0, next = 0; axis < parent->type.rank; axis++)
    subscripts[axis] =
        lift.axes && lift.runs_along[axis] != NEST_NO_AXIS
            ? window_from_zero(&rewriter->builder, build_count(rewriter, lift.runs_along[axis]))
            : raise_subscript(rewriter, view_subscript(view, next++));
  return build_view(&rewriter->builder, parent, subscripts);
}

// What was one element, as a region of a whole tile's extents. Past the loops' ranges it is outside.
static Op *build_place(Rewriter *rewriter, const Op *element) {
  const Nest *nest = current_nest(rewriter);
  Builder *builder = &rewriter->builder;
  Op *region = rewrite_value(rewriter, element);
  if (type_is_fixed(region->type)) return region;
  Lift lift = nest_lift(nest, element);
  Subscript subscripts[MAX_RANK];
  for (int axis = 0; axis < lift.rank; axis++)
    subscripts[axis] = window_from_zero(builder, build_i64(builder, nest->extents[lift.runs_along[axis]]));
  return build_view(builder, region, subscripts);
}

static bool is_transposed(const Rewriter *rewriter, const Op *element) {
  Lift lift = nest_lift(current_nest(rewriter), element);
  return lift.rank == 2 && lift.runs_along[0] > lift.runs_along[1];
}

static Op *raise_load(Rewriter *rewriter, const Op *element) {
  Op *tile = build_load(&rewriter->builder, build_place(rewriter, element), NULL);
  return is_transposed(rewriter, element) ? build_transpose(&rewriter->builder, tile) : tile;
}

static void raise_store(Rewriter *rewriter, const Op *element, Op *tile) {
  if (is_transposed(rewriter, element)) tile = build_transpose(&rewriter->builder, tile);
  build_store(&rewriter->builder, build_place(rewriter, element), tile);
}

static Op *raise_arithmetic(Rewriter *rewriter, const Op *op, AxisSet axes) {
  // Only the product and its sum have all three axes, and the gemm takes their place.
  if (__builtin_popcount(axes) == NEST_AXES) return NULL;
  Op *operands[3];
  for (int i = 0; i < op->operand_count; i++) operands[i] = build_lifted(rewriter, op->operands[i], axes);
  return build_op(&rewriter->builder, op->code,
                  tile_type(current_nest(rewriter), op->type.element, axes, axes), op->operand_count,
                  operands, op->as);
}

// Past the end of k a factor must be zero. A converted load is; anything else is masked.
static Op *build_factor(Rewriter *rewriter, Role role, AxisSet frame) {
  const Nest *nest = current_nest(rewriter);
  Builder *builder = &rewriter->builder;
  Op *factor = build_lifted(rewriter, nest->factors[role], frame);
  const Op *source = nest->factors[role];
  while (source->code == OP_CONVERT) source = source->operands[0];
  if (source->code == OP_LOAD || !nest->is_ragged[NEST_K]) return factor;

  Op *depths = build_op(builder, OP_IOTA, type_vector(&element_i32, nest->extents[NEST_K]), 0, NULL, PLAIN);
  Op *is_inside = build_binary(builder, OP_LT, depths,
                               build_convert(builder, build_count(rewriter, NEST_K), &element_i32));
  return build_select(builder, build_spread(rewriter, is_inside, axis_set_of(NEST_K), frame), factor,
                      build_constant(builder, factor->type, 0));
}

// A matrix in a local for the gemm to add to. A `var` that has become one needs no copy.
static void sums_open(Rewriter *rewriter) {
  Raiser *raiser = rewriter->state;
  const Op *element = raiser->nest->update->operands[0];
  AxisSet axes = nest_axes(raiser->nest, ROLE_C), frame = axis_set_of(NEST_M) | axis_set_of(NEST_N);
  raiser->sums = rewrite_value(rewriter, element);
  if (element->code == OP_LOCAL && axes == frame) return;
  raiser->sums =
      build_local(&rewriter->builder, tile_type(raiser->nest, element->type.element, axes, frame), "sums");
  build_store(&rewriter->builder, raiser->sums,
              build_spread(rewriter, raise_load(rewriter, element), axes, frame));
}

static void sums_close(Rewriter *rewriter) {
  Raiser *raiser = rewriter->state;
  const Op *element = raiser->nest->update->operands[0];
  AxisSet axes = nest_axes(raiser->nest, ROLE_C);
  if (raiser->sums == rewrite_value(rewriter, element)) return;
  Op *sums = build_load(&rewriter->builder, raiser->sums, NULL);
  raise_store(
      rewriter, element,
      build_reshape(&rewriter->builder, sums, tile_type(raiser->nest, sums->type.element, axes, axes)));
}

// The accumulator stays in its local for the whole loop over k, unless it moves within that loop.
static const Op *sums_holder(const Nest *nest) {
  const Block *over_k = nest->variables[NEST_K]->parent;
  return block_contains(over_k, nest->update->operands[0]->parent) ? nest->update : over_k->owner;
}

static void raise_update(Rewriter *rewriter) {
  const Raiser *raiser = rewriter->state;
  Builder *builder = &rewriter->builder;
  Op *a = build_factor(rewriter, ROLE_A, axis_set_of(NEST_M) | axis_set_of(NEST_K));
  Op *b = build_factor(rewriter, ROLE_B, axis_set_of(NEST_K) | axis_set_of(NEST_N));
  build_op(builder, OP_GEMM, (Type){.kind = TYPE_NONE},
           OPERANDS(a, b, raiser->sums, build_bool(builder, false)),
           ATTRIBUTE(product, ARENA_NEW(&builder->context->arena, Product)));
}

static Op *raise_loop(Rewriter *rewriter, const Op *loop) {
  const Nest *nest = current_nest(rewriter);
  Builder *builder = &rewriter->builder;
  const Block *body = loop->blocks[0];
  Op **ranges = ARENA_ARRAY(&builder->context->arena, Op *, loop->operand_count);
  for (int i = 0; i < loop->operand_count; i++) ranges[i] = rewrite_operand(rewriter, loop, i);
  for (int axis = 0; axis < NEST_AXES; axis++)
    if (nest->variables[axis] && nest->variables[axis]->parent == body)
      ranges[3 * nest->variables[axis]->as.index + 2] = build_i64(builder, nest->extents[axis]);

  Op *tiled = build_op(builder, loop->code, loop->type, loop->operand_count, ranges, PLAIN);
  for (int i = 0; i < body->arguments.count; i++) {
    Op *variable = tiled->blocks[0]->arguments.items[i];
    variable->name = body->arguments.items[i]->name;
    rewriter->values[body->arguments.items[i]->id] = variable;
  }
  builder_enter(builder, tiled->blocks[0]);
  rewrite_block(rewriter, body);
  builder_leave(builder);
  return tiled;
}

static Op *raise_op(Rewriter *rewriter, Op *op) {
  const Nest *nest = current_nest(rewriter);
  if (op->code == OP_FOR || op->code == OP_PARALLEL) return raise_loop(rewriter, op);
  Lift lift = nest_lift(nest, op);
  if (!lift.axes || lift.is_position) return rewrite_copy(rewriter, op);
  switch (op->code) {
  case OP_LOCAL:
    return build_local(&rewriter->builder, tile_type(nest, op->type.element, lift.axes, lift.axes), op->name);
  case OP_VIEW: return raise_view(rewriter, op);
  case OP_LOAD: return raise_load(rewriter, op->operands[0]);
  case OP_STORE:
    if (op == nest->update)
      raise_update(rewriter);
    else
      raise_store(rewriter, op->operands[0], build_lifted(rewriter, op->operands[1], lift.axes));
    return NULL;
  default: return raise_arithmetic(rewriter, op, lift.axes);
  }
}

static Op *raise_in_nest(Rewriter *rewriter, Op *op) {
  bool holds_sums = op == sums_holder(current_nest(rewriter));
  if (holds_sums) sums_open(rewriter);
  Op *raised = raise_op(rewriter, op);
  if (holds_sums) sums_close(rewriter);
  return raised;
}

static void explain_nest(Text *text, const Nest *nest) {
  Location at = span_location(nest->root->span);
  text_print(text, "%s:%d:%d: these loops are a product, with", at.path, at.line, at.column);
  for (int axis = 0; axis < NEST_AXES; axis++)
    if (nest->variables[axis] && nest->variables[axis]->name)
      text_print(text, " '%s' for %c%s", nest->variables[axis]->name, "MKN"[axis], axis == NEST_N ? "" : ",");
  text_print(text, "\n");
}

// A GPU's block holds less than a processor's cache.
static void nest_fit_block(Nest *nest) {
  static const int64_t extents[NEST_AXES] = {[NEST_M] = 64, [NEST_K] = 32, [NEST_N] = 64};
  for (int axis = 0; axis < NEST_AXES; axis++) {
    if (nest->extents[axis] <= extents[axis]) continue;
    nest->extents[axis] = extents[axis];
    nest->is_ragged[axis] = true;
  }
}

static Op *raise_rule(Rewriter *rewriter, Op *op) {
  Raiser *raiser = rewriter->state;
  if (raiser->nest) return raise_in_nest(rewriter, op);
  Nest nest;
  bool is_loop = op->code == OP_FOR || op->code == OP_PARALLEL;
  if (!is_loop || !nest_find(&nest, op, raiser->ranges, raiser->lifts)) return rewrite_copy(rewriter, op);
  if (raiser->explanation) explain_nest(raiser->explanation, &nest);
  if (raiser->is_for_gpu) nest_fit_block(&nest);
  raiser->nest = &nest;
  Op *tiled = raise_in_nest(rewriter, op);
  raiser->nest = NULL;
  return tiled;
}

const Function *pass_raise(Lowering *lowering, const Function *function) {
  Arena scratch = {0};
  Raiser raiser = {.ranges = function_ranges(&scratch, function),
                   .lifts = ARENA_ARRAY(&scratch, Lift, function->op_count),
                   .explanation = lowering->explanation,
                   .is_for_gpu = target_is_gpu(lowering->target)};
  const Function *raised = function_rewrite(lowering->context, function, LEVEL_TILE, raise_rule, &raiser);
  arena_free(&scratch);
  return raised;
}
