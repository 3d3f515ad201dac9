// `if`, `for`, `parallel` and `break`. A condition or a range with an error is replaced by a constant, so
// that the body is still checked.
#include "sema/checker.h"

enum { MAX_NESTED_ARMS = 16 };

// Each `else if` lies inside the one before, and all later stages recurse into blocks. So a long chain is
// cut into groups that follow each other, and a flag says that no arm has been taken yet.
typedef struct Chain {
  Op *is_pending; // a local bool; null in a short chain
  int open_blocks, open_arms;
} Chain;

static void chain_close(Builder *builder, Chain *chain) {
  for (; chain->open_blocks > 0; chain->open_blocks--) builder_leave(builder);
  chain->open_arms = 0;
}

static void chain_start_group(Builder *builder, Chain *chain) {
  build_store(builder, chain->is_pending, build_bool(builder, true));
  chain_close(builder, chain);
  build_if(builder, build_load(builder, chain->is_pending, NULL));
  chain->open_blocks++;
  build_store(builder, chain->is_pending, build_bool(builder, false));
}

static void check_arm(Checker *checker, StmtList body, StorageList *written) {
  Mark mark = freshness_enter_arm(checker);
  check_statements(checker, body);
  freshness_leave_arm(checker, mark, written);
}

void check_if(Checker *checker, const Stmt *stmt) {
  Builder *builder = &checker->builder;
  Chain chain = {0};
  StorageList written = {0};
  if (stmt->arms.count > MAX_NESTED_ARMS) {
    chain.is_pending = build_local(builder, type_scalar(&element_bool), NULL);
    build_store(builder, chain.is_pending, build_bool(builder, false));
  }
  for (int i = 0; i < stmt->arms.count; i++) {
    const Arm *arm = &stmt->arms.items[i];
    if (chain.open_arms == MAX_NESTED_ARMS) chain_start_group(builder, &chain);
    bool is_constant = true;
    Op *condition = arm->condition
                        ? check_condition(checker, arm->condition, "the condition of 'if'", &is_constant)
                        : build_bool(builder, true);
    if (is_constant) {
      if (!condition->as.bits) continue;
      check_arm(checker, arm->body, &written);
      break;
    }
    builder->span = stmt->span;
    build_if(builder, condition ? condition : build_bool(builder, false));
    check_arm(checker, arm->body, &written);
    build_else(builder);
    chain.open_blocks++;
    chain.open_arms++;
  }
  chain_close(builder, &chain);
  for (int i = 0; i < written.count; i++) freshness_write(checker, written.items[i]);
}

static Op *check_bound(Checker *checker, const Expr *expr, const char *what, bool is_step) {
  Value value = expr ? check_index(checker, expr, what) : value_nothing((Span){0});
  if (value.kind != VALUE_TYPED) return build_i64(&checker->builder, 1);
  if (is_step && value.is_constant && (int64_t)value.op->as.bits <= 0)
    checker_error(checker, value.span, "the step of a range must be positive, but is %s",
                  constant_text(checker, value_integer((int64_t)value.op->as.bits, value.span)));
  return value.op;
}

static Op *check_heading(Checker *checker, const Stmt *stmt) {
  int count = stmt->loop.ranges.count;
  Op **bounds = ARENA_ARRAY(checker->arena, Op *, 3 * count);
  checker->unit.control.heading = stmt;
  for (int i = 0; i < count; i++) {
    const RangeSyntax *range = &stmt->loop.ranges.items[i];
    bounds[3 * i] = check_bound(checker, range->start, "the start of a range", false);
    bounds[3 * i + 1] = check_bound(checker, range->end, "the end of a range", false);
    bounds[3 * i + 2] = check_bound(checker, range->step, "the step of a range", true);
  }
  checker->builder.span = stmt->span;
  return build_op(&checker->builder, stmt->kind == STMT_FOR ? OP_FOR : OP_PARALLEL, (Type){0}, 3 * count,
                  bounds, PLAIN);
}

static void bind_loop_variables(Checker *checker, const Stmt *stmt, const Block *body) {
  int first_binding = checker->bindings.count;
  for (int i = 0; i < stmt->loop.ranges.count; i++) {
    const Name *name = &stmt->loop.ranges.items[i].variable;
    const Binding *earlier = scope_find(checker, name->text);
    if (earlier && earlier - checker->bindings.items >= first_binding)
      checker_error_about(checker, name->span, earlier->name, "'%s' is the variable of two ranges",
                          name->text);
    body->arguments.items[i]->name = name->text;
    scope_bind(checker, name, value_typed(body->arguments.items[i], name->span));
  }
}

void check_loop(Checker *checker, const Stmt *stmt) {
  Control outer = checker->unit.control;
  bool is_parallel = stmt->kind == STMT_PARALLEL;
  if (is_parallel && outer.in_parallel)
    checker_error(checker, stmt->span,
                  "'parallel' does not nest; use 'for' here, or add this range to the outer one");
  else if (is_parallel && (checker->builder.function->kind != FUNCTION_KERNEL || checker->unit.extent_check))
    checker_error(checker, stmt->span, "'parallel' can only run in the body of a kernel");
  Op *loop = check_heading(checker, stmt);
  checker->unit.control = (Control){.innermost = is_parallel ? LOOP_PARALLEL : LOOP_FOR,
                                    .in_loop = true,
                                    .in_parallel = outer.in_parallel || is_parallel};
  int first_binding = checker->bindings.count;
  Mark mark = freshness_enter_loop(checker);
  builder_enter(&checker->builder, loop->blocks[0]);
  bind_loop_variables(checker, stmt, loop->blocks[0]);
  check_statements(checker, stmt->loop.body);
  builder_leave(&checker->builder);
  freshness_leave_loop(checker, mark);
  scope_close(checker, first_binding);
  checker->unit.control = outer;
}

void check_break(Checker *checker, const Stmt *stmt) {
  Control control = checker->unit.control;
  checker->builder.span = stmt->span;
  if (control.innermost == LOOP_FOR)
    build_op(&checker->builder, OP_BREAK, (Type){0}, 0, NULL, PLAIN);
  else if (control.innermost == LOOP_PARALLEL)
    checker_error(checker, stmt->span, "cannot 'break' out of a 'parallel'");
  else
    checker_error(checker, stmt->span, "'break' is outside any 'for'%s",
                  control.in_loop ? " of this fn" : "");
}
