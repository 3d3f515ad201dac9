// The lexer is pulled by the parser, a token at a time. A NUL follows the text, so looking one byte past
// a byte that is not NUL is always safe.
#include "syntax/lexer.h"

#include "support/diagnostic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SPELLING_BYTES = 200 };

const char *const token_spellings[TOKEN_COUNT] = {
    [TOKEN_IMPORT] = "import",    [TOKEN_FN] = "fn",
    [TOKEN_KERNEL] = "kernel",    [TOKEN_INSTANCE] = "instance",
    [TOKEN_CONST] = "const",      [TOKEN_LET] = "let",
    [TOKEN_VAR] = "var",          [TOKEN_SCRATCH] = "scratch",
    [TOKEN_REQUIRE] = "require",  [TOKEN_BREAK] = "break",
    [TOKEN_RETURN] = "return",    [TOKEN_IF] = "if",
    [TOKEN_FOR] = "for",          [TOKEN_PARALLEL] = "parallel",
    [TOKEN_ELSE] = "else",        [TOKEN_SHIFT_LEFT] = "<<",
    [TOKEN_SHIFT_RIGHT] = ">>",   [TOKEN_EQUAL] = "==",
    [TOKEN_NOT_EQUAL] = "!=",     [TOKEN_LESS_EQUAL] = "<=",
    [TOKEN_GREATER_EQUAL] = ">=", [TOKEN_AND_AND] = "&&",
    [TOKEN_OR_OR] = "||",         [TOKEN_PLUS_ASSIGN] = "+=",
    [TOKEN_MINUS_ASSIGN] = "-=",  [TOKEN_STAR_ASSIGN] = "*=",
    [TOKEN_SLASH_ASSIGN] = "/=",  [TOKEN_DOTS] = "..",
    [TOKEN_STAR] = "*",           [TOKEN_SLASH] = "/",
    [TOKEN_PERCENT] = "%",        [TOKEN_PLUS] = "+",
    [TOKEN_MINUS] = "-",          [TOKEN_AND] = "&",
    [TOKEN_CARET] = "^",          [TOKEN_OR] = "|",
    [TOKEN_LESS] = "<",           [TOKEN_GREATER] = ">",
    [TOKEN_BANG] = "!",           [TOKEN_TILDE] = "~",
    [TOKEN_ASSIGN] = "=",         [TOKEN_COMMA] = ",",
    [TOKEN_COLON] = ":",          [TOKEN_SEMICOLON] = ";",
    [TOKEN_OPEN_PAREN] = "(",     [TOKEN_CLOSE_PAREN] = ")",
    [TOKEN_OPEN_BRACKET] = "[",   [TOKEN_CLOSE_BRACKET] = "]",
    [TOKEN_OPEN_BRACE] = "{",     [TOKEN_CLOSE_BRACE] = "}",
};

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static bool is_word_part(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

static bool is_blank(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

static int digit_value(char c) {
  if (is_digit(c)) return c - '0';
  if (c >= 'a' && c <= 'f') return c - 'a' + 10;
  return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

static const char *here(const Lexer *lexer) {
  return lexer->source->text + lexer->at;
}

static bool at_end(const Lexer *lexer) {
  return lexer->at >= lexer->source->length;
}

static bool at_line_end(const Lexer *lexer) {
  return at_end(lexer) || *here(lexer) == '\n' || *here(lexer) == '\r';
}

static bool looking_at(const Lexer *lexer, const char pair[2]) {
  return here(lexer)[0] == pair[0] && here(lexer)[1] == pair[1];
}

static void skip_while(Lexer *lexer, bool (*wanted)(char)) {
  while (wanted(*here(lexer))) lexer->at++;
}

static TokenKind fail(const Lexer *lexer, const Token *token, const char *message) {
  diagnostic_error(lexer->context, (Span){lexer->source, token->span.begin, lexer->at}, "%s", message);
  return TOKEN_ERROR;
}

// False if a comment never ends; the token then starts where the comment does.
static bool skip_layout(Lexer *lexer, Token *token) {
  for (;;) {
    token->span.begin = lexer->at;
    if (is_blank(*here(lexer))) {
      token->starts_line |= *here(lexer) == '\n';
      lexer->at++;
    } else if (looking_at(lexer, "//")) {
      while (!at_line_end(lexer)) lexer->at++;
    } else if (looking_at(lexer, "/*")) {
      lexer->at += 2;
      while (!at_end(lexer) && !looking_at(lexer, "*/")) lexer->at++;
      if (at_end(lexer)) return false;
      lexer->at += 2;
    } else {
      return true;
    }
  }
}

static TokenKind scan_word(Lexer *lexer, Token *token) {
  const char *word = here(lexer);
  skip_while(lexer, is_word_part);
  token->text = name_intern(lexer->context, word, lexer->at - token->span.begin);
  for (int kind = TOKEN_FIRST_KEYWORD; kind < TOKEN_FIRST_PUNCTUATOR; kind++)
    if (*word == *token_spellings[kind] && strcmp(token->text, token_spellings[kind]) == 0)
      return (TokenKind)kind;
  return TOKEN_NAME;
}

// Moves past a fraction and an exponent, and says whether there was either.
static bool skip_real_part(Lexer *lexer) {
  uint32_t start = lexer->at;
  if (*here(lexer) == '.' && !looking_at(lexer, "..")) {
    lexer->at++;
    skip_while(lexer, is_digit);
  }
  const char *text = here(lexer);
  if (*text == 'e' || *text == 'E') {
    uint32_t first_digit = text[1] == '+' || text[1] == '-' ? 2 : 1;
    if (is_digit(text[first_digit])) {
      lexer->at += first_digit;
      skip_while(lexer, is_digit);
    }
  }
  return lexer->at > start;
}

static TokenKind scan_number(Lexer *lexer, Token *token) {
  const char *start = here(lexer);
  int base = (looking_at(lexer, "0x") || looking_at(lexer, "0X")) && digit_value(start[2]) >= 0 ? 16 : 10;
  if (base == 16) lexer->at += 2;
  bool overflows = false;
  for (int digit = 0; (digit = digit_value(*here(lexer))) >= 0 && digit < base; lexer->at++) {
    overflows |= __builtin_mul_overflow(token->integer, base, &token->integer);
    overflows |= __builtin_add_overflow(token->integer, digit, &token->integer);
  }
  bool is_real = base == 10 && skip_real_part(lexer);
  if (is_word_part(*here(lexer))) {
    skip_while(lexer, is_word_part);
    return fail(lexer, token, "malformed number; numbers are decimal or 0x hexadecimal, with no suffix");
  }
  if (!is_real)
    return overflows ? fail(lexer, token, "this integer needs more than 127 bits") : TOKEN_INTEGER;
  token->real = strtod(start, NULL);
  return isinf(token->real) ? fail(lexer, token, "this number is too large for f64") : TOKEN_REAL;
}

static TokenKind scan_string(Lexer *lexer, Token *token) {
  lexer->at++;
  const char *start = here(lexer);
  while (!at_line_end(lexer) && *here(lexer) != '"') lexer->at++;
  if (at_line_end(lexer)) return fail(lexer, token, "this string has no closing '\"' on its line");
  size_t length = (size_t)(here(lexer) - start);
  lexer->at++;
  if (memchr(start, '\0', length)) return fail(lexer, token, "a string cannot hold a NUL byte");
  token->text = name_intern(lexer->context, start, length);
  return TOKEN_STRING;
}

static TokenKind scan_punctuator(Lexer *lexer, const Token *token) {
  const char *text = here(lexer);
  for (int kind = TOKEN_FIRST_PUNCTUATOR; kind < TOKEN_COUNT; kind++) {
    const char *spelling = token_spellings[kind];
    if (spelling[0] != text[0] || (spelling[1] && spelling[1] != text[1])) continue;
    lexer->at += spelling[1] ? 2 : 1;
    return (TokenKind)kind;
  }
  bool is_printable = *text > ' ' && *text <= '~';
  lexer->at++;
  while (!at_end(lexer) && !is_blank(*here(lexer)) && (*here(lexer) < ' ' || *here(lexer) > '~')) lexer->at++;
  return fail(lexer, token,
              is_printable ? "unexpected character"
                           : "unexpected character; outside comments and strings a source is plain ASCII");
}

static TokenKind scan(Lexer *lexer, Token *token) {
  if (!skip_layout(lexer, token)) return fail(lexer, token, "this comment has no closing '*/'");
  if (at_end(lexer)) return TOKEN_END;
  const char *text = here(lexer);
  if (is_digit(*text) || (*text == '.' && is_digit(text[1]))) return scan_number(lexer, token);
  if (is_word_part(*text)) return scan_word(lexer, token);
  return *text == '"' ? scan_string(lexer, token) : scan_punctuator(lexer, token);
}

Token lexer_next(Lexer *lexer) {
  Token token = {.span.source = lexer->source, .integer = 0};
  token.kind = scan(lexer, &token);
  token.span.end = lexer->at;
  return token;
}

const char *span_spelling(Context *context, Span span, Respell *respell, void *state) {
  Lexer lexer = {context, span.source, span.begin};
  Text text = {.arena = &context->arena};
  while (lexer.at < span.end && text.length <= MAX_SPELLING_BYTES) {
    uint32_t previous_end = lexer.at;
    Token token = lexer_next(&lexer);
    if (token.span.begin > previous_end) text_append(&text, " ", 1);
    const char *bytes = span.source->text + token.span.begin;
    size_t length = token.span.end - token.span.begin;
    if (token.kind == TOKEN_NAME && respell) {
      bytes = respell(state, token.text);
      length = strlen(bytes);
    }
    text_append(&text, bytes, length <= MAX_SPELLING_BYTES ? length : MAX_SPELLING_BYTES + 1);
  }
  if (text.length <= MAX_SPELLING_BYTES) return text_string(&text);
  return string_format(&context->arena, "%.*s...", MAX_SPELLING_BYTES, text.bytes);
}
