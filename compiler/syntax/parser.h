// The parser's state and its steps over tokens, shared by the files of this folder.
//
// After an error the parser is *lost*: it matches no token and reports nothing, so every rule falls
// through to its end without tests for failure. The statement or declaration then finds its footing.
#pragma once

#include "support/diagnostic.h"
#include "syntax/tree.h"

typedef struct Parser {
  Context *context;
  Arena *arena;
  Lexer lexer;
  Token token, next;
  Span previous;
  bool is_lost;
  bool has_given_up;  // a limit was passed, and the rest of the text is ignored
  bool block_ran_out; // a '}' is missing from this declaration, and that has been said
  int nesting, max_nesting;
} Parser;

Parser parser_start(Context *context, const Source *source);
void parser_advance(Parser *parser);
bool parser_at(const Parser *parser, TokenKind kind);
bool parser_accept(Parser *parser, TokenKind kind);
bool parser_accept_word(Parser *parser, const char *word);
void parser_expect(Parser *parser, TokenKind kind);
void parser_expect_semicolon(Parser *parser);
Name parser_expect_name(Parser *parser);
void parser_fail(Parser *parser, const char *expected);
Span parser_span_since(const Parser *parser, Span first);

// Whether an item of a list follows, as in `do item; while (parser_list_continues(...))`. If not, the
// list has been closed.
bool parser_list_continues(Parser *parser, TokenKind closer);

// Goes one level deeper. The caller restores `nesting`.
void parser_nest(Parser *parser);

static inline bool token_starts_declaration(TokenKind kind) {
  return kind >= TOKEN_IMPORT && kind <= TOKEN_CONST;
}

const Expr *parse_expression(Parser *parser);
const Expr *parse_unary(Parser *parser);
ExprList parse_expression_list(Parser *parser, TokenKind closer); // from just after its opening
TypeSyntax parse_type(Parser *parser);
StmtList parse_body(Parser *parser, bool may_return);
