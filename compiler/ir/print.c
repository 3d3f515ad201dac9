// IR as text. Values are numbered in the order of the text, so that two dumps differ only where the
// functions do, and carry the user's name where they have one. A constant is written where it is used.
#include "ir/print.h"

#include "ir/formula.h"
#include "ir/intrinsic.h"
#include "ir/scalar.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Printer {
  Text *text;
  Arena *arena;
  int *numbers; // by id; 0 until the value is defined
  int count;
} Printer;

static void float_print(Text *text, const Element *element, uint64_t bits) {
  enum { ENOUGH_DIGITS = 17 };
  double value = scalar_to_double(element, bits);
  char digits[32];
  for (int count = 6; count <= ENOUGH_DIGITS; count++) {
    (void)snprintf(digits, sizeof digits, "%.*g", count, value);
    if (scalar_from_double(element, strtod(digits, NULL)) == bits) break;
  }
  text_print(text, "%s", digits);
}

static void element_print(Text *text, const Element *element, uint64_t bits) {
  switch (element->kind) {
  case ELEMENT_BOOL: text_print(text, "%s", bits ? "true" : "false"); break;
  case ELEMENT_SIGNED: text_print(text, "%" PRId64, scalar_to_integer(element, bits)); break;
  case ELEMENT_TABLE:
  case ELEMENT_UNSIGNED: text_print(text, "%" PRIu64, bits); break;
  case ELEMENT_FLOAT: float_print(text, element, bits); break;
  }
}

static void constant_print(Printer *printer, const Op *op) {
  bool is_plain =
      op->type.rank == 0 && (op->type.element == &element_i64 || op->type.element == &element_bool);
  if (!is_plain) text_print(printer->text, "%s(", type_name(printer->arena, op->type));
  element_print(printer->text, op->type.element, op->as.bits);
  if (!is_plain) text_print(printer->text, ")");
}

static void value_print(Printer *printer, const Op *op) {
  if (op->code == OP_CONSTANT)
    constant_print(printer, op);
  else
    text_print(printer->text, "%%%s%s%d", op->name ? op->name : "", op->name ? "." : "",
               printer->numbers[op->id]);
}

static void value_define(Printer *printer, const Op *op) {
  printer->numbers[op->id] = ++printer->count;
  value_print(printer, op);
}

static void value_print_after(Printer *printer, const char *prefix, const Op *op) {
  text_print(printer->text, "%s", prefix);
  value_print(printer, op);
}

static void view_print(Printer *printer, const Op *view) {
  value_print_after(printer, " ", view->operands[0]);
  text_print(printer->text, "[");
  for (int axis = 0; axis < view->operands[0]->type.rank; axis++) {
    Subscript subscript = view_subscript(view, axis);
    value_print_after(printer, axis ? ", " : "", subscript.start);
    if (subscript.kind != SUBSCRIPT_WINDOW) continue;
    value_print_after(printer, ":+", subscript.count);
    if (!op_equals(subscript.step, 1)) value_print_after(printer, ":", subscript.step);
  }
  text_print(printer->text, "]");
}

static void ranges_print(Printer *printer, const Op *loop) {
  const Block *body = loop->blocks[0];
  Op *const *range = loop->operands;
  for (int i = 0; i < body->arguments.count; i++, range += 3) {
    text_print(printer->text, "%s", i ? ", " : " ");
    value_define(printer, body->arguments.items[i]);
    value_print_after(printer, " in ", range[0]);
    value_print_after(printer, "..", range[1]);
    if (!op_equals(range[2], 1)) value_print_after(printer, " step ", range[2]);
  }
}

static void operands_print(Printer *printer, const Op *op) {
  if (op->code == OP_VIEW)
    view_print(printer, op);
  else if (op->code == OP_FOR || op->code == OP_PARALLEL)
    ranges_print(printer, op);
  else
    for (int i = 0; i < op->operand_count; i++) value_print_after(printer, i ? ", " : " ", op->operands[i]);
}

static void list_print(Text *text, const Op *op) {
  for (int64_t i = 0; i < type_count(op->type); i++) {
    text_print(text, "%s", i ? ", " : " [");
    if (op->code == OP_SHUFFLE)
      text_print(text, "%d", op->as.lanes[i]);
    else
      element_print(text, op->type.element, op->as.elements[i]);
  }
  text_print(text, "]");
}

static void table_print(Text *text, const Op *op) {
  list_print(text, &(Op){.code = OP_CONSTANT_TILE,
                         .type = type_vector(op->type.element, op->as.table.count),
                         .as.elements = op->as.table.entries});
}

static void string_print(Text *text, const char *string) {
  text_print(text, " \"");
  for (const char *c = string; *c; c++)
    if ((unsigned char)*c < ' ' || *c == '"' || *c == '\\')
      text_print(text, "\\x%02X", (unsigned)*c);
    else
      text_append(text, c, 1);
  text_print(text, "\"");
}

static void product_print(Text *text, const Product *product) {
  text_print(text, " policy=%s", policy_names[product->policy]);
  if (product->k_pack) text_print(text, " k_pack=%d", product->k_pack);
  if (product->wg_wait) text_print(text, " wg_wait=%d", product->wg_wait);
  const char *entry = product->intrinsic ? product->intrinsic->name : product->intrinsic_name;
  if (entry) text_print(text, " intrinsic=%s", entry);
  static const char *const routes[] = {NULL, "expanded", "addressed", "permuted", "spread", "direct"};
  if (product->route) text_print(text, " route=%s", routes[product->route]);
  if (product->sparse.lanes)
    text_print(text, " block=%" PRId64 "x%" PRId64, product->sparse.lanes, product->sparse.columns);
  if (product->warp_rows) text_print(text, " warp=%dx%d", product->warp_rows, product->warp_columns);
}

static void reduction_print(Text *text, const Op *op) {
  static const char *const names[] = {"sum", "max", "min", "argmax"};
  if (op->code == OP_REDUCE) text_print(text, " %s", names[op->as.reduction.kind]);
  if (op->as.reduction.axis != ALL_AXES) text_print(text, " axis=%d", op->as.reduction.axis);
}

static void flag_print(Text *text, bool is_set, const char *name) {
  if (is_set) text_print(text, " %s", name);
}

static void attribute_print(Printer *printer, const Op *op) {
  Text *text = printer->text;
  switch (op->code) {
  case OP_CONSTANT_TILE:
  case OP_SHUFFLE: list_print(text, op); break;
  case OP_LOOKUP: table_print(text, op); break;
  case OP_APPLY: text_print(text, " @%s", op->as.formula->name); break;
  case OP_BUFFER:
    if (op->as.field_bits) text_print(text, " field_bits=%d", op->as.field_bits);
    break;
  case OP_REDUCE:
  case OP_CUMSUM: reduction_print(text, op); break;
  case OP_DISTRIBUTE:
  case OP_PACKED:
  case OP_PACK:
  case OP_LOCAL:
  case OP_LOAD:
    if (op->as.distribution) text_print(text, " %s", distribution_name(printer->arena, op->as.distribution));
    break;
  case OP_GEMM:
  case OP_GEMM_THIN:
  case OP_GEMM_SP: product_print(text, op->as.product); break;
  case OP_FOR:
    flag_print(text, op->as.cannot_wrap, "cannot_wrap");
    flag_print(text, op->as.is_coarse, "coarse");
    break;
  case OP_IF:
    flag_print(text, op->as.is_rare, "rarely");
    flag_print(text, op->as.is_shortcut, "shortcut");
    break;
  case OP_REQUIRE:
    flag_print(text, op->as.failure.kind == FAILURE_ARGUMENT, "argument");
    string_print(text, op->as.failure.message);
    break;
  case OP_ALLOCATE:
    flag_print(text, op->as.allocation.small, "small");
    flag_print(text, op->as.allocation.zeroed, "zeroed");
    flag_print(text, op->as.allocation.lasting, "lasting");
    break;
  case OP_PREFETCH: text_print(text, " L%d", op->as.cache_level); break;
  case OP_PARALLEL:
    if (op->as.threads) text_print(text, " threads=%d", op->as.threads);
    break;
  case OP_READ:
  case OP_WRITE:
    flag_print(text, op->as.access.is_aligned, "aligned");
    flag_print(text, op->as.access.may_collide, "may_collide");
    flag_print(text, op->as.access.bypasses_caches, "bypasses_caches");
    break;
  case OP_COPY: text_print(text, " bytes=%d", op->as.bytes); break;
  case OP_AWAIT: text_print(text, " groups=%d", op->as.groups); break;
  case OP_MATRIX_READ: flag_print(text, op->as.is_transposed, "transposed"); break;
  case OP_WARP_PRODUCT:
  case OP_INTRINSIC:
    text_print(text, " @%s", op->as.entry.intrinsic->name);
    flag_print(text, op->as.entry.intrinsic->is_lanewise, "lanewise");
    break;
  case OP_FRAGMENT_READ:
  case OP_FRAGMENT_WRITE:
    text_print(text, " @%s.%s", op->as.entry.intrinsic->name,
               op->as.entry.intrinsic->operands[op->as.entry.role].name);
    break;
  case OP_CALL:
  case OP_LAUNCH: text_print(text, " @%s", op->as.callee->name); break;
  default: break;
  }
}

static void block_print(Printer *printer, const Block *block, int depth);

static void op_print(Printer *printer, const Op *op, int depth) {
  Text *text = printer->text;
  text_print(text, "%*s", 2 * depth, "");
  if (op->type.kind != TYPE_NONE) {
    value_define(printer, op);
    text_print(text, ": %s = ", type_name(printer->arena, op->type));
  }
  text_print(text, "%s", op->code == OP_MATH ? math_names[op->as.math] : opcode_infos[op->code].name);
  operands_print(printer, op);
  attribute_print(printer, op);
  if (op->blocks[0]) block_print(printer, op->blocks[0], depth);
  if (op->blocks[1] && op->blocks[1]->first) {
    text_print(text, " else");
    block_print(printer, op->blocks[1], depth);
  }
  text_print(text, "\n");
}

static void block_print(Printer *printer, const Block *block, int depth) {
  text_print(printer->text, " {\n");
  FOR_EACH_OP (op, block)
    if (op->code != OP_CONSTANT) op_print(printer, op, depth + 1);
  text_print(printer->text, "%*s}", 2 * depth, "");
}

static void definition_print(Text *text, Arena *arena, const Function *function) {
  static const char *const kinds[] = {"kernel", "routine", "task", "inner"};
  static const char *const levels[] = {"tile", "distributed", "loop"};
  Printer printer = {text, arena, ARENA_ARRAY(arena, int, function->op_count), 0};
  text_print(text, "// %s IR\n%s @%s(", levels[function->level], kinds[function->kind], function->name);
  for (int i = 0; i < function->body->arguments.count; i++) {
    const Op *argument = function->body->arguments.items[i];
    if (i) text_print(text, ", ");
    value_define(&printer, argument);
    text_print(text, ": %s", type_name(arena, argument->type));
  }
  text_print(text, ")");
  block_print(&printer, function->body, 0);
  text_print(text, "\n");
}

void function_print(Text *text, const Function *function) {
  Arena arena = {0};
  FunctionList functions = function_with_callees(&arena, function);
  for (int i = 0; i < functions.count; i++) {
    if (i) text_print(text, "\n");
    definition_print(text, &arena, functions.items[i]);
  }
  arena_free(&arena);
}
