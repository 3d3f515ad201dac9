// Writes a valid program from the top down: asked for a value of some type and shape, it makes one from
// the names in scope, and declares a new parameter where none fits.
//
// Every result must be the same however the program is compiled, but for the sign of a zero and the
// bits of a NaN. So floats that are summed, or whose product may fuse, are small integers; no store
// names a position twice; and an iteration of `parallel` writes only its own part of a buffer.
//
// C does not order a call's arguments, so no call here has two that make choices.
#pragma once

#include "generator/sample.h"

// An echo is the text of an earlier read. Writing it again offers the compiler a load to share, which is
// wrong if there was a store in between.
typedef enum { NAME_VALUE, NAME_COUNTER, NAME_VAR, NAME_REGION, NAME_ECHO } NameKind;

typedef struct Name Name;
struct Name {
  NameKind kind;
  const char *name;
  const char *text; // the name, or in a `parallel` the iteration's own part of it
  Type type;        // of the text
  DataKind data;
  bool is_readable, is_writable;
  bool is_own;      // it was made in the `parallel` that is being written, which may write nothing else
  const Name *root; // the buffer of a region
  Type whole;       // the type of a buffer's bare name
};

typedef ARRAY(Name *) Names;

typedef struct Range {
  const char *counter, *end;
  int step; // 0 if it is not a constant
} Range;

typedef struct Writer {
  Arena *arena;
  Chooser chooser;
  Sample sample;
  Text functions, parameters, scratch;
  Text *body;
  int indent, name_count;
  Names globals; // parameters and scratch
  Names locals;
  int expression_depth, block_depth, loop_depth;
  bool may_break;
  int range_count; // of the `parallel` that is being written
  Range ranges[2];
  const Name *hidden; // a buffer that may not be read just now
} Writer;

#define FORMAT(...) string_format(writer->arena, __VA_ARGS__)
#define PICK(array) ((array)[pick_below(writer, COUNT_OF(array))])

static inline int pick_below(Writer *writer, int bound) {
  return choose_below(&writer->chooser, bound);
}
static inline bool pick_percent(Writer *writer, int percent) {
  return choose_percent(&writer->chooser, percent);
}
static inline Type type_of(const Element *element, Type shape) {
  return type_shaped(TYPE_VALUE, element, shape.rank, shape.extents);
}

// writer.c
void line_write(Writer *writer, const char *format, ...) PRINTF_LIKE(2);
Name *name_new(Writer *writer, NameKind kind, const char *prefix, Type type);
Name *local_new(Writer *writer, NameKind kind, const char *prefix, Type type);
void parameter_declare(Writer *writer, const char *declaration, Input input);
Names names_visible(Writer *writer);
Name *name_pick(Writer *writer, Names candidates); // null if there are none
bool name_may_be_written(const Writer *writer, const Name *name);
// Makes a `fn` of a body, and returns a call that passes every name that the body mentions.
const char *function_make(Writer *writer, const char *body, bool may_assign);

// types.c
const Element *element_pick(Writer *writer);
const Element *number_pick(Writer *writer);
const Element *integer_pick(Writer *writer);
const Element *element_pick_within(Writer *writer, const Element *wide);
const Element *element_promote(const Element *a, const Element *b); // where arithmetic is done, or null
int extent_pick(Writer *writer, int64_t limit);
int64_t count_limit(const Writer *writer);
Type shape_pick(Writer *writer, const Element *element);
Type shape_pick_broadcast(Writer *writer, Type type); // one that broadcasts to it
Type shape_pick_reshaped(Writer *writer, Type type);
const char *extents_text(Writer *writer, Type type);
const char *size_pick(Writer *writer);
const char *distribution_pick(Writer *writer, Type type);

// regions.c
typedef enum {
  USE_READ,
  USE_WRITE,
  USE_UPDATE,     // reads and writes
  USE_ACCUMULATE, // adds small numbers in any order
  USE_ATOMIC,     // likewise, in a buffer, at positions that may repeat
} Use;

typedef struct Place {
  const char *text;
  const Name *base;
} Place;

Name *buffer_new(Writer *writer, Type type, Use use, DataKind data); // for windows of about this shape
Name *input_new(Writer *writer, const Element *element, DataKind data, const char *extents);
const char *index_write(Writer *writer);
const char *subscripts_write(Writer *writer, Type base, Type type, Use use);
Place place_in(Writer *writer, const Name *base, Type type, Use use);
const char *place_echo(Writer *writer, Place place, Type type); // notes a read, and returns its text
Place place_pick(Writer *writer, Type type, Use use);
Place region_pick(Writer *writer, Type type, Use use); // of a buffer
const char *small_region_write(Writer *writer, Type type);

// expressions.c
const char *expression_write(Writer *writer, Type type);
const char *small_write(Writer *writer, Type type);   // integers from -16 to 16
const char *summand_write(Writer *writer, Type type); // small if they are floats

// statements.c
void statements_write(Writer *writer, int most);
void block_open(Writer *writer, const char *head);
void block_close(Writer *writer, int local_count); // it stores some of the locals from that count on
void parallel_open(Writer *writer, const Range *ranges, int count, const char *head);
void parallel_close(Writer *writer, int local_count);

bool loop_write(Writer *writer,
                const char *statement); // a `for` with this, if not null, among its statements
Name *var_declare(Writer *writer, Type type, DataKind data);

// products.c. Like every statement, each is false if it cannot stand here.
bool gemm_write(Writer *writer);
bool tiled_product_write(Writer *writer);
bool sparse_gemm_write(Writer *writer);
bool tiled_sparse_product_write(Writer *writer);
bool product_nest_write(Writer *writer);
