// A YAML document as a tree in which every node, and every byte of every scalar, knows its place.
#pragma once

#include "support/source.h"

// With aliases and variants written out, a table may be no larger than this.
enum { DOCUMENT_MAX_WEIGHT = 2 * SOURCE_MAX_BYTES };

typedef enum { NODE_SCALAR, NODE_LIST, NODE_MAPPING } NodeKind;

typedef struct Node Node;

typedef struct Pair {
  const Node *key, *value; // the key is a scalar, and no other pair of the mapping has it
} Pair;

struct Node {
  NodeKind kind;
  Span span;
  size_t weight; // roughly its bytes, with aliases written out

  const char *text; // holds no NUL
  uint32_t length;
  const uint32_t *offsets; // where in the file each byte of `text`, and its end, came from
  bool is_null;            // nothing was written, or `null` or `~`

  ARRAY(const Node *) items;
  ARRAY(Pair) pairs;
};

// Null after a diagnostic. A file with nothing in it is a null scalar.
const Node *document_parse(Context *context, const Source *source);

// The value of a mapping's key, or null.
const Node *node_find(const Node *mapping, const char *key);

// A scalar as a source whose errors are reported in the YAML file.
const Source *node_source(Context *context, const Node *scalar);
