// One walk in the order of the text checks links, scopes, levels and placement; signature.c has the
// types. A value is in scope from its definition to the end of its block, which in a tree of blocks is
// the same as dominance.
#include "ir/verify.h"

#include "ir/signature.h"

typedef struct Verifier {
  Arena *arena; // for the message
  const Function *function;
  const Op **in_scope; // by id
  bool *is_taken;      // likewise
  const char *fault;
} Verifier;

// The loops that a block is in.
typedef struct Nesting {
  bool may_break, is_parallel;
} Nesting;

// Records the fault, if there is one, and says whether all is well.
static bool verifier_accepts(Verifier *verifier, const Op *op, const char *fault) {
  if (!fault) return true;
  Text text = {.arena = verifier->arena};
  text_print(&text, "in %s, %s(", verifier->function->name, opcode_infos[op->code].name);
  for (int i = 0; i < op->operand_count; i++)
    text_print(&text, "%s%s", i ? ", " : "",
               op->operands[i] ? type_name(verifier->arena, op->operands[i]->type) : "null");
  text_print(&text, ") -> %s", type_name(verifier->arena, op->type));
  if (op->span.source) {
    Location place = span_location(op->span);
    text_print(&text, " from %s:%d:%d", place.path, place.line, place.column);
  }
  text_print(&text, ": it %s", fault);
  verifier->fault = text_string(&text);
  return false;
}

static const char *type_check(Type type, Level level) {
  if (type.kind == TYPE_NONE) return NULL;
  if (type.kind == TYPE_POINTER && type.rank) return "gives a pointer with a shape";
  if (level == LEVEL_LOOP && (type.kind == TYPE_REGION || type.rank > 1))
    return "gives a region or a tile of several axes in loop IR";
  for (int axis = 0; axis < type.rank; axis++)
    if (type.extents[axis] < (type.kind == TYPE_REGION ? EXTENT_DYNAMIC : 1))
      return "has an impossible extent";
  return NULL;
}

static bool id_is_in_range(const Verifier *verifier, const Op *op) {
  return op->id >= 0 && op->id < verifier->function->op_count;
}

static const char *definition_check(Verifier *verifier, const Op *op, const Block *block) {
  if (!id_is_in_range(verifier, op) || verifier->is_taken[op->id]) return "has no id of its own";
  verifier->is_taken[op->id] = true;
  if (op->parent != block) return "does not point to its block";
  return type_check(op->type, verifier->function->level);
}

static const char *operands_check(const Verifier *verifier, const Op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    const Op *operand = op->operands[i];
    if (!operand || !id_is_in_range(verifier, operand) || verifier->in_scope[operand->id] != operand)
      return "uses a value that is not in scope";
    if (operand->type.kind == TYPE_NONE) return "uses an operation that has no result";
  }
  return NULL;
}

static const char *blocks_check(const Op *op) {
  int count = op->code == OP_IF ? 2 : op->code == OP_FOR || op->code == OP_PARALLEL;
  for (int i = 0; i < COUNT_OF(op->blocks); i++) {
    const Block *block = op->blocks[i];
    if ((block != NULL) != (i < count)) return "has the wrong number of blocks";
    if (block && (block->owner != op || block->depth != op->parent->depth + 1))
      return "does not own its block";
    if (block && op->code == OP_IF && block->arguments.count) return "has a block with arguments";
  }
  return NULL;
}

static const char *placement_check(const Function *function, const Op *op, Nesting nesting) {
  const OpcodeInfo *info = &opcode_infos[op->code];
  if (function->level < info->first_level || function->level > info->last_level)
    return "does not belong to the function's level";
  bool is_kernel = function->kind == FUNCTION_KERNEL;
  switch (op->code) {
  case OP_BREAK: return nesting.may_break ? NULL : "is in no loop that it may leave";
  case OP_PARALLEL:
  case OP_LAUNCH: return is_kernel && !nesting.is_parallel ? NULL : "is nested, or not in a kernel";
  case OP_SCRATCH:
  case OP_ENTER: return is_kernel && !op->parent->owner ? NULL : "is not in a kernel's outermost block";
  case OP_REQUIRE:
    return is_kernel || function->kind == FUNCTION_TASK ? NULL : "is in a function that cannot fail";
  case OP_RETURN:
    return function->kind == FUNCTION_ROUTINE && op == function->body->last ? NULL : "does not end a routine";
  default: return NULL;
  }
}

static const char *op_check(Verifier *verifier, const Op *op, const Block *block, Nesting nesting) {
  const char *fault = definition_check(verifier, op, block);
  if (!fault && ((op->previous ? op->previous->next : block->first) != op ||
                 (op->next ? op->next->previous : block->last) != op))
    fault = "is not linked to its neighbours";
  if (!fault) fault = operands_check(verifier, op);
  if (!fault) fault = blocks_check(op);
  if (!fault) fault = op_check_signature(op);
  return fault ? fault : placement_check(verifier->function, op, nesting);
}

static bool arguments_verify(Verifier *verifier, const Block *block) {
  for (int i = 0; i < block->arguments.count; i++) {
    const Op *argument = block->arguments.items[i];
    bool is_in_place = argument->code == OP_ARGUMENT && argument->as.index == i;
    const char *fault =
        is_in_place ? definition_check(verifier, argument, block) : "is not its block's argument";
    if (!verifier_accepts(verifier, argument, fault)) return false;
    verifier->in_scope[argument->id] = argument;
  }
  return true;
}

static bool block_verify(Verifier *verifier, const Block *block, Nesting nesting) {
  if (!arguments_verify(verifier, block)) return false;
  FOR_EACH_OP (op, block) {
    if (!verifier_accepts(verifier, op, op_check(verifier, op, block, nesting))) return false;
    Nesting inner = {.may_break = op->code == OP_IF ? nesting.may_break : op->code == OP_FOR,
                     .is_parallel = nesting.is_parallel || op->code == OP_PARALLEL};
    for (int i = 0; i < COUNT_OF(op->blocks); i++)
      if (op->blocks[i] && !block_verify(verifier, op->blocks[i], inner)) return false;
    verifier->in_scope[op->id] = op;
  }
  for (int i = 0; i < block->arguments.count; i++) verifier->in_scope[block->arguments.items[i]->id] = NULL;
  FOR_EACH_OP (op, block) verifier->in_scope[op->id] = NULL;
  return true;
}

static bool function_has_its_form(const Function *function) {
  const Block *body = function->body;
  if (function->kind == FUNCTION_ROUTINE) return body->last && body->last->code == OP_RETURN;
  if (function->kind != FUNCTION_TASK) return true;
  Type leading[] = {type_pointer(&element_u8), type_scalar(&element_i64), type_scalar(&element_i64)};
  for (int i = 0; i < COUNT_OF(leading); i++)
    if (i >= body->arguments.count || !type_equal(body->arguments.items[i]->type, leading[i])) return false;
  return true;
}

const char *function_verify(Arena *arena, const Function *function) {
  Arena tables = {0};
  FunctionList functions = function_with_callees(&tables, function);
  const char *fault = NULL;
  for (int i = 0; i < functions.count && !fault; i++) {
    const Function *each = functions.items[i];
    Verifier verifier = {.arena = arena,
                         .function = each,
                         .in_scope = ARENA_ARRAY(&tables, const Op *, each->op_count),
                         .is_taken = ARENA_ARRAY(&tables, bool, each->op_count)};
    if (!function_has_its_form(each))
      fault = string_format(arena, "%s lacks the parameters or the ending of its kind", each->name);
    else if (!block_verify(&verifier, each->body, (Nesting){0}))
      fault = verifier.fault;
  }
  arena_free(&tables);
  return fault;
}
