#include "sentences.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *allocated(void *memory) {
  if (!memory) errx(EXIT_FAILURE, "there is not enough memory for the sentences");
  return memory;
}

static Sentence sentence_parse(const char *path, int number, char *line, EncoderSizes sizes) {
  char *text = line;
  strsep(&text, "\t");
  Sentence sentence = {.tokens = allocated(calloc(strlen(line) / 2 + 1, sizeof(int32_t))),
                       .text = allocated(strdup(text ? text : ""))};
  for (char *word, *end; (word = strsep(&line, " \r"));) {
    if (!*word) continue;
    long token = strtol(word, &end, 10);
    if (*end || token < 0 || token >= sizes.vocabulary)
      errx(EXIT_FAILURE, "%s:%d: '%.40s' is not a token from 0 to %d", path, number, word,
           sizes.vocabulary - 1);
    if (sentence.count == sizes.most_tokens)
      errx(EXIT_FAILURE, "%s:%d: the model takes at most %d tokens", path, number, sizes.most_tokens);
    sentence.tokens[sentence.count++] = (int32_t)token;
  }
  if (!sentence.count) errx(EXIT_FAILURE, "%s:%d: the line has no tokens", path, number);
  return sentence;
}

Sentences sentences_read(const char *path, EncoderSizes sizes) {
  FILE *file = fopen(path, "r");
  if (!file) err(EXIT_FAILURE, "%s", path);
  Sentences sentences = {0};
  char *line = NULL;
  size_t capacity = 0;
  for (ssize_t length; !feof(file) && !ferror(file) && (length = getline(&line, &capacity, file)) > 0;) {
    int number = sentences.count + 1;
    if (memchr(line, '\0', length)) errx(EXIT_FAILURE, "%s:%d: the line is not text", path, number);
    if (line[length - 1] != '\n')
      errx(EXIT_FAILURE, "%s:%d: the line has no end, so the file may be cut short", path, number);
    line[length - 1] = '\0';
    sentences.items = allocated(reallocarray(sentences.items, number, sizeof(Sentence)));
    sentences.items[sentences.count++] = sentence_parse(path, number, line, sizes);
  }
  if (!feof(file)) err(EXIT_FAILURE, "%s", path);
  if (!sentences.count) errx(EXIT_FAILURE, "%s has no sentences", path);
  free(line);
  fclose(file);
  return sentences;
}

void sentences_free(Sentences sentences) {
  for (int i = 0; i < sentences.count; i++) {
    free(sentences.items[i].tokens);
    free(sentences.items[i].text);
  }
  free(sentences.items);
}
