// Buffers, and subscripts that cut a wanted shape out of any buffer or tile. Extents and positions are
// chosen apart, so windows hang over every edge.
#include "generator/writer.h"

static bool use_may_repeat(Use use) {
  return use == USE_READ || use == USE_ATOMIC;
}

// The axes of a buffer that is being declared.
typedef struct Axes {
  Type type;
  const char *extents[MAX_RANK];
  int dynamic_count;
} Axes;

static void axis_add(Axes *axes, const char *text, int64_t extent) {
  axes->extents[axes->type.rank] = text;
  axes->type.extents[axes->type.rank++] = extent;
  axes->dynamic_count += extent == EXTENT_DYNAMIC;
}

static void axis_pick(Writer *writer, Axes *axes, int64_t window) {
  static const int margins[] = {0, 0, 1, 3, -1, 9};
  int margin = PICK(margins);
  if (axes->dynamic_count < 2 && pick_percent(writer, window > 2 ? 55 : 15)) {
    const char *size = size_pick(writer);
    axis_add(axes,
             window > 32  ? FORMAT("%s * 3", size)
             : margin > 0 ? FORMAT("%s + %d", size, margin)
                          : size,
             EXTENT_DYNAMIC);
  } else {
    int64_t extent = window + margin > 0 && margin <= 2 * window ? window + margin : window;
    axis_add(axes, FORMAT("%d", (int)extent), extent);
  }
}

// Rows with gaps, columns first, spaced elements, or for an input one that repeats.
static const char *strides_pick(Writer *writer, const Axes *axes, bool may_repeat) {
  if (!pick_percent(writer, 15)) return "";
  int rank = axes->type.rank;
  bool is_reversed = pick_percent(writer, 50);
  const char *stride = pick_percent(writer, 25) ? FORMAT("%s %% 3 + 1", size_pick(writer)) : "1";
  const char *strides[MAX_RANK] = {0};
  for (int i = 0; i < rank; i++) {
    int axis = is_reversed ? i : rank - 1 - i;
    strides[axis] = may_repeat && pick_percent(writer, 15) ? "0" : stride;
    stride = FORMAT("(%s) * (%s)%s", stride, axes->extents[axis], pick_percent(writer, 40) ? " + 3" : "");
  }
  Text text = {.arena = writer->arena};
  for (int axis = 0; axis < rank; axis++) text_print(&text, "%s%s", axis ? ", " : " stride(", strides[axis]);
  return FORMAT("%s)", text_string(&text));
}

// Gives the buffer one leading axis for each range of the `parallel`, and returns the iteration's
// subscripts for them. An axis that is cut into windows serves as one of the wanted ones.
static const char *own_axes_add(Writer *writer, Axes *axes, Type wanted, Type *part) {
  Text text = {.arena = writer->arena};
  for (int i = 0; i < writer->range_count; i++) {
    Range range = writer->ranges[i];
    axis_add(axes, range.end, EXTENT_DYNAMIC);
    text_print(&text, "%s%s", i ? ", " : "", range.counter);
    if (range.step < 2 || part->rank == wanted.rank) continue;
    text_print(&text, ":+%d", range.step);
    part->extents[part->rank++] = range.step;
  }
  return text_string(&text);
}

static void buffer_declare(Writer *writer, const Name *buffer, const Axes *axes, bool is_scratch) {
  Text type = {.arena = writer->arena};
  text_print(&type, "%s: %s", buffer->name, axes->type.element->name);
  for (int axis = 0; axis < axes->type.rank; axis++)
    text_print(&type, "%s%s", axis ? ", " : "[", axes->extents[axis]);
  if (is_scratch) {
    text_print(&writer->scratch, "  scratch %s];\n", type.bytes);
    return;
  }
  const char *access = !buffer->is_writable  ? (pick_percent(writer, 35) ? "packed " : "")
                       : buffer->is_readable ? "inout "
                                             : "out ";
  parameter_declare(writer,
                    FORMAT("%s%s]%s", access, type.bytes, strides_pick(writer, axes, !buffer->is_writable)),
                    (Input){.data = buffer->is_readable ? buffer->data : DATA_NONE});
}

Name *buffer_new(Writer *writer, Type type, Use use, DataKind data) {
  Cursor outer = chooser_enter(&writer->chooser, GROUP_OTHER);
  bool is_writable = use != USE_READ;
  bool is_scratch = is_writable && !writer->range_count && pick_percent(writer, 10);
  Axes axes = {.type = {.kind = TYPE_REGION, .element = type.element}};
  Name *buffer = name_new(writer, NAME_REGION, is_scratch ? "S" : is_writable ? "Y" : "X", axes.type);
  buffer->root = buffer;
  buffer->data = data;
  buffer->is_writable = is_writable;
  buffer->is_readable = use != USE_WRITE || is_scratch || pick_percent(writer, 60);
  if (!type.rank) type = type_vector(type.element, 1 + pick_below(writer, 4));
  const char *own = use_may_repeat(use) ? "" : own_axes_add(writer, &axes, type, &buffer->type);
  bool is_part = own[0];
  while (buffer->type.rank < type.rank) {
    axis_pick(writer, &axes, type.extents[buffer->type.rank]);
    buffer->type.extents[buffer->type.rank++] = axes.type.extents[axes.type.rank - 1];
    own = FORMAT("%s, :", own);
  }
  if (is_part) buffer->text = FORMAT("%s[%s]", buffer->name, own);
  buffer->whole = axes.type;
  buffer_declare(writer, buffer, &axes, is_scratch);
  // What all iterations add to can be used in no other way until they have finished.
  if (use == USE_ATOMIC && writer->range_count) buffer->text = NULL;
  ARRAY_PUSH(writer->arena, &writer->globals, buffer);
  writer->chooser.at = outer;
  return buffer;
}

// An input that only its maker uses.
Name *input_new(Writer *writer, const Element *element, DataKind data, const char *extents) {
  Name *input = name_new(writer, NAME_REGION, "X", (Type){.kind = TYPE_REGION, .element = element});
  input->is_readable = false;
  parameter_declare(writer, FORMAT("%s: %s[%s]", input->name, element->name, extents), (Input){.data = data});
  ARRAY_PUSH(writer->arena, &writer->globals, input);
  return input;
}

static const char *counter_pick(Writer *writer) {
  Names counters = {0};
  for (int i = 0; i < writer->locals.count; i++)
    if (writer->locals.items[i]->kind == NAME_COUNTER)
      ARRAY_PUSH(writer->arena, &counters, writer->locals.items[i]);
  const Name *counter = name_pick(writer, counters);
  return counter ? counter->name : "0";
}

const char *index_write(Writer *writer) {
  static const int offsets[] = {1, -1, 2, -2, 3, -5, 7};
  static const char *const extremes[] = {"4294967296",
                                         "-4294967295",
                                         "9223372036854775807",
                                         "-9223372036854775807 - 1",
                                         "9223372036854775800 + M",
                                         "2147483647"};
  int kind = choose_weighted(&writer->chooser, (int[]){45, 14, 25, 4, 5, 3, 4, 1}, 8);
  int offset = kind ? PICK(offsets) : 0;
  switch (kind) {
  case 1: return FORMAT("%d", offset);
  case 2: return counter_pick(writer);
  case 3: return FORMAT("%s + %d", counter_pick(writer), offset);
  case 4: return FORMAT("%s %% 4 - 1", size_pick(writer));
  case 5: return FORMAT("%s - %d", size_pick(writer), offset + 6);
  case 6: return FORMAT("%s %% 5", expression_write(writer, type_scalar(integer_pick(writer))));
  case 7: return PICK(extremes);
  default: return "0";
  }
}

static const char *step_pick(Writer *writer, Use use) {
  static const char *const steps[] = {"2",
                                      "-1",
                                      "3",
                                      "-2",
                                      "(M % 3 + 1)",
                                      "(1 - N % 2 * 2)",
                                      "9223372036854775807",
                                      "-4611686018427387904",
                                      "0",
                                      "(K % 3 - 1)"};
  enum { MAY_BE_ZERO = 2 };
  return steps[pick_below(writer, COUNT_OF(steps) - (use_may_repeat(use) ? 0 : MAY_BE_ZERO))];
}

static const char *window_write(Writer *writer, int64_t base_extent, int count, Use use) {
  switch (choose_weighted(&writer->chooser, (int[]){20, 55, 10, 15}, 4)) {
  case 0: return base_extent == count ? ":" : FORMAT(":%d", count);
  case 1: return FORMAT("%s:+%d", index_write(writer), count);
  case 2: {
    int low = pick_below(writer, 4) - 1;
    return low + count == base_extent ? FORMAT("%d:", low) : FORMAT("%d:%d", low, low + count);
  }
  default: {
    const char *step = step_pick(writer, use);
    const char *start = index_write(writer);
    return step[0] == '-' && start[0] == '0' ? FORMAT("%d:+%d:%s", count - 1, count, step)
                                             : FORMAT("%s:+%d:%s", start, count, step);
  }
  }
}

static const char *distinct_positions_write(Writer *writer, Type type) {
  int count = (int)type_count(type);
  if (type.rank == 1 && count < 100 && pick_percent(writer, 50)) {
    const char *length = pick_percent(writer, 50) ? size_pick(writer) : FORMAT("%d", count);
    const Name *list = input_new(writer, type.element, DATA_DISTINCT, length);
    return FORMAT("%s[%s:+%d]", list->name, index_write(writer), count);
  }
  const char *line = pick_percent(writer, 50) ? FORMAT("%d - iota(%d)", count - 2, count)
                                              : FORMAT("iota(%d) * 2 - 1", count);
  return FORMAT("reshape(%s, %s)", line, extents_text(writer, type));
}

static const char *positions_write(Writer *writer, Type shape, Use use) {
  Type type = type_of(integer_pick(writer), shape);
  if (!use_may_repeat(use)) return distinct_positions_write(writer, type);
  if (pick_percent(writer, 50)) return FORMAT("%s %% 7", expression_write(writer, type));
  writer->expression_depth++;
  const char *region = place_in(writer, buffer_new(writer, type, USE_READ, DATA_NEARBY), type, USE_READ).text;
  writer->expression_depth--;
  return region;
}

// Each axis of the base gives one of the wanted axes or none, but for one that gathers any number.
const char *subscripts_write(Writer *writer, Type base, Type type, Use use) {
  Cursor outer = chooser_enter(&writer->chooser, GROUP_OTHER);
  int gathered = type.rank > base.rank ? type.rank - base.rank + 1 : 0;
  if (!gathered && type.rank && writer->expression_depth < 4 && pick_percent(writer, 12))
    gathered = 1 + pick_below(writer, type.rank);
  int windows = type.rank - gathered;
  Text text = {.arena = writer->arena};
  for (int axis = 0, own = 0; axis < base.rank; axis++) {
    int givers = windows + (gathered > 0);
    int choice = pick_below(writer, base.rank - axis);
    text_print(&text, "%s", axis ? ", " : "[");
    if (choice >= givers) {
      text_print(&text, "%s", index_write(writer));
    } else if (choice < windows) {
      text_print(&text, "%s", window_write(writer, base.extents[axis], (int)type.extents[own++], use));
      windows--;
    } else {
      text_print(&text, "%s",
                 positions_write(writer, type_shaped(TYPE_VALUE, NULL, gathered, type.extents + own), use));
      own += gathered;
      gathered = 0;
    }
  }
  writer->chooser.at = outer;
  return FORMAT("%s]", text_string(&text));
}

// Subscripts that keep the rank and may leave extents unknown, to be cut again.
static const char *narrowing_write(Writer *writer, Type *type, Use use) {
  Text text = {.arena = writer->arena};
  for (int axis = 0; axis < type->rank; axis++) {
    const char *subscript = ":";
    int kind = pick_below(writer, 4);
    if (kind == 1) subscript = FORMAT("%s %% 3:", size_pick(writer));
    if (kind == 2) subscript = window_write(writer, EXTENT_DYNAMIC, extent_pick(writer, 33), use);
    if (kind == 3) {
      const char *low = index_write(writer);
      subscript = FORMAT("%s:%s", low, size_pick(writer));
    }
    if (kind) type->extents[axis] = EXTENT_DYNAMIC;
    text_print(&text, "%s%s", axis ? ", " : "[", subscript);
  }
  return FORMAT("%s]", text_string(&text));
}

Place place_in(Writer *writer, const Name *base, Type type, Use use) {
  Place place = {base->text ? base->text : base->name, base};
  Type from = base->type;
  if (base->kind != NAME_REGION && type_same_shape(from, type) && (!type.rank || !pick_percent(writer, 25)))
    return place;
  if (pick_percent(writer, 12)) place.text = FORMAT("%s%s", place.text, narrowing_write(writer, &from, use));
  place.text = FORMAT("%s%s", place.text, subscripts_write(writer, from, type, use));
  return place;
}

const char *place_echo(Writer *writer, Place place, Type type) {
  if (place.base->is_writable && place.text != place.base->text) {
    Name *echo = local_new(writer, NAME_ECHO, "e", type);
    echo->text = place.text;
    echo->root = place.base->root;
  }
  return place.text;
}

static bool name_serves(const Writer *writer, const Name *name, Type type, Use use) {
  if (!name->text || name->type.element != type.element || (name->root && name->root == writer->hidden))
    return false;
  if (name->type.rank < type.rank - 1 || (!name->type.rank && (type.rank || name->kind == NAME_REGION)))
    return false;
  if (use != USE_WRITE && !name->is_readable) return false;
  if (use == USE_READ) return true;
  bool sums_are_exact = name->data == DATA_SMALL || !element_is_float(type.element);
  return name_may_be_written(writer, name) && (use < USE_ACCUMULATE || sums_are_exact);
}

// Whether a window of the shape could lie mostly inside.
static bool name_has_room(const Name *name, Type type) {
  for (int back = 1; back <= type.rank; back++) {
    int64_t extent = back <= name->type.rank ? name->type.extents[name->type.rank - back] : 1;
    if (extent != EXTENT_DYNAMIC && 2 * extent < type.extents[type.rank - back]) return false;
  }
  return true;
}

static Place place_among(Writer *writer, Type type, Use use, bool only_regions) {
  bool needs_room = !pick_percent(writer, 20);
  Names candidates = {0};
  Names names = names_visible(writer);
  for (int i = 0; i < names.count; i++)
    if (name_serves(writer, names.items[i], type, use) &&
        (!needs_room || name_has_room(names.items[i], type)) &&
        (!only_regions || names.items[i]->kind == NAME_REGION))
      ARRAY_PUSH(writer->arena, &candidates, names.items[i]);
  const Name *base = pick_percent(writer, use == USE_WRITE ? 55 : 80) ? name_pick(writer, candidates) : NULL;
  if (base) return place_in(writer, base, type, use);
  Type room = type;
  if (room.rank < 3 && pick_percent(writer, 12)) room.extents[room.rank++] = 3;
  bool is_small = use >= USE_ACCUMULATE && element_is_float(type.element);
  DataKind data = is_small                                      ? DATA_SMALL
                  : use == USE_READ && pick_percent(writer, 30) ? DATA_NEARBY
                                                                : DATA_ANY;
  return place_in(writer, buffer_new(writer, room, use, data), type, use);
}

Place place_pick(Writer *writer, Type type, Use use) {
  return place_among(writer, type, use, false);
}

Place region_pick(Writer *writer, Type type, Use use) {
  return place_among(writer, type, use, true);
}

const char *small_region_write(Writer *writer, Type type) {
  return place_in(writer, buffer_new(writer, type, USE_READ, DATA_SMALL), type, USE_READ).text;
}
