// Reads a sparse matrix A from a Matrix Market file, and prints A B with libtile_sparse. B has N columns,
// one unless N is given, and column j holds j + 1 throughout. So the first column printed is A's row sums.
//
//   cc matrix_market.c -ltile_sparse -ltile -lpthread -lm
//   ./a.out FILE.mtx [N]
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
#define _POSIX_C_SOURCE 200809L // for getline and strcasecmp

#include <tile_sparse.h>

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_WORDS = 6 };
typedef enum { REAL, INTEGER, PATTERN } Field;
typedef enum { GENERAL, SYMMETRIC, SKEW_SYMMETRIC } Symmetry;

typedef struct Reader {
  const char *path;
  char *line;
  size_t capacity;
  long line_number;
  char *words[MAX_WORDS];
  int word_count; // MAX_WORDS stands for any more
} Reader;

typedef struct Entry {
  int32_t row, column;
  float value;
} Entry;

typedef struct Entries {
  int64_t rows, cols, count, capacity;
  Entry *items;
} Entries;

static _Noreturn void fail(const Reader *reader, const char *format, ...) {
  if (reader) fprintf(stderr, "%s:%ld: ", reader->path, reader->line_number);
  va_list arguments;
  va_start(arguments, format);
  fputs("error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(EXIT_FAILURE);
}

static void *allocate(size_t count, size_t bytes) {
  void *memory = calloc(count ? count : 1, bytes);
  if (!memory) fail(NULL, "there is not enough memory");
  return memory;
}

// ---- Reading

// Splits the next line that is not blank into words. False at the end of the file.
static bool line_read(Reader *reader) {
  static const char spaces[] = " \t\r\n", byte_order_mark[] = "\xEF\xBB\xBF";
  for (reader->word_count = 0; !reader->word_count;) {
    ssize_t length = getline(&reader->line, &reader->capacity, stdin);
    if (ferror(stdin)) fail(NULL, "cannot read %s: %s", reader->path, strerror(errno));
    if (length < 0) return false;
    reader->line_number++;
    char *text = reader->line;
    if (strlen(text) != (size_t)length) fail(reader, "this is not ASCII or UTF-8 text");
    const char *carriage_return = strchr(text, '\r');
    if (carriage_return && carriage_return[strspn(carriage_return, spaces)])
      fail(reader, "lines must end with LF or CRLF, not with CR alone");
    if (reader->line_number == 1 && strncmp(text, byte_order_mark, 3) == 0) text += 3;
    for (char *word = strtok(text, spaces); word && reader->word_count < MAX_WORDS;
         word = strtok(NULL, spaces))
      reader->words[reader->word_count++] = word;
  }
  return true;
}

static bool data_line_read(Reader *reader) {
  while (line_read(reader))
    if (reader->words[0][0] != '%') return true;
  return false;
}

static int word_choose(const Reader *reader, int word, const char *const *choices, const char *expected) {
  for (int i = 0; choices[i]; i++)
    if (strcasecmp(reader->words[word], choices[i]) == 0) return i;
  fail(reader, "expected %s, not '%s'", expected, reader->words[word]);
}

static int64_t integer_parse(const Reader *reader, const char *word, const char *what, int64_t low,
                             int64_t high) {
  char *end;
  errno = 0;
  long long value = strtoll(word, &end, 10);
  if (end == word || *end || errno || value < low || value > high)
    fail(reader, "%s must be a whole number from %lld to %lld, not '%s'", what, (long long)low,
         (long long)high, word);
  return value;
}

static float value_parse(const Reader *reader, Field field) {
  if (field == PATTERN) return 1;
  const char *word = reader->words[2];
  if (field == INTEGER) return (float)integer_parse(reader, word, "the value", INT64_MIN, INT64_MAX);
  char *end;
  errno = 0;
  float value = strtof(word, &end);
  if (*end) fail(reader, "the value must be a number such as -1.5e3, not '%s'", word);
  if (errno && isinf(value)) fail(reader, "the value %s is too large for f32", word);
  return value;
}

// The list grows with what is read, so a wrong count in the file cannot ask for much memory.
static void entry_add(const Reader *reader, Entries *entries, Entry entry) {
  if (entries->count == INT32_MAX) fail(reader, "there are too many entries for 32-bit indices");
  if (entries->count == entries->capacity) {
    entries->capacity = 2 * entries->capacity + 1024;
    Entry *items = realloc(entries->items, entries->capacity * sizeof *items);
    if (!items) fail(NULL, "there is not enough memory");
    entries->items = items;
  }
  entries->items[entries->count++] = entry;
}

static Entries entries_read(Reader *reader) {
  if (!line_read(reader)) fail(NULL, "%s is empty", reader->path);
  if (reader->word_count != 5 || strcasecmp(reader->words[0], "%%MatrixMarket") != 0)
    fail(reader, "expected a first line such as '%%%%MatrixMarket matrix coordinate real general'");
  word_choose(reader, 1, (const char *[]){"matrix", NULL}, "matrix");
  word_choose(reader, 2, (const char *[]){"coordinate", NULL}, "coordinate");
  Field field = word_choose(reader, 3, (const char *[]){"real", "integer", "pattern", NULL},
                            "real, integer or pattern");
  Symmetry symmetry = word_choose(reader, 4, (const char *[]){"general", "symmetric", "skew-symmetric", NULL},
                                  "general, symmetric or skew-symmetric");

  if (!data_line_read(reader) || reader->word_count != 3)
    fail(reader, "expected the numbers of rows, columns and entries");
  Entries entries = {0};
  entries.rows = integer_parse(reader, reader->words[0], "the number of rows", 0, INT32_MAX);
  entries.cols = integer_parse(reader, reader->words[1], "the number of columns", 0, INT32_MAX);
  long long count = integer_parse(reader, reader->words[2], "the number of entries", 0, INT32_MAX);
  if (symmetry != GENERAL && entries.rows != entries.cols)
    fail(reader, "a matrix with a symmetry must be square");

  for (long long i = 0; i < count; i++) {
    if (!data_line_read(reader)) fail(reader, "the file ends after %lld of its %lld entries", i, count);
    if (reader->word_count != (field == PATTERN ? 2 : 3))
      fail(reader, field == PATTERN ? "expected a row and a column" : "expected a row, a column and a value");
    int32_t row = integer_parse(reader, reader->words[0], "the row", 1, entries.rows) - 1;
    int32_t column = integer_parse(reader, reader->words[1], "the column", 1, entries.cols) - 1;
    float value = value_parse(reader, field);
    entry_add(reader, &entries, (Entry){row, column, value});
    if (symmetry != GENERAL && row != column)
      entry_add(reader, &entries, (Entry){column, row, symmetry == SYMMETRIC ? value : -value});
  }
  if (data_line_read(reader)) fail(reader, "there are more than the %lld entries that were announced", count);
  return entries;
}

// A counting sort by row. The library takes columns in any order, and adds duplicates.
static tile_csr_matrix csr_from_entries(const Entries *entries) {
  int32_t *offsets = allocate(entries->rows + 2, sizeof *offsets);
  int32_t *columns = allocate(entries->count, sizeof *columns);
  float *values = allocate(entries->count, sizeof *values);
  for (int64_t i = 0; i < entries->count; i++) offsets[entries->items[i].row + 2L]++;
  for (int64_t row = 0; row < entries->rows; row++) offsets[row + 2] += offsets[row + 1];
  for (int64_t i = 0; i < entries->count; i++) {
    int32_t place = offsets[entries->items[i].row + 1]++;
    columns[place] = entries->items[i].column;
    values[place] = entries->items[i].value;
  }
  return (tile_csr_matrix){entries->rows, entries->cols, entries->count, offsets, columns, values, TILE_F32};
}

static tile_csr_matrix matrix_read(const char *path) {
  Reader reader = {.path = path};
  if (!freopen(path, "rb", stdin)) fail(NULL, "cannot open %s: %s", path, strerror(errno));
  Entries entries = entries_read(&reader);
  tile_csr_matrix matrix = csr_from_entries(&entries);
  free(entries.items);
  free(reader.line);
  return matrix;
}

// ---- Multiplying

static void check(tile_status status) {
  if (status != TILE_OK) fail(NULL, "%s", tile_last_error());
}

static void multiply(tile_csr_matrix a, int64_t n, const float *b, void *c) {
  tile_spmm_args args = {
      .a = a,
      .b = {.rows = a.cols, .cols = n, .values = b},
      .c = {.rows = a.rows, .cols = n, .values = c},
  };
  size_t bytes;
  check(tile_spmm_buffer_size(&args, &bytes));
  void *buffer = allocate(bytes, 1);
  check(tile_spmm_preprocess(&args, buffer, bytes)); // optional; it pays when A is used again
  check(tile_spmm(&args, buffer, bytes));
  free(buffer);
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3) fail(NULL, "usage: %s FILE.mtx [N]", argv[0]);
  int64_t n = argc == 3 ? integer_parse(NULL, argv[2], "N", 1, 1 << 20) : 1;
  tile_csr_matrix a = matrix_read(argv[1]);
  float *b = allocate(a.cols * n, sizeof *b), *c = allocate(a.rows * n, sizeof *c);
  for (int64_t i = 0; i < a.cols * n; i++) b[i] = (float)(i % n + 1);

  multiply(a, n, b, c);
  for (int64_t i = 0; i < a.rows * n; i++) printf("%.9g%c", c[i], (i + 1) % n ? ' ' : '\n');

  free(c);
  free(b);
  free((void *)a.values);
  free((void *)a.columns);
  free((void *)a.offsets);
  if (fflush(stdout) != 0 || ferror(stdout)) fail(NULL, "cannot write the result: %s", strerror(errno));
  return EXIT_SUCCESS;
}
