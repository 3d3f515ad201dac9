// Expressions. Each form is asked for an exact type and shape, and gives null if it cannot make one.
#include "generator/writer.h"

static const char *converted(Writer *writer, const Element *to, const Element *from, const char *text) {
  if (to == from) return text;
  return to == &element_bool ? FORMAT("(%s != 0)", text) : FORMAT("%s(%s)", to->name, text);
}

static const char *literal_pick(Writer *writer, const Element *element) {
  static const char *const truths[] = {"false", "true"};
  static const char *const integers[] = {"0", "1", "2", "3", "7", "8", "31", "64", "127", "-1", "-3", "-128"};
  static const char *const floats[] = {"0",   "1",    "2",   "-1",   "0.5", "-2.5",
                                       "0.1", "1e30", "inf", "-inf", "nan"};
  enum { NEGATIVE_COUNT = 3 };
  if (element == &element_bool) return PICK(truths);
  if (element_is_float(element)) return PICK(floats);
  return integers[pick_below(writer,
                             COUNT_OF(integers) - (element->kind == ELEMENT_UNSIGNED ? NEGATIVE_COUNT : 0))];
}

static const char *load_form(Writer *writer, Type type) {
  return place_echo(writer, place_pick(writer, type, USE_READ), type);
}

static const char *constant_form(Writer *writer, Type type) {
  const char *name = type.element->name;
  if (!type.rank) return FORMAT("%s(%s)", name, literal_pick(writer, type.element));
  if (type_count(type) > 16) return NULL;
  Text list = {.arena = writer->arena};
  for (int64_t i = 0; i < type_count(type); i++)
    text_print(&list, "%s%s", i ? ", " : "", literal_pick(writer, type.element));
  return FORMAT("reshape(%s([%s]), %s)", name, text_string(&list), extents_text(writer, type));
}

static const char *parameter_form(Writer *writer, Type type) {
  if (type.rank) return NULL;
  Name *parameter = name_new(writer, NAME_VALUE, "p", type);
  parameter_declare(writer, FORMAT("%s: %s", parameter->name, type.element->name),
                    (Input){.data = pick_percent(writer, 50) ? DATA_NEARBY : DATA_ANY});
  ARRAY_PUSH(writer->arena, &writer->globals, parameter);
  return parameter->name;
}

// A name of any element, so that what earlier statements made is used.
static const char *name_form(Writer *writer, Type type) {
  Names names = names_visible(writer);
  Names candidates = {0};
  for (int i = 0; i < names.count; i++) {
    const Name *name = names.items[i];
    bool is_input = name->kind == NAME_REGION && !name->is_writable;
    if (!is_input && (!name->root || name->root != writer->hidden) && name->text && name->is_readable &&
        name->type.rank >= type.rank)
      ARRAY_PUSH(writer->arena, &candidates, names.items[i]);
  }
  const Name *name = name_pick(writer, candidates);
  if (!name) return NULL;
  const Element *element = name->type.element;
  return converted(writer, type.element, element,
                   place_echo(writer, place_in(writer, name, type, USE_READ), type_of(element, type)));
}

static const char *iota_form(Writer *writer, Type type) {
  if (!type.rank) return NULL;
  const char *line = FORMAT("iota(%d)", (int)type_count(type));
  return converted(writer, type.element, &element_i32,
                   type.rank == 1 ? line : FORMAT("reshape(%s, %s)", line, extents_text(writer, type)));
}

static const char *padded_form(Writer *writer, Type type) {
  if (!type.rank) return NULL;
  const char *region = region_pick(writer, type, USE_READ).text;
  const char *pad = pick_percent(writer, 75)
                        ? FORMAT(", pad = %s", expression_write(writer, type_scalar(type.element)))
                        : "";
  const char *spread =
      pick_percent(writer, 35) ? FORMAT(", distribution = %s", distribution_pick(writer, type)) : "";
  return FORMAT("load_tile(%s%s%s)", region, pad, spread);
}

static const char *conversion_form(Writer *writer, Type type) {
  const Element *from = element_pick(writer);
  return converted(writer, type.element, from, expression_write(writer, type_of(from, type)));
}

typedef struct Pair {
  const char *left, *right;
} Pair;

// Two operands that broadcast to the shape together. The second may be a bare literal.
static Pair pair_write(Writer *writer, Type shape, const Element *left_element,
                       const Element *right_element) {
  Type left = type_of(left_element, shape);
  Type right = shape_pick_broadcast(writer, type_of(right_element, shape));
  for (int back = 1; back <= right.rank; back++)
    if (right.extents[right.rank - back] > 1 && pick_percent(writer, 15)) left.extents[left.rank - back] = 1;
  if (pick_percent(writer, 30)) {
    Type full = left;
    left = type_of(left_element, right);
    right = type_of(right_element, full);
  }
  Pair pair = {.left = expression_write(writer, left)};
  bool is_literal = !right.rank && left.rank && left_element == right_element && pick_percent(writer, 40);
  pair.right = is_literal ? literal_pick(writer, right_element) : expression_write(writer, right);
  return pair;
}

static const Element *partner_pick(Writer *writer, const Element *element) {
  const Element *other = pick_percent(writer, 20) ? number_pick(writer) : element;
  return element_promote(element, other) ? other : element;
}

static const char *arithmetic_form(Writer *writer, Type type) {
  static const char operators[] = "+-*+*/%";
  if (type.element == &element_bool) return NULL;
  const Element *partner = partner_pick(writer, type.element);
  const Element *done_in = element_promote(type.element, partner);
  bool is_float = element_is_float(done_in);
  char symbol = operators[pick_below(writer, is_float ? 6 : 7)];
  Pair pair = pair_write(writer, type, type.element, partner);
  // Adding zero hides the sign of a zero, which is not always specified.
  const char *right =
      element_is_float(partner) && symbol == '/' ? FORMAT("(%s + 0)", pair.right) : pair.right;
  const char *guard = is_float && symbol == '*' ? "rounded" : "";
  return converted(writer, type.element, done_in, FORMAT("%s(%s %c %s)", guard, pair.left, symbol, right));
}

static const char *bitwise_form(Writer *writer, Type type) {
  static const char *const on_bools[] = {"&&", "||", "&", "|", "^", "==", "!="};
  static const char *const on_integers[] = {"&", "|", "^", ">>", "<<"};
  if (element_is_float(type.element)) return NULL;
  const char *symbol = type.element == &element_bool ? PICK(on_bools) : PICK(on_integers);
  Pair pair = pair_write(writer, type, type.element, type.element);
  const Element *done_in = symbol[0] == '<' ? element_promote(type.element, type.element) : type.element;
  return converted(writer, type.element, done_in, FORMAT("(%s %s %s)", pair.left, symbol, pair.right));
}

static const char *comparison_form(Writer *writer, Type type) {
  static const char *const operators[] = {"<", "<=", "==", "!=", ">", ">="};
  if (type.element != &element_bool) return NULL;
  const Element *element = number_pick(writer);
  Pair pair = pair_write(writer, type, element, partner_pick(writer, element));
  return FORMAT("(%s %s %s)", pair.left, PICK(operators), pair.right);
}

static const char *unary_form(Writer *writer, Type type) {
  static const char *const on_integers[] = {"-", "abs", "~"};
  static const char *const on_floats[] = {"-", "abs", "floor", "ceil", "round", "sqrt"};
  if (type.element == &element_bool) return FORMAT("(!%s)", expression_write(writer, type));
  const char *function = element_is_float(type.element) ? PICK(on_floats) : PICK(on_integers);
  return FORMAT("%s(%s(%s))", type.element->name, function, expression_write(writer, type));
}

static const char *builtin_form(Writer *writer, Type type) {
  if (type.element == &element_bool) return NULL;
  int kind = pick_below(writer, 4);
  Pair pair = pair_write(writer, type, type.element, type.element);
  if (kind < 2) return FORMAT("%s(%s, %s)", kind ? "max" : "min", pair.left, pair.right);
  if (kind == 2 && element_is_integer(type.element))
    return FORMAT("%s(ceil_div(%s, %s))", type.element->name, pair.left, pair.right);
  const char *third = expression_write(writer, shape_pick_broadcast(writer, type));
  return FORMAT("%s(%s(%s, %s, %s))", type.element->name, kind == 2 ? "fma" : "clamp", pair.left, pair.right,
                third);
}

static const char *select_form(Writer *writer, Type type) {
  const char *condition =
      expression_write(writer, shape_pick_broadcast(writer, type_of(&element_bool, type)));
  Pair pair = pair_write(writer, type, type.element, type.element);
  return FORMAT("select(%s, %s, %s)", condition, pair.left, pair.right);
}

// At 1 to 8, none of these comes within its error of a tie.
static const char *math_form(Writer *writer, Type type) {
  static const char *const functions[] = {"exp", "exp2", "log", "log2", "rsqrt", "tanh", "erf", "sin", "cos"};
  if (!element_is_float(type.element) || element_bytes(type.element) < 4) return NULL;
  const char *function = PICK(functions);
  return FORMAT("round(%s(%s((%s & 7) + 1)) * 16)", function, type.element->name,
                expression_write(writer, type_of(&element_i32, type)));
}

static const char *multiply_add_form(Writer *writer, Type type) {
  if (!element_is_float(type.element)) return NULL;
  const char *a = small_write(writer, type);
  const char *b = small_write(writer, shape_pick_broadcast(writer, type));
  const char *c = expression_write(writer, shape_pick_broadcast(writer, type));
  const char *sum =
      pick_percent(writer, 40) ? FORMAT("(%s - %s * %s)", c, a, b) : FORMAT("(%s * %s + %s)", a, b, c);
  return converted(writer, type.element, element_promote(type.element, type.element), sum);
}

static const char *reshape_form(Writer *writer, Type type) {
  if (!type.rank) return NULL;
  return FORMAT("reshape(%s, %s)", expression_write(writer, shape_pick_reshaped(writer, type)),
                extents_text(writer, type));
}

static const char *transpose_form(Writer *writer, Type type) {
  if (type.rank < 2) return NULL;
  Type from = type;
  from.extents[type.rank - 1] = type.extents[type.rank - 2];
  from.extents[type.rank - 2] = type.extents[type.rank - 1];
  return FORMAT("transpose(%s)", expression_write(writer, from));
}

// The bits of a computed float are not all specified, so floats come straight from an input.
static const char *bitcast_form(Writer *writer, Type type) {
  Type from = type_of(number_pick(writer), type);
  int64_t bits = type.element->bits * (type.rank ? type.extents[type.rank - 1] : 1);
  bool fits = type.rank ? bits % from.element->bits == 0 : bits == from.element->bits;
  if (type.element == &element_bool || !fits) return NULL;
  if (type.rank) from.extents[type.rank - 1] = bits / from.element->bits;
  const char *operand =
      element_is_float(from.element)
          ? place_in(writer, buffer_new(writer, from, USE_READ, DATA_ANY), from, USE_READ).text
          : expression_write(writer, from);
  return FORMAT("bitcast(%s, %s)", type.element->name, operand);
}

// A reduction to a scalar, or along an axis of extent 1, which a reshape adds if there is none.
static const char *reduction_form(Writer *writer, Type type) {
  static const char *const functions[] = {"reduce_sum", "reduce_max", "reduce_min", "argmax"};
  if (type.element == &element_bool || type.rank > 4) return NULL;
  int kind = pick_below(writer, COUNT_OF(functions));
  const Element *element = kind == 3 ? number_pick(writer) : type.element;
  Type from = type.rank ? type_of(element, type) : shape_pick(writer, element);
  int axis = pick_below(writer, type.rank + 1);
  bool adds_axis = type.rank && (axis == type.rank || type.extents[axis] != 1);
  if (adds_axis)
    for (int i = from.rank++; i > axis; i--) from.extents[i] = from.extents[i - 1];
  if (type.rank) from.extents[axis] = extent_pick(writer, 2 * count_limit(writer) / type_count(type));
  if (!from.rank) return NULL;
  const char *operand = kind ? expression_write(writer, from) : summand_write(writer, from);
  const char *text =
      FORMAT("%s(%s%s)", functions[kind], operand, type.rank ? FORMAT(", axis = %d", axis) : "");
  if (adds_axis) text = FORMAT("reshape(%s, %s)", text, extents_text(writer, type));
  return converted(writer, type.element,
                   kind == 3 ? &element_i32
                   : kind    ? element
                             : element_promote(element, element),
                   text);
}

static const char *scan_form(Writer *writer, Type type) {
  if (type.element == &element_bool || !type.rank) return NULL;
  const char *operand = summand_write(writer, type);
  return converted(writer, type.element, element_promote(type.element, type.element),
                   FORMAT("cumsum(%s, axis = %d)", operand, pick_below(writer, type.rank)));
}

static const char *subscript_form(Writer *writer, Type type) {
  Type base = pick_percent(writer, 50) ? shape_pick(writer, type.element) : type;
  if (!base.rank) return NULL;
  const char *tile = expression_write(writer, base);
  return FORMAT("%s%s", tile, subscripts_write(writer, base, type, USE_READ));
}

static const char *call_form(Writer *writer, Type type) {
  return function_make(writer, FORMAT("  return %s;\n", expression_write(writer, type)), false);
}

typedef struct Form {
  const char *(*write)(Writer *writer, Type type);
  int weight;
} Form;

static const Form forms[] = {
    {load_form, 14},     {name_form, 22},       {constant_form, 4},     {parameter_form, 5},
    {iota_form, 3},      {padded_form, 5},      {conversion_form, 9},   {arithmetic_form, 20},
    {bitwise_form, 8},   {comparison_form, 40}, {unary_form, 5},        {builtin_form, 6},
    {select_form, 6},    {math_form, 2},        {multiply_add_form, 3}, {reshape_form, 5},
    {transpose_form, 9}, {bitcast_form, 5},     {reduction_form, 9},    {scan_form, 3},
    {subscript_form, 5}, {call_form, 2}};
enum { LEAF_COUNT = 5, DEEPEST = 3 };

// A form that does not apply is followed by another try.
const char *expression_write(Writer *writer, Type type) {
  int weights[COUNT_OF(forms)];
  for (int i = 0; i < COUNT_OF(forms); i++)
    weights[i] = forms[i].weight * (i < LEAF_COUNT ? 1 + 2 * writer->expression_depth : 2);
  int count = writer->expression_depth < DEEPEST ? COUNT_OF(forms) : LEAF_COUNT;
  Cursor outer = chooser_enter(&writer->chooser, GROUP_EXPRESSION);
  writer->expression_depth++;
  const char *text = NULL;
  while (!text) text = forms[choose_weighted(&writer->chooser, weights, count)].write(writer, type);
  writer->expression_depth--;
  writer->chooser.at = outer;
  return text;
}

const char *small_write(Writer *writer, Type type) {
  Cursor outer = chooser_enter(&writer->chooser, GROUP_OTHER);
  const char *name = type.element->name;
  const char *text = NULL;
  switch (choose_weighted(&writer->chooser, (int[]){45, 30, 15, 10}, 4)) {
  case 0: text = small_region_write(writer, type); break;
  case 1:
    text = FORMAT("%s((%s & 7) - 3)", name, expression_write(writer, type_of(&element_i32, type)));
    break;
  case 2: {
    const char *left = small_region_write(writer, type);
    const char *right = small_region_write(writer, shape_pick_broadcast(writer, type));
    text = FORMAT("%s(%s %c %s)", name, left, pick_percent(writer, 50) ? '*' : '+', right);
    break;
  }
  default:
    text = small_region_write(writer, type);
    text = type.rank ? FORMAT("load_tile(%s, pad = 1)", text) : text;
  }
  writer->chooser.at = outer;
  return text;
}

const char *summand_write(Writer *writer, Type type) {
  return element_is_float(type.element) ? small_write(writer, type) : expression_write(writer, type);
}
