// The encoder of dsl-examples/minilm in plain f64 loops, on a small model with seeded random weights.
//
//   reference > WEIGHTS                       writes the model
//   reference TOKENS EMBEDDINGS DISTANCE      fails unless each embedding is within DISTANCE of the right one
#include <err.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 384, HEADS = 12, DEPTH = WIDTH / HEADS };
enum { LAYERS = 2, INNER = 421, VOCABULARY = 50, POSITIONS = 300, WIDEST = 3 * WIDTH };

// In the order of the file.
static struct {
  char magic[8];
  int32_t sizes[6];
  float words[VOCABULARY][WIDTH], positions[POSITIONS][WIDTH], segment[WIDTH], norm[2][WIDTH];
  struct Layer {
    float qkv[3 * WIDTH][WIDTH], qkv_bias[3 * WIDTH], mix[WIDTH][WIDTH], mix_bias[WIDTH],
        first_norm[2][WIDTH];
    float up[INNER][WIDTH], up_bias[INNER], down[WIDTH][INNER], down_bias[WIDTH], second_norm[2][WIDTH];
  } layers[LAYERS];
} model;

typedef double Row[WIDEST];

static void fill(void *floats, size_t bytes, float middle, float spread) {
  for (size_t i = 0; i < bytes / sizeof(float); i++)
    ((float *)floats)[i] = middle + spread * (float)(2 * drand48() - 1);
}

static void fill_norm(float norm[2][WIDTH]) {
  fill(norm[0], sizeof norm[0], 1, 0.5f);
  fill(norm[1], sizeof norm[1], 0, 0.1f);
}

static void model_make(void) {
  srand48(1);
  fill(&model, sizeof model, 0, 0.1f);
  memcpy(model.magic, "minilm1\n", sizeof model.magic);
  memcpy(model.sizes, (int32_t[]){WIDTH, HEADS, LAYERS, INNER, VOCABULARY, POSITIONS}, sizeof model.sizes);
  fill_norm(model.norm);
  for (struct Layer *layer = model.layers; layer < model.layers + LAYERS; layer++) {
    fill_norm(layer->first_norm);
    fill_norm(layer->second_norm);
    memset(layer->up[7], 0, sizeof layer->up[7]); // a row with no scale of its own
  }
}

static void dense(const double *x, int inputs, const void *weights, const float *bias, int outputs,
                  double *y) {
  for (int n = 0; n < outputs; n++) {
    double sum = bias[n];
    for (int k = 0; k < inputs; k++) sum += x[k] * ((const float *)weights)[n * inputs + k];
    y[n] = sum;
  }
}

static void add_and_norm(double *x, const double *change, float norm[2][WIDTH]) {
  double mean = 0, variance = 0;
  for (int i = 0; i < WIDTH; i++) mean += (x[i] += change[i]) / WIDTH;
  for (int i = 0; i < WIDTH; i++) variance += (x[i] - mean) * (x[i] - mean) / WIDTH;
  for (int i = 0; i < WIDTH; i++) x[i] = (x[i] - mean) / sqrt(variance + 1e-12) * norm[0][i] + norm[1][i];
}

static void attend(const double *query, Row *qkv, int count, double *y) {
  for (int head = 0; head < WIDTH; head += DEPTH) {
    double sums[DEPTH] = {0}, total = 0;
    for (int other = 0; other < count; other++) {
      double score = 0;
      for (int i = 0; i < DEPTH; i++) score += query[head + i] * qkv[other][WIDTH + head + i];
      double weight = exp(score / sqrt(DEPTH));
      total += weight;
      for (int i = 0; i < DEPTH; i++) sums[i] += weight * qkv[other][2 * WIDTH + head + i];
    }
    for (int i = 0; i < DEPTH; i++) y[head + i] = sums[i] / total;
  }
}

static void layer_run(struct Layer *layer, Row *x, int count) {
  static Row qkv[POSITIONS];
  for (int s = 0; s < count; s++) dense(x[s], WIDTH, layer->qkv, layer->qkv_bias, 3 * WIDTH, qkv[s]);
  for (int s = 0; s < count; s++) {
    Row inner, change;
    attend(qkv[s], qkv, count, inner);
    dense(inner, WIDTH, layer->mix, layer->mix_bias, WIDTH, change);
    add_and_norm(x[s], change, layer->first_norm);
    dense(x[s], WIDTH, layer->up, layer->up_bias, INNER, inner);
    for (int i = 0; i < INNER; i++) inner[i] *= erfc(-inner[i] / sqrt(2)) / 2;
    dense(inner, INNER, layer->down, layer->down_bias, WIDTH, change);
    add_and_norm(x[s], change, layer->second_norm);
  }
}

static void embed(char *tokens, double *embedding) {
  static Row x[POSITIONS];
  int count = 0;
  for (char *word = strtok(tokens, " \n"); word; word = strtok(NULL, " \n"), count++) {
    Row word_row;
    for (int i = 0; i < WIDTH; i++) {
      word_row[i] = model.words[strtol(word, NULL, 10)][i];
      x[count][i] = (double)model.positions[count][i] + model.segment[i];
    }
    add_and_norm(x[count], word_row, model.norm);
  }
  for (int i = 0; i < LAYERS; i++) layer_run(&model.layers[i], x, count);
  double squares = 0;
  for (int i = 0; i < WIDTH; i++) {
    embedding[i] = 0;
    for (int s = 0; s < count; s++) embedding[i] += x[s][i] / count;
    squares += embedding[i] * embedding[i];
  }
  for (int i = 0; i < WIDTH; i++) embedding[i] /= sqrt(squares);
}

int main(int argc, char **argv) {
  model_make();
  if (argc != 4) return fwrite(&model, sizeof model, 1, stdout) != 1;
  FILE *tokens = fopen(argv[1], "r"), *embeddings = fopen(argv[2], "r");
  if (!tokens || !embeddings) err(1, "cannot open the files");
  char line[4096], number[64];
  for (int sentence = 1; !feof(tokens) && fgets(line, sizeof line, tokens); sentence++) {
    double expected[WIDTH], squares = 0;
    embed(line, expected);
    for (int i = 0; i < WIDTH; i++) {
      if (fscanf(embeddings, "%63s", number) != 1) errx(1, "sentence %d lacks numbers", sentence);
      squares += pow(strtod(number, NULL) - expected[i], 2);
    }
    if (!(sqrt(squares) <= strtod(argv[3], NULL)))
      errx(1, "sentence %d is off by %g", sentence, sqrt(squares));
  }
  if (fscanf(embeddings, "%63s", number) != EOF) errx(1, "there are too many numbers");
  fclose(tokens);
  fclose(embeddings);
  return 0;
}
