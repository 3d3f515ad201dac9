// Typed readings of YAML nodes. Each reports a node of the wrong kind and goes on with a harmless value, so
// that one run finds every mistake. A node may be null, for a key that was left out.
#pragma once

#include "ir/intrinsic.h"
#include "tables/document.h"

typedef struct Key {
  const char *name; // null ends a list of keys
  bool is_required;
} Key;

typedef struct NodeList {
  const Node *const *items;
  int count;
} NodeList;

// Reports unknown and missing keys of `what` ("an intrinsic"). False if the node is not even a mapping.
bool field_record(Context *context, const Node *node, const char *what, const Key *keys);
bool field_mapping(Context *context, const Node *node); // false for nothing, too
NodeList field_list(Context *context, const Node *node);

const Source *field_source(Context *context, const Node *node); // or null
// Letters, digits, '_', '.' and '-', so that it is safe in a symbol or a comment; or null.
const char *field_name(Context *context, const Node *node);
// Which of `choices` it is, or -1.
int field_choice(Context *context, const Node *node, const char *what, const char *const *choices, int count);

bool field_bool(Context *context, const Node *node, bool otherwise);
int64_t field_integer(Context *context, const Node *node, int64_t low, int64_t high, int64_t otherwise);
double field_positive(Context *context, const Node *node, double otherwise);
