// The declarations of a file. One with an error outside its body is marked broken and keeps its name,
// so that its uses are not errors too.
#include "syntax/parser.h"

static void parse_settings(Parser *parser, Decl *decl) {
  parser_expect(parser, TOKEN_LESS);
  if (parser_accept(parser, TOKEN_GREATER)) return;
  do {
    NamedExpr setting = {.name = parser_expect_name(parser)};
    parser_expect(parser, TOKEN_ASSIGN);
    setting.value = parse_unary(parser);
    ARRAY_PUSH(parser->arena, &decl->settings, setting);
  } while (parser_list_continues(parser, TOKEN_GREATER));
}

// These words are modes only in front of a name: `out out: f32[N]` and `out: f32[N]` are both parameters.
static ParameterMode parse_mode(Parser *parser, DeclKind kind) {
  if (parser->next.kind != TOKEN_NAME) return MODE_PLAIN;
  if (parser_accept_word(parser, "inout")) return MODE_INOUT;
  if (kind == DECL_FN) return MODE_PLAIN;
  if (parser_accept_word(parser, "out")) return MODE_OUT;
  return parser_accept_word(parser, "packed") ? MODE_PACKED : MODE_PLAIN;
}

static ParameterSyntax parse_parameter(Parser *parser, DeclKind kind) {
  ParameterSyntax parameter = {.span = parser->token.span};
  parameter.mode = parse_mode(parser, kind);
  parameter.name = parser_expect_name(parser);
  if (kind == DECL_KERNEL) {
    parser_expect(parser, TOKEN_COLON);
    parameter.type = parse_type(parser);
    if (parser_accept_word(parser, "stride")) {
      parser_expect(parser, TOKEN_OPEN_PAREN);
      parameter.strides = parse_expression_list(parser, TOKEN_CLOSE_PAREN);
    }
  }
  parameter.span = parser_span_since(parser, parameter.span);
  return parameter;
}

static void parse_function(Parser *parser, Decl *decl) {
  decl->name = parser_expect_name(parser);
  if (decl->kind == DECL_KERNEL && parser_at(parser, TOKEN_LESS)) parse_settings(parser, decl);
  parser_expect(parser, TOKEN_OPEN_PAREN);
  if (!parser_accept(parser, TOKEN_CLOSE_PAREN)) {
    do ARRAY_PUSH(parser->arena, &decl->parameters, parse_parameter(parser, decl->kind));
    while (parser_list_continues(parser, TOKEN_CLOSE_PAREN));
  }
  if (parser->is_lost) {
    decl->is_broken = true;
    while (parser->token.kind != TOKEN_END && parser->token.kind != TOKEN_OPEN_BRACE &&
           !token_starts_declaration(parser->token.kind))
      parser_advance(parser);
    parser->is_lost = parser->token.kind != TOKEN_OPEN_BRACE;
  }
  decl->body = parse_body(parser, decl->kind == DECL_FN);
}

static void parse_import(Parser *parser, Decl *decl) {
  Token path = parser->token;
  if (parser_accept(parser, TOKEN_STRING))
    decl->name = (Name){path.text, path.span};
  else
    parser_fail(parser, "a path in quotes");
  parser_expect_semicolon(parser);
}

static void parse_const(Parser *parser, Decl *decl) {
  decl->name = parser_expect_name(parser);
  parser_expect(parser, TOKEN_ASSIGN);
  decl->value = parse_expression(parser);
  parser_expect_semicolon(parser);
}

static void parse_instance(Parser *parser, Decl *decl) {
  decl->name = parser_expect_name(parser);
  parser_expect(parser, TOKEN_ASSIGN);
  decl->original = parser_expect_name(parser);
  parse_settings(parser, decl);
  parser_expect_semicolon(parser);
}

// It has no name if not even that could be read.
static const Decl *parse_decl(Parser *parser) {
  static const struct {
    TokenKind keyword;
    void (*parse)(Parser *, Decl *);
  } forms[] = {[DECL_IMPORT] = {TOKEN_IMPORT, parse_import},
               [DECL_CONST] = {TOKEN_CONST, parse_const},
               [DECL_FN] = {TOKEN_FN, parse_function},
               [DECL_KERNEL] = {TOKEN_KERNEL, parse_function},
               [DECL_INSTANCE] = {TOKEN_INSTANCE, parse_instance}};
  Decl *decl = ARENA_NEW(parser->arena, Decl);
  parser->is_lost = parser->block_ran_out = false;
  parser->max_nesting = 0;
  int form = 0;
  while (form < COUNT_OF(forms) && !parser_accept(parser, forms[form].keyword)) form++;
  if (form < COUNT_OF(forms)) {
    decl->kind = (DeclKind)form;
    forms[form].parse(parser, decl);
  } else {
    parser_fail(parser, "'kernel', 'instance', 'fn', 'const' or 'import'");
  }
  decl->is_broken |= parser->is_lost;
  decl->max_nesting = parser->max_nesting;
  while (parser->is_lost && parser->token.kind != TOKEN_END && !token_starts_declaration(parser->token.kind))
    parser_advance(parser);
  return decl;
}

SyntaxTree syntax_parse_file(Context *context, const Source *source) {
  Parser parser = parser_start(context, source);
  SyntaxTree tree = {0};
  while (parser.token.kind != TOKEN_END) {
    const Decl *decl = parse_decl(&parser);
    if (decl->name.text)
      ARRAY_PUSH(parser.arena, &tree.decls, decl);
    else
      tree.is_incomplete = true;
  }
  tree.is_incomplete |= parser.has_given_up;
  return tree;
}
