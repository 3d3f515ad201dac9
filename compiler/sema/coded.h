// Values of table types. The IR sees only their codes, and `Value.datatype` remembers what those mean.
//
// Padding must convert to zero even where no code does. Such a type, and one whose zero only its C library
// knows, is carried in an integer with room to spare, and the bit above the code marks padding. Loads set
// the mark, conversions look at it, and all else moves it along or cuts it off.
#pragma once

#include "ir/datatype.h"
#include "sema/checker.h"

// coded.c: codes in memory and in values.
const Element *element_stored(const Element *element);  // in a buffer; a built-in type is itself
const Element *element_carried(const Element *element); // in a value, a `var` or a scratch buffer
Value coded_of_code(Checker *checker, const Datatype *type, Op *code, Span span);
Value coded_of_low_bits(Checker *checker, const Datatype *type, Op *bits);
Op *coded_code(Checker *checker, Value value);
Value coded_load(Checker *checker, Value region, Op *pad, const Distribution *distribution);
Op *coded_for_storage(Checker *checker, Region place, Op *carried);
const Formula *coded_stored_sum(Checker *checker,
                                Value place); // T(a + b), on elements as the place stores them
Value coded_bitcast_source(Checker *checker, Span span, Value value, const Element *to);
Value coded_bitcast_result(Checker *checker, Value bytes, const Datatype *type);

// coded_convert.c: conversions, and the one diagnostic for all that tables lack.
const Formula *coded_extern(const Checker *checker, const Datatype *type, const char *operation); // or null
Op *coded_call(Checker *checker, const Formula *function, const Element *result, Op *const *codes);
void coded_lack(Checker *checker, const Datatype *type, Span span, const char *what);
void coded_report_lacks(Checker *checker);
Value value_decoded(Checker *checker, Value value);                         // any other value is itself
Value coded_convert(Checker *checker, Value value, const Element *element); // either is of a table type
Value coded_coerce(Checker *checker, Value value, const Element *element);
Value coded_of_constants(Checker *checker, const Datatype *type, Value numbers); // f64s, by `constant`
Value coded_factor(Checker *checker, Value factor, const Element *sum); // as a product into `sum` takes it
Op *coded_zero(Checker *checker, const Datatype *type);                 // a code

// coded_operation.c: operations that call C functions.
// False if the operands are to be decoded instead.
bool coded_apply(Checker *checker, Operator op, Span span, int count, const Value *operands, Value *result);
bool coded_clamp(Checker *checker, Operator op, Span span, const Value *operands, Value *result);
// Gives two sides of a `select` one table type, if they should keep it.
const Datatype *coded_unify(Checker *checker, Value *sides);
bool coded_has_reduction(const Checker *checker, Value tile, ReduceKind kind);
Value coded_reduce(Checker *checker, Span span, Value tile, ReduceKind kind, int axis);
Value coded_cumsum(Checker *checker, Span span, Value tile, int axis);
Value coded_gemm(Checker *checker, Span span, const Value *factors, Value c, Op *clears,
                 const Product *product);
