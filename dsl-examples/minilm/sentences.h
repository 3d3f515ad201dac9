// A tokens file has a line for each sentence: its tokens' numbers, then perhaps a tab and its text.
#pragma once

#include "encoder.h"

typedef struct Sentence {
  int32_t *tokens;
  int count;
  char *text; // empty if the line has none
} Sentence;

typedef struct Sentences {
  Sentence *items;
  int count;
} Sentences;

// If the file cannot be read, or does not suit a model of these sizes, this prints the cause and exits.
Sentences sentences_read(const char *path, EncoderSizes sizes);
void sentences_free(Sentences sentences);
