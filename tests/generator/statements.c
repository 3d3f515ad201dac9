// Statements. A form is false, and has written nothing, if it cannot stand where it is asked for.
#include "generator/writer.h"

// Mostly of the type of something that can be written, so that storage is used more than once.
static Type stored_type_pick(Writer *writer) {
  Names names = names_visible(writer);
  Names candidates = {0};
  for (int i = 0; i < names.count; i++)
    if (name_may_be_written(writer, names.items[i])) ARRAY_PUSH(writer->arena, &candidates, names.items[i]);
  Type type = shape_pick(writer, element_pick(writer));
  const Name *like = pick_percent(writer, 60) ? name_pick(writer, candidates) : NULL;
  if (!like) return type;
  return like->kind == NAME_VAR && pick_percent(writer, 50) ? like->type : type_of(like->type.element, type);
}

static const char *stored_value_write(Writer *writer, Type type, DataKind data) {
  type = shape_pick_broadcast(writer, type);
  if (data == DATA_SMALL) return summand_write(writer, type);
  if (pick_percent(writer, 15)) type.element = element_pick_within(writer, type.element);
  return expression_write(writer, type);
}

static bool store_write(Writer *writer) {
  Type type = stored_type_pick(writer);
  Place place = place_pick(writer, type, USE_WRITE);
  const char *value = stored_value_write(writer, type, place.base->data);
  if (type.rank && place.base->kind == NAME_REGION && pick_percent(writer, 15))
    line_write(writer, "store_tile(%s, %s);", place.text, value);
  else
    line_write(writer, "%s = %s;", place.text, value);
  return true;
}

static bool update_write(Writer *writer) {
  static const char *const operators[] = {"+=", "-=", "*=", "/="};
  Type type = stored_type_pick(writer);
  if (element_promote(type.element, type.element) != type.element) return false;
  Place place = place_pick(writer, type, USE_UPDATE);
  const char *update =
      operators[pick_below(writer, place.base->data == DATA_SMALL ? 2 : COUNT_OF(operators))];
  const char *value = stored_value_write(writer, type, place.base->data);
  if (update[0] == '/') value = FORMAT("%s(%s) + 0", type.element->name, value); // hides a zero's sign
  line_write(writer, "%s %s %s;", place.text, update, value);
  return true;
}

// The right side reads what the left side writes, at other positions.
static bool move_write(Writer *writer) {
  Type type = stored_type_pick(writer);
  Place to = place_pick(writer, type, USE_UPDATE);
  Type from = type;
  bool is_transposed = type.rank == 2 && pick_percent(writer, 25);
  if (is_transposed)
    from = type_shaped(TYPE_VALUE, type.element, 2, (int64_t[]){type.extents[1], type.extents[0]});
  const char *value = place_echo(writer, place_in(writer, to.base, from, USE_READ), from);
  line_write(writer, "%s = %s(%s);", to.text, is_transposed ? "transpose" : "", value);
  return true;
}

static bool let_write(Writer *writer) {
  Type type = shape_pick(writer, element_pick(writer));
  const char *value = expression_write(writer, type);
  // The conversion makes a value of what may be a region.
  line_write(writer, "let %s = %s(%s);", local_new(writer, NAME_VALUE, "t", type)->name, type.element->name,
             value);
  return true;
}

static bool view_write(Writer *writer) {
  Type type = stored_type_pick(writer);
  if (!type.rank) return false;
  Use use = pick_percent(writer, 60) ? USE_UPDATE : USE_READ;
  Place place = region_pick(writer, type, use);
  Name *view = local_new(writer, NAME_REGION, "r", type_with_kind(type, TYPE_REGION));
  view->root = place.base->root;
  view->data = place.base->data;
  view->is_writable = use == USE_UPDATE;
  line_write(writer, "let %s = %s;", view->name, place.text);
  return true;
}

Name *var_declare(Writer *writer, Type type, DataKind data) {
  const char *value = type.element == &element_bool ? "false" : "0";
  if (pick_percent(writer, 65)) value = stored_value_write(writer, type, data);
  Name *var = local_new(writer, NAME_VAR, "v", type);
  var->data = data;
  line_write(writer, "var %s: %s = %s;", var->name, type_name(writer->arena, type), value);
  return var;
}

static bool var_write(Writer *writer) {
  var_declare(writer, shape_pick(writer, element_pick(writer)), DATA_ANY);
  return true;
}

static bool atomic_write(Writer *writer) {
  Type type = shape_pick(writer, number_pick(writer));
  Place place = region_pick(writer, type, USE_ATOMIC);
  // Sums of 16-bit floats soon round, so their terms are all alike, and the order cannot matter.
  bool is_short = element_is_float(type.element) && element_bytes(type.element) < 4;
  const char *value = is_short ? "1" : summand_write(writer, shape_pick_broadcast(writer, type));
  // Positions that the statement itself changes must be read first.
  if (type.rank && place.base->text && element_is_integer(type.element) && pick_percent(writer, 25))
    place.text =
        FORMAT("%s[%s]", region_pick(writer, type_vector(type.element, 9), USE_ATOMIC).text, place.text);
  line_write(writer, "atomic_add(%s, %s);", place.text, value);
  return true;
}

static const char *condition_write(Writer *writer) {
  return expression_write(writer, type_scalar(&element_bool));
}

static bool require_write(Writer *writer) {
  line_write(writer, "require %s || M %% 4 != 3;", condition_write(writer));
  writer->sample.may_fail_in_parallel |= writer->range_count > 0;
  return true;
}

static bool break_write(Writer *writer) {
  if (writer->may_break) line_write(writer, "if %s { break; }", condition_write(writer));
  return writer->may_break;
}

void block_open(Writer *writer, const char *head) {
  line_write(writer, "%s {", head);
  writer->indent++;
  writer->block_depth++;
}

// What is never stored is never tested. A value stored here has outlived the statements after it.
static void locals_store(Writer *writer, int first) {
  static const int percents[] = {[NAME_VALUE] = 70, [NAME_VAR] = 90, [NAME_ECHO] = 30};
  for (int i = first, count = writer->locals.count; i < count; i++) {
    const Name *name = writer->locals.items[i];
    Cursor outer = chooser_enter(&writer->chooser, GROUP_OTHER);
    if (percents[name->kind] && pick_percent(writer, percents[name->kind])) {
      const Name *output = buffer_new(writer, name->type, USE_WRITE, DATA_ANY);
      line_write(writer, "%s = %s;", place_in(writer, output, name->type, USE_WRITE).text, name->text);
    }
    writer->chooser.at = outer;
  }
}

void block_close(Writer *writer, int local_count) {
  locals_store(writer, local_count);
  writer->locals.count = local_count;
  writer->block_depth--;
  writer->indent--;
  line_write(writer, "}");
}

enum { DEEPEST_BLOCK = 3, DEEPEST_LOOP = 2 };

static bool if_write(Writer *writer) {
  if (writer->block_depth >= DEEPEST_BLOCK) return false;
  int local_count = writer->locals.count;
  block_open(writer, FORMAT("if %s", condition_write(writer)));
  statements_write(writer, 2);
  block_close(writer, local_count);
  if (!pick_percent(writer, 40)) return true;
  block_open(writer, "else");
  statements_write(writer, 2);
  block_close(writer, local_count);
  return true;
}

// A range of at most about ten iterations, and how it is written.
static const char *range_pick(Writer *writer, Range *range) {
  static const int steps[] = {4, 5, 8, 16, 17, 32};
  static const char *const starts[] = {"0", "0", "0", "1", "-2", "K % 3"};
  const char *start = PICK(starts);
  const char *size = size_pick(writer);
  switch (choose_weighted(&writer->chooser, (int[]){25, 45, 20, 7, 3}, 5)) {
  case 0: *range = (Range){.end = FORMAT("%d", 1 + pick_below(writer, 4)), .step = 1}; break;
  case 1: *range = (Range){.end = size, .step = PICK(steps)}; break;
  case 2: *range = (Range){.end = FORMAT("%s %% 6", size), .step = 1}; break;
  case 3: *range = (Range){.end = "5"}; return FORMAT("%s..5 step %s %% 4 - 1", start, size);
  default:
    *range = (Range){.end = "1"};
    return FORMAT("%s..9223372036854775807 step 4611686018427387904", start);
  }
  return FORMAT("%s..%s%s", start, range->end, range->step > 1 ? FORMAT(" step %d", range->step) : "");
}

static const char *counter_declare(Writer *writer, Range *range) {
  const char *bounds = range_pick(writer, range);
  range->counter = local_new(writer, NAME_COUNTER, "n", type_scalar(&element_i64))->name;
  return FORMAT("%s in %s", range->counter, bounds);
}

bool loop_write(Writer *writer, const char *statement) {
  if (writer->block_depth >= DEEPEST_BLOCK || writer->loop_depth >= DEEPEST_LOOP) return false;
  int local_count = writer->locals.count;
  bool might_break = writer->may_break;
  block_open(writer, FORMAT("for %s", counter_declare(writer, &(Range){0})));
  writer->may_break = true;
  writer->loop_depth++;
  if (statement && pick_percent(writer, 25)) break_write(writer);
  if (!statement || pick_percent(writer, 25)) statements_write(writer, statement ? 1 : 3);
  if (statement) line_write(writer, "%s", statement);
  if (statement && pick_percent(writer, 25)) statements_write(writer, 1);
  block_close(writer, local_count);
  writer->loop_depth--;
  writer->may_break = might_break;
  return true;
}

static bool for_write(Writer *writer) {
  return loop_write(writer, NULL);
}

// A place is read before a loop, and then read and written in it.
static bool recurrence_write(Writer *writer) {
  Type type = shape_pick(writer, number_pick(writer));
  if (pick_percent(writer, 50)) var_declare(writer, type, DATA_ANY);
  Place place = place_pick(writer, type, USE_UPDATE);
  if (place.base->data == DATA_SMALL) return true;
  const char *element = type.element->name;
  const char *before = local_new(writer, NAME_VALUE, "t", type)->name;
  line_write(writer, "let %s = %s(%s);", before, element, place.text);
  const char *term = pick_percent(writer, 50) ? before : expression_write(writer, type);
  loop_write(writer, FORMAT("%s = %s(%s - %s);", place.text, element, term, place.text));
  return true;
}

void parallel_open(Writer *writer, const Range *ranges, int count, const char *head) {
  block_open(writer, head);
  for (int i = 0; i < count; i++) writer->ranges[i] = ranges[i];
  writer->range_count = count;
  writer->loop_depth += count;
}

// The buffers that were shared out are whole again.
void parallel_close(Writer *writer, int local_count) {
  block_close(writer, local_count);
  writer->loop_depth -= writer->range_count;
  writer->range_count = 0;
  for (int i = 0; i < writer->globals.count; i++) {
    Name *name = writer->globals.items[i];
    if (name->is_own && name->root) name->type = name->whole;
    name->text = name->name;
    name->is_own = false;
  }
}

static bool parallel_write(Writer *writer) {
  if (writer->range_count || writer->block_depth >= DEEPEST_BLOCK || writer->loop_depth >= DEEPEST_LOOP)
    return false;
  int local_count = writer->locals.count;
  bool might_break = writer->may_break;
  Range ranges[2];
  int count = 1 + (writer->loop_depth == 0 && pick_percent(writer, 35));
  const char *head = FORMAT("parallel %s", counter_declare(writer, &ranges[0]));
  if (count == 2) head = FORMAT("%s, %s", head, counter_declare(writer, &ranges[1]));
  parallel_open(writer, ranges, count, head);
  writer->may_break = false;
  statements_write(writer, 3);
  parallel_close(writer, local_count);
  writer->may_break = might_break;
  return true;
}

static bool call_write(Writer *writer) {
  if (writer->block_depth >= DEEPEST_BLOCK) return false;
  Writer caller = *writer;
  Text body = {.arena = writer->arena};
  writer->body = &body;
  writer->indent = 1;
  writer->may_break = false;
  writer->block_depth++;
  statements_write(writer, 2);
  locals_store(writer, caller.locals.count);
  writer->locals.count = caller.locals.count;
  writer->block_depth--;
  writer->may_break = caller.may_break;
  writer->indent = caller.indent;
  writer->body = caller.body;
  line_write(writer, "%s;", function_make(writer, text_string(&body), true));
  return true;
}

// An input and an output that are the same memory. The tile that was read stays in use after the store.
static bool in_place_write(Writer *writer) {
  if (writer->block_depth) return false;
  int local_count = writer->locals.count;
  Type type = shape_pick(writer, number_pick(writer));
  if (!type.rank) return false;
  const char *size = size_pick(writer);
  Range range = {local_new(writer, NAME_COUNTER, "n", type_scalar(&element_i64))->name, size,
                 (int)type.extents[0]};
  const char *extents = size;
  const char *window = FORMAT("%s:+%d", range.counter, range.step);
  for (int axis = 1; axis < type.rank; axis++) {
    extents = FORMAT("%s, %d", extents, (int)type.extents[axis]);
    window = FORMAT("%s, :", window);
  }
  const char *input = input_new(writer, type.element, DATA_ANY, extents)->name;
  parameter_declare(writer, FORMAT("out also%s: %s[%s]", input, type.element->name, extents),
                    (Input){.is_in_place = true});
  const char *loop = pick_percent(writer, 50) ? "parallel" : "for";
  parallel_open(writer, &range, 1, FORMAT("%s %s in 0..%s step %d", loop, range.counter, size, range.step));
  const char *old = FORMAT("%s[%s]", input, window);
  if (pick_percent(writer, 70)) {
    const char *tile = local_new(writer, NAME_VALUE, "t", type)->name;
    line_write(writer, "let %s = load_tile(%s);", tile, old);
    old = tile;
  }
  line_write(writer, "also%s[%s] = %s(%s + %s);", input, window, type.element->name, old,
             expression_write(writer, type));
  parallel_close(writer, local_count);
  return true;
}

static bool nothing_write(Writer *writer) {
  return writer != NULL;
}

typedef struct Form {
  bool (*write)(Writer *writer);
  int weight;
} Form;

static const Form forms[] = {{nothing_write, 0},
                             {store_write, 26},
                             {let_write, 10},
                             {var_write, 12},
                             {update_write, 14},
                             {move_write, 6},
                             {view_write, 4},
                             {atomic_write, 4},
                             {require_write, 1},
                             {break_write, 5},
                             {if_write, 5},
                             {for_write, 9},
                             {recurrence_write, 5},
                             {parallel_write, 7},
                             {call_write, 3},
                             {gemm_write, 8},
                             {tiled_product_write, 5},
                             {product_nest_write, 3},
                             {in_place_write, 2},
                             {sparse_gemm_write, 3},
                             {tiled_sparse_product_write, 2}};

void statements_write(Writer *writer, int most) {
  int weights[COUNT_OF(forms)];
  for (int i = 0; i < COUNT_OF(forms); i++) weights[i] = forms[i].weight;
  for (int count = 1 + pick_below(writer, most); count > 0; count--) {
    Cursor outer = chooser_enter(&writer->chooser, GROUP_STATEMENT);
    while (!forms[choose_weighted(&writer->chooser, weights, COUNT_OF(forms))].write(writer)) continue;
    writer->chooser.at = outer;
  }
}
