// A file is a magic string, a version, the header's length, the header and the data. The header is a
// Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }.
#include "driver/npy.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are kept as their low bytes");

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, VERSION_BYTES = 2, DATA_ALIGNMENT = 64 };

static const char malformed[] = "has a malformed header";
static const char cut_header[] = "is cut short in its header";

typedef struct Reader {
  Arena *arena;
  const char *next, *end;
  NpyArray *array;
  bool has_order, has_shape;
  bool is_fortran, is_big_endian;
} Reader;

const Element *npy_storage(const Element *element) {
  return element == &element_bf16 ? &element_u16 : element;
}

static const char *type_code(Arena *arena, const Element *element) {
  static const char letters[] = {
      [ELEMENT_BOOL] = 'b', [ELEMENT_SIGNED] = 'i', [ELEMENT_UNSIGNED] = 'u', [ELEMENT_FLOAT] = 'f'};
  return string_format(arena, "%c%d", letters[element->kind], element_bytes(element));
}

const char *npy_type_name(Arena *arena, const Element *element) {
  static const char *const stems[] = {
      [ELEMENT_SIGNED] = "int", [ELEMENT_UNSIGNED] = "uint", [ELEMENT_FLOAT] = "float"};
  return element == &element_bool ? "bool"
                                  : string_format(arena, "%s%d", stems[element->kind], element->bits);
}

const char *npy_shape_name(Arena *arena, int rank, const int64_t *extents) {
  Text text = {.arena = arena};
  for (int axis = 0; axis < rank; axis++) text_print(&text, "%s%" PRId64, axis ? ", " : "", extents[axis]);
  return string_format(arena, "(%s%s)", text_string(&text), rank == 1 ? "," : "");
}

void npy_print_header(Text *text, const Element *element, int rank, const int64_t *extents) {
  const char *header = string_format(
      text->arena, "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }", element->bits == 8 ? '|' : '<',
      type_code(text->arena, npy_storage(element)), npy_shape_name(text->arena, rank, extents));
  int before = MAGIC_BYTES + VERSION_BYTES + (int)sizeof(uint16_t);
  uint16_t length = ((before + strlen(header)) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT - before;
  text_append(text, magic, MAGIC_BYTES);
  text_append(text, "\1\0", VERSION_BYTES);
  text_append(text, &length, sizeof length);
  text_print(text, "%-*s\n", length - 1, header);
}

static void skip_spaces(Reader *reader) {
  while (reader->next < reader->end && *reader->next && strchr(" \t\r\n", *reader->next)) reader->next++;
}

static bool accept(Reader *reader, const char *token) {
  skip_spaces(reader);
  size_t length = strlen(token);
  if ((size_t)(reader->end - reader->next) < length || memcmp(reader->next, token, length) != 0) return false;
  reader->next += length;
  return true;
}

// Null unless a short, printable string comes next, so that messages can quote it.
static const char *read_string(Reader *reader) {
  if (!accept(reader, "'") && !accept(reader, "\"")) return NULL;
  const char *begin = reader->next;
  for (const char *c = begin; c < reader->end && c - begin < 64 && *c >= ' ' && *c <= '~'; c++) {
    if (*c != begin[-1]) continue;
    reader->next = c + 1;
    return string_format(reader->arena, "%.*s", (int)(c - begin), begin);
  }
  return NULL;
}

static const char *read_type(Reader *reader) {
  if (accept(reader, "[")) return "holds records, not plain numbers";
  const char *descr = read_string(reader);
  if (!descr || !*descr) return malformed;
  reader->is_big_endian = descr[0] == '>';
  const char *code = strchr("<>|=", descr[0]) ? descr + 1 : descr;
  for (int i = 0; i < ELEMENT_BUILTIN_COUNT; i++) {
    reader->array->element = npy_storage(element_builtins[i]);
    if (strcmp(type_code(reader->arena, reader->array->element), code) == 0) return NULL;
  }
  return string_format(reader->arena, "holds the type '%s', which no kernel takes", descr);
}

static const char *read_order(Reader *reader) {
  reader->has_order = true;
  reader->is_fortran = accept(reader, "True");
  return reader->is_fortran || accept(reader, "False") ? NULL : malformed;
}

static bool read_extent(Reader *reader, int64_t *extent) {
  skip_spaces(reader);
  const char *begin = reader->next;
  for (*extent = 0; reader->next < reader->end && *reader->next >= '0' && *reader->next <= '9';
       reader->next++)
    if (__builtin_mul_overflow(*extent, 10, extent) ||
        __builtin_add_overflow(*extent, *reader->next - '0', extent))
      return false;
  if (reader->next == begin) return false;
  accept(reader, "L"); // as Python 2 wrote them
  return true;
}

static const char *read_shape(Reader *reader) {
  NpyArray *array = reader->array;
  reader->has_shape = true;
  array->rank = 0;
  if (!accept(reader, "(")) return malformed;
  while (!accept(reader, ")")) {
    int64_t extent;
    if (!read_extent(reader, &extent)) return "has a malformed shape";
    if (array->rank == MAX_RANK) return string_format(reader->arena, "has more than %d axes", MAX_RANK);
    array->extents[array->rank++] = extent;
    if (!accept(reader, ",")) return accept(reader, ")") ? NULL : "has a malformed shape";
  }
  return NULL;
}

static const char *read_entry(Reader *reader) {
  const char *key = read_string(reader);
  if (!key || !accept(reader, ":")) return malformed;
  if (strcmp(key, "descr") == 0) return read_type(reader);
  if (strcmp(key, "fortran_order") == 0) return read_order(reader);
  if (strcmp(key, "shape") == 0) return read_shape(reader);
  return string_format(reader->arena, "has the unknown key '%s' in its header", key);
}

static const char *read_header(Reader *reader) {
  if (!accept(reader, "{")) return malformed;
  while (!accept(reader, "}")) {
    const char *fault = read_entry(reader);
    if (fault) return fault;
    if (accept(reader, ",")) continue;
    if (!accept(reader, "}")) return malformed;
    break;
  }
  skip_spaces(reader);
  if (reader->next != reader->end) return malformed;
  if (!reader->array->element || !reader->has_order || !reader->has_shape)
    return "lacks 'descr', 'fortran_order' or 'shape' in its header";
  return NULL;
}

// Points the reader at the header.
static const char *read_preamble(Reader *reader, const char *bytes, size_t length) {
  if (length == 0) return "is empty";
  if (length >= 2 && memcmp(bytes, "PK", 2) == 0) return "is an .npz archive, not a .npy file";
  if (memcmp(bytes, magic, length < MAGIC_BYTES ? length : MAGIC_BYTES) != 0) return "is not a .npy file";
  size_t offset = MAGIC_BYTES + VERSION_BYTES;
  if (length < offset) return cut_header;
  unsigned major = (unsigned char)bytes[MAGIC_BYTES], minor = (unsigned char)bytes[MAGIC_BYTES + 1];
  if (major < 1 || major > 3 || minor)
    return string_format(reader->arena, "has format version %u.%u; 1.0, 2.0 and 3.0 are known", major, minor);

  uint32_t header_bytes = 0;
  size_t field_bytes = major == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  if (length - offset < field_bytes) return cut_header;
  memcpy(&header_bytes, bytes + offset, field_bytes);
  offset += field_bytes;
  if (length - offset < header_bytes) return cut_header;
  reader->next = bytes + offset;
  reader->end = reader->next + header_bytes;
  return NULL;
}

// Where a Fortran-order file keeps the element at this row-major position.
static int64_t fortran_position(const NpyArray *array, int64_t position) {
  int64_t result = 0;
  for (int axis = array->rank - 1; axis >= 0; axis--) {
    result = result * array->extents[axis] + position % array->extents[axis];
    position /= array->extents[axis];
  }
  return result;
}

static const char *data_normalise(const Reader *reader, const char *data) {
  if (!reader->is_fortran && !reader->is_big_endian) return data;
  const NpyArray *array = reader->array;
  int width = element_bytes(array->element);
  char *copy = arena_allocate(reader->arena, (size_t)array->count * width);
  for (int64_t i = 0; i < array->count; i++) {
    const char *from = data + (reader->is_fortran ? fortran_position(array, i) : i) * width;
    for (int byte = 0; byte < width; byte++)
      copy[i * width + byte] = from[reader->is_big_endian ? width - 1 - byte : byte];
  }
  return copy;
}

const char *npy_parse(Arena *arena, const char *bytes, size_t length, NpyArray *array) {
  *array = (NpyArray){0};
  Reader reader = {.arena = arena, .array = array};
  const char *fault = read_preamble(&reader, bytes, length);
  if (!fault) fault = read_header(&reader);
  if (fault) return fault;

  // Like NumPy, ignore what follows the data: one file may have been saved to several times.
  array->count = type_count(type_shaped(TYPE_VALUE, array->element, array->rank, array->extents));
  int64_t present = (bytes + length - reader.end) / element_bytes(array->element);
  if (present < array->count)
    return string_format(arena, "is cut short: its shape is %s, but it has only %" PRId64 " elements",
                         npy_shape_name(arena, array->rank, array->extents), present);
  array->data = data_normalise(&reader, reader.end);
  return NULL;
}
