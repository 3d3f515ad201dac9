// A pass copies a function and changes what it cares about on the way. Its input stays whole, so one
// kernel can be lowered for many targets, and everything goes through the builder's simplifier again.
#pragma once

#include "ir/builder.h"

typedef struct Rewriter Rewriter;

// Builds what replaces `op` and returns its value, if it has one. rewrite_copy is the rule that keeps it.
typedef Op *RewriteRule(Rewriter *rewriter, Op *op);

struct Rewriter {
  Builder builder;
  Op **values; // by the id of an old operation
  RewriteRule *rule;
  void *state; // the pass's own
};

// The new function, at `level`, with what it does not use swept out.
Function *function_rewrite(Context *context, const Function *function, Level level, RewriteRule *rule,
                           void *state);

// Copies `op` with its operands' new values, and rewrites its blocks.
Op *rewrite_copy(Rewriter *rewriter, Op *op);
// Applies the rule to each operation of an old block, at the builder's place.
void rewrite_block(Rewriter *rewriter, const Block *block);

static inline Op *rewrite_value(const Rewriter *rewriter, const Op *op) {
  return rewriter->values[op->id];
}
static inline Op *rewrite_operand(const Rewriter *rewriter, const Op *op, int index) {
  return rewrite_value(rewriter, op->operands[index]);
}
