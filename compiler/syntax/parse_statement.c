// Statements and blocks. A statement with a syntax error becomes STMT_ERROR, and parsing goes on with
// the next one, so the statements around it are still checked.
#include "syntax/parser.h"

static StmtList parse_statements(Parser *parser, bool may_return);

static bool starts_statement(TokenKind kind) {
  return kind >= TOKEN_CONST && kind <= TOKEN_PARALLEL;
}

// A `const` inside a block is more likely a slip for `let` than a sign of a missing '}'.
static bool ends_block(TokenKind kind) {
  return kind == TOKEN_CLOSE_BRACE || kind == TOKEN_END ||
         (token_starts_declaration(kind) && kind != TOKEN_CONST);
}

static StmtList parse_block(Parser *parser) {
  StmtList body = {0};
  parser_expect(parser, TOKEN_OPEN_BRACE);
  if (parser->is_lost) return body;
  parser_nest(parser);
  body = parse_statements(parser, false);
  parser->nesting--;
  return body;
}

static void parse_if(Parser *parser, Stmt *stmt) {
  bool has_condition = true;
  for (;;) {
    Arm arm = {.condition = has_condition ? parse_expression(parser) : NULL};
    arm.body = parse_block(parser);
    ARRAY_PUSH(parser->arena, &stmt->arms, arm);
    if (!has_condition || !parser_accept(parser, TOKEN_ELSE)) return;
    has_condition = parser_accept(parser, TOKEN_IF);
  }
}

static RangeSyntax parse_range(Parser *parser) {
  RangeSyntax range = {.variable = parser_expect_name(parser)};
  if (!parser_accept_word(parser, "in")) parser_fail(parser, "'in'");
  range.start = parse_expression(parser);
  parser_expect(parser, TOKEN_DOTS);
  range.end = parse_expression(parser);
  if (parser_accept_word(parser, "step")) range.step = parse_expression(parser);
  return range;
}

// Each range of a `parallel` is a loop, and counts as a level of nesting.
static void parse_loop(Parser *parser, Stmt *stmt) {
  int nesting = parser->nesting;
  ARRAY_PUSH(parser->arena, &stmt->loop.ranges, parse_range(parser));
  while (stmt->kind == STMT_PARALLEL && parser_accept(parser, TOKEN_COMMA) &&
         !parser_at(parser, TOKEN_OPEN_BRACE)) {
    parser_nest(parser);
    ARRAY_PUSH(parser->arena, &stmt->loop.ranges, parse_range(parser));
  }
  stmt->loop.body = parse_block(parser);
  parser->nesting = nesting;
}

static void parse_declaration(Parser *parser, Stmt *stmt) {
  stmt->declare.name = parser_expect_name(parser);
  if (stmt->kind == STMT_LET && parser_at(parser, TOKEN_COLON))
    parser_fail(parser, "'=' (only a 'var' is given a type)");
  if (stmt->kind == STMT_SCRATCH || parser_at(parser, TOKEN_COLON)) {
    parser_expect(parser, TOKEN_COLON);
    TypeSyntax type = parse_type(parser);
    stmt->declare.type = arena_copy(parser->arena, &type, sizeof type);
  }
  if (stmt->kind == STMT_SCRATCH) return;
  parser_expect(parser, TOKEN_ASSIGN);
  stmt->declare.value = parse_expression(parser);
}

static void parse_require(Parser *parser, Stmt *stmt) {
  const Expr *condition = parse_expression(parser);
  stmt->require.condition = condition;
  if (!parser->is_lost) stmt->require.spelling = span_spelling(parser->context, condition->span, NULL, NULL);
}

static void parse_assignment(Parser *parser, Stmt *stmt) {
  const Expr *left = parse_expression(parser);
  TokenKind kind = parser->token.kind;
  bool assigns = kind == TOKEN_ASSIGN || (kind >= TOKEN_PLUS_ASSIGN && kind <= TOKEN_SLASH_ASSIGN);
  if (assigns && parser_accept(parser, kind)) {
    stmt->kind = STMT_ASSIGN;
    stmt->assign.place = left;
    stmt->assign.operator_kind = kind;
    stmt->assign.value = parse_expression(parser);
  } else {
    stmt->expression = left;
  }
}

static StmtKind parse_statement_keyword(Parser *parser) {
  static const StmtKind kinds[TOKEN_COUNT] = {
      [TOKEN_CONST] = STMT_LET,        [TOKEN_LET] = STMT_LET,         [TOKEN_VAR] = STMT_VAR,
      [TOKEN_SCRATCH] = STMT_SCRATCH,  [TOKEN_REQUIRE] = STMT_REQUIRE, [TOKEN_BREAK] = STMT_BREAK,
      [TOKEN_RETURN] = STMT_RETURN,    [TOKEN_IF] = STMT_IF,           [TOKEN_FOR] = STMT_FOR,
      [TOKEN_PARALLEL] = STMT_PARALLEL};
  Token token = parser->token;
  if (!starts_statement(token.kind)) return STMT_EXPRESSION;
  if (token.kind == TOKEN_CONST)
    diagnostic_error(parser->context, token.span,
                     "a 'const' belongs at the top level; in a block, use 'let'");
  parser_advance(parser);
  return kinds[token.kind];
}

// The blocks of a broken `if` or loop are still read, for their own syntax errors. It ends with them, and not
// at a ';' in a heading written as in C.
static void skip_statement(Parser *parser, bool has_block) {
  while (!ends_block(parser->token.kind) && !starts_statement(parser->token.kind)) {
    if (parser->token.kind == TOKEN_OPEN_BRACE) {
      parser->is_lost = false;
      parse_block(parser);
      if (parser->token.kind != TOKEN_ELSE && parser->token.kind != TOKEN_SEMICOLON) break;
    }
    bool ends = !has_block && parser->token.kind == TOKEN_SEMICOLON;
    parser_advance(parser);
    if (ends) break;
  }
  parser->is_lost = parser->has_given_up;
}

// Even a broken statement declares its name, or every use of that would be another error.
static void recover(Parser *parser, Stmt *stmt) {
  Name name = {0};
  TokenKind next = parser->next.kind;
  bool has_block = stmt->kind >= STMT_IF;
  if (stmt->kind == STMT_LET || stmt->kind == STMT_VAR || stmt->kind == STMT_SCRATCH)
    name = stmt->declare.name;
  else if (parser->token.kind == TOKEN_NAME && (next == TOKEN_ASSIGN || next == TOKEN_COLON))
    name = (Name){parser->token.text, parser->token.span};
  *stmt = (Stmt){.kind = STMT_ERROR, .span = stmt->span, .declare.name = name};
  skip_statement(parser, has_block);
}

static Stmt *parse_statement(Parser *parser) {
  Stmt *stmt = ARENA_NEW(parser->arena, Stmt);
  stmt->span = parser->token.span;
  stmt->kind = parse_statement_keyword(parser);
  switch (stmt->kind) {
  case STMT_LET:
  case STMT_VAR:
  case STMT_SCRATCH: parse_declaration(parser, stmt); break;
  case STMT_REQUIRE: parse_require(parser, stmt); break;
  case STMT_RETURN: stmt->expression = parse_expression(parser); break;
  case STMT_EXPRESSION: parse_assignment(parser, stmt); break;
  case STMT_IF: parse_if(parser, stmt); break;
  case STMT_FOR:
  case STMT_PARALLEL: parse_loop(parser, stmt); break;
  default: break;
  }
  if (stmt->kind < STMT_IF) {
    stmt->span = parser_span_since(parser, stmt->span);
    parser_expect_semicolon(parser);
  }
  if (parser->is_lost) recover(parser, stmt);
  return stmt;
}

// From just after a '{'.
static StmtList parse_statements(Parser *parser, bool may_return) {
  StmtList body = {0};
  Span opening = parser->previous;
  while (!ends_block(parser->token.kind)) {
    Stmt *stmt = parse_statement(parser);
    if (stmt->kind == STMT_RETURN && !(may_return && ends_block(parser->token.kind))) {
      diagnostic_error(parser->context, stmt->span, "'return' can only be the last statement of a fn");
      *stmt = (Stmt){.kind = STMT_ERROR, .span = stmt->span, .declare.name = {0}};
    }
    ARRAY_PUSH(parser->arena, &body, stmt);
  }
  if (parser_accept(parser, TOKEN_CLOSE_BRACE) || parser->block_ran_out || parser->has_given_up) return body;
  parser_fail(parser, "'}'");
  diagnostic_note(parser->context, opening, "to close this '{'");
  parser->block_ran_out = true;
  parser->is_lost = false;
  return body;
}

StmtList parse_body(Parser *parser, bool may_return) {
  parser_expect(parser, TOKEN_OPEN_BRACE);
  return parser->is_lost ? (StmtList){0} : parse_statements(parser, may_return);
}
