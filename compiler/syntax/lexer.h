// Text to tokens. Words that mean something only in one place of the grammar, such as `out` and
// `step`, are plain names here.
#pragma once

#include "support/source.h"

__extension__ typedef __int128 Exact; // an integer constant
__extension__ typedef unsigned __int128 ExactMagnitude;

typedef enum {
  TOKEN_END,
  TOKEN_ERROR, // already reported
  TOKEN_NAME,
  TOKEN_INTEGER,
  TOKEN_REAL,
  TOKEN_STRING,

  TOKEN_IMPORT,
  TOKEN_FN,
  TOKEN_KERNEL,
  TOKEN_INSTANCE,
  TOKEN_CONST,
  TOKEN_LET,
  TOKEN_VAR,
  TOKEN_SCRATCH,
  TOKEN_REQUIRE,
  TOKEN_BREAK,
  TOKEN_RETURN,
  TOKEN_IF,
  TOKEN_FOR,
  TOKEN_PARALLEL,
  TOKEN_ELSE,

  // Each comes before those that it starts with.
  TOKEN_SHIFT_LEFT,
  TOKEN_SHIFT_RIGHT,
  TOKEN_EQUAL,
  TOKEN_NOT_EQUAL,
  TOKEN_LESS_EQUAL,
  TOKEN_GREATER_EQUAL,
  TOKEN_AND_AND,
  TOKEN_OR_OR,
  TOKEN_PLUS_ASSIGN,
  TOKEN_MINUS_ASSIGN,
  TOKEN_STAR_ASSIGN,
  TOKEN_SLASH_ASSIGN,
  TOKEN_DOTS,
  TOKEN_STAR,
  TOKEN_SLASH,
  TOKEN_PERCENT,
  TOKEN_PLUS,
  TOKEN_MINUS,
  TOKEN_AND,
  TOKEN_CARET,
  TOKEN_OR,
  TOKEN_LESS,
  TOKEN_GREATER,
  TOKEN_BANG,
  TOKEN_TILDE,
  TOKEN_ASSIGN,
  TOKEN_COMMA,
  TOKEN_COLON,
  TOKEN_SEMICOLON,
  TOKEN_OPEN_PAREN,
  TOKEN_CLOSE_PAREN,
  TOKEN_OPEN_BRACKET,
  TOKEN_CLOSE_BRACKET,
  TOKEN_OPEN_BRACE,
  TOKEN_CLOSE_BRACE,
  TOKEN_COUNT,
} TokenKind;

#define TOKEN_FIRST_KEYWORD TOKEN_IMPORT
#define TOKEN_FIRST_PUNCTUATOR TOKEN_SHIFT_LEFT

extern const char *const token_spellings[TOKEN_COUNT];

typedef struct Token {
  TokenKind kind;
  bool starts_line;
  Span span;
  union {
    const char *text; // interned: a name, or what a string holds
    Exact integer;
    double real;
  };
} Token;

typedef struct Lexer {
  Context *context;
  const Source *source;
  uint32_t at;
} Lexer;

Token lexer_next(Lexer *lexer);

// What to write in place of a name.
typedef const char *Respell(void *state, const char *name);

// Text that has been read without errors, on one line and cut short if it is long. Layout and comments
// become single spaces, so that they do not reach the output. `respell` may be null.
const char *span_spelling(Context *context, Span span, Respell *respell, void *state);
