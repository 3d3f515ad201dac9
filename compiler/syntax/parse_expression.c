// Expressions, by precedence climbing. Operators of one precedence make one flat chain.
#include "syntax/parser.h"

// Tighter is higher, and 0 is not a binary operator.
static const unsigned char precedences[TOKEN_COUNT] = {
    [TOKEN_STAR] = 9,    [TOKEN_SLASH] = 9,      [TOKEN_PERCENT] = 9,     [TOKEN_PLUS] = 8,
    [TOKEN_MINUS] = 8,   [TOKEN_SHIFT_LEFT] = 7, [TOKEN_SHIFT_RIGHT] = 7, [TOKEN_AND] = 6,
    [TOKEN_CARET] = 5,   [TOKEN_OR] = 4,         [TOKEN_EQUAL] = 3,       [TOKEN_NOT_EQUAL] = 3,
    [TOKEN_LESS] = 3,    [TOKEN_LESS_EQUAL] = 3, [TOKEN_GREATER] = 3,     [TOKEN_GREATER_EQUAL] = 3,
    [TOKEN_AND_AND] = 2, [TOKEN_OR_OR] = 1};

static Expr *parse_binary(Parser *parser, int loosest);

static Expr *expr_new(const Parser *parser, ExprKind kind, Span span) {
  Expr *expr = ARENA_NEW(parser->arena, Expr);
  expr->kind = kind;
  expr->nesting = parser->nesting;
  expr->span = span;
  return expr;
}

ExprList parse_expression_list(Parser *parser, TokenKind closer) {
  ExprList list = {0};
  do ARRAY_PUSH(parser->arena, &list, parse_expression(parser));
  while (parser_list_continues(parser, closer));
  return list;
}

static void parse_arguments(Parser *parser, Expr *call) {
  if (parser_accept(parser, TOKEN_CLOSE_PAREN)) return;
  do {
    NamedExpr argument = {0};
    if (parser_at(parser, TOKEN_NAME) && parser->next.kind == TOKEN_ASSIGN) {
      argument.name = parser_expect_name(parser);
      parser_advance(parser);
    }
    argument.value = parse_expression(parser);
    ARRAY_PUSH(parser->arena, &call->call.arguments, argument);
  } while (parser_list_continues(parser, TOKEN_CLOSE_PAREN));
}

static Expr *parse_primary(Parser *parser) {
  Token token = parser->token;
  int nesting = parser->nesting;
  Expr *expr = NULL;
  if (parser_accept(parser, TOKEN_INTEGER)) {
    expr = expr_new(parser, EXPR_INTEGER, token.span);
    expr->integer = token.integer;
  } else if (parser_accept(parser, TOKEN_REAL)) {
    expr = expr_new(parser, EXPR_REAL, token.span);
    expr->real = token.real;
  } else if (parser_accept(parser, TOKEN_STRING) || parser_accept(parser, TOKEN_NAME)) {
    expr = expr_new(parser, token.kind == TOKEN_NAME ? EXPR_NAME : EXPR_STRING, token.span);
    if (token.kind == TOKEN_NAME && parser_accept(parser, TOKEN_OPEN_PAREN)) {
      expr->kind = EXPR_CALL;
      expr->call.callee = (Name){token.text, token.span};
      parser_nest(parser);
      parse_arguments(parser, expr);
    } else {
      expr->text = token.text;
    }
  } else if (parser_accept(parser, TOKEN_OPEN_PAREN)) {
    parser_nest(parser);
    expr = parse_binary(parser, 1);
    parser_expect(parser, TOKEN_CLOSE_PAREN);
  } else if (parser_accept(parser, TOKEN_OPEN_BRACKET)) {
    expr = expr_new(parser, EXPR_LIST, token.span);
    parser_nest(parser);
    expr->list = parse_expression_list(parser, TOKEN_CLOSE_BRACKET);
  } else {
    parser_fail(parser, "an expression");
    expr = expr_new(parser, EXPR_ERROR, token.span);
  }
  parser->nesting = nesting;
  expr->span = parser_span_since(parser, token.span);
  return expr;
}

static Slice parse_slice(Parser *parser) {
  Slice slice = {.kind = SLICE_POSITION, .span = parser->token.span};
  if (!parser_at(parser, TOKEN_COLON)) slice.start = parse_expression(parser);
  if (parser_accept(parser, TOKEN_COLON)) {
    if (slice.start && parser_accept(parser, TOKEN_PLUS)) {
      slice.kind = SLICE_WINDOW;
      slice.count = parse_expression(parser);
      if (parser_accept(parser, TOKEN_COLON)) slice.step = parse_expression(parser);
    } else {
      slice.kind = SLICE_RANGE;
      if (!parser_at(parser, TOKEN_COMMA) && !parser_at(parser, TOKEN_CLOSE_BRACKET))
        slice.end = parse_expression(parser);
    }
  }
  slice.span = parser_span_since(parser, slice.span);
  return slice;
}

static Expr *parse_subscripts(Parser *parser) {
  Expr *expr = parse_primary(parser);
  while (parser_accept(parser, TOKEN_OPEN_BRACKET)) {
    Expr *outer = expr_new(parser, EXPR_SUBSCRIPT, expr->span);
    outer->subscript.base = expr;
    parser_nest(parser);
    do ARRAY_PUSH(parser->arena, &outer->subscript.slices, parse_slice(parser));
    while (parser_list_continues(parser, TOKEN_CLOSE_BRACKET));
    outer->span = parser_span_since(parser, outer->span);
    expr = outer;
  }
  return expr;
}

static Expr *parse_prefixes(Parser *parser) {
  Token token = parser->token;
  int nesting = parser->nesting;
  Expr *expr = NULL;
  if (parser_accept(parser, TOKEN_MINUS) || parser_accept(parser, TOKEN_BANG) ||
      parser_accept(parser, TOKEN_TILDE)) {
    expr = expr_new(parser, EXPR_UNARY, token.span);
    parser_nest(parser);
    expr->unary.operator_kind = token.kind;
    expr->unary.operand = parse_prefixes(parser);
    expr->span = parser_span_since(parser, token.span);
  } else {
    expr = parse_subscripts(parser);
  }
  parser->nesting = nesting;
  return expr;
}

static int precedence_here(const Parser *parser) {
  return parser->is_lost ? 0 : precedences[parser->token.kind];
}

static Expr *parse_binary(Parser *parser, int loosest) {
  Expr *expr = parse_prefixes(parser);
  while (precedence_here(parser) >= loosest) {
    int precedence = precedence_here(parser);
    Expr *chain = expr_new(parser, EXPR_CHAIN, expr->span);
    chain->chain.first = expr;
    while (precedence_here(parser) == precedence) {
      ChainLink link = {.operator_kind = parser->token.kind};
      parser_advance(parser);
      link.operand = parse_binary(parser, precedence + 1);
      ARRAY_PUSH(parser->arena, &chain->chain.links, link);
    }
    chain->span = parser_span_since(parser, chain->span);
    expr = chain;
  }
  return expr;
}

const Expr *parse_unary(Parser *parser) {
  return parse_prefixes(parser);
}

const Expr *parse_expression(Parser *parser) {
  return parse_binary(parser, 1);
}

TypeSyntax parse_type(Parser *parser) {
  TypeSyntax type = {.element = parser_expect_name(parser)};
  if (parser_accept(parser, TOKEN_OPEN_BRACKET))
    type.extents = parse_expression_list(parser, TOKEN_CLOSE_BRACKET);
  type.span = parser_span_since(parser, type.element.span);
  return type;
}

const Expr *syntax_parse_expression(Context *context, const Source *source) {
  Parser parser = parser_start(context, source);
  const Expr *expr = parse_expression(&parser);
  if (!parser_at(&parser, TOKEN_END)) parser_fail(&parser, "the end of the value");
  return parser.is_lost ? expr_new(&parser, EXPR_ERROR, expr->span) : expr;
}
