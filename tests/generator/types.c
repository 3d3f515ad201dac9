// Random elements, shapes and distributions.
#include "generator/writer.h"

// Integers, then floats, then bool. The common ones come twice.
static const Element *const elements[] = {&element_i32, &element_i64,  &element_u8,  &element_i8,
                                          &element_i32, &element_i16,  &element_u16, &element_u32,
                                          &element_u64, &element_f32,  &element_f64, &element_f32,
                                          &element_f16, &element_bf16, &element_bool};
enum { INTEGER_COUNT = 9 };

const Element *element_pick(Writer *writer) {
  return PICK(elements);
}

const Element *number_pick(Writer *writer) {
  return elements[pick_below(writer, COUNT_OF(elements) - 1)];
}

const Element *integer_pick(Writer *writer) {
  return elements[pick_below(writer, INTEGER_COUNT)];
}

const Element *element_pick_within(Writer *writer, const Element *wide) {
  const Element *fitting[COUNT_OF(elements) + 1] = {wide};
  int count = 1;
  for (int i = 0; i < COUNT_OF(elements); i++)
    if (element_holds(wide, elements[i])) fitting[count++] = elements[i];
  return fitting[pick_below(writer, count)];
}

const Element *element_promote(const Element *a, const Element *b) {
  static const Element *const order[] = {&element_i32, &element_u32, &element_i64,
                                         &element_u64, &element_f32, &element_f64};
  for (int i = 0; i < COUNT_OF(order); i++)
    if (element_holds(order[i], a) && element_holds(order[i], b))
      return order[i] != &element_f64 || a == order[i] || b == order[i] ? order[i] : NULL;
  return NULL;
}

int extent_pick(Writer *writer, int64_t limit) {
  static const int extents[] = {1,  2,  2,  3,  3,  4,  4,  5,  6,  7,  8,  8,   9,   12,
                                15, 16, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 130, 300};
  int count = 1;
  while (count < COUNT_OF(extents) && extents[count] <= limit) count++;
  return extents[pick_below(writer, count)];
}

// Tiles are smaller in loops, so that the interpreter is quick.
int64_t count_limit(const Writer *writer) {
  return writer->loop_depth == 0 ? 2400 : writer->loop_depth == 1 ? 600 : 150;
}

// Often the shape of a tile in scope, so that tiles meet.
Type shape_pick(Writer *writer, const Element *element) {
  Cursor outer = chooser_enter(&writer->chooser, GROUP_OTHER);
  Names tiles = {0};
  for (int i = 0; i < writer->locals.count; i++)
    if (type_is_tile(writer->locals.items[i]->type))
      ARRAY_PUSH(writer->arena, &tiles, writer->locals.items[i]);
  Type type = type_scalar(element);
  type.rank = choose_weighted(&writer->chooser, (int[]){10, 32, 45, 10, 3}, 5);
  int first = pick_below(writer, MAX_RANK);
  int64_t room = count_limit(writer);
  for (int i = 0; i < type.rank; i++)
    room /= type.extents[(first + i) % type.rank] = extent_pick(writer, room);
  const Name *like = pick_percent(writer, 60) ? name_pick(writer, tiles) : NULL;
  writer->chooser.at = outer;
  return like ? type_of(element, like->type) : type;
}

Type shape_pick_broadcast(Writer *writer, Type type) {
  if (!type.rank || !pick_percent(writer, 40)) return type;
  int dropped = pick_percent(writer, 50) ? 1 + pick_below(writer, type.rank) : 0;
  Type result = type_shaped(TYPE_VALUE, type.element, type.rank - dropped, type.extents + dropped);
  for (int axis = 0; axis < result.rank; axis++)
    if (pick_percent(writer, 40)) result.extents[axis] = 1;
  return result;
}

static int64_t divisor_pick(Writer *writer, int64_t number) {
  ARRAY(int64_t) divisors = {0};
  ARRAY_PUSH(writer->arena, &divisors, 1);
  for (int64_t divisor = 2; divisor <= number; divisor++)
    if (number % divisor == 0) ARRAY_PUSH(writer->arena, &divisors, divisor);
  return divisors.items[pick_below(writer, divisors.count)];
}

Type shape_pick_reshaped(Writer *writer, Type type) {
  Type result = type_scalar(type.element);
  result.rank = 1 + pick_below(writer, 3);
  result.extents[0] = type_count(type);
  for (int axis = 1; axis < result.rank; axis++)
    result.extents[0] /= result.extents[axis] = divisor_pick(writer, result.extents[0]);
  return result;
}

const char *extents_text(Writer *writer, Type type) {
  Text text = {.arena = writer->arena};
  for (int axis = 0; axis < type.rank; axis++)
    text_print(&text, "%s%d", axis ? ", " : "", (int)type.extents[axis]);
  return text_string(&text);
}

const char *size_pick(Writer *writer) {
  return writer->globals.items[pick_below(writer, SIZE_COUNT)]->name;
}

const char *distribution_pick(Writer *writer, Type type) {
  static const char *const holders[] = {"reg", "lane", "warp"};
  Text text = {.arena = writer->arena};
  for (int axis = 0; axis < type.rank; axis++) {
    text_print(&text, "%s", axis ? ", [" : "[[");
    int64_t rest = type.extents[axis];
    for (int splits = pick_below(writer, 3); splits > 0; splits--) {
      int64_t factor = divisor_pick(writer, rest);
      text_print(&text, "%s(%d), ", PICK(holders), (int)factor);
      rest /= factor;
    }
    text_print(&text, "%s(%d)]", PICK(holders), (int)rest);
  }
  return FORMAT("%s]", text_string(&text));
}
