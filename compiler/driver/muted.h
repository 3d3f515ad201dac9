// For trying something whose failure is none of the user's errors:
//
//   Muted muted = diagnostics_mute(context);
//   ...
//   const char *said = diagnostics_unmute(context, muted);
#pragma once

#include "support/context.h"

typedef struct Muted {
  Text messages;
  int error_count;
} Muted;

static inline Muted diagnostics_mute(Context *context) {
  Muted muted = {context->messages, context->error_count};
  context->messages = (Text){.arena = &context->arena};
  context->error_count = 0;
  return muted;
}

static inline const char *diagnostics_unmute(Context *context, Muted muted) {
  const char *said = text_string(&context->messages);
  context->messages = muted.messages;
  context->error_count = muted.error_count;
  return said;
}
