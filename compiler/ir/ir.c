#include "ir/ir.h"

#include "ir/scalar.h"

#define EVERYWHERE LEVEL_TILE, LEVEL_LOOP
#define ON_TILES LEVEL_TILE, LEVEL_DISTRIBUTED
#define IN_LOOPS LEVEL_LOOP, LEVEL_LOOP
#define ELEMENTWISE TRAIT_ELEMENTWISE | TRAIT_PURE, EVERYWHERE

const OpcodeInfo opcode_infos[OPCODE_COUNT] = {
    [OP_ARGUMENT] = {"argument", 0, EVERYWHERE},
    [OP_CONSTANT] = {"constant", TRAIT_PURE, EVERYWHERE},
    [OP_CONSTANT_TILE] = {"constant_tile", TRAIT_PURE, EVERYWHERE},
    [OP_NEG] = {"neg", ELEMENTWISE},
    [OP_NOT] = {"not", ELEMENTWISE},
    [OP_ABS] = {"abs", ELEMENTWISE},
    [OP_ADD] = {"add", ELEMENTWISE},
    [OP_SUB] = {"sub", ELEMENTWISE},
    [OP_MUL] = {"mul", ELEMENTWISE},
    [OP_DIV] = {"div", ELEMENTWISE},
    [OP_MOD] = {"mod", ELEMENTWISE},
    [OP_SHL] = {"shl", ELEMENTWISE},
    [OP_SHR] = {"shr", ELEMENTWISE},
    [OP_AND] = {"and", ELEMENTWISE},
    [OP_OR] = {"or", ELEMENTWISE},
    [OP_XOR] = {"xor", ELEMENTWISE},
    [OP_MIN] = {"min", ELEMENTWISE},
    [OP_MAX] = {"max", ELEMENTWISE},
    [OP_EQ] = {"eq", ELEMENTWISE},
    [OP_NE] = {"ne", ELEMENTWISE},
    [OP_LT] = {"lt", ELEMENTWISE},
    [OP_LE] = {"le", ELEMENTWISE},
    [OP_ADD_OVERFLOWS] = {"add_overflows", ELEMENTWISE},
    [OP_SUB_OVERFLOWS] = {"sub_overflows", ELEMENTWISE},
    [OP_MUL_OVERFLOWS] = {"mul_overflows", ELEMENTWISE},
    [OP_SELECT] = {"select", ELEMENTWISE},
    [OP_MULADD] = {"muladd", ELEMENTWISE},
    [OP_FMA] = {"fma", ELEMENTWISE},
    [OP_SQRT] = {"sqrt", ELEMENTWISE},
    [OP_FLOOR] = {"floor", ELEMENTWISE},
    [OP_CEIL] = {"ceil", ELEMENTWISE},
    [OP_ROUND] = {"round", ELEMENTWISE},
    [OP_MATH] = {"math", ELEMENTWISE},
    [OP_APPLY] = {"apply", ELEMENTWISE},
    [OP_LOOKUP] = {"lookup", ELEMENTWISE},
    [OP_CONVERT] = {"convert", ELEMENTWISE},
    [OP_BITCAST] = {"bitcast", ELEMENTWISE},
    [OP_IOTA] = {"iota", TRAIT_PURE, ON_TILES},
    [OP_BROADCAST] = {"broadcast", TRAIT_PURE, EVERYWHERE},
    [OP_RESHAPE] = {"reshape", TRAIT_PURE, ON_TILES},
    [OP_TRANSPOSE] = {"transpose", TRAIT_PURE, ON_TILES},
    [OP_REPACK] = {"repack", TRAIT_PURE, ON_TILES},
    [OP_REDUCE] = {"reduce", TRAIT_PURE, ON_TILES},
    [OP_CUMSUM] = {"cumsum", TRAIT_PURE, ON_TILES},
    [OP_DISTRIBUTE] = {"distribute", TRAIT_PURE, LEVEL_DISTRIBUTED, LEVEL_DISTRIBUTED},
    [OP_PACKED] = {"packed", TRAIT_PURE, LEVEL_DISTRIBUTED, LEVEL_DISTRIBUTED},
    [OP_PACK] = {"pack", TRAIT_EFFECT, LEVEL_DISTRIBUTED, LEVEL_DISTRIBUTED},
    [OP_BUFFER] = {"buffer", TRAIT_PURE, ON_TILES},
    [OP_SCRATCH] = {"scratch", 0, ON_TILES},
    [OP_LOCAL] = {"local", 0, ON_TILES},
    [OP_VIEW] = {"view", TRAIT_PURE, ON_TILES},
    [OP_INSIDE] = {"inside", 0, ON_TILES},
    [OP_LOAD] = {"load", 0, ON_TILES},
    [OP_STORE] = {"store", TRAIT_EFFECT, ON_TILES},
    [OP_ATOMIC_ADD] = {"atomic_add", TRAIT_EFFECT, ON_TILES},
    [OP_GEMM] = {"gemm", TRAIT_EFFECT, ON_TILES},
    [OP_GEMM_SP] = {"gemm_sp", TRAIT_EFFECT, ON_TILES},
    [OP_GEMM_THIN] = {"gemm_thin", TRAIT_EFFECT, LEVEL_DISTRIBUTED, LEVEL_DISTRIBUTED},
    [OP_IF] = {"if", TRAIT_EFFECT, EVERYWHERE},
    [OP_FOR] = {"for", TRAIT_EFFECT, EVERYWHERE},
    [OP_PARALLEL] = {"parallel", TRAIT_EFFECT, EVERYWHERE},
    [OP_BREAK] = {"break", TRAIT_EFFECT, EVERYWHERE},
    [OP_REQUIRE] = {"require", TRAIT_EFFECT, EVERYWHERE},
    [OP_IS_NULL] = {"is_null", TRAIT_PURE, EVERYWHERE},
    [OP_ADDRESS] = {"address", TRAIT_PURE, LEVEL_DISTRIBUTED, LEVEL_LOOP},
    [OP_RETURN] = {"return", TRAIT_EFFECT, EVERYWHERE},
    [OP_ALLOCATE] = {"allocate", 0, IN_LOOPS},
    [OP_OFFSET] = {"offset", TRAIT_PURE, LEVEL_DISTRIBUTED, LEVEL_LOOP},
    [OP_READ] = {"read", 0, IN_LOOPS},
    [OP_WRITE] = {"write", TRAIT_EFFECT, IN_LOOPS},
    [OP_ATOMIC_WRITE_SUM] = {"atomic_write_sum", TRAIT_EFFECT, IN_LOOPS},
    [OP_COMPARE_SWAP] = {"compare_swap", TRAIT_EFFECT, IN_LOOPS},
    [OP_PREFETCH] = {"prefetch", TRAIT_EFFECT, IN_LOOPS},
    [OP_CACHE_BYTES] = {"cache_bytes", TRAIT_PURE, IN_LOOPS},
    [OP_SHUFFLE] = {"shuffle", TRAIT_PURE, IN_LOOPS},
    [OP_PERMUTE] = {"permute", TRAIT_PURE, IN_LOOPS},
    [OP_EXTRACT] = {"extract", TRAIT_PURE, IN_LOOPS},
    [OP_ANY] = {"any", TRAIT_PURE, IN_LOOPS},
    [OP_INTRINSIC] = {"intrinsic", TRAIT_PURE, IN_LOOPS},
    [OP_FRAGMENT_READ] = {"fragment_read", 0, IN_LOOPS},
    [OP_FRAGMENT_WRITE] = {"fragment_write", TRAIT_EFFECT, IN_LOOPS},
    [OP_CALL] = {"call", TRAIT_EFFECT, IN_LOOPS},
    [OP_ENTER] = {"enter", TRAIT_EFFECT, IN_LOOPS},
    [OP_LAUNCH] = {"launch", TRAIT_EFFECT, IN_LOOPS},
    [OP_SHARE] = {"share", 0, IN_LOOPS},
    [OP_THREAD] = {"thread", TRAIT_PURE, IN_LOOPS},
    [OP_BARRIER] = {"barrier", TRAIT_EFFECT, IN_LOOPS},
    [OP_EXCHANGE] = {"exchange", 0, IN_LOOPS},
    [OP_ASSEMBLE] = {"assemble", TRAIT_PURE, IN_LOOPS},
    [OP_COPY] = {"copy", TRAIT_EFFECT, IN_LOOPS},
    [OP_COMMIT] = {"commit", TRAIT_EFFECT, IN_LOOPS},
    [OP_AWAIT] = {"await", TRAIT_EFFECT, IN_LOOPS},
    [OP_MATRIX_READ] = {"matrix_read", 0, IN_LOOPS},
    [OP_WARP_PRODUCT] = {"warp_product", 0, IN_LOOPS},
    [OP_FETCH] = {"fetch", 0, IN_LOOPS},
};

const char *const math_names[MATH_COUNT] = {"rsqrt", "exp", "exp2", "log", "log2",
                                            "tanh",  "erf", "sin",  "cos"};
const char *const policy_names[POLICY_COUNT] = {"square", "full_row", "full_col"};

Function *function_new(Arena *arena, const char *name, FunctionKind kind, Level level) {
  Function *function = ARENA_NEW(arena, Function);
  *function = (Function){.name = name, .kind = kind, .level = level, .body = ARENA_NEW(arena, Block)};
  return function;
}

FunctionList function_with_callees(Arena *arena, const Function *function) {
  FunctionList list = {0};
  Map seen = {0};
  ARRAY_PUSH(arena, &list, function);
  for (int i = 0; i < list.count; i++) {
    const Block *body = list.items[i]->body;
    FOR_EACH_NESTED_OP (op, body) {
      if (op->code != OP_CALL && op->code != OP_LAUNCH) continue;
      void **slot = map_slot(arena, &seen, op->as.raw, sizeof op->as.raw);
      if (!*slot) ARRAY_PUSH(arena, &list, op->as.callee);
      *slot = op;
    }
  }
  return list;
}

// Backwards, so that every use of an operation is seen before the operation.
static void block_sweep(Block *block, bool *used) {
  for (Op *op = block->last, *previous; op; op = previous) {
    previous = op->previous;
    bool needed = used[op->id] || (op_has(op, TRAIT_EFFECT) && !op->blocks[0]);
    for (int i = 0; i < 2 && op->blocks[i]; i++) {
      block_sweep(op->blocks[i], used);
      needed |= op->blocks[i]->first != NULL;
    }
    if (!needed) op_remove(op);
    for (int i = 0; needed && i < op->operand_count; i++) used[op->operands[i]->id] = true;
  }
}

void function_sweep(Arena *arena, Function *function) {
  block_sweep(function->body, ARENA_ARRAY(arena, bool, function->op_count));
}

Op *op_following(const Op *op, const Block *within) {
  for (int i = 0; i < 2; i++)
    if (op->blocks[i] && op->blocks[i]->first) return op->blocks[i]->first;
  while (!op->next && op->parent != within) {
    const Block *other = op->parent->owner->blocks[1];
    if (other && other != op->parent && other->first) return other->first;
    op = op->parent->owner;
  }
  return op->next;
}

void op_remove(Op *op) {
  *(op->previous ? &op->previous->next : &op->parent->first) = op->next;
  *(op->next ? &op->next->previous : &op->parent->last) = op->previous;
}

bool op_has(const Op *op, Trait trait) {
  return (opcode_infos[op->code].traits & trait) != 0;
}

bool op_is_integer(const Op *op, int64_t *value) {
  if (op->code != OP_CONSTANT || element_is_float(op->type.element)) return false;
  if (value) *value = scalar_to_integer(op->type.element, op->as.bits);
  return true;
}

bool op_equals(const Op *op, int64_t value) {
  int64_t actual = 0;
  return op_is_integer(op, &actual) && actual == value;
}

bool block_contains(const Block *outer, const Block *inner) {
  while (inner->depth > outer->depth) inner = inner->owner->parent;
  return inner == outer;
}

const Op *block_parallel(const Block *block) {
  const Op *owner = block->owner;
  while (owner && owner->code != OP_PARALLEL) owner = owner->parent->owner;
  return owner;
}

Subscript view_subscript(const Op *view, int parent_axis) {
  Op *const *operands = view->operands + 1;
  for (int axis = 0; axis < parent_axis; axis++)
    operands += view->as.subscripts[axis] == SUBSCRIPT_WINDOW ? 3 : 1;
  SubscriptKind kind = (SubscriptKind)view->as.subscripts[parent_axis];
  if (kind == SUBSCRIPT_WINDOW) return (Subscript){kind, operands[0], operands[1], operands[2]};
  return (Subscript){.kind = kind, .start = operands[0]};
}

int region_field_bits(const Op *region) {
  while (region->code == OP_VIEW) region = region->operands[0];
  return region->code == OP_BUFFER ? region->as.field_bits : 0;
}

Op *region_root(Op *region) {
  while (region->code == OP_VIEW) region = region->operands[0];
  return region;
}
