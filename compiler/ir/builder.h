// Makes operations. The builder is also the simplifier: it folds constants, applies identities, shares
// equal pure operations, and places each outside the `for` loops that it does not depend on. So a call
// may return an operation that exists already, and its result must not be changed.
#pragma once

#include "ir/ir.h"

typedef struct Builder {
  Context *context;
  Function *function;
  Block *block;
  Op *before; // new operations go before this one, or at the end of the block
  Span span;  // given to new operations
  Map shared;
} Builder;

Builder builder_at_end(Context *context, Function *function);
Builder builder_before(Context *context, Function *function, Op *op);

// Goes to the end of one of an operation's blocks, and back to just after the operation.
void builder_enter(Builder *builder, Block *block);
void builder_leave(Builder *builder);

// The general form. A control operation gets its blocks and their arguments, and is not entered.
Op *build_op(Builder *builder, Opcode code, Type type, int count, Op *const *operands, Attribute as);

// The operand list of build_op, and no attribute: build_op(b, OP_ANY, type, OPERANDS(mask), PLAIN).
#define OPERANDS(...)                                                                                        \
  (int)(sizeof((Op *[]){__VA_ARGS__}) / sizeof(Op *)), (Op *[]) {                                            \
    __VA_ARGS__                                                                                              \
  }
#define PLAIN ((Attribute){.raw = {0, 0}})
// An attribute whose other bytes are zero: ATTRIBUTE(math, MATH_EXP), ATTRIBUTE(reduction.axis, 1).
#define ATTRIBUTE(member, value)                                                                             \
  __extension__({                                                                                            \
    Attribute made_ = PLAIN;                                                                                 \
    made_.member = (value);                                                                                  \
    made_;                                                                                                   \
  })

// Moves an operation to just before the `for` that it is in. False if it depends on that loop.
bool op_hoist(Op *op);

Op *build_parameter(Builder *builder, Type type, const char *name);

Op *build_constant(Builder *builder, Type type, uint64_t bits);
Op *build_integer(Builder *builder, Type type, int64_t value); // converted to the type's element
Op *build_i64(Builder *builder, int64_t value);
Op *build_bool(Builder *builder, bool value);

// Element-wise operations. A scalar operand beside a tile is broadcast.
Op *build_unary(Builder *builder, Opcode code, Op *a);
Op *build_binary(Builder *builder, Opcode code, Op *a, Op *b);
Op *build_with(Builder *builder, Opcode code, Op *a, int64_t b); // `b` is converted to a's element
Op *build_select(Builder *builder, Op *condition, Op *if_true, Op *if_false);
Op *build_convert(Builder *builder, Op *value, const Element *element);
Op *build_bitcast(Builder *builder, Op *value, const Element *element);

Op *build_broadcast(Builder *builder, Op *value, Type shape);
Op *build_reshape(Builder *builder, Op *value, Type shape);
Op *build_transpose(Builder *builder, Op *value);

Op *build_local(Builder *builder, Type shape, const char *name);
// An extent of the view is fixed where its window's count is a constant.
Op *build_view(Builder *builder, Op *region, const Subscript *subscripts);
Op *build_corner(Builder *builder, Op *region, Type shape); // the view of that shape at position zero
Op *build_extent(Builder *builder, Op *region, int axis);
Op *build_load(Builder *builder, Op *region, Op *pad);     // a null pad is zero
void build_store(Builder *builder, Op *region, Op *value); // the value is broadcast

// These enter the new block; builder_leave ends it. build_for returns the loop's variable.
Op *build_if(Builder *builder, Op *condition);
void build_else(Builder *builder);
Op *build_for(Builder *builder, Op *start, Op *end, Op *step);
Op *build_counted_for(Builder *builder, Op *start, Op *end, int64_t step); // one that cannot wrap
Op *build_coarse_for(Builder *builder, Op *start, Op *end, Op *step);      // likewise, and `is_coarse`

// Loop IR.
Op *build_variable(Builder *builder, Type type); // a pointer to room for one value
Op *build_offset(Builder *builder, Op *pointer, Op *offset);
Op *build_pointer_cast(Builder *builder, Op *pointer, const Element *element);
Op *build_pointer_bits(Builder *builder, Op *pointer);                // its address, an i64
Op *build_read(Builder *builder, Type type, Op *pointer, Op *offset); // a null offset is zero
void build_write(Builder *builder, Op *pointer, Op *offset, Op *value);
void build_prefetch(Builder *builder, Op *pointer, Op *offset, int cache_level);
Op *build_shuffle(Builder *builder, Op *a, Op *b, int count, const int *lanes);
Op *build_extract(Builder *builder, Op *vector, int lane);
