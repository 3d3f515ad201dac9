#include "ir/builder.h"

#include "ir/fold.h"
#include "ir/scalar.h"

Builder builder_at_end(Context *context, Function *function) {
  return (Builder){.context = context, .function = function, .block = function->body, .span = function->span};
}

Builder builder_before(Context *context, Function *function, Op *op) {
  return (Builder){
      .context = context, .function = function, .block = op->parent, .before = op, .span = op->span};
}

void builder_enter(Builder *builder, Block *block) {
  builder->block = block;
  builder->before = NULL;
}

void builder_leave(Builder *builder) {
  Op *owner = builder->block->owner;
  builder->block = owner->parent;
  builder->before = owner->next;
}

static Op *op_new(Builder *builder, const Op *draft) {
  Arena *arena = &builder->context->arena;
  Op *op = arena_copy(arena, draft, sizeof *draft);
  op->id = builder->function->op_count++;
  op->span = builder->span;
  op->operands =
      (Op **)arena_copy(arena, (const void *)draft->operands, (size_t)draft->operand_count * sizeof(Op *));
  return op;
}

static void op_insert(Op *op, Block *block, Op *before) {
  op->parent = block;
  op->next = before;
  op->previous = before ? before->previous : block->last;
  *(op->previous ? &op->previous->next : &block->first) = op;
  *(before ? &before->previous : &block->last) = op;
}

static Op *block_add_argument(Builder *builder, Block *block, Type type) {
  Op *argument = op_new(builder, &(Op){.code = OP_ARGUMENT,
                                       .type = type,
                                       .as = ATTRIBUTE(index, block->arguments.count),
                                       .parent = block});
  ARRAY_PUSH(&builder->context->arena, &block->arguments, argument);
  return argument;
}

static void op_add_blocks(Builder *builder, Op *op) {
  int block_count = op->code == OP_IF ? 2 : op->code == OP_FOR || op->code == OP_PARALLEL;
  for (int i = 0; i < block_count; i++) {
    op->blocks[i] = ARENA_NEW(&builder->context->arena, Block);
    *op->blocks[i] = (Block){.owner = op, .depth = op->parent->depth + 1};
    for (int range = 0; range < op->operand_count / 3; range++)
      block_add_argument(builder, op->blocks[i], type_scalar(&element_i64));
  }
}

static bool uses_value_of(const Op *op, const Block *block) {
  for (int i = 0; i < op->operand_count; i++)
    if (op->operands[i]->parent == block) return true;
  return false;
}

bool op_hoist(Op *op) {
  Op *loop = op->parent->owner;
  if (!loop || loop->code != OP_FOR || uses_value_of(op, op->parent)) return false;
  op_remove(op);
  op_insert(op, loop->parent, loop);
  return true;
}

// It stays inside an `if`, which may be there to avoid it, and inside a `parallel`, whose tasks would
// have to capture it.
static void op_insert_hoisted(Builder *builder, Op *op) {
  Block *body = builder->function->body;
  if (op->code == OP_CONSTANT || op->code == OP_CONSTANT_TILE)
    op_insert(op, body, body->first);
  else
    op_insert(op, builder->block, builder->before);
  while (op_hoist(op)) continue;
}

static void **shared_slot(Builder *builder, const Op *draft) {
  enum { MAX_PURE_OPERANDS = 1 + 3 * MAX_RANK };
  uint64_t key[4 + MAX_RANK + MAX_PURE_OPERANDS] = {(uint64_t)draft->code << 8 | draft->type.kind,
                                                    (uintptr_t)draft->type.element, draft->as.raw[0],
                                                    draft->as.raw[1]};
  size_t length = 4;
  for (int axis = 0; axis < draft->type.rank; axis++) key[length++] = (uint64_t)draft->type.extents[axis];
  for (int i = 0; i < draft->operand_count; i++) key[length++] = (uintptr_t)draft->operands[i];
  return map_slot(&builder->context->arena, &builder->shared, key, length * sizeof key[0]);
}

Op *build_op(Builder *builder, Opcode code, Type type, int count, Op *const *operands, Attribute as) {
  Op draft = {.code = code, .type = type, .operand_count = count, .operands = (Op **)operands, .as = as};
  if (!op_has(&draft, TRAIT_PURE)) {
    Op *op = op_new(builder, &draft);
    op_insert(op, builder->block, builder->before);
    op_add_blocks(builder, op);
    return op;
  }
  Op *folded = op_fold(builder, &draft);
  if (folded) return folded;
  if (code == OP_SHUFFLE)
    draft.as.lanes = bytes_intern(builder->context, as.lanes, (size_t)type_count(type) * sizeof(int));
  if (code == OP_CONSTANT_TILE)
    draft.as.elements =
        bytes_intern(builder->context, as.elements, (size_t)type_count(type) * sizeof(uint64_t));
  void **slot = shared_slot(builder, &draft);
  Op *op = *slot;
  if (op && block_contains(op->parent, builder->block)) return op;
  *slot = op = op_new(builder, &draft);
  op_insert_hoisted(builder, op);
  return op;
}

Op *build_parameter(Builder *builder, Type type, const char *name) {
  Op *parameter = block_add_argument(builder, builder->function->body, type);
  parameter->name = name;
  return parameter;
}

Op *build_constant(Builder *builder, Type type, uint64_t bits) {
  return build_op(builder, OP_CONSTANT, type, 0, NULL, ATTRIBUTE(bits, bits));
}

Op *build_integer(Builder *builder, Type type, int64_t value) {
  return build_constant(builder, type, scalar_from_integer(type.element, value));
}

Op *build_i64(Builder *builder, int64_t value) {
  return build_constant(builder, type_scalar(&element_i64), (uint64_t)value);
}
Op *build_bool(Builder *builder, bool value) {
  return build_constant(builder, type_scalar(&element_bool), value);
}

Op *build_unary(Builder *builder, Opcode code, Op *a) {
  return build_op(builder, code, a->type, OPERANDS(a), PLAIN);
}

static bool gives_bool(Opcode code) {
  return code >= OP_EQ && code <= OP_MUL_OVERFLOWS;
}

Op *build_binary(Builder *builder, Opcode code, Op *a, Op *b) {
  Type type = a->type.rank ? a->type : b->type;
  a = build_broadcast(builder, a, type);
  b = build_broadcast(builder, b, type);
  return build_op(builder, code, gives_bool(code) ? type_with_element(type, &element_bool) : type,
                  OPERANDS(a, b), PLAIN);
}

Op *build_with(Builder *builder, Opcode code, Op *a, int64_t b) {
  return build_binary(builder, code, a, build_integer(builder, type_scalar(a->type.element), b));
}

Op *build_select(Builder *builder, Op *condition, Op *if_true, Op *if_false) {
  Type shape = condition->type.rank ? condition->type : if_true->type.rank ? if_true->type : if_false->type;
  condition = build_broadcast(builder, condition, shape);
  if_true = build_broadcast(builder, if_true, shape);
  if_false = build_broadcast(builder, if_false, shape);
  return build_op(builder, OP_SELECT, if_true->type, OPERANDS(condition, if_true, if_false), PLAIN);
}

Op *build_convert(Builder *builder, Op *value, const Element *element) {
  return build_op(builder, OP_CONVERT, type_with_element(value->type, element), OPERANDS(value), PLAIN);
}

Op *build_bitcast(Builder *builder, Op *value, const Element *element) {
  return build_op(builder, OP_BITCAST, type_with_element(value->type, element), OPERANDS(value), PLAIN);
}

static Op *build_rearranged(Builder *builder, Opcode code, Op *value, Type shape) {
  if (type_same_shape(value->type, shape)) return value;
  return build_op(builder, code, type_shaped(TYPE_VALUE, value->type.element, shape.rank, shape.extents),
                  OPERANDS(value), PLAIN);
}

Op *build_broadcast(Builder *builder, Op *value, Type shape) {
  return build_rearranged(builder, OP_BROADCAST, value, shape);
}
Op *build_reshape(Builder *builder, Op *value, Type shape) {
  return build_rearranged(builder, OP_RESHAPE, value, shape);
}

Op *build_transpose(Builder *builder, Op *value) {
  Type type = value->type;
  type.extents[type.rank - 1] = value->type.extents[type.rank - 2];
  type.extents[type.rank - 2] = value->type.extents[type.rank - 1];
  return build_op(builder, OP_TRANSPOSE, type, OPERANDS(value), PLAIN);
}

Op *build_local(Builder *builder, Type shape, const char *name) {
  Op *local = build_op(builder, OP_LOCAL, type_with_kind(shape, TYPE_REGION), 0, NULL, PLAIN);
  local->name = name;
  return local;
}

Op *build_view(Builder *builder, Op *region, const Subscript *subscripts) {
  Op *operands[1 + 3 * MAX_RANK] = {region};
  int count = 1;
  Attribute as = PLAIN;
  Type type = {.kind = TYPE_REGION, .element = region->type.element};
  for (int axis = 0; axis < region->type.rank; axis++) {
    Subscript subscript = subscripts[axis];
    as.subscripts[axis] = (uint8_t)subscript.kind;
    operands[count++] = subscript.start;
    if (subscript.kind == SUBSCRIPT_WINDOW) {
      operands[count++] = subscript.count;
      operands[count++] = subscript.step;
      int64_t extent = EXTENT_DYNAMIC;
      op_is_integer(subscript.count, &extent);
      type.extents[type.rank++] = extent;
    } else if (subscript.kind == SUBSCRIPT_GATHER) {
      for (int i = 0; i < subscript.start->type.rank; i++)
        type.extents[type.rank++] = subscript.start->type.extents[i];
    }
  }
  return build_op(builder, OP_VIEW, type, count, operands, as);
}

Op *build_corner(Builder *builder, Op *region, Type shape) {
  Subscript windows[MAX_RANK] = {0};
  for (int axis = 0; axis < shape.rank; axis++) {
    windows[axis] = (Subscript){SUBSCRIPT_WINDOW, .start = build_i64(builder, 0)};
    windows[axis].count = build_i64(builder, shape.extents[axis]);
    windows[axis].step = build_i64(builder, 1);
  }
  return build_view(builder, region, windows);
}

Op *build_extent(Builder *builder, Op *region, int axis) {
  if (region->type.extents[axis] != EXTENT_DYNAMIC) return build_i64(builder, region->type.extents[axis]);
  if (region->code != OP_VIEW) return region->operands[(region->code == OP_BUFFER) + axis];
  for (int parent_axis = 0;; parent_axis++) {
    Subscript subscript = view_subscript(region, parent_axis);
    int axes =
        subscript.kind == SUBSCRIPT_GATHER ? subscript.start->type.rank : subscript.kind == SUBSCRIPT_WINDOW;
    if (axis < axes)
      return subscript.kind == SUBSCRIPT_WINDOW ? subscript.count
                                                : build_extent(builder, subscript.start, axis);
    axis -= axes;
  }
}

Op *build_load(Builder *builder, Op *region, Op *pad) {
  if (!pad) pad = build_constant(builder, type_scalar(region->type.element), 0);
  return build_op(builder, OP_LOAD, type_with_kind(region->type, TYPE_VALUE), OPERANDS(region, pad), PLAIN);
}

void build_store(Builder *builder, Op *region, Op *value) {
  build_op(builder, OP_STORE, (Type){0}, OPERANDS(region, build_broadcast(builder, value, region->type)),
           PLAIN);
}

Op *build_if(Builder *builder, Op *condition) {
  Op *op = build_op(builder, OP_IF, (Type){0}, OPERANDS(condition), PLAIN);
  builder_enter(builder, op->blocks[0]);
  return op;
}

void build_else(Builder *builder) {
  builder_enter(builder, builder->block->owner->blocks[1]);
}

static Op *build_loop(Builder *builder, Op *start, Op *end, Op *step, bool cannot_wrap) {
  Op *op =
      build_op(builder, OP_FOR, (Type){0}, OPERANDS(start, end, step), ATTRIBUTE(cannot_wrap, cannot_wrap));
  builder_enter(builder, op->blocks[0]);
  return op->blocks[0]->arguments.items[0];
}

Op *build_for(Builder *builder, Op *start, Op *end, Op *step) {
  return build_loop(builder, start, end, step, false);
}

Op *build_coarse_for(Builder *builder, Op *start, Op *end, Op *step) {
  Op *variable = build_loop(builder, start, end, step, true);
  builder->block->owner->as.is_coarse = true;
  return variable;
}

Op *build_counted_for(Builder *builder, Op *start, Op *end, int64_t step) {
  return build_loop(builder, start, end, build_i64(builder, step), true);
}

Op *build_variable(Builder *builder, Type type) {
  return build_op(builder, OP_ALLOCATE, type_pointer(type.element),
                  OPERANDS(build_i64(builder, type_count(type))), ATTRIBUTE(allocation.small, true));
}

Op *build_offset(Builder *builder, Op *pointer, Op *offset) {
  return build_op(builder, OP_OFFSET, pointer->type, OPERANDS(pointer, offset), PLAIN);
}

Op *build_pointer_cast(Builder *builder, Op *pointer, const Element *element) {
  return build_op(builder, OP_BITCAST, type_pointer(element), OPERANDS(pointer), PLAIN);
}

Op *build_pointer_bits(Builder *builder, Op *pointer) {
  return build_op(builder, OP_ADDRESS, type_scalar(&element_i64), OPERANDS(pointer), PLAIN);
}

Op *build_read(Builder *builder, Type type, Op *pointer, Op *offset) {
  return build_op(builder, OP_READ, type, OPERANDS(pointer, offset ? offset : build_i64(builder, 0)), PLAIN);
}

void build_write(Builder *builder, Op *pointer, Op *offset, Op *value) {
  build_op(builder, OP_WRITE, (Type){0}, OPERANDS(pointer, offset ? offset : build_i64(builder, 0), value),
           PLAIN);
}

void build_prefetch(Builder *builder, Op *pointer, Op *offset, int cache_level) {
  build_op(builder, OP_PREFETCH, (Type){0}, OPERANDS(pointer, offset), ATTRIBUTE(cache_level, cache_level));
}

Op *build_shuffle(Builder *builder, Op *a, Op *b, int count, const int *lanes) {
  return build_op(builder, OP_SHUFFLE, type_vector(a->type.element, count), OPERANDS(a, b),
                  ATTRIBUTE(lanes, lanes));
}

Op *build_extract(Builder *builder, Op *vector, int lane) {
  return build_op(builder, OP_EXTRACT, type_scalar(vector->type.element),
                  OPERANDS(vector, build_i64(builder, lane)), PLAIN);
}
