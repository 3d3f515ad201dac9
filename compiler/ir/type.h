// The types of IR values. They are small and are passed by value.
#pragma once

#include "support/text.h"

#include <stdbool.h>
#include <stdint.h>

// ELEMENT_TABLE is the language's alone, and is in no type of the IR: see datatype.h.
typedef enum { ELEMENT_BOOL, ELEMENT_SIGNED, ELEMENT_UNSIGNED, ELEMENT_FLOAT, ELEMENT_TABLE } ElementKind;

// The type of one element. Each exists once, so they are compared by address.
typedef struct Element {
  const char *name;
  ElementKind kind;
  int bits;      // in memory
  int precision; // of a float: the bits of its significand, with the hidden one
} Element;

extern const Element element_bool, element_i8, element_i16, element_i32, element_i64, element_u8, element_u16,
    element_u32, element_u64, element_f16, element_bf16, element_f32, element_f64;

enum { ELEMENT_BUILTIN_COUNT = 13 };
extern const Element *const element_builtins[ELEMENT_BUILTIN_COUNT];

const Element *element_named(const char *name); // or null
const Element *element_integer(ElementKind kind, int bits);
bool element_holds(const Element *wide,
                   const Element *narrow); // every value; bool holds and fits only itself

static inline int element_bytes(const Element *element) {
  return element->bits / 8;
}
static inline bool element_is_float(const Element *element) {
  return element->kind == ELEMENT_FLOAT;
}
static inline bool element_is_short_float(const Element *element) {
  return element_is_float(element) && element->bits == 16;
}
static inline bool element_is_integer(const Element *element) {
  return element->kind == ELEMENT_SIGNED || element->kind == ELEMENT_UNSIGNED;
}

enum { MAX_RANK = 6, EXTENT_DYNAMIC = -1 };

typedef enum {
  TYPE_NONE,    // the operation has no result
  TYPE_VALUE,   // a scalar (rank 0) or a tile; in loop IR, a tile has rank 1 and is a vector
  TYPE_REGION,  // a view of memory, whose extents may be EXTENT_DYNAMIC
  TYPE_POINTER, // an address of elements, of rank 0
} TypeKind;

typedef struct Type {
  TypeKind kind;
  int rank;
  const Element *element;
  int64_t extents[MAX_RANK]; // zero past the rank
} Type;

Type type_scalar(const Element *element);
Type type_vector(const Element *element, int64_t lanes);
Type type_pointer(const Element *element);
Type type_shaped(TypeKind kind, const Element *element, int rank, const int64_t *extents);
Type type_with_element(Type type, const Element *element);
Type type_with_kind(Type type, TypeKind kind);

bool type_equal(Type a, Type b);
bool type_same_shape(Type a, Type b);
bool type_is_fixed(Type type); // no extent is dynamic
int64_t type_count(Type type); // of elements in a fixed type, saturating; 1 for a scalar
const char *type_name(Arena *arena, Type type);

static inline bool type_is_tile(Type type) {
  return type.kind == TYPE_VALUE && type.rank > 0;
}
