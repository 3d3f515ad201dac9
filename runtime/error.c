// Each thread's error text. It is a copy, so it outlives an object that is unloaded.
#include "internal.h"

static _Thread_local char message_text[ERROR_CAPACITY];
static _Thread_local int message_length;

const char *tile_last_error(void) {
  return message_text;
}

void tile_error_append(const char *text) {
  while (*text && message_length < ERROR_CAPACITY - 1) message_text[message_length++] = *text++;
  message_text[message_length] = '\0';
}

tile_status tile_rt_fail(tile_status status, const char *message) {
  message_length = 0;
  tile_error_append(message);
  return status;
}
