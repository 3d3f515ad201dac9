// The syntax tree. It is never changed, because a `fn` or a kernel is checked anew for each use.
//
// What can be long without nesting is flat here: `a + b + c` is one chain and `else if` is one list of
// arms. So the tree is no deeper than the source nests, and whatever walks it may recurse.
#pragma once

#include "syntax/lexer.h"

enum { MAX_NESTING = 256 };

typedef struct Expr Expr;
typedef struct Stmt Stmt;
typedef ARRAY(const Expr *) ExprList;

typedef struct Name {
  const char *text; // interned; null where there is none
  Span span;
} Name;

// An argument of a call, whose name may be missing, or a setting.
typedef struct NamedExpr {
  Name name;
  const Expr *value;
} NamedExpr;
typedef ARRAY(NamedExpr) NamedExprList;

typedef struct ChainLink {
  TokenKind operator_kind;
  const Expr *operand;
} ChainLink;

typedef enum {
  SLICE_POSITION, // start
  SLICE_RANGE,    // start:end, and either may be null
  SLICE_WINDOW,   // start:+count:step, and the step may be null
} SliceKind;

typedef struct Slice {
  SliceKind kind;
  const Expr *start, *end, *count, *step;
  Span span;
} Slice;

typedef enum {
  EXPR_ERROR, // already reported
  EXPR_INTEGER,
  EXPR_REAL,
  EXPR_STRING,
  EXPR_NAME,
  EXPR_CALL,
  EXPR_LIST,
  EXPR_UNARY,
  EXPR_CHAIN,
  EXPR_SUBSCRIPT,
} ExprKind;

struct Expr {
  ExprKind kind;
  int nesting; // how deep it lies in its declaration
  Span span;
  union {
    Exact integer;
    double real;
    const char *text; // of a string or a name
    ExprList list;
    struct {
      Name callee;
      NamedExprList arguments;
    } call;
    struct {
      TokenKind operator_kind;
      const Expr *operand;
    } unary;
    struct {
      const Expr *first;
      ARRAY(ChainLink) links; // applied from the left
    } chain;
    struct {
      const Expr *base;
      ARRAY(Slice) slices;
    } subscript;
  };
};

typedef struct TypeSyntax {
  Name element;
  ExprList extents;
  Span span;
} TypeSyntax;

typedef ARRAY(const Stmt *) StmtList;

typedef struct Arm {
  const Expr *condition; // null after a last `else`
  StmtList body;
} Arm;

typedef struct RangeSyntax {
  Name variable;
  const Expr *start, *end, *step; // the step may be null
} RangeSyntax;

typedef enum {
  STMT_ERROR, // already reported; `declare.name`, if any, is what it seems to declare
  STMT_LET,
  STMT_VAR,
  STMT_SCRATCH,
  STMT_REQUIRE,
  STMT_BREAK,
  STMT_RETURN, // only ever the last statement of a `fn`
  STMT_EXPRESSION,
  STMT_ASSIGN,
  STMT_IF,
  STMT_FOR,
  STMT_PARALLEL,
} StmtKind;

struct Stmt {
  StmtKind kind;
  Span span; // of an `if` or a loop, only the keyword
  union {
    struct {
      Name name;
      const TypeSyntax *type; // or null
      const Expr *value;
    } declare;
    struct {
      const Expr *condition;
      const char *spelling;
    } require;
    const Expr *expression;
    struct {
      const Expr *place, *value;
      TokenKind operator_kind;
    } assign;
    ARRAY(Arm) arms;
    struct {
      ARRAY(RangeSyntax) ranges;
      StmtList body;
    } loop;
  };
};

typedef enum { MODE_PLAIN, MODE_OUT, MODE_INOUT, MODE_PACKED } ParameterMode;

// A parameter of a `fn` has only a mode and a name.
typedef struct ParameterSyntax {
  ParameterMode mode;
  Name name;
  TypeSyntax type;
  ExprList strides;
  Span span;
} ParameterSyntax;

typedef enum { DECL_IMPORT, DECL_CONST, DECL_FN, DECL_KERNEL, DECL_INSTANCE } DeclKind;

typedef struct Decl {
  DeclKind kind;
  Name name;       // of an import, the path
  bool is_broken;  // a syntax error left nothing but the name to rely on
  int max_nesting; // of anything in it
  const Expr *value;
  Name original; // what an instance is of
  NamedExprList settings;
  ARRAY(ParameterSyntax) parameters;
  StmtList body;
} Decl;

typedef struct SyntaxTree {
  ARRAY(const Decl *) decls;
  bool is_incomplete; // text that may have held declarations was passed over
} SyntaxTree;

// Both report every error that they can tell apart, and give what could be read.
SyntaxTree syntax_parse_file(Context *context, const Source *source);
const Expr *syntax_parse_expression(Context *context, const Source *source);
