// Subscripts, loads and stores. A buffer, a `var` and a subscripted tile are all regions here, and differ
// only in their Storage, so one set of rules cuts, reads and writes them.
#include "sema/coded.h"

// A view being put together, one subscript at a time.
typedef struct View {
  Value parent; // a region or a tile
  Region result;
  Subscript subscripts[MAX_RANK];
  int rank;
  bool has_gather, has_run_time_position;
} View;

Value region_of(Checker *checker, Op *op, const Element *element, const Name *name, StorageKind kind,
                Access access) {
  Storage *storage = ARENA_NEW(checker->arena, Storage);
  *storage = (Storage){.kind = kind,
                       .access = access,
                       .name = name,
                       .datatype = element_datatype(element),
                       .in_parallel = checker->unit.control.in_parallel};
  return (Value){.kind = VALUE_REGION, .span = op->span, .region = {.op = op, .storage = storage}};
}

// Memory that holds a tile. It is filled in the block that made the tile, so that a loop which reads
// the tile's elements does not copy it each time round, and later subscripts can use it too.
static Op *tile_home(Checker *checker, Op *tile) {
  Builder *builder = &checker->builder;
  void *unshared = NULL;
  void **slot = checker->unit.extent_check
                    ? &unshared
                    : map_slot(checker->arena, &checker->unit.tile_homes, &tile->id, sizeof tile->id);
  if (*slot) return *slot;
  Op *owner = NULL;
  for (const Block *block = builder->block; block != tile->parent; block = owner->parent)
    owner = block->owner;
  Builder outer;
  if (owner) {
    outer = builder_before(checker->context, builder->function, owner);
    outer.span = builder->span;
    builder = &outer;
  }
  Op *home = build_local(builder, tile->type, NULL);
  build_store(builder, home, tile);
  *slot = home;
  return home;
}

Value region_of_tile(Checker *checker, Value tile) {
  Value region = region_of(checker, tile_home(checker, tile.op), value_shape(tile).element, NULL,
                           STORAGE_TILE, ACCESS_READ);
  region.span = tile.span;
  return region;
}

static Op *build_range_count(Builder *builder, Op *low, Op *high) {
  Op *zero = build_i64(builder, 0);
  int64_t start = 0;
  if (op_is_integer(low, &start) && start >= 0)
    return build_binary(builder, OP_SUB, build_binary(builder, OP_MAX, high, low), low);
  Op *difference = build_binary(builder, OP_SUB, high, low);
  Op *saturated = build_select(builder, build_binary(builder, OP_LT, difference, zero),
                               build_i64(builder, INT64_MAX), difference);
  return build_select(builder, build_binary(builder, OP_LT, low, high), saturated, zero);
}

static void add_axis(View *view, bool is_fixed) {
  if (!is_fixed && view->rank < MAX_RANK) view->result.run_time_axes |= 1U << view->rank;
  view->rank++;
}

static bool check_range(Checker *checker, View *view, const Slice *slice, int axis) {
  Builder *builder = &checker->builder;
  Value low = value_constant(build_i64(builder, 0), slice->span);
  int64_t extent = value_shape(view->parent).extents[axis];
  Value high = extent == EXTENT_DYNAMIC
                   ? value_typed(build_extent(builder, view->parent.region.op, axis), slice->span)
                   : value_constant(build_i64(builder, extent), slice->span);
  if (slice->start) low = check_index(checker, slice->start, "the start of a range");
  if (slice->end) high = check_index(checker, slice->end, "the end of a range");
  if (value_is_poison(low) || value_is_poison(high)) return false;
  Op *count = slice->start || slice->end ? build_range_count(builder, low.op, high.op) : high.op;
  view->subscripts[axis] = (Subscript){SUBSCRIPT_WINDOW, low.op, count, build_i64(builder, 1)};
  add_axis(view, low.is_constant && high.is_constant);
  return true;
}

static bool check_window(Checker *checker, View *view, const Slice *slice, int axis) {
  Builder *builder = &checker->builder;
  Value start = check_index(checker, slice->start, "the start of a window");
  int64_t count = 0;
  bool has_count =
      check_constant_integer(checker, slice->count, "the length of a window", 1, INT64_MAX, &count);
  Value step = slice->step ? check_index(checker, slice->step, "the step of a window")
                           : value_constant(build_i64(builder, 1), slice->span);
  if (value_is_poison(start) || !has_count || value_is_poison(step)) return false;
  view->subscripts[axis] = (Subscript){SUBSCRIPT_WINDOW, start.op, build_i64(builder, count), step.op};
  add_axis(view, true);
  return true;
}

// A view reads its positions only when it is used, so those that may change by then are copied now.
static Op *gather_positions(Checker *checker, Value positions) {
  if (positions.kind != VALUE_REGION) return tile_home(checker, positions.op);
  if (!region_check_readable(checker, positions)) return NULL;
  freshness_use(checker, positions);
  Builder *builder = &checker->builder;
  Op *region = positions.region.op;
  Type shape = value_shape(positions);
  if (positions.region.storage->access == ACCESS_READ || !type_is_fixed(shape) || type_count(shape) == 0 ||
      type_count(shape) > MAX_TILE_ELEMENTS)
    return region;
  Op *inside = build_op(builder, OP_INSIDE, type_with_element(shape, &element_bool), OPERANDS(region), PLAIN);
  Op *loaded = build_convert(builder, build_load(builder, region, NULL), &element_i64);
  return tile_home(checker, build_select(builder, inside, loaded, build_i64(builder, -1)));
}

// Positions of a table type are decoded at once, and those outside their region stay outside.
static Value positions_decoded(Checker *checker, Value positions) {
  Builder *builder = &checker->builder;
  Value decoded = value_decoded(checker, value_as_operand(checker, positions));
  if (value_is_poison(decoded) || positions.kind != VALUE_REGION ||
      !element_is_integer(decoded.op->type.element))
    return decoded;
  Op *inside = build_op(builder, OP_INSIDE, type_with_element(decoded.op->type, &element_bool),
                        OPERANDS(positions.region.op), PLAIN);
  decoded.op =
      build_select(builder, inside, build_convert(builder, decoded.op, &element_i64), build_i64(builder, -1));
  return decoded;
}

static bool check_gather(Checker *checker, View *view, Value positions, int axis) {
  positions = value_settle(checker, positions);
  if (element_datatype(value_shape(positions).element)) positions = positions_decoded(checker, positions);
  if (value_is_poison(positions)) return false;
  Type shape = value_shape(positions);
  if (!element_is_integer(shape.element)) {
    checker_error(checker, positions.span, "positions must be integers, not %s",
                  value_description(checker, positions));
    return false;
  }
  if (view->has_gather) {
    checker_error(checker, positions.span, "only one subscript can be a tile or a region of positions");
    return false;
  }
  view->has_gather = true;
  view->subscripts[axis] =
      (Subscript){.kind = SUBSCRIPT_GATHER, .start = gather_positions(checker, positions)};
  for (int i = 0; i < shape.rank; i++) add_axis(view, shape.extents[i] != EXTENT_DYNAMIC);
  if (positions.kind == VALUE_REGION && positions.region.depth >= view->result.depth)
    view->result.depth = positions.region.depth + 1;
  return view->subscripts[axis].start != NULL;
}

static bool check_slice(Checker *checker, View *view, const Slice *slice, int axis) {
  if (slice->kind == SLICE_RANGE) return check_range(checker, view, slice, axis);
  if (slice->kind == SLICE_WINDOW) return check_window(checker, view, slice, axis);
  Value position = check_expression(checker, slice->start);
  if (value_shape(position).rank > 0) return check_gather(checker, view, position, axis);
  position = value_as_index(checker, position, "a position");
  if (value_is_poison(position)) return false;
  view->has_run_time_position |= !position.is_constant;
  view->subscripts[axis] = (Subscript){.kind = SUBSCRIPT_POSITION, .start = position.op};
  return true;
}

// A region or a tile with one axis for each subscript, or poison.
static Value check_base(Checker *checker, const Expr *expr) {
  Value base = check_reference(checker, expr->subscript.base);
  if (base.kind == VALUE_CHOICE) base = value_settle(checker, base);
  if (value_is_poison(base)) return base;
  int rank = value_shape(base).rank;
  int count = expr->subscript.slices.count;
  if (rank == 0)
    return checker_error(checker, expr->span, "only a tile or a region has subscripts, and this is %s",
                         value_description(checker, base));
  if (rank != count)
    return checker_error(checker, expr->span, "%s needs %d subscript%s, one for each axis, but has %d",
                         value_description(checker, base), rank, rank == 1 ? "" : "s", count);
  return base;
}

// Subscripts of something in error may hold errors of their own.
static Value check_slices_alone(Checker *checker, const Expr *expr) {
  for (int i = 0; i < expr->subscript.slices.count; i++) {
    const Slice *slice = &expr->subscript.slices.items[i];
    const Expr *parts[] = {slice->start, slice->end, slice->count, slice->step};
    for (int part = 0; part < COUNT_OF(parts); part++)
      if (parts[part]) check_expression(checker, parts[part]);
  }
  return checker_poison(checker);
}

// An element of a constant tile, at constant positions, is itself a constant.
static Value literal_element(Checker *checker, const Op *literal, const Subscript *subscripts, Span span) {
  Type type = type_scalar(literal->type.element);
  int64_t index = 0;
  for (int axis = 0; axis < literal->type.rank; axis++) {
    int64_t position = 0;
    op_is_integer(subscripts[axis].start, &position);
    if (position < 0 || position >= literal->type.extents[axis])
      return value_constant(build_constant(&checker->builder, type, 0), span);
    index = index * literal->type.extents[axis] + position;
  }
  return value_constant(build_constant(&checker->builder, type, literal->as.elements[index]), span);
}

Value check_subscript(Checker *checker, const Expr *expr) {
  Value base = check_base(checker, expr);
  if (value_is_poison(base)) return check_slices_alone(checker, expr);
  bool is_tile = base.kind != VALUE_REGION;
  View view = {.parent = base, .result.depth = is_tile ? 1 : base.region.depth + 1};
  bool is_sound = true;
  for (int axis = 0; axis < expr->subscript.slices.count; axis++)
    is_sound &= check_slice(checker, &view, &expr->subscript.slices.items[axis], axis);
  if (!is_sound) return checker_poison(checker);
  if (view.rank > MAX_RANK)
    return checker_error(checker, expr->span, "this has rank %d, and the most is %d", view.rank, MAX_RANK);
  if (view.result.depth > MAX_NESTING)
    return checker_error(checker, expr->span, "nesting of regions is deeper than the limit of %d",
                         MAX_NESTING);
  bool is_literal = is_tile && !base.datatype && base.op->code == OP_CONSTANT_TILE;
  if (is_literal && view.rank == 0 && !view.has_run_time_position)
    return literal_element(checker, base.op, view.subscripts, expr->span);
  if (is_tile) base = region_of_tile(checker, base);
  view.result.storage = base.region.storage;
  checker->builder.span = expr->span;
  view.result.op = build_view(&checker->builder, base.region.op, view.subscripts);
  return (Value){.kind = VALUE_REGION, .span = expr->span, .region = view.result};
}

static bool check_outside_extents(Checker *checker, Value region) {
  if (!checker->unit.extent_check || region.region.storage->kind != STORAGE_BUFFER) return true;
  checker_error(checker, region.span, "extents and strides cannot use what a buffer holds");
  return false;
}

static bool check_fixed(Checker *checker, Value region, const char *verb) {
  Type shape = value_shape(region);
  if (type_is_fixed(shape)) return shape_check_size(checker, region.span, shape);
  checker_error(checker, region.span,
                "cannot %s %s, whose extents are not all fixed; take a window such as i:+n with a constant n",
                verb, value_description(checker, region));
  return false;
}

bool region_check_readable(Checker *checker, Value region) {
  const Storage *storage = region.region.storage;
  if (storage->access != ACCESS_OUT) return check_outside_extents(checker, region);
  checker_error_about(checker, region.span, storage->name,
                      "cannot read '%s', which is 'out' and so write-only; declare it 'inout'",
                      storage->name->text);
  return false;
}

Value region_load(Checker *checker, Value region, Op *pad, const Distribution *distribution) {
  if (!region_check_readable(checker, region) || !check_fixed(checker, region, "load"))
    return checker_poison(checker);
  Type shape = value_shape(region);
  if (type_count(shape) == 0)
    return checker_error(checker, region.span, "cannot load %s: a tile's extents must be positive",
                         value_description(checker, region));
  Builder *builder = &checker->builder;
  builder->span = region.span;
  if (region.region.storage->datatype) return coded_load(checker, region, pad, distribution);
  if (!pad) pad = build_constant(builder, type_scalar(shape.element), 0);
  Op *load = build_op(builder, OP_LOAD, shape, OPERANDS(region.region.op, pad),
                      ATTRIBUTE(distribution, distribution));
  return value_typed(load, region.span);
}

static Value report_not_a_place(Checker *checker, const Expr *expr) {
  const Expr *root = expr;
  while (root->kind == EXPR_SUBSCRIPT) root = root->subscript.base;
  const Binding *binding = root->kind == EXPR_NAME ? scope_find(checker, root->text) : NULL;
  if (!binding)
    return checker_error(checker, expr->span, "cannot write to this: it is not a 'var' or a region");
  return checker_error_about(checker, expr->span, binding->name,
                             "cannot write to '%s': it is a value, not a 'var' or an 'inout' argument",
                             root->text);
}

Value check_writable(Checker *checker, const Expr *expr) {
  Value place = check_reference(checker, expr);
  if (value_is_poison(place)) return place;
  if (place.kind != VALUE_REGION || place.region.storage->kind == STORAGE_TILE)
    return report_not_a_place(checker, expr);
  const Storage *storage = place.region.storage;
  if (storage->access != ACCESS_READ) return place;
  return checker_error_about(checker, expr->span, storage->name,
                             "cannot write to '%s', which is read-only; declare it 'out' or 'inout'",
                             storage->name->text);
}

Value check_place(Checker *checker, const Expr *expr) {
  Value place = check_writable(checker, expr);
  if (value_is_poison(place)) return place;
  const Storage *storage = place.region.storage;
  if (storage->kind == STORAGE_VAR && checker->unit.control.in_parallel && !storage->in_parallel)
    return checker_error_about(checker, expr->span, storage->name,
                               "the body of a 'parallel' cannot assign '%s', a 'var' declared outside it",
                               storage->name->text);
  return check_outside_extents(checker, place) && check_fixed(checker, place, "store to")
             ? place
             : checker_poison(checker);
}

void region_write(Checker *checker, Opcode code, Value place, Value value) {
  if (value_is_poison(place)) return;
  Type shape = value_shape(place);
  Op *op = value_for_place(checker, value, shape);
  if (!op || type_count(shape) == 0) return;
  Builder *builder = &checker->builder;
  builder->span = place.span;
  if (place.region.storage->datatype) op = coded_for_storage(checker, place.region, op);
  Attribute as = PLAIN;
  if (place.region.storage->datatype && code == OP_ATOMIC_ADD) as.formula = coded_stored_sum(checker, place);
  build_op(builder, code, (Type){0}, OPERANDS(place.region.op, build_broadcast(builder, op, shape)), as);
  freshness_write(checker, place.region.storage);
}
