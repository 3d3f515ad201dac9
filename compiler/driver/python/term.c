// A module must work out exactly the extents that the kernel will. Python's integers have the language's
// rounding, and never wrap; an i64 that would has no need to, because the kernel then refuses the call.
#include "driver/python/term.h"

#include "ir/scalar.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_OPERATIONS = 150 }; // shared operands are written out again, and Python nests 200 brackets

typedef struct Speller {
  Arena *arena;
  const Function *kernel;
  const char *const *names;
  bool *mentions;
  int operations;
} Speller;

static const char *const infixes[OPCODE_COUNT] = {
    [OP_ADD] = "+",  [OP_SUB] = "-",  [OP_MUL] = "*", [OP_DIV] = "//", [OP_MOD] = "%",
    [OP_SHL] = "<<", [OP_SHR] = ">>", [OP_AND] = "&", [OP_OR] = "|",   [OP_XOR] = "^",
    [OP_EQ] = "==",  [OP_NE] = "!=",  [OP_LT] = "<",  [OP_LE] = "<="};

static bool may_wrap(const Op *op) {
  const Element *element = op->type.element;
  switch (op->code) {
  case OP_CONVERT:
  case OP_BITCAST:
    return element != &element_bool && op->operands[0]->type.element != &element_bool &&
           !element_holds(element, op->operands[0]->type.element);
  case OP_NEG:
  case OP_NOT:
  case OP_ABS:
  case OP_ADD:
  case OP_SUB:
  case OP_MUL:
  case OP_SHL: return element != &element_i64 && element != &element_bool;
  default: return false;
  }
}

// `x` has the operands' spellings, each safe beside any operator, as the result is too.
static const char *operation_spell(Arena *arena, const Op *op, const char **x) {
  bool is_bool = op->type.element == &element_bool;
  int64_t constant = 0;
  bool has_constant = op->operand_count == 2 && op_is_integer(op->operands[1], &constant);
  switch (op->code) {
  case OP_CONVERT: return is_bool ? string_format(arena, "(%s != 0)", x[0]) : x[0];
  case OP_BITCAST: return x[0];
  case OP_NEG: return string_format(arena, "(-%s)", x[0]);
  case OP_NOT: return string_format(arena, is_bool ? "(%s == 0)" : "(~%s)", x[0]);
  case OP_ABS: return string_format(arena, "_abs(%s)", x[0]);
  case OP_MIN: return string_format(arena, "_min(%s, %s)", x[0], x[1]);
  case OP_MAX: return string_format(arena, "_max(%s, %s)", x[0], x[1]);
  case OP_SELECT: return string_format(arena, "(%s if %s else %s)", x[1], x[0], x[2]);
  case OP_DIV:
  case OP_MOD:
    if (has_constant && constant) break;
    return string_format(arena, "%s(%s, %s)", op->code == OP_DIV ? "_divide" : "_modulo", x[0], x[1]);
  case OP_SHL:
  case OP_SHR:
    if (!has_constant || constant < 0 || constant >= op->type.element->bits)
      x[1] =
          string_format(arena, "_wrap(%s, %d, False)", x[1], __builtin_ctz((unsigned)op->type.element->bits));
    break;
  default: break;
  }
  return infixes[op->code] ? string_format(arena, "(%s %s %s)", x[0], infixes[op->code], x[1]) : NULL;
}

static const char *constant_spell(Arena *arena, const Op *op) {
  if (op->type.element->kind != ELEMENT_SIGNED) return string_format(arena, "%" PRIu64, op->as.bits);
  return string_format(arena, "%" PRId64, scalar_to_integer(op->type.element, op->as.bits));
}

static const char *spell(Speller *speller, const Op *op) {
  const Element *element = op->type.element;
  if (op->type.kind != TYPE_VALUE || op->type.rank || element_is_float(element)) return NULL;
  if (op->code == OP_CONSTANT) return constant_spell(speller->arena, op);
  if (op->code == OP_ARGUMENT) {
    if (speller->kernel->parameters[op->as.index].datatype) return NULL;
    speller->mentions[op->as.index] = true;
    return speller->names[op->as.index];
  }
  if (!op_has(op, TRAIT_ELEMENTWISE) || ++speller->operations > MAX_OPERATIONS) return NULL;
  const char *operands[3] = {0};
  for (int i = 0; i < op->operand_count; i++)
    if (!(operands[i] = spell(speller, op->operands[i]))) return NULL;
  const char *exact = operation_spell(speller->arena, op, operands);
  if (!exact || !may_wrap(op)) return exact;
  return string_format(speller->arena, "_wrap(%s, %d, %s)", exact, element->bits,
                       element->kind == ELEMENT_SIGNED ? "True" : "False");
}

Term python_term(Arena *arena, const Function *kernel, const char *const *names, const Op *op, int divisor) {
  int count = kernel->body->arguments.count;
  Speller speller = {arena, kernel, names, ARENA_ARRAY(arena, bool, count), 0};
  Term term = {.mentions = speller.mentions};
  const char *body = spell(&speller, op);
  if (!body) return term;
  if (divisor > 1) body = string_format(arena, "((%s + %d) // %d)", body, divisor - 1, divisor);

  Text text = {.arena = arena};
  for (int i = 0; i < count; i++) {
    if (body == names[i]) return (Term){string_format(arena, "\"%s\"", body), term.mentions};
    if (term.mentions[i]) text_print(&text, "%s%s", text.length ? ", " : "lambda ", names[i]);
  }
  int brackets = body[0] == '('; // around the whole
  text_print(&text, "%s%.*s", text.length ? ": " : "", (int)strlen(body) - 2 * brackets, body + brackets);
  term.text = text_string(&text);
  return term;
}
