// The intermediate representation. Tile IR, distributed IR and loop IR are three levels of this one
// structure, so one printer, verifier and interpreter serve them all.
//
// A function is a tree of blocks, and an operation is its own result. Values never change. What does
// change is memory: a `var` is a local buffer, read and written through regions like any other, so
// there are no phi nodes and no values carried round loops.
#pragma once

#include "ir/type.h"
#include "support/source.h"

typedef struct Op Op;
typedef struct Block Block;
typedef struct Function Function;
typedef struct Distribution Distribution;
typedef struct Intrinsic Intrinsic;
typedef struct Packing Packing;
typedef struct Formula Formula;
typedef struct Datatype Datatype;

typedef enum { LEVEL_TILE, LEVEL_DISTRIBUTED, LEVEL_LOOP } Level;

typedef enum {
  OP_ARGUMENT,      // of a block: a function's parameter or a loop's variable
  OP_CONSTANT,      // `bits` in every element, of any shape
  OP_CONSTANT_TILE, // `elements`, row-major

  // Element by element, with the language's meaning. Operands have the result's shape and, unless it
  // says otherwise, its element. 16-bit floats are only converted, cast, selected and moved.
  OP_NEG,
  OP_NOT, // NOT, AND, OR, XOR, EQ and NE take bools too
  OP_ABS,
  OP_ADD,
  OP_SUB,
  OP_MUL,
  OP_DIV,
  OP_MOD, // on integers both round down and give 0 by zero; a float MOD has the divisor's sign
  OP_SHL,
  OP_SHR, // the count is taken modulo the element's width
  OP_AND,
  OP_OR,
  OP_XOR,
  OP_MIN,
  OP_MAX,
  OP_EQ,
  OP_NE,
  OP_LT,
  OP_LE, // to bool
  OP_ADD_OVERFLOWS,
  OP_SUB_OVERFLOWS,
  OP_MUL_OVERFLOWS, // i64 scalars to bool
  OP_SELECT,        // (bool, if true, if false); in loop IR, also between pointers
  OP_MULADD,        // (a, b, c): a b + c in floats, fused or not
  OP_FMA,
  OP_SQRT,
  OP_FLOOR,
  OP_CEIL,
  OP_ROUND,
  OP_MATH,    // the function `math`
  OP_APPLY,   // (operands of one element): `formula`
  OP_LOOKUP,  // (u32): that entry of `table`, modulo its count
  OP_CONVERT, // T(x); to bool is x != 0
  OP_BITCAST, // between elements of one width; in loop IR, also between pointers

  // Whole tiles.
  OP_IOTA,       // i32
  OP_BROADCAST,  // as NumPy does; in loop IR, a scalar to a vector
  OP_RESHAPE,    // either side may be a scalar
  OP_TRANSPOSE,  // the last two axes
  OP_REPACK,     // a bitcast between widths: the same bytes, with the last axis resized
  OP_REDUCE,     // `reduction` along an axis, which keeps extent 1, or over ALL_AXES to a scalar
  OP_CUMSUM,     // along `reduction.axis`
  OP_DISTRIBUTE, // the same tile, held as `distribution` says, which may cover more; the rest is zero
  OP_PACKED,     // (pointer, bytes to the next iteration's): a tile that lies there as `distribution` says
  OP_PACK,       // (pointer, tile): puts it there so, with zeros for the rest

  // Regions. Extents, strides and positions are i64 scalars.
  OP_BUFFER,  // (pointer, extents..., strides...): a parameter's memory
  OP_SCRATCH, // (extents...): dense and zeroed; only in the function's outermost block
  // A `var` or a temporary, of fixed extents; it holds nothing until it is written. With a `distribution` it
  // lies in a GPU's registers.
  OP_LOCAL,
  OP_VIEW,       // (region, operands of each subscript...): see SubscriptKind
  OP_INSIDE,     // (region): the bools that say which of its positions are inside
  OP_LOAD,       // (region, pad), with the user's `distribution` or none; of rank 0 it gives a scalar
  OP_STORE,      // (region, value of the same shape and element)
  OP_ATOMIC_ADD, // the same; with a `formula`, that gives the sum of what was there and the value
  OP_GEMM,       // (a[M, K], b[K, N], region c[M, N], bool clear); elements convert to c's, then multiply
  OP_GEMM_SP, // (a[M, K / 2], b, c, clear, integers[M, K / bits, rounded up]): the same, with 2:4 codes for a
  OP_GEMM_THIN, // an OP_GEMM that packs nothing, on a lanewise intrinsic (lower/thin.h)

  // Control.
  OP_IF,       // (bool), with two blocks
  OP_FOR,      // (start, end, step), with a block of one argument; a step below 1 gives no iterations
  OP_PARALLEL, // (start, end, step) for each argument of its block
  OP_BREAK,    // leaves the nearest OP_FOR
  OP_REQUIRE,  // (bool): if false, the call ends with `failure`
  OP_IS_NULL,  // (pointer)
  OP_ADDRESS,  // (pointer): as an i64
  OP_RETURN,   // (value): ends a routine

  // Loop IR. Offsets count elements and wrap; an address is only touched where its mask is true.
  OP_ALLOCATE,         // (count): a pointer to storage that lasts to the end of the block; see `allocation`
  OP_OFFSET,           // (pointer, offset)
  OP_READ,             // (pointer, offset [, mask, value where it is false]); a vector of offsets gathers
  OP_WRITE,            // (pointer, offset, value [, mask]); a vector of offsets scatters
  OP_ATOMIC_WRITE_SUM, // (pointer, offset, scalar): adds it
  OP_COMPARE_SWAP,     // (pointer, offset, expected, new), of integers, atomically: gives what was there
  OP_PREFETCH,         // (pointer, offset), into `cache_level`; it may point anywhere
  OP_CACHE_BYTES,      // an i64: the size of the running processor's last cache, or 0 if that is not known
  OP_SHUFFLE,          // (a, b) of one type: `lanes` index their concatenation
  OP_PERMUTE,          // (vector, as many u32): the lanes that those name, modulo their count
  OP_EXTRACT,          // (vector, constant lane)
  OP_ANY,              // (vector of bools)
  OP_INTRINSIC,     // (operands in the order of the entry's parameters) of `entry.intrinsic`: gives the new c
  OP_FRAGMENT_READ, // (pointer, row stride): the entry's own `load` of `entry.role`
  OP_FRAGMENT_WRITE, // (pointer, row stride, value): its `store`
  OP_CALL,           // (arguments...) of `callee`, a FUNCTION_INNER
  OP_ENTER,          // (bytes for the kernel, bytes for each task): gives the frame, a *u8, or ends the call
  OP_LAUNCH,         // (frame, iterations, [offer...,] captured values...) of `callee`, a FUNCTION_TASK
  OP_SHARE, // (offer...), from outside its `parallel`: the i64 that says which part of the iteration to do

  // Loop IR for a GPU. Every thread of a block runs the body of a `parallel`. All of a block must reach a
  // barrier together, and all of a warp an operation that involves its lanes.
  OP_THREAD,   // its number in the block, a u32
  OP_BARRIER,  // what any thread did to memory before it, all see after it
  OP_EXCHANGE, // (u32, u32 lane): what that lane of the warp gave
  OP_ASSEMBLE, // (scalars...): a vector of them
  OP_COPY,     // (pointer, offset in shared memory, pointer, offset): starts to copy `bytes`, so aligned
  OP_COMMIT,   // makes a group of this thread's copies since the last
  OP_AWAIT,    // until at most `groups` of them, the latest, are unfinished
  // (pointer, offset in shared memory): a u32 of each of 1, 2 or 4 matrices of 8 rows of 16 bytes. Lane 8 i +
  // r names row r of matrix i. Lane 4 r + w gets word w of row r, after 16-bit elements are `is_transposed`.
  OP_MATRIX_READ,
  OP_WARP_PRODUCT, // (a, b, c [, codes]), each this lane's fragment for `entry.intrinsic`: gives the new c
  OP_FETCH,        // (pointer, offset): the host waits for the GPU and reads a scalar from its memory

  OPCODE_COUNT
} Opcode;

typedef enum {
  TRAIT_ELEMENTWISE = 1,
  TRAIT_PURE = 2,   // depends on its operands alone and cannot fail: it may be shared, moved or dropped
  TRAIT_EFFECT = 4, // must stay although nothing uses its result; with neither trait it may only be dropped
} Trait;

typedef struct OpcodeInfo {
  const char *name;
  unsigned traits;
  Level first_level, last_level;
} OpcodeInfo;

extern const OpcodeInfo opcode_infos[OPCODE_COUNT];

typedef enum {
  MATH_RSQRT,
  MATH_EXP,
  MATH_EXP2,
  MATH_LOG,
  MATH_LOG2,
  MATH_TANH,
  MATH_ERF,
  MATH_SIN,
  MATH_COS,
  MATH_COUNT
} MathFunction;
extern const char *const math_names[MATH_COUNT];

// REDUCE_ARGMAX gives i32; over all axes, the position is the row-major one.
typedef enum { REDUCE_SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_ARGMAX } ReduceKind;
enum { ALL_AXES = -1 };

// A view has one subscript for each axis of its parent.
typedef enum {
  SUBSCRIPT_POSITION, // (position); the axis disappears
  SUBSCRIPT_WINDOW,   // (start, count, step); the count is not negative, and the step is anything
  SUBSCRIPT_GATHER,   // (region of integers), read when the view is; its axes replace this one
} SubscriptKind;

typedef struct Subscript {
  SubscriptKind kind;
  Op *start; // or the position, or the region of positions
  Op *count, *step;
} Subscript;

typedef enum { POLICY_SQUARE, POLICY_FULL_ROW, POLICY_FULL_COL, POLICY_COUNT } Policy;
extern const char *const policy_names[POLICY_COUNT];

typedef enum { ROLE_A, ROLE_B, ROLE_C, ROLE_COUNT } Role;

// An OP_GEMM_SP keeps two values of each group along K. A group's code is their two positions, low bits
// first.
enum { OPERAND_CODES = 4, GROUP_DEPTH = 4, GROUP_KEPT = 2, POSITION_BITS = 2 };
enum { WORD_DEPTH = 32 }; // what the codes in a u32 cover

enum { WARP_LANES = 32, MATRIX_ROWS = 8, MATRIX_ROW_BYTES = 16 }; // on a GPU

// One whose rows go in teams has three more operands. They restate a and its codes in the order in which the
// warps take them (lower/teams.h), and add nothing to its meaning.
enum { OPERAND_TEAM_VALUES = OPERAND_CODES + 1, OPERAND_TEAM_COLUMNS, OPERAND_TEAM_ENDS };
enum { TEAM_ROWS = 3 };

typedef enum {
  ROUTE_NONE,      // the product is dense, or has no route yet
  ROUTE_EXPANDED,  // an OP_GEMM whose a is a sparse one, with its zeros put back
  ROUTE_ADDRESSED, // each kept value multiplies the row of b that its position names
  ROUTE_PERMUTED,  // a lane for each row of a, which picks its values of b
  ROUTE_SPREAD,    // a lane for each row of a, in which a group is expanded for a dot product
  ROUTE_DIRECT,    // a GPU's entry takes the kept values and the codes as they are
} Route;

// How an OP_GEMM_SP with a route is cut up. Its operands are OP_DISTRIBUTEs, and its codes are u32.
typedef struct SparsePlan {
  int64_t lanes;   // rows in a block of a
  int64_t columns; // of a whole warp
  int64_t grain;   // it takes K in whole multiples of this
  const Distribution *codes;
  int64_t depth;      // ROUTE_ADDRESSED: of a panel of b,
  int accumulators;   // the most that a warp may have,
  bool has_teams;     // and whether its rows share their loads of b
  bool is_shifted[2]; // ROUTE_SPREAD: by the entry's role, as in a Match
} SparsePlan;

// How a product is computed: what the user asked for, and then what the passes chose.
typedef struct Product {
  Policy policy;
  int k_pack; // 0 until it is chosen
  int wg_wait;
  const char *intrinsic_name; // null unless the user named one
  Span intrinsic_span;

  const Intrinsic *intrinsic;  // from `select` on
  int step_depths;             // instruction depths in a step of the inner loop: a multiple of `k_pack`
  int warp_rows, warp_columns; // the register block, counted in instructions
  const Distribution *distributions[ROLE_COUNT];
  bool reads_rows; // a is taken row by row from wherever it lies, and is no OP_DISTRIBUTE
  bool is_swapped; // OP_GEMM_THIN: b goes to the intrinsic's a, and a to its b
  bool is_spare;   // OP_GEMM_THIN: tiles of more rows take another product instead

  Route route;
  SparsePlan sparse;
} Product;

// The i64 operands that offer to share iterations among threads, as in a tile_rt_offer.
enum { OFFER_SHARES, OFFER_ROWS, OFFER_COLUMNS, OFFER_LARGE, OFFER_COUNT };

typedef enum { FAILURE_ARGUMENT, FAILURE_REQUIRE } FailureKind;

// Unused bytes are zero, so that attributes can be compared as bytes.
typedef union Attribute {
  uint64_t bits;            // an element as it lies in memory, zero-extended; a bool is 0 or 1
  const uint64_t *elements; // each like `bits`
  const int *lanes;
  int index;       // of an argument in its block
  int cache_level; // 1 or 2
  MathFunction math;
  const Formula *formula;
  struct {
    const uint64_t *entries; // each like `bits`
    int count;               // a power of two
  } table;
  // OP_BUFFER: if not 0, its elements are u8 values that take only so many bits, from the low end of each
  // byte. Its strides and offsets count those elements.
  int field_bits;
  struct {
    ReduceKind kind;
    int axis;
  } reduction;
  uint8_t subscripts[MAX_RANK]; // SubscriptKind
  const Distribution *distribution;
  const Product *product;
  struct {
    const char *message;
    FailureKind kind;
  } failure;
  struct {
    const Intrinsic *intrinsic;
    Role role;
  } entry;
  const Function *callee;
  int threads;        // OP_PARALLEL on a GPU: in each block
  int bytes;          // OP_COPY
  int groups;         // OP_AWAIT
  bool is_transposed; // OP_MATRIX_READ
  bool is_on_gpu;     // OP_ENTER: the frame is in the GPU's memory, and zeroed
  struct {
    bool is_aligned;  // OP_READ and OP_WRITE: the vector lies at a multiple of its size, or of 16 bytes
    bool may_collide; // OP_WRITE: other threads may write there too, and any one's value may stay
    // OP_WRITE: past the caches, of a vector that lies at a multiple of its size or of 64 bytes. Other
    // threads see it once its function has returned.
    bool bypasses_caches;
    bool is_pinned; // a read is done here into a register, and not folded into what uses it
  } access;
  bool is_pinned; // OP_OFFSET: it is computed here, and not folded into the accesses that use it
  struct {
    bool cannot_wrap; // OP_FOR: the step is positive and end + step does not overflow
    bool is_coarse;   // OP_FOR: an iteration is so long that its addresses are not worth stepping
  };
  struct {
    bool is_rare;     // OP_IF: the condition is seldom true
    bool is_shortcut; // OP_IF: its second block is right whatever the condition
  };
  // Small storage belongs in registers or on the stack, and the rest in the frame, aligned to 64 bytes.
  // Only zeroed storage has a count that is not a constant. Lasting storage comes first in a `parallel`, and
  // may still hold what the thread's previous iteration left there; if it does not, it is as if new.
  struct {
    bool small, zeroed, lasting;
  } allocation;
  uint64_t raw[2];
} Attribute;

struct Op {
  Opcode code;
  int id; // below the function's `op_count`, for tables on the side
  Type type;
  int operand_count;
  Op **operands;
  Attribute as;
  Block *blocks[2];
  const char *name; // the user's, for dumps; may be null
  Span span;
  Block *parent;
  Op *previous, *next;
};

struct Block {
  Op *owner; // null in a function's body
  int depth;
  ARRAY(Op *) arguments;
  Op *first, *last;
};

typedef enum { ACCESS_VALUE, ACCESS_READ, ACCESS_OUT, ACCESS_INOUT } Access;

// A kernel's parameter as its caller sees it.
typedef struct Parameter {
  const char *name;
  Access access; // ACCESS_VALUE for a scalar
  const Element *element;
  const Datatype *datatype; // if its elements are the codes of a table type
  bool is_size;
  bool is_packed;
  bool has_strides;        // of its own, and so need not be dense
  bool shapes_block;       // the extents or strides of a packed buffer mention it
  bool is_block;           // it stands for the packed buffers
  const char *declaration; // "out C: f32[M, N]", with settings filled in
  Span span;
} Parameter;

typedef enum {
  FUNCTION_KERNEL,  // has `parameters`, one for each argument, and gives a status
  FUNCTION_ROUTINE, // scalars to a scalar, for inlining into vector code
  FUNCTION_TASK,    // (*u8 frame, first iteration, end, [share,] captured values...), and gives a status
  FUNCTION_INNER,   // is never inlined, so that it has the registers to itself, and cannot fail
} FunctionKind;

struct Function {
  const char *name;
  FunctionKind kind;
  Level level;
  Span span;
  const Parameter *parameters;
  const Packing *packing; // of a kernel that takes a block
  Block *body;
  int op_count;
  bool takes_share; // of a task; its launch then has an offer
  // Of a task for a GPU, and otherwise 0. A block runs it for one iteration, with shared memory as its frame.
  int threads;
  int64_t shared_bytes;
};

typedef ARRAY(const Function *) FunctionList;
typedef ARRAY(Datatype *) DatatypeList;

#define FOR_EACH_OP(op, block) for (Op *op = (block)->first; op; op = op->next)
#define FOR_EACH_OP_BACKWARD(op, block) for (Op *op = (block)->last; op; op = op->previous)
// Every operation within the block, at any depth, in the order of the text.
#define FOR_EACH_NESTED_OP(op, block) for (Op *op = (block)->first; op; op = op_following(op, (block)))

Function *function_new(Arena *arena, const char *name, FunctionKind kind, Level level);
// The function, then all that it calls or launches, each once.
FunctionList function_with_callees(Arena *arena, const Function *function);
// Removes what has no effect and is not used.
void function_sweep(Arena *arena, Function *function);

Op *op_following(const Op *op, const Block *within);
void op_remove(Op *op);
bool op_has(const Op *op, Trait trait);
bool op_is_integer(const Op *op,
                   int64_t *value);          // a constant of an integer type or bool; `value` may be null
bool op_equals(const Op *op, int64_t value); // such a constant, with this value
bool block_contains(const Block *outer, const Block *inner); // a block contains itself
const Op *block_parallel(const Block *block);                // the `parallel` that it is in, or null

static inline bool op_is_product(const Op *op) {
  return op->code == OP_GEMM || op->code == OP_GEMM_SP || op->code == OP_GEMM_THIN;
}

// Where the captured values start among a task's parameters, and among the operands of its launch.
static inline int task_first_captured(const Function *task) {
  return 3 + task->takes_share;
}
static inline int launch_first_captured(const Op *launch) {
  return 2 + (launch->as.callee->takes_share ? OFFER_COUNT : 0);
}

Subscript view_subscript(const Op *view, int parent_axis);
int region_field_bits(const Op *region); // see `field_bits`
Op *region_root(Op *region);             // the OP_BUFFER, OP_SCRATCH or OP_LOCAL that it was cut from
