// A sentence encoder: tokens in, and a vector of length 1 out.
//
// A weights file is "minilm1\n", an EncoderSizes, and then f32 arrays in the order in which encoder_load
// reads them. All numbers are little-endian. prepare.py writes one.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { ENCODER_WIDTH = 384 };

typedef struct EncoderSizes {
  int32_t width, heads;
  int32_t layers, inner_width, vocabulary, most_tokens;
} EncoderSizes;

typedef struct Encoder Encoder;

// On failure these print the cause and exit. With `int8`, weights are rounded to bytes as they are loaded.
Encoder *encoder_load(const char *path, bool int8);
void encoder_run(Encoder *encoder, const int32_t *tokens, int count, float embedding[ENCODER_WIDTH]);
float embedding_cosine(const float a[ENCODER_WIDTH], const float b[ENCODER_WIDTH]);

EncoderSizes encoder_sizes(const Encoder *encoder);
void encoder_free(Encoder *encoder);
