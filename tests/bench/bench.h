// A family turns the name of a shape into a case: random inputs, the right answer, and contenders that
// all write one output buffer. The rest of the program checks them, times them and prints a row.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tile.h>

typedef enum {
  ROLE_OURS,
  ROLE_PEER,
  ROLE_ASIDE, // shown, but not a peer, since it is spared work that ours does
  ROLE_TUNED, // our kernel again, with a tuning record
  ROLE_PEAK,  // as many multiply-adds from registers; it has no output
} Role;

typedef struct Contender {
  Role role;
  const char *name;
  const char *kernel; // what the library chose to run
  void *state;
  void (*run)(void *state);
  double (*time)(void *state, int calls); // seconds for all; only for one that keeps its own clock
  int process;                            // only for one that runs in another
} Contender;

enum { MAX_CONTENDERS = 16, MAX_CLEANUPS = 128 };

typedef struct Case {
  int threads;
  double tuning_seconds;    // to spend on a new tuning record; with 0, only an existing one is used
  double operations, bytes; // one of them, for each call
  void *output;
  size_t count;
  double *expected;
  double tolerance; // of f32 outputs, as a fraction of the largest expected; 0 for exact i32 outputs
  int contender_count, cleanup_count;
  Contender contenders[MAX_CONTENDERS]; // ours is first
  struct {
    void (*function)(void *);
    void *argument;
  } cleanups[MAX_CLEANUPS];
  uint64_t random;
} Case;

typedef struct Family {
  const char *title;
  const char *const *shapes;                   // ends with null; null if all is done in `conclude`
  bool (*prepare)(Case *c, const char *shape); // false if the shape is not one of this family's
  bool uses_openblas, uses_torch;
  const char *(*sole_peer)(void);   // its name and version; null if oneDNN is a peer
  void (*conclude)(double seconds); // prints more, after a run of all shapes; may be null
  const char *(*more_peers)(void);  // the names and versions of any others; may be null
} Family;

// Each NAME_bench.c defines this.
extern const Family family;

// ---- case.c

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void tile_check(tile_status status);

// Reads `prefix` and then `count` positive sizes joined by 'x'.
bool shape_parse(const char *shape, const char *prefix, int count, int64_t *sizes);
extern const char *const matrix_product_shapes[];

// All of these last until case_finish.
void case_defer(Case *c, void (*function)(void *), void *argument);
void *case_allocate(Case *c, size_t bytes);
float *case_random_floats(Case *c, size_t count); // in [-1, 1)
void *case_random_bytes(Case *c, size_t count);
double *case_widen(Case *c, const float *values, size_t count);
void *case_output(Case *c, size_t count, double tolerance); // also allocates `expected`, as zeros
void case_add(Case *c, Contender contender);
size_t case_count_wrong(const Case *c, const Contender *contender);
void case_finish(Case *c);

// ---- measure.c

typedef struct Quartiles {
  double lower, median, upper;
} Quartiles;

// A ratio is above 1 if tilec is faster. Both are zero for a peer that fell out in the heats.
typedef struct Measurement {
  double seconds;        // the median, for one call
  Quartiles ratio;       // of this contender's time to ours in the same round
  Quartiles tuned_ratio; // likewise to the tuned kernel's, if there is one
} Measurement;

// Fills one measurement for each contender, in about `seconds` after the heats.
void case_measure(const Case *c, double seconds, Measurement *measurements);
// Sorts `values`.
Quartiles quartiles(double *values, int count);

// ---- results.c

const char *processor_name(void);
// Prints a figure that is not a shape's ratio, and adds it to the family's results.
void figure_report(const char *what, const char *format, ...) __attribute__((format(printf, 2, 3)));
