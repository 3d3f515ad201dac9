// A whole model, on one sentence: the encoder of dsl-examples/minilm against ONNX Runtime's C interface. The
// right answer is that of the published f32 model. ONNX Runtime's models end before the pooling, which is
// done for them outside their time.
#include "bench.h"
#include "clock.h"
#include "program.h"
#include "sentences.h"

#include <math.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = ENCODER_WIDTH, INPUTS = 3 };

typedef struct Precision {
  const char *name;
  bool int8;
  double tolerance;    // of one element, for everyone
  double least_cosine; // of ours, on any sentence
} Precision;

static const Precision precisions[] = {{"f32", false, 1e-4, 0.9999}, {"int8", true, 0.3, 0.99}};

static const OrtApi *api(void) {
  return OrtGetApiBase()->GetApi(ORT_API_VERSION);
}

static void onnx_check(OrtStatus *status) {
  if (status) die("ONNX Runtime: %s", api()->GetErrorMessage(status));
}

// ---- ONNX Runtime

typedef struct Peer {
  OrtEnv *environment;
  OrtSession *session;
  OrtValue *values[INPUTS + 1]; // the output is last
  int count;
  int64_t *inputs; // a row each for the tokens, the mask and the token types
  float *hidden, *embedding;
} Peer;

static void peer_unbind(Peer *peer) {
  for (int i = 0; i <= INPUTS; i++) api()->ReleaseValue(peer->values[i]);
}

static void peer_release(void *state) {
  Peer *peer = state;
  peer_unbind(peer);
  api()->ReleaseSession(peer->session);
  api()->ReleaseEnv(peer->environment);
}

// Its threads spin between operators, as they do by default. The measurement waits for them to stop.
static Peer *peer_open(Case *c, const char *precision, const char *form, int most_tokens) {
  Peer *peer = case_allocate(c, sizeof *peer);
  peer->inputs = case_allocate(c, sizeof(int64_t) * INPUTS * most_tokens);
  peer->hidden = case_allocate(c, sizeof(float) * WIDTH * most_tokens);
  peer->embedding = c->output;
  char path[sizeof MINILM_DATA + 32];
  snprintf(path, sizeof path, "%s/%s-%s.onnx", MINILM_DATA, precision, form);
  OrtSessionOptions *options;
  onnx_check(api()->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &peer->environment));
  onnx_check(api()->DisableTelemetryEvents(peer->environment));
  onnx_check(api()->CreateSessionOptions(&options));
  onnx_check(api()->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
  onnx_check(api()->SetIntraOpNumThreads(options, c->threads));
  onnx_check(api()->CreateSession(peer->environment, path, options, &peer->session));
  api()->ReleaseSessionOptions(options);
  case_defer(c, peer_release, peer);
  return peer;
}

static void peer_bind(Peer *peer, Sentence sentence) {
  peer_unbind(peer);
  int64_t count = peer->count = sentence.count, shape[] = {1, count, WIDTH};
  for (int i = 0; i < count; i++) {
    peer->inputs[i] = sentence.tokens[i];
    peer->inputs[count + i] = 1;
    peer->inputs[2 * count + i] = 0;
  }
  OrtMemoryInfo *memory;
  onnx_check(api()->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  for (int i = 0; i < INPUTS; i++)
    onnx_check(api()->CreateTensorWithDataAsOrtValue(memory, peer->inputs + i * count,
                                                     count * sizeof(int64_t), shape, 2,
                                                     ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, &peer->values[i]));
  onnx_check(api()->CreateTensorWithDataAsOrtValue(memory, peer->hidden, count * WIDTH * sizeof(float), shape,
                                                   3, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                                   &peer->values[INPUTS]));
  api()->ReleaseMemoryInfo(memory);
}

static double peer_time(void *state, int calls) {
  static const char *const names[] = {"input_ids", "attention_mask", "token_type_ids", "last_hidden_state"};
  Peer *peer = state;
  double start = clock_seconds();
  for (int i = 0; i < calls; i++)
    onnx_check(api()->Run(peer->session, NULL, names, (const OrtValue *const *)peer->values, INPUTS,
                          names + INPUTS, 1, peer->values + INPUTS));
  return clock_seconds() - start;
}

static void peer_run(void *state) {
  Peer *peer = state;
  peer_time(peer, 1);
  double sums[WIDTH] = {0}, squares = 0;
  for (int i = 0; i < peer->count * WIDTH; i++) sums[i % WIDTH] += peer->hidden[i];
  for (int i = 0; i < WIDTH; i++) squares += sums[i] * sums[i];
  for (int i = 0; i < WIDTH; i++) peer->embedding[i] = (float)(sums[i] / sqrt(squares));
}

static void peer_expect(Case *c, Peer *peer, Sentence sentence) {
  peer_bind(peer, sentence);
  peer_run(peer);
  for (int i = 0; i < WIDTH; i++) c->expected[i] = peer->embedding[i];
}

// ---- Ours

typedef struct Ours {
  Encoder *encoder;
  EncoderSizes sizes;
  Sentences sentences;
  Sentence sentence;
  float *embedding;
} Ours;

static void ours_release(void *state) {
  const Ours *ours = state;
  sentences_free(ours->sentences);
  encoder_free(ours->encoder);
}

static Ours *ours_open(Case *c, const Precision *precision) {
  Ours *ours = case_allocate(c, sizeof *ours);
  ours->encoder = encoder_load(MINILM_WEIGHTS, precision->int8);
  ours->sizes = encoder_sizes(ours->encoder);
  ours->sentences = sentences_read(MINILM_DATA "/tokens.txt", ours->sizes);
  ours->embedding = case_output(c, WIDTH, precision->tolerance);
  case_defer(c, ours_release, ours);
  return ours;
}

static void ours_run(void *state) {
  const Ours *ours = state;
  encoder_run(ours->encoder, ours->sentence.tokens, ours->sentence.count, ours->embedding);
}

// ---- The family

// The start of the last sentence that is long enough, and its closing token.
static Sentence sentence_cut(Sentences sentences, int64_t count) {
  for (int i = sentences.count - 1; i >= 0; i--) {
    Sentence sentence = sentences.items[i];
    if (sentence.count < count) continue;
    sentence.tokens[count - 1] = sentence.tokens[sentence.count - 1];
    sentence.count = (int)count;
    return sentence;
  }
  die("no sentence has %d tokens", (int)count);
}

static void model_prepare(Case *c, const Precision *precision, int64_t count) {
  Ours *ours = ours_open(c, precision);
  ours->sentence = sentence_cut(ours->sentences, count);
  c->operations = 4.0 * ours->sizes.layers * count * WIDTH * (2 * WIDTH + ours->sizes.inner_width + count);
  case_add(c, (Contender){ROLE_OURS, "tilec", .state = ours, .run = ours_run});

  Peer *reference = peer_open(c, "f32", "published", (int)count);
  peer_expect(c, reference, ours->sentence);
  static const char *const forms[] = {"published", "fused"};
  for (int i = 0; i < 2; i++) {
    Peer *peer = i == 0 && !precision->int8 ? reference : peer_open(c, precision->name, forms[i], (int)count);
    peer_bind(peer, ours->sentence);
    case_add(c, (Contender){ROLE_PEER, "ONNX Runtime", forms[i], peer, peer_run, .time = peer_time});
  }
}

static bool prepare(Case *c, const char *shape) {
  int64_t count;
  if (shape_parse(shape, "f32-", 1, &count))
    model_prepare(c, &precisions[0], count);
  else if (shape_parse(shape, "int8-", 1, &count))
    model_prepare(c, &precisions[1], count);
  return c->contender_count > 0;
}

static void agreement_print(const Precision *precision) {
  Case c = {.threads = tile_get_threads()};
  Ours *ours = ours_open(&c, precision);
  Peer *reference = peer_open(&c, "f32", "published", ours->sizes.most_tokens);
  double least = 1;
  int longest = 0;
  for (int i = 0; i < ours->sentences.count; i++) {
    ours->sentence = ours->sentences.items[i];
    if (ours->sentence.count > longest) longest = ours->sentence.count;
    peer_expect(&c, reference, ours->sentence);
    ours_run(ours);
    double dot = 0, squares = 0, their_squares = 0;
    for (int j = 0; j < WIDTH; j++) {
      dot += ours->embedding[j] * c.expected[j];
      squares += (double)ours->embedding[j] * ours->embedding[j];
      their_squares += c.expected[j] * c.expected[j];
    }
    double cosine = dot / sqrt(squares * their_squares);
    if (!(cosine > precision->least_cosine))
      die("in %s, sentence %d has a cosine of %f with ONNX Runtime's", precision->name, i + 1, cosine);
    least = fmin(least, cosine);
  }
  figure_report(text_format("%s: the least cosine with ONNX Runtime's f32 embedding", precision->name),
                "%.8f, over %d sentences of up to %d tokens", least, ours->sentences.count, longest);
  case_finish(&c);
}

static void conclude(double seconds) {
  (void)seconds;
  for (int i = 0; i < 2; i++) agreement_print(&precisions[i]);
}

static const char *peer_version(void) {
  static char text[64];
  snprintf(text, sizeof text, "ONNX Runtime %s", OrtGetApiBase()->GetVersionString());
  return text;
}

static const char *const shapes[] = {"f32-16", "f32-256", "int8-16", "int8-256", NULL};

const Family family = {"all-MiniLM-L6-v2", shapes, prepare, .sole_peer = peer_version, .conclude = conclude};
