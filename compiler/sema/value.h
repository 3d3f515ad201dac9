// What an expression gives the checker. It knows more than the IR does: which values the language calls
// constants, which have no type yet, and which extents it calls fixed. The builder folds more than that,
// and no rule of the language may depend on how much.
#pragma once

#include "ir/ir.h"
#include "syntax/tree.h"

enum { MAX_TILE_ELEMENTS = 1 << 22 };

typedef enum {
  STORAGE_BUFFER, // a parameter or a `scratch`
  STORAGE_VAR,
  STORAGE_TILE, // a copy of a value, made so that it can be subscripted
} StorageKind;

typedef struct Storage {
  StorageKind kind;
  Access access;
  const Name *name;
  const Datatype *datatype; // of its elements, if that is a table type
  bool in_parallel;         // where it was declared
  int last_write;           // on the clock of Freshness
} Storage;

typedef struct Region {
  Op *op;
  Storage *storage;
  unsigned run_time_axes; // a bit for each axis whose extent is not fixed
  int depth;              // of views
  // Set only where the expression is a bare name that a `let` or a `fn` argument gave to the view.
  const Name *name;
  int named_at;
  bool is_argument;
} Region;

typedef struct Choice Choice;

typedef enum {
  VALUE_POISON,
  VALUE_NOTHING, // from a call that gives no value
  VALUE_INTEGER, // constants with no type
  VALUE_REAL,
  VALUE_CHOICE, // a `select` between such constants, which has no type either
  VALUE_TYPED,  // a scalar or a tile
  VALUE_REGION, // of any storage and any rank
  VALUE_TYPE,
  VALUE_POLICY,
  VALUE_STRING,
} ValueKind;

typedef struct Value {
  ValueKind kind;
  bool is_constant;         // of VALUE_TYPED: a scalar made of constants alone, so `op` is an OP_CONSTANT
  const Datatype *datatype; // of VALUE_TYPED: `op` holds codes of this table type; see coded.h
  const Datatype *among;    // of VALUE_TYPED: every element is a decoded value of this type
  Span span;
  union {
    Exact integer;
    double real;
    const Choice *choice;
    struct {
      Op *op;
      Op *factors[2]; // if it is a product of floats that an addition may still fuse with
    };
    Region region;
    const Element *element;
    Policy policy;
    const char *string;
  };
} Value;

struct Choice {
  Op *condition;
  Value sides[2];
  Type shape;
  int size; // of the tree of choices
  bool has_real;
};

static inline Value value_typed(Op *op, Span span) {
  return (Value){.kind = VALUE_TYPED, .span = span, .op = op};
}
static inline Value value_constant(Op *op, Span span) {
  return (Value){.kind = VALUE_TYPED, .is_constant = true, .span = span, .op = op};
}
static inline Value value_integer(Exact integer, Span span) {
  return (Value){.kind = VALUE_INTEGER, .span = span, .integer = integer};
}
static inline Value value_real(double real, Span span) {
  return (Value){.kind = VALUE_REAL, .span = span, .real = real};
}
static inline Value value_nothing(Span span) {
  return (Value){.kind = VALUE_NOTHING, .span = span};
}

static inline bool value_is_poison(Value value) {
  return value.kind == VALUE_POISON;
}
static inline bool value_is_number(Value value) {
  return value.kind == VALUE_INTEGER || value.kind == VALUE_REAL;
}
static inline bool value_is_untyped(Value value) {
  return value_is_number(value) || value.kind == VALUE_CHOICE;
}
static inline bool value_has_real(Value value) {
  return value.kind == VALUE_REAL || (value.kind == VALUE_CHOICE && value.choice->has_real);
}
// Known when the kernel is compiled, and so fit to be a setting.
static inline bool value_is_static(Value value) {
  return value_is_number(value) || value.is_constant || value.kind >= VALUE_TYPE;
}

// Of an operand or a region, as the language sees it. It has no element if the value has no type.
Type value_shape(Value value);
