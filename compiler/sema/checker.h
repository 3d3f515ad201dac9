// What the files of this folder share. The checker walks the syntax tree once for each kernel, and
// builds IR as it goes: there is no typed tree in between, and a `fn` is walked anew at each call.
//
// An expression with an error gives *poison*, which every rule accepts in silence and passes on, so one
// run finds each error once. The IR of a function with an error is thrown away.
#pragma once

#include "ir/builder.h"
#include "sema/module.h"
#include "sema/value.h"
#include "support/diagnostic.h"

enum { MAX_OPERATIONS = 1 << 20 };

typedef struct Frame Frame;
typedef struct Checker Checker;

// One kernel, instance, const or call of a `fn` on the way to what is being checked.
struct Frame {
  const Frame *parent;
  const Definition *definition;
  const Span *site;  // where it was asked for; null at the outermost
  int nesting;       // of that place, once all is expanded
  int first_binding; // those before it are not visible
};

typedef struct Binding {
  const Name *name; // null while it is hidden
  Value value;
  int shadowed; // 1 + the index of the previous binding of the name, or 0
} Binding;

typedef enum { LOOP_NONE, LOOP_FOR, LOOP_PARALLEL } LoopKind;

typedef struct Control {
  LoopKind innermost; // within this `fn` or kernel
  bool in_loop, in_parallel;
  const Stmt *heading; // the loop whose ranges are being checked
} Control;

typedef struct NameUse {
  Region region;
  Span span;
  const Frame *frame;
} NameUse;

typedef struct Write {
  Storage *storage;
  int previous;
} Write;

typedef struct Freshness {
  int clock, arm_start;
  ARRAY(Write) writes;
  ARRAY(NameUse) uses; // in loops that are still open
} Freshness;

// Set while the extents and strides of a buffer are checked.
typedef struct ExtentCheck {
  const char *failure; // the message of the call's error
  int first_binding;   // those before it were made outside
  Op *is_bad;          // gathers what went wrong since the last check was built
  Parameter *mentions; // if not null, the parameters that are mentioned get `shapes_block` here
  Map copies;          // of the body's operations, by id
} ExtentCheck;

// All that belongs to the function being built.
typedef struct Unit {
  bool has_failed, in_setting;
  int64_t work;
  Control control;
  Freshness freshness;
  ExtentCheck *extent_check;
  Op *prologue_end;
  Map tile_homes, require_messages;
} Unit;

// Something that a kernel needs and a datatype's table does not give.
typedef struct Lack {
  const Datatype *type;
  const char *what;
  Span span;
} Lack;

struct Checker {
  Context *context;
  Arena *arena;
  const SemaOptions *options;
  Module module;
  Map builtins, reported;
  ARRAY(Lack) lacks;
  bool has_given_up; // a limit was passed

  Builder builder;
  Unit unit;
  const Frame *frame;
  ARRAY(Binding) bindings;
  Map latest_bindings;
};

// checker.c: errors, limits and frames.
void checker_start_function(Checker *checker, const char *name, FunctionKind kind, Span span);
// Gives poison. A place is reported once, however many instances and calls come by it.
Value checker_error(Checker *checker, Span span, const char *format, ...) PRINTF_LIKE(3);
// The same, with a note at a name: "'x' is declared here".
Value checker_error_about(Checker *checker, Span span, const Name *name, const char *format, ...)
    PRINTF_LIKE(4);
void checker_warning(Checker *checker, Span span, const char *message);
bool checker_would_report(const Checker *checker, Span span);
Value checker_poison(Checker *checker);                    // for an error that was reported elsewhere
bool checker_spend(Checker *checker, Span span, int work); // false once a limit is passed
void checker_refuse_size(Checker *checker, Span span);
// False, after an error, if that would nest too deep. Bindings from `first_binding` on belong to it.
bool checker_enter(Checker *checker, const Definition *definition, const Expr *site, int first_binding);
void checker_leave(Checker *checker);

// expansion.c: a kernel or a `fn` has at least so many operations once its `fn`s are expanded.
int expansion_count(const Module *module, Definition *definition);

// scope.c: names.
void scope_bind(Checker *checker, const Name *name, Value value);
void scope_reveal(Checker *checker, int index, const Name *name); // of a binding made with a null name
void scope_close(Checker *checker, int first_binding);
const Binding *scope_find(const Checker *checker, const char *name);
Value check_name(Checker *checker, const Expr *expr);
Value check_const(Checker *checker, Definition *definition, const Expr *site);
Value scope_find_type(Checker *checker, const Name *name); // a type, or else what the name is, if anything
const Element *check_element(Checker *checker, const Name *name); // null after an error

// expression.c. Each goes one step further than the one before.
Value check_reference(Checker *checker, const Expr *expr);  // may give a `var`, a part of one, or one element
Value check_expression(Checker *checker, const Expr *expr); // reads those; a region stays a view
Value check_operand(Checker *checker,
                    const Expr *expr); // loads a region too, and gives only numbers and bools
Value value_as_operand(Checker *checker, Value value);
// `what` starts a message, as in "an extent". They give null or false after an error.
Op *check_condition(Checker *checker, const Expr *expr, const char *what, bool *is_constant);
bool check_constant_integer(Checker *checker, const Expr *expr, const char *what, int64_t least, int64_t most,
                            int64_t *result);
Value value_as_index(Checker *checker, Value value, const char *what); // a scalar i64
Value check_index(Checker *checker, const Expr *expr, const char *what);

// convert.c: types and shapes of values.
const char *value_description(Checker *checker, Value value);
Value value_convert(Checker *checker, Value value, const Element *element); // T(x)
Value value_coerce(Checker *checker, Value value, const Element *element);  // only where nothing is lost
// Gives a type to what has none, and decodes what has a table type.
Value value_plain(Checker *checker, Value value);
Value value_settle(Checker *checker, Value value);              // with nothing to go by
Op *value_for_place(Checker *checker, Value value, Type place); // null after an error
bool shape_check_size(Checker *checker, Span span, Type shape);
bool shape_of_operands(Checker *checker, Span span, const Value *operands, int count, Type *shape);

// operator.c: element-wise operations.
typedef enum { ON_BOOLS = 1, ON_INTEGERS = 2, ON_FLOATS = 4, KEEPS_TYPE = 8, SWAPS = 16 } OperatorFlag;
enum { ON_NUMBERS = ON_INTEGERS | ON_FLOATS, ON_ANYTHING = ON_NUMBERS | ON_BOOLS, MAX_OPERANDS = 3 };

typedef struct Operator {
  const char *name;
  Opcode code;
  unsigned flags;
  MathFunction math;
} Operator;

static inline bool operator_compares(Operator op) {
  return op.code >= OP_EQ && op.code <= OP_LE;
}
Operator operator_binary(TokenKind token);
Operator operator_unary(TokenKind token);
// Gives the operands the type that the operation is done in, unless none of them has a type or needs one.
bool operator_unify(Checker *checker, Operator op, Span span, Value *operands, int count);
Value operator_apply(Checker *checker, Operator op, Span span, int count, const Value *given);
Value operator_apply_pair(Checker *checker, Operator op, Span span, Value a, Value b);
const Element *element_promoted(const Element *element);
const Element *element_computed_in(const Element *element); // where the IR can order its values

// constant.c: arithmetic on constants that have no type.
Value constant_apply(Checker *checker, Operator op, Span span, int count, const Value *operands);
uint64_t constant_bits(Value constant, const Element *element); // as T(x) gives them
Value constant_as_whole(Value value); // where an integer is wanted, 2.0 is 2; any other value stays
bool constant_fits(Value constant, const Element *element);
const char *constant_text(Checker *checker, Value constant);

// region.c: subscripts, loads and stores.
Value check_subscript(Checker *checker, const Expr *expr);
Value region_of(Checker *checker, Op *op, const Element *element, const Name *name, StorageKind kind,
                Access access);
Value region_of_tile(Checker *checker, Value tile);
Value check_writable(Checker *checker, const Expr *expr); // a `var`, a part of one, or a writable region
Value check_place(Checker *checker, const Expr *expr);    // one that can be stored to, here and now
bool region_check_readable(Checker *checker, Value region);
Value region_load(Checker *checker, Value region, Op *pad, const Distribution *distribution);
void region_write(Checker *checker, Opcode code, Value place, Value value);

// freshness.c: whether a region's name still says which contents are meant.
typedef ARRAY(Storage *) StorageList;
typedef struct Mark {
  int clock, count;
} Mark;
void freshness_write(Checker *checker, Storage *storage);
Value freshness_name(Checker *checker, Value value, const Name *name, bool is_argument);
void freshness_use(Checker *checker, Value region);
Mark freshness_enter_loop(Checker *checker);
void freshness_leave_loop(Checker *checker, Mark mark);
Mark freshness_enter_arm(Checker *checker);
void freshness_leave_arm(Checker *checker, Mark mark, StorageList *written); // the caller replays them

// call.c: calls.
enum { MAX_BUILTIN_PARAMETERS = 11 };
typedef struct Builtin Builtin;

typedef struct Call {
  const Builtin *builtin;
  Span span;
  const Expr *arguments[MAX_BUILTIN_PARAMETERS]; // by parameter; null if left out
} Call;

struct Builtin {
  Operator op;
  Value (*check)(Checker *checker, const Call *call);
  int required, positional;
  const char *const *parameters; // ends with null
};

Value check_call(Checker *checker, const Expr *expr);
// Expands a `fn` whose arguments are the hidden bindings from `first_binding` on.
Value call_expand(Checker *checker, Definition *fn, const Expr *site, int first_binding);

// builtin*.c and gemm.c.
extern const Builtin builtins[];
extern const int builtin_count;
bool builtin_is_arithmetic(const Builtin *builtin); // on each element, and to its type
Value check_conversion(Checker *checker, const Expr *call, const Element *element);
Value builtin_reduce_sum(Checker *checker, const Call *call);
Value builtin_reduce_max(Checker *checker, const Call *call);
Value builtin_reduce_min(Checker *checker, const Call *call);
Value builtin_argmax(Checker *checker, const Call *call);
Value builtin_cumsum(Checker *checker, const Call *call);
Value builtin_iota(Checker *checker, const Call *call);
Value builtin_reshape(Checker *checker, const Call *call);
Value builtin_transpose(Checker *checker, const Call *call);
Value builtin_extent(Checker *checker, const Call *call);
Value builtin_bitcast(Checker *checker, const Call *call);
Value builtin_load_tile(Checker *checker, const Call *call);
Value builtin_write(Checker *checker, const Call *call);
Value builtin_gemm(Checker *checker, const Call *call);
Value builtin_gemm_sp(Checker *checker, const Call *call);
extern const char *const gemm_parameters[], *const gemm_sp_parameters[];

// statement.c and control.c.
Value check_statements(Checker *checker, StmtList body); // gives what a last `return` does
void check_if(Checker *checker, const Stmt *stmt);
void check_loop(Checker *checker, const Stmt *stmt);
void check_break(Checker *checker, const Stmt *stmt);

// buffer.c, entry.c and overflow.c: parameters, scratch, and the checks on their extents.
void check_parameters(Checker *checker, const Decl *kernel);
void check_scratch(Checker *checker, const Stmt *stmt);
bool value_move_to_entry(Checker *checker, Value *value); // false if it is not known there
void build_require(Checker *checker, Op *condition, FailureKind kind, const char *message);
void overflow_refuse(Checker *checker, Op *is_bad);
void overflow_watch(Checker *checker, Opcode code, Op *const *operands, Op *result);
