// How many operations a body must expand to, worked out from its text. Each `fn` is counted once, so a
// kernel far past the limit is refused before any of it is built. The count is a lower bound: it leaves out
// the arms of an `if`, which may not be chosen, and calls that recurse or nest too deep, which are errors
// of their own.
#include "sema/checker.h"

typedef struct Census {
  const Module *module;
  int file;    // of the text being counted
  int nesting; // of the call that led to it
} Census;

static int64_t count_statements(Census census, StmtList body);
static int64_t count_expression(Census census, const Expr *expr);

static int count_definition(Census census, Definition *definition) {
  const Decl *decl = definition->decl;
  if (!definition->is_counted && !decl->is_broken && census.nesting + decl->max_nesting <= MAX_NESTING) {
    definition->is_counted = true;
    census.file = definition->file;
    int64_t count = count_statements(census, decl->body);
    definition->operations = count > MAX_OPERATIONS ? MAX_OPERATIONS + 1 : (int)count;
  }
  return definition->operations;
}

static int64_t count_call(Census census, const Expr *call) {
  Definition *fn = namespace_find(&census.module->fns, call->call.callee.text, census.file);
  Census within = {.module = census.module, .nesting = census.nesting + call->nesting + 1};
  int64_t count = fn ? count_definition(within, fn) : 1;
  for (int i = 0; i < call->call.arguments.count; i++)
    count += count_expression(census, call->call.arguments.items[i].value);
  return count;
}

static int64_t count_expression(Census census, const Expr *expr) {
  if (!expr) return 0;
  int64_t count = 0;
  switch (expr->kind) {
  case EXPR_CALL: return count_call(census, expr);
  case EXPR_UNARY: return count_expression(census, expr->unary.operand);
  case EXPR_CHAIN:
    for (int i = 0; i < expr->chain.links.count; i++)
      count += 1 + count_expression(census, expr->chain.links.items[i].operand);
    return count + count_expression(census, expr->chain.first);
  case EXPR_SUBSCRIPT:
    for (int i = 0; i < expr->subscript.slices.count; i++)
      count += count_expression(census, expr->subscript.slices.items[i].start);
    return count + count_expression(census, expr->subscript.base);
  default: return 0;
  }
}

static int64_t count_statement(Census census, const Stmt *stmt) {
  switch (stmt->kind) {
  case STMT_LET:
  case STMT_VAR: return count_expression(census, stmt->declare.value);
  case STMT_RETURN:
  case STMT_EXPRESSION: return count_expression(census, stmt->expression);
  case STMT_ASSIGN:
    return 1 + count_expression(census, stmt->assign.place) + count_expression(census, stmt->assign.value);
  case STMT_FOR:
  case STMT_PARALLEL: return 1 + count_statements(census, stmt->loop.body);
  default: return 0;
  }
}

static int64_t count_statements(Census census, StmtList body) {
  int64_t count = 0;
  for (int i = 0; i < body.count; i++) count += count_statement(census, body.items[i]);
  return count;
}

int expansion_count(const Module *module, Definition *definition) {
  return count_definition((Census){.module = module}, definition);
}
