#include "ir/type.h"

#include <inttypes.h>
#include <string.h>

const Element element_bool = {"bool", ELEMENT_BOOL, 8, 0};
const Element element_i8 = {"i8", ELEMENT_SIGNED, 8, 0};
const Element element_i16 = {"i16", ELEMENT_SIGNED, 16, 0};
const Element element_i32 = {"i32", ELEMENT_SIGNED, 32, 0};
const Element element_i64 = {"i64", ELEMENT_SIGNED, 64, 0};
const Element element_u8 = {"u8", ELEMENT_UNSIGNED, 8, 0};
const Element element_u16 = {"u16", ELEMENT_UNSIGNED, 16, 0};
const Element element_u32 = {"u32", ELEMENT_UNSIGNED, 32, 0};
const Element element_u64 = {"u64", ELEMENT_UNSIGNED, 64, 0};
const Element element_f16 = {"f16", ELEMENT_FLOAT, 16, 11};
const Element element_bf16 = {"bf16", ELEMENT_FLOAT, 16, 8};
const Element element_f32 = {"f32", ELEMENT_FLOAT, 32, 24};
const Element element_f64 = {"f64", ELEMENT_FLOAT, 64, 53};

const Element *const element_builtins[ELEMENT_BUILTIN_COUNT] = {
    &element_bool, &element_i8,  &element_i16, &element_i32,  &element_i64, &element_u8, &element_u16,
    &element_u32,  &element_u64, &element_f16, &element_bf16, &element_f32, &element_f64};

const Element *element_named(const char *name) {
  for (int i = 0; i < ELEMENT_BUILTIN_COUNT; i++)
    if (strcmp(element_builtins[i]->name, name) == 0) return element_builtins[i];
  return NULL;
}

const Element *element_integer(ElementKind kind, int bits) {
  for (int i = 0; i < ELEMENT_BUILTIN_COUNT; i++)
    if (element_builtins[i]->kind == kind && element_builtins[i]->bits == bits) return element_builtins[i];
  return NULL;
}

// How many binary digits of magnitude the type keeps.
static int element_digits(const Element *element) {
  if (element_is_float(element)) return element->precision;
  return element->bits - (element->kind == ELEMENT_SIGNED);
}

bool element_holds(const Element *wide, const Element *narrow) {
  if (wide == narrow) return true;
  if (wide->kind == ELEMENT_BOOL || narrow->kind == ELEMENT_BOOL) return false;
  if (element_is_float(narrow)) return element_is_float(wide) && wide->bits > narrow->bits;
  if (wide->kind == ELEMENT_UNSIGNED && narrow->kind == ELEMENT_SIGNED) return false;
  return element_digits(wide) >= element_digits(narrow);
}

Type type_shaped(TypeKind kind, const Element *element, int rank, const int64_t *extents) {
  Type type = {.kind = kind, .rank = rank, .element = element};
  for (int axis = 0; axis < rank; axis++) type.extents[axis] = extents[axis];
  return type;
}

Type type_scalar(const Element *element) {
  return (Type){.kind = TYPE_VALUE, .element = element};
}
Type type_vector(const Element *element, int64_t lanes) {
  return type_shaped(TYPE_VALUE, element, 1, &lanes);
}
Type type_pointer(const Element *element) {
  return (Type){.kind = TYPE_POINTER, .element = element};
}

Type type_with_element(Type type, const Element *element) {
  type.element = element;
  return type;
}

Type type_with_kind(Type type, TypeKind kind) {
  type.kind = kind;
  return type;
}

bool type_same_shape(Type a, Type b) {
  return a.rank == b.rank && memcmp(a.extents, b.extents, (size_t)a.rank * sizeof a.extents[0]) == 0;
}

bool type_equal(Type a, Type b) {
  return a.kind == b.kind && a.element == b.element && type_same_shape(a, b);
}

bool type_is_fixed(Type type) {
  for (int axis = 0; axis < type.rank; axis++)
    if (type.extents[axis] == EXTENT_DYNAMIC) return false;
  return true;
}

int64_t type_count(Type type) {
  int64_t count = 1;
  for (int axis = 0; axis < type.rank; axis++)
    if (__builtin_mul_overflow(count, type.extents[axis], &count)) count = INT64_MAX;
  return count;
}

const char *type_name(Arena *arena, Type type) {
  if (type.kind == TYPE_NONE) return "none";
  Text text = {.arena = arena};
  text_print(&text, "%s%s",
             type.kind == TYPE_REGION    ? "&"
             : type.kind == TYPE_POINTER ? "*"
                                         : "",
             type.element->name);
  for (int axis = 0; axis < type.rank; axis++) {
    text_print(&text, "%s", axis ? ", " : "[");
    if (type.extents[axis] == EXTENT_DYNAMIC)
      text_print(&text, "?");
    else
      text_print(&text, "%" PRId64, type.extents[axis]);
  }
  if (type.rank) text_print(&text, "]");
  return text_string(&text);
}
