// Steps over tokens, and the wording of syntax errors.
#include "syntax/parser.h"

#include <string.h>

enum { MAX_QUOTED_BYTES = 40 };

Parser parser_start(Context *context, const Source *source) {
  Parser parser = {.context = context, .arena = &context->arena, .lexer = {context, source, 0}};
  parser.token = lexer_next(&parser.lexer);
  parser.next = lexer_next(&parser.lexer);
  parser.previous = (Span){source, 0, 0};
  return parser;
}

static void parser_give_up(Parser *parser) {
  parser->has_given_up = parser->is_lost = true;
  parser->token.kind = parser->next.kind = TOKEN_END;
}

void parser_advance(Parser *parser) {
  if (parser->token.kind == TOKEN_END) return;
  // After a bad token at the very end, such as an open comment, all that is missing follows from it.
  bool ends_badly = parser->token.kind == TOKEN_ERROR && parser->next.kind == TOKEN_END;
  parser->previous = parser->token.span;
  parser->token = parser->next;
  parser->next = lexer_next(&parser->lexer);
  if (ends_badly || diagnostic_is_saturated(parser->context)) parser_give_up(parser);
}

bool parser_at(const Parser *parser, TokenKind kind) {
  return !parser->is_lost && parser->token.kind == kind;
}

bool parser_accept(Parser *parser, TokenKind kind) {
  if (!parser_at(parser, kind)) return false;
  parser_advance(parser);
  return true;
}

bool parser_accept_word(Parser *parser, const char *word) {
  return parser_at(parser, TOKEN_NAME) && strcmp(parser->token.text, word) == 0 &&
         parser_accept(parser, TOKEN_NAME);
}

static Span after_previous(const Parser *parser) {
  return (Span){parser->previous.source, parser->previous.end, parser->previous.end};
}

void parser_fail(Parser *parser, const char *expected) {
  Token token = parser->token;
  bool is_news = !parser->is_lost && !parser->has_given_up && token.kind != TOKEN_ERROR;
  parser->is_lost = true;
  if (!is_news) return;
  if (token.kind == TOKEN_END) {
    diagnostic_error(parser->context, after_previous(parser), "expected %s, but the text ends", expected);
    parser->block_ran_out = true;
    return;
  }
  uint32_t length = token.span.end - token.span.begin;
  bool is_keyword = token.kind >= TOKEN_FIRST_KEYWORD && token.kind < TOKEN_FIRST_PUNCTUATOR;
  diagnostic_error(
      parser->context, token.span, "expected %s, found %s'%.*s'", expected, is_keyword ? "the keyword " : "",
      length < MAX_QUOTED_BYTES ? (int)length : MAX_QUOTED_BYTES, token.span.source->text + token.span.begin);
}

void parser_expect(Parser *parser, TokenKind kind) {
  if (!parser_accept(parser, kind) && !parser->is_lost)
    parser_fail(parser, string_format(parser->arena, "'%s'", token_spellings[kind]));
}

// One that is missing at the end of a line or a block was forgotten, and what came before it stands.
void parser_expect_semicolon(Parser *parser) {
  TokenKind kind = parser->token.kind;
  bool ends_here = kind == TOKEN_CLOSE_BRACE ||
                   (parser->token.starts_line && kind > TOKEN_ERROR && kind < TOKEN_FIRST_PUNCTUATOR);
  if (ends_here && !parser->is_lost)
    diagnostic_error(parser->context, after_previous(parser), "expected ';'");
  else
    parser_expect(parser, TOKEN_SEMICOLON);
}

Name parser_expect_name(Parser *parser) {
  Token token = parser->token;
  if (parser_accept(parser, TOKEN_NAME)) return (Name){token.text, token.span};
  bool was_lost = parser->is_lost;
  parser_fail(parser, "a name");
  // A keyword that was meant as a name must not be taken for the start of something new.
  bool is_keyword = token.kind >= TOKEN_FIRST_KEYWORD && token.kind < TOKEN_FIRST_PUNCTUATOR;
  if (!was_lost && is_keyword && parser->next.kind >= TOKEN_FIRST_PUNCTUATOR) parser_advance(parser);
  return (Name){NULL, token.span};
}

Span parser_span_since(const Parser *parser, Span first) {
  if (parser->previous.end > first.begin) first.end = parser->previous.end;
  return first;
}

bool parser_list_continues(Parser *parser, TokenKind closer) {
  bool has_comma = parser_accept(parser, TOKEN_COMMA);
  if (parser->is_lost || parser_accept(parser, closer)) return false;
  if (!has_comma) parser_fail(parser, string_format(parser->arena, "',' or '%s'", token_spellings[closer]));
  return has_comma;
}

void parser_nest(Parser *parser) {
  if (++parser->nesting > parser->max_nesting) parser->max_nesting = parser->nesting;
  if (parser->nesting <= MAX_NESTING || parser->has_given_up) return;
  diagnostic_error(parser->context, parser->previous, "nesting is deeper than the limit of %d", MAX_NESTING);
  parser_give_up(parser);
}
