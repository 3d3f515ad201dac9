// Loads the weights and calls the kernels of kernels.tile in order. It does no arithmetic of its own.
#include "encoder.h"

#include "kernels.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { WIDTH = ENCODER_WIDTH, HEADS = 12, MOST_LAYERS = 64, LARGEST_SIZE = 1 << 20 };
enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

typedef struct Dense {
  int64_t outputs, inputs;
  void *block; // the weights, as the kernel packed them
  float *bias;
} Dense;

typedef struct Layer {
  Dense query_key_value, mix, up, down;
  float *attention_norm, *output_norm; // a row of scales and a row of shifts
} Layer;

// Memory is handed out from the front of a chunk, and all chunks are freed together.
typedef struct Chunk {
  struct Chunk *previous;
  size_t used, size;
} Chunk;

struct Encoder {
  EncoderSizes sizes;
  bool int8;
  Chunk *chunk;
  float *words, *positions, *segment, *norm;
  Layer layers[MOST_LAYERS];

  // These have a row for each token.
  float *x, *wide, *attended, *change;
  uint8_t *bytes;
  float *low, *unit;
};

static void check(tile_status status) {
  if (status != TILE_OK) errx(EXIT_FAILURE, "%s", tile_last_error());
}

static void *allocated(void *memory) {
  if (!memory) errx(EXIT_FAILURE, "there is not enough memory for the model");
  return memory;
}

static size_t round_up(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

// A short sentence takes as long as reading the weights does, and huge pages make that quicker.
static void *allocate(Encoder *encoder, size_t bytes) {
  Chunk *chunk = encoder->chunk;
  if (!chunk || chunk->used + bytes > chunk->size) {
    size_t size = round_up(CACHE_LINE + bytes, (size_t)8 * HUGE_PAGE);
    chunk = allocated(aligned_alloc(HUGE_PAGE, size));
    madvise(chunk, size, MADV_HUGEPAGE);
    *chunk = (Chunk){encoder->chunk, CACHE_LINE, size};
    encoder->chunk = chunk;
  }
  void *memory = (char *)chunk + chunk->used;
  chunk->used += round_up(bytes, CACHE_LINE);
  return memory;
}

static float *allocate_floats(Encoder *encoder, int64_t rows, int64_t columns) {
  return allocate(encoder, rows * columns * sizeof(float));
}

// ---- Loading

typedef struct Loader {
  Encoder *encoder;
  const char *path;
  FILE *file;
} Loader;

static void read_bytes(const Loader *loader, void *memory, size_t bytes) {
  if (fread(memory, 1, bytes, loader->file) == bytes) return;
  if (ferror(loader->file)) err(EXIT_FAILURE, "%s", loader->path);
  errx(EXIT_FAILURE, "%s is cut short", loader->path);
}

static float *read_floats(const Loader *loader, float *values, int64_t count) {
  read_bytes(loader, values, count * sizeof *values);
  for (int64_t i = 0; i < count; i++)
    if (!isfinite(values[i])) errx(EXIT_FAILURE, "%s has a weight that is %f", loader->path, values[i]);
  return values;
}

static float *read_rows(const Loader *loader, int64_t rows, int64_t columns) {
  return read_floats(loader, allocate_floats(loader->encoder, rows, columns), rows * columns);
}

static EncoderSizes read_sizes(const Loader *loader) {
  char magic[8];
  read_bytes(loader, magic, sizeof magic);
  if (memcmp(magic, "minilm1\n", sizeof magic) != 0)
    errx(EXIT_FAILURE, "%s is not a weights file that prepare.py wrote", loader->path);
  EncoderSizes sizes;
  read_bytes(loader, &sizes, sizeof sizes);
  const struct {
    const char *name;
    int value, least, most;
  } limits[] = {
      {"width", sizes.width, WIDTH, WIDTH},
      {"number of heads", sizes.heads, HEADS, HEADS},
      {"number of layers", sizes.layers, 1, MOST_LAYERS},
      {"inner width", sizes.inner_width, 1, 1 << 14},
      {"vocabulary", sizes.vocabulary, 1, LARGEST_SIZE},
      {"number of positions", sizes.most_tokens, 1, 1 << 14},
  };
  for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
    if (limits[i].value < limits[i].least || limits[i].value > limits[i].most)
      errx(EXIT_FAILURE, "%s: the %s is %d, and must be at %s %d", loader->path, limits[i].name,
           limits[i].value, limits[i].value < limits[i].least ? "least" : "most",
           limits[i].value < limits[i].least ? limits[i].least : limits[i].most);
  return sizes;
}

static void *pack_f32(Encoder *encoder, int64_t n, int64_t k, const float *weights) {
  void *block = allocate(encoder, dense_packed_bytes(n, k));
  check(dense_pack(n, k, weights, block));
  return block;
}

static void *pack_int8(Encoder *encoder, int64_t n, int64_t k, const float *weights) {
  int8_t *bytes = allocated(malloc(n * k));
  float *scale = allocated(malloc(n * sizeof *scale)), *sum = allocated(malloc(n * sizeof *sum));
  check(quantize_weights(n, k, weights, bytes, scale, sum));
  void *block = allocate(encoder, dense_int8_packed_bytes(n, k));
  check(dense_int8_pack(n, k, bytes, scale, sum, block));
  free(bytes);
  free(scale);
  free(sum);
  return block;
}

static Dense read_dense(const Loader *loader, int64_t outputs, int64_t inputs) {
  float *weights = allocated(malloc(outputs * inputs * sizeof *weights));
  read_floats(loader, weights, outputs * inputs);
  void *block = (loader->encoder->int8 ? pack_int8 : pack_f32)(loader->encoder, outputs, inputs, weights);
  free(weights);
  return (Dense){outputs, inputs, block, read_rows(loader, 1, outputs)};
}

static void read_layer(const Loader *loader, Layer *layer, int64_t inner_width) {
  layer->query_key_value = read_dense(loader, (int64_t)3 * WIDTH, WIDTH);
  layer->mix = read_dense(loader, WIDTH, WIDTH);
  layer->attention_norm = read_rows(loader, 2, WIDTH);
  layer->up = read_dense(loader, inner_width, WIDTH);
  layer->down = read_dense(loader, WIDTH, inner_width);
  layer->output_norm = read_rows(loader, 2, WIDTH);
}

static void allocate_activations(Encoder *encoder) {
  int64_t rows = encoder->sizes.most_tokens;
  int64_t widest = encoder->sizes.inner_width > 3 * WIDTH ? encoder->sizes.inner_width : 3 * WIDTH;
  encoder->x = allocate_floats(encoder, rows, WIDTH);
  encoder->wide = allocate_floats(encoder, rows, widest);
  encoder->attended = allocate_floats(encoder, rows, WIDTH);
  encoder->change = allocate_floats(encoder, rows, WIDTH);
  encoder->bytes = allocate(encoder, rows * widest);
  encoder->low = allocate_floats(encoder, rows, 1);
  encoder->unit = allocate_floats(encoder, rows, 1);
}

Encoder *encoder_load(const char *path, bool int8) {
  Encoder *encoder = allocated(calloc(1, sizeof *encoder));
  Loader loader = {encoder, path, fopen(path, "rb")};
  if (!loader.file) err(EXIT_FAILURE, "%s", path);
  EncoderSizes sizes = encoder->sizes = read_sizes(&loader);
  encoder->int8 = int8;
  encoder->words = read_rows(&loader, sizes.vocabulary, WIDTH);
  encoder->positions = read_rows(&loader, sizes.most_tokens, WIDTH);
  encoder->segment = read_rows(&loader, 1, WIDTH);
  encoder->norm = read_rows(&loader, 2, WIDTH);
  for (int i = 0; i < sizes.layers; i++) read_layer(&loader, &encoder->layers[i], sizes.inner_width);
  if (fgetc(loader.file) != EOF) errx(EXIT_FAILURE, "%s goes on after its last layer", path);
  fclose(loader.file);
  allocate_activations(encoder);
  return encoder;
}

EncoderSizes encoder_sizes(const Encoder *encoder) {
  return encoder->sizes;
}

void encoder_free(Encoder *encoder) {
  for (Chunk *chunk; (chunk = encoder->chunk); free(chunk)) encoder->chunk = chunk->previous;
  free(encoder);
}

// ---- Running

static void dense_run(Encoder *e, const Dense *d, int count, const float *x, bool activates, float *y) {
  if (!e->int8) {
    check(dense(count, d->outputs, d->inputs, x, d->block, d->bias, activates, y));
    return;
  }
  check(quantize_tokens(count, d->inputs, x, e->bytes, e->low, e->unit));
  check(dense_int8(count, d->outputs, d->inputs, e->bytes, e->low, e->unit, d->block, d->bias, activates, y));
}

static void layer_run(Encoder *e, const Layer *layer, int count) {
  dense_run(e, &layer->query_key_value, count, e->x, false, e->wide);
  check(attend(count, e->wide, e->attended));
  dense_run(e, &layer->mix, count, e->attended, false, e->change);
  check(add_and_norm(count, e->change, layer->attention_norm, e->x));

  dense_run(e, &layer->up, count, e->x, true, e->wide);
  dense_run(e, &layer->down, count, e->wide, false, e->change);
  check(add_and_norm(count, e->change, layer->output_norm, e->x));
}

void encoder_run(Encoder *e, const int32_t *tokens, int count, float embedding[ENCODER_WIDTH]) {
  if (count > e->sizes.most_tokens)
    errx(EXIT_FAILURE, "%d tokens are more than the model's %d positions", count, e->sizes.most_tokens);
  check(embed(count, e->sizes.vocabulary, tokens, e->words, e->positions, e->segment, e->norm, e->x));
  for (int i = 0; i < e->sizes.layers; i++) layer_run(e, &e->layers[i], count);
  check(pool(count, e->x, embedding));
}

float embedding_cosine(const float a[ENCODER_WIDTH], const float b[ENCODER_WIDTH]) {
  float result = 0;
  check(cosine(a, b, &result));
  return result;
}
