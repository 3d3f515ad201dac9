// In a long block, each run of statements that cannot leave the block early becomes a piece: an inner
// function. Values go into a piece as arguments and come out through variables. Addresses and short
// scalar expressions do neither, but are rebuilt wherever they are needed.
#include "lower/split.h"

#include "ir/rewrite.h"
#include "support/integers.h"

enum { PIECE_OPERATIONS = 1000, REBUILT_HEIGHT = 8 };

typedef ARRAY(Op *) OpList;

// Operations are numbered in the order of the text.
typedef struct Facts {
  int position, end; // its own, and that of the last operation within it
  int last_use;      // counting the uses of what is rebuilt from it
  int height;        // of the expression that rebuilds it, or 0 if it is not rebuilt
  bool may_fail;     // it, or something within it, can end the call
  bool may_break;    // likewise, can leave a loop around it
  bool is_in_piece;
  Op *piece_last; // if a piece starts here, its last statement
} Facts;

typedef struct Splitter {
  Context *context;
  Facts *facts;      // by id
  Op **piece_values; // one table serves every piece
  int piece_count;
} Splitter;

static int rebuilt_height(const Facts *facts, const Op *op) {
  if (!op_has(op, TRAIT_PURE)) return 0;
  int height = 1;
  for (int i = 0; i < op->operand_count; i++)
    height = (int)int_max(height, facts[op->operands[i]->id].height + 1);
  bool is_cheap = !op->type.rank || !op->operand_count || op->code == OP_BROADCAST;
  return op->type.kind == TYPE_POINTER || (is_cheap && height <= REBUILT_HEIGHT) ? height : 0;
}

static int survey_block(Facts *facts, const Block *block, int position) {
  FOR_EACH_OP (op, block) {
    Facts *own = &facts[op->id];
    own->position = ++position;
    // LLVM loads each vector constant ahead of the loops, and then has to find room for them all.
    for (int i = 0; i < op->operand_count; i++)
      position += op->operands[i]->code == OP_CONSTANT && op->operands[i]->type.rank;
    own->height = rebuilt_height(facts, op);
    own->may_fail = op->code == OP_REQUIRE || op->code == OP_ENTER || op->code == OP_LAUNCH;
    own->may_break = op->code == OP_BREAK;
    for (int i = 0; i < 2 && op->blocks[i]; i++) position = survey_block(facts, op->blocks[i], position);
    own->end = position;
    if (!block->owner) continue;
    facts[block->owner->id].may_fail |= own->may_fail;
    facts[block->owner->id].may_break |= own->may_break && block->owner->code != OP_FOR;
  }
  return position;
}

static void find_last_uses(Facts *facts, const Block *block) {
  FOR_EACH_OP_BACKWARD (op, block) {
    for (int i = 0; i < 2 && op->blocks[i]; i++) find_last_uses(facts, op->blocks[i]);
    const Facts *own = &facts[op->id];
    int use = (int)int_max(own->position, own->height ? own->last_use : 0);
    for (int i = 0; i < op->operand_count; i++) {
      Facts *operand = &facts[op->operands[i]->id];
      operand->last_use = (int)int_max(operand->last_use, use);
    }
  }
}

static int run_length(const Facts *facts, const Op *first, const Op *last) {
  return facts[last->id].end - facts[first->id].position + 1;
}

// A statement that is long itself stays, and has its own blocks split.
static void plan_pieces(Facts *facts, const Block *block) {
  if (!block->first || run_length(facts, block->first, block->last) <= SPLIT_LONG_BLOCK) return;
  Op *first = block->first;
  FOR_EACH_OP (op, block) {
    if (facts[op->id].may_fail || facts[op->id].may_break || run_length(facts, op, op) > SPLIT_LONG_BLOCK) {
      for (int i = 0; i < 2 && op->blocks[i]; i++) plan_pieces(facts, op->blocks[i]);
      first = op->next;
    } else if (run_length(facts, first, op) >= PIECE_OPERATIONS) {
      facts[first->id].piece_last = op;
      for (; first != op->next; first = first->next) facts[first->id].is_in_piece = true;
    }
  }
}

// A piece while it is being built.
typedef struct Piece {
  Rewriter rewriter;
  Rewriter *caller;
  const Facts *facts;
  int end;          // the position of its last operation
  OpList arguments; // of its call
  OpList known;     // the old operations that have a value in it, apart from those in nested blocks
} Piece;

static Op *piece_parameter(Piece *piece, Op *argument) {
  ARRAY_PUSH(&piece->rewriter.builder.context->arena, &piece->arguments, argument);
  return build_parameter(&piece->rewriter.builder, argument->type, argument->name);
}

static void piece_define(Piece *piece, Op *op, Op *value) {
  piece->rewriter.values[op->id] = value;
  ARRAY_PUSH(&piece->rewriter.builder.context->arena, &piece->known, op);
}

// Gives the piece those operands of `user` that are made outside `statement`.
static void piece_import(Piece *piece, const Op *user, const Op *statement) {
  for (int i = 0; i < user->operand_count; i++) {
    Op *op = user->operands[i];
    if (op->parent->depth > statement->parent->depth || rewrite_value(&piece->rewriter, op)) continue;
    if (piece->facts[op->id].height) {
      piece_import(piece, op, statement);
      piece_define(piece, op, rewrite_copy(&piece->rewriter, op));
    } else {
      piece_define(piece, op, piece_parameter(piece, rewrite_value(piece->caller, op)));
    }
  }
}

static bool outlives(const Piece *piece, const Op *op) {
  return piece->facts[op->id].last_use > piece->end;
}

// Moves a statement into the piece. If its value has to come out, the caller gets a variable for it.
static void piece_add(Piece *piece, Op *op) {
  Rewriter *caller = piece->caller;
  if (op->code == OP_ALLOCATE && outlives(piece, op)) {
    caller->values[op->operands[0]->id] = rewrite_copy(caller, op->operands[0]);
    caller->values[op->id] = rewrite_copy(caller, op);
    return;
  }
  piece_import(piece, op, op);
  for (int i = 0; i < 2 && op->blocks[i]; i++)
    FOR_EACH_NESTED_OP (inner, op->blocks[i]) piece_import(piece, inner, op);
  piece->rewriter.builder.span = op->span;
  piece_define(piece, op, rewrite_copy(&piece->rewriter, op));
  if (!outlives(piece, op) || piece->facts[op->id].height) return;
  caller->values[op->id] = build_variable(&caller->builder, op->type);
  build_write(&piece->rewriter.builder, piece_parameter(piece, rewrite_value(caller, op)), NULL,
              rewrite_value(&piece->rewriter, op));
}

static void call_piece(Rewriter *caller, Op *first, const Op *last) {
  Splitter *splitter = caller->state;
  Builder *builder = &caller->builder;
  Arena *arena = &splitter->context->arena;
  const char *name = string_format(arena, "piece%d", splitter->piece_count++);
  Function *function = function_new(arena, name, FUNCTION_INNER, LEVEL_LOOP);
  function->span = first->span;
  Piece piece = {
      .rewriter = {builder_at_end(splitter->context, function), splitter->piece_values, rewrite_copy, NULL},
      .caller = caller,
      .facts = splitter->facts,
      .end = splitter->facts[last->id].end};
  for (Op *op = first; op != last->next; op = op->next) piece_add(&piece, op);
  function_sweep(arena, function);
  for (int i = 0; i < piece.known.count; i++) splitter->piece_values[piece.known.items[i]->id] = NULL;

  build_op(builder, OP_CALL, (Type){0}, piece.arguments.count, piece.arguments.items,
           ATTRIBUTE(callee, function));
  for (Op *op = first; op != last->next; op = op->next) {
    if (!outlives(&piece, op) || op->code == OP_ALLOCATE) continue;
    caller->values[op->id] = splitter->facts[op->id].height
                                 ? rewrite_copy(caller, op)
                                 : build_read(builder, op->type, rewrite_value(caller, op), NULL);
  }
}

static Op *split_op(Rewriter *rewriter, Op *op) {
  const Facts *facts = &((const Splitter *)rewriter->state)->facts[op->id];
  if (facts->piece_last) call_piece(rewriter, op, facts->piece_last);
  return facts->is_in_piece ? rewrite_value(rewriter, op) : rewrite_copy(rewriter, op);
}

const Function *function_split(Context *context, const Function *function) {
  if (function->op_count <= SPLIT_LONG_BLOCK) return function;
  Splitter splitter = {.context = context,
                       .facts = ARENA_ARRAY(&context->arena, Facts, function->op_count),
                       .piece_values = ARENA_ARRAY(&context->arena, Op *, function->op_count)};
  survey_block(splitter.facts, function->body, 0);
  find_last_uses(splitter.facts, function->body);
  plan_pieces(splitter.facts, function->body);
  return function_rewrite(context, function, LEVEL_LOOP, split_op, &splitter);
}
