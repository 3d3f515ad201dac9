// Prints a line of 384 numbers for each sentence, or with --nearest the other sentence that is most like it.
#include "sentences.h"

#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef float Embedding[ENCODER_WIDTH];

static void print_embedding(const Embedding embedding) {
  for (int i = 0; i < ENCODER_WIDTH; i++) printf("%.9g%c", embedding[i], i + 1 < ENCODER_WIDTH ? ' ' : '\n');
}

static void print_nearest(Sentences sentences, Embedding *embeddings, int own) {
  int nearest = own;
  float best = -INFINITY;
  for (int other = 0; other < sentences.count; other++) {
    float cosine = embedding_cosine(embeddings[own], embeddings[other]);
    if (other == own || cosine <= best) continue;
    nearest = other;
    best = cosine;
  }
  printf("%3d  %s\n", own + 1, sentences.items[own].text);
  if (nearest != own)
    printf("       cosine %.3f with %d: %s\n", best, nearest + 1, sentences.items[nearest].text);
}

int main(int argc, char **argv) {
  int int8 = false, nearest = false, unknown = 0;
  const struct option options[] = {
      {"int8", no_argument, &int8, true}, {"nearest", no_argument, &nearest, true}, {0}};
  while (!unknown) unknown = getopt_long(argc, argv, "", options, NULL);
  if (unknown != -1 || argc - optind != 2) errx(2, "usage: minilm [--int8] [--nearest] WEIGHTS TOKENS");

  Encoder *encoder = encoder_load(argv[optind], int8);
  Sentences sentences = sentences_read(argv[optind + 1], encoder_sizes(encoder));
  Embedding *embeddings = calloc(sentences.count, sizeof *embeddings);
  if (!embeddings) errx(EXIT_FAILURE, "there is not enough memory for the embeddings");
  for (int i = 0; i < sentences.count; i++)
    encoder_run(encoder, sentences.items[i].tokens, sentences.items[i].count, embeddings[i]);
  for (int i = 0; i < sentences.count; i++) {
    if (nearest)
      print_nearest(sentences, embeddings, i);
    else
      print_embedding(embeddings[i]);
  }
  if (fflush(stdout) != 0 || ferror(stdout)) err(EXIT_FAILURE, "cannot write the output");

  free(embeddings);
  sentences_free(sentences);
  encoder_free(encoder);
  return EXIT_SUCCESS;
}
