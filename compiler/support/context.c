#include "support/context.h"

Context *context_new(void) {
  Arena arena = {0};
  Context *context = ARENA_NEW(&arena, Context);
  context->arena = arena;
  context->messages.arena = &context->arena;
  return context;
}

void context_free(Context *context) {
  Arena arena = context->arena; // the context lives in it
  arena_free(&arena);
}

const void *bytes_intern(Context *context, const void *bytes, size_t length) {
  void **slot = map_slot(&context->arena, &context->names, bytes, length);
  if (!*slot) {
    Text text = {.arena = &context->arena};
    text_append(&text, bytes, length);
    *slot = text.bytes;
  }
  return *slot;
}

const char *name_intern(Context *context, const char *bytes, size_t length) {
  return bytes_intern(context, bytes, length);
}
