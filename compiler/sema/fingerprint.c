// Users keep fingerprints in their files, so this definition can never change. It rests on the source's
// text alone, and not on how the compiler represents it.
//
// A declaration's text runs from its name to its end, without comments, white space and the commas that
// end lists. The fingerprint is the sum, modulo 2^64, of the FNV-1a hashes of the texts of the kernel and
// of all that it reaches: the kernel that an instance is of, the `fn`s it calls and the consts it names.
#include "sema/fingerprint.h"

#include <inttypes.h>
#include <limits.h>

#define FNV_BASIS UINT64_C(0xCBF29CE484222325)
#define FNV_PRIME UINT64_C(0x100000001B3)

typedef struct Reach {
  Context *context;
  const Module *module;
  ARRAY(const Decl *) decls;
  Map seen;
} Reach;

static void reach_add(Reach *reach, const Decl *decl) {
  uintptr_t key = (uintptr_t)decl;
  void **slot = map_slot(&reach->context->arena, &reach->seen, &key, sizeof key);
  if (!*slot) ARRAY_PUSH(&reach->context->arena, &reach->decls, decl);
  *slot = reach;
}

static void reach_name(Reach *reach, const Namespace *space, const char *name) {
  const Definition *definition = namespace_find(space, name, INT_MAX);
  if (definition) reach_add(reach, definition->decl);
}

static uint64_t hash_extend(uint64_t hash, Span span) {
  for (uint32_t i = span.begin; i < span.end; i++)
    hash = (hash ^ (unsigned char)span.source->text[i]) * FNV_PRIME;
  return hash;
}

static bool token_ends_list(Token token) {
  return token.kind == TOKEN_CLOSE_PAREN || token.kind == TOKEN_CLOSE_BRACKET || token.kind == TOKEN_GREATER;
}

static uint64_t decl_hash(Reach *reach, const Decl *decl) {
  if (decl->kind == DECL_INSTANCE) reach_name(reach, &reach->module->kernels, decl->original.text);
  Lexer lexer = {reach->context, decl->name.span.source, decl->name.span.end};
  uint64_t hash = hash_extend(FNV_BASIS, decl->name.span);
  int depth = 0;
  for (Token token = lexer_next(&lexer); token.kind != TOKEN_END;) {
    Token next = lexer_next(&lexer);
    if (token.kind != TOKEN_COMMA || !token_ends_list(next)) hash = hash_extend(hash, token.span);
    if (token.kind == TOKEN_NAME) reach_name(reach, &reach->module->consts, token.text);
    if (token.kind == TOKEN_NAME && next.kind == TOKEN_OPEN_PAREN)
      reach_name(reach, &reach->module->fns, token.text);
    depth += (token.kind == TOKEN_OPEN_BRACE) - (token.kind == TOKEN_CLOSE_BRACE);
    if (!depth && (token.kind == TOKEN_CLOSE_BRACE || token.kind == TOKEN_SEMICOLON)) break;
    token = next;
  }
  return hash;
}

const char *fingerprint_of(Context *context, const Module *module, const Decl *kernel) {
  Reach reach = {.context = context, .module = module};
  reach_add(&reach, kernel);
  uint64_t sum = 0;
  for (int i = 0; i < reach.decls.count; i++) sum += decl_hash(&reach, reach.decls.items[i]);
  return string_format(&context->arena, "%016" PRIx64, sum);
}
