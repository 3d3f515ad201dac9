// A module starts with the Python files in this folder, each from its heading on, under one list of imports.
// They do all the checking. Then each C function gets a description of its parameters, and a typed function
// that passes its arguments on.
#include "driver/python/module.h"

#include "driver/codes.h"
#include "driver/files.h"
#include "driver/python/names.h"
#include "driver/python/term.h"
#include "ir/packing.h"
#include "support/diagnostic.h"
#include "tables/shipped.h"

#include <string.h>

// One function of the module.
typedef struct Binding {
  Context *context;
  Text *text;
  const Function *kernel;
  Part part;
  Interface interface;   // without the block that a pack function fills
  const char **names;    // of the kernel's parameters
  bool *can_be_inferred; // likewise
} Binding;

// Where a parameter stands in a signature.
typedef enum { PLACE_REQUIRED, PLACE_OUTPUT, PLACE_KEYWORD, PLACE_COUNT } Place;

// The inside of a literal of any kind, in ASCII.
static const char *escaped(Arena *arena, const char *bytes) {
  Text text = {.arena = arena};
  for (const char *c = bytes; *c; c++)
    text_print(&text, *c >= ' ' && *c <= '~' && !strchr("\"\\", *c) ? "%c" : "\\x%02x", (unsigned char)*c);
  return text_string(&text);
}

static const char *numpy_name(Arena *arena, const Element *element) {
  if (element == &element_bool) return "bool";
  if (element == &element_bf16) return "uint16";
  const char *family = element_is_float(element) ? "float" : element->kind == ELEMENT_SIGNED ? "int" : "uint";
  return string_format(arena, "%s%d", family, element->bits);
}

// A block has the place and the name of the first packed buffer.
static int source_of(const Binding *binding, int index) {
  int source = binding->interface.sources[index];
  if (source == SOURCE_BLOCK)
    for (source = 0; !binding->kernel->parameters[source].is_packed;) source++;
  return source;
}

static const char *name_of(const Binding *binding, int index) {
  return binding->names[source_of(binding, index)];
}

// ---- Descriptions

static void measures_print(Binding *binding, int source, Op *const *measures, int rank, int last_divisor) {
  const Parameter *parameter = &binding->kernel->parameters[source];
  text_print(binding->text, ", [");
  for (int axis = 0; axis < rank; axis++) {
    Term term = python_term(binding->text->arena, binding->kernel, binding->names, measures[axis],
                            axis == rank - 1 ? last_divisor : 1);
    if (!term.text) {
      diagnostic_error(binding->context, parameter->span,
                       "a Python module cannot work out the layout of '%s', which takes more than a short "
                       "formula in integers; make that extent or stride a parameter",
                       parameter->name);
      return;
    }
    text_print(binding->text, "%s%s", axis ? ", " : "", term.text);
    for (int i = 0; i < binding->kernel->body->arguments.count; i++)
      binding->can_be_inferred[i] |=
          term.mentions[i] && element_is_integer(binding->kernel->parameters[i].element);
  }
  text_print(binding->text, "]");
}

static void buffer_print(Binding *binding, int source) {
  static const char *const accesses[] = {
      [ACCESS_READ] = "in", [ACCESS_OUT] = "out", [ACCESS_INOUT] = "inout"};
  const Parameter *parameter = &binding->kernel->parameters[source];
  const Op *buffer = binding->kernel->body->first;
  while (buffer->code != OP_BUFFER || buffer->operands[0]->as.index != source) buffer = buffer->next;
  int rank = buffer->type.rank;
  text_print(binding->text, "_Buffer(\"%s\", \"%s\", \"%s\"", binding->names[source],
             accesses[parameter->access], numpy_name(binding->text->arena, parameter->element));
  measures_print(binding, source, buffer->operands + 1, rank, parameter_per_byte(parameter));
  if (parameter->has_strides) measures_print(binding, source, buffer->operands + 1 + rank, rank, 1);
  if (parameter->datatype || parameter->element == &element_bf16)
    text_print(binding->text, ", holds=\"%s\"",
               (parameter->datatype ? &parameter->datatype->element : parameter->element)->name);
  text_print(binding->text, ")");
}

static void scalar_print(Text *text, const Parameter *parameter, const char *name) {
  text_print(text, "_Scalar(\"%s\", \"%s\"", name,
             parameter->is_size                    ? "size"
             : parameter->element == &element_bf16 ? "bfloat16"
                                                   : numpy_name(text->arena, parameter->element));
  if (parameter->datatype) text_print(text, ", bits=%d", parameter->datatype->element.bits);
  text_print(text, ")");
}

// Each side of an `&&` stands alone, so that it can help before the other's sizes are known.
static void condition_print(const Binding *binding, const Op *condition, int depth) {
  enum { MAX_DEPTH = 8 };
  if (condition->code == OP_AND && depth < MAX_DEPTH) {
    for (int i = 0; i < 2; i++) condition_print(binding, condition->operands[i], depth + 1);
    return;
  }
  Term term = python_term(binding->text->arena, binding->kernel, binding->names, condition, 1);
  bool helps = false;
  for (int i = 0; i < binding->kernel->body->arguments.count; i++)
    helps |= term.mentions[i] && binding->can_be_inferred[i];
  if (term.text && helps) text_print(binding->text, "        %s,\n", term.text);
}

static void requires_print(const Binding *binding) {
  Text list = {.arena = binding->text->arena};
  Binding lister = *binding;
  lister.text = &list;
  FOR_EACH_OP (op, binding->kernel->body)
    if (op->code == OP_REQUIRE && op->as.failure.kind == FAILURE_REQUIRE)
      condition_print(&lister, op->operands[0], 0);
  if (list.length) text_print(binding->text, "    requires=[\n%s    ],\n", list.bytes);
}

static void description_print(Binding *binding, const char *prefix) {
  Text *text = binding->text;
  text_print(text, "(\n    \"%s%s\",\n    [\n", prefix, binding->interface.name);
  for (int i = 0; i < binding->interface.count; i++) {
    const Parameter *parameter = &binding->interface.parameters[i];
    int source = source_of(binding, i);
    text_print(text, "        ");
    if (parameter->is_block) {
      text_print(text, "_Block(\"%s\", \"%s\")", name_of(binding, i), binding->kernel->name);
      for (int size = 0; size < binding->kernel->body->arguments.count; size++)
        binding->can_be_inferred[size] |= binding->kernel->parameters[size].shapes_block;
    } else if (parameter->access == ACCESS_VALUE) {
      scalar_print(text, parameter, name_of(binding, i));
    } else {
      buffer_print(binding, source);
    }
    text_print(text, ",\n");
  }
  text_print(text, "    ],\n");
  requires_print(binding);
  if (binding->part == PART_PACK) text_print(text, "    kernel=\"%s\",\n", binding->kernel->name);
  text_print(text, ")\n");
}

// ---- Functions

static const char *argument_type(Arena *arena, const Parameter *parameter) {
  if (parameter->is_block) return "Packed";
  if (parameter->access != ACCESS_VALUE) return "Tensor";
  if (parameter->datatype) return string_format(arena, "np.%s", numpy_name(arena, parameter->element));
  return element_is_float(parameter->element)     ? "float"
         : element_is_integer(parameter->element) ? "int"
                                                  : "bool";
}

static const char *result_type(const Binding *binding) {
  if (binding->part == PART_PACK) return "Packed";
  Text types = {.arena = binding->text->arena};
  int count = 0;
  for (int i = 0; i < binding->interface.count; i++) {
    const Parameter *parameter = &binding->interface.parameters[i];
    if (parameter->access != ACCESS_OUT && parameter->access != ACCESS_INOUT) continue;
    text_print(&types, "%snpt.NDArray[np.%s]", count++ ? ", " : "",
               parameter->element == &element_bool ? "bool_" : numpy_name(types.arena, parameter->element));
  }
  return count > 1 ? string_format(types.arena, "tuple[%s]", types.bytes) : count ? types.bytes : "None";
}

static Place place_of(const Binding *binding, int index) {
  if (binding->interface.parameters[index].access == ACCESS_OUT) return PLACE_OUTPUT;
  return binding->can_be_inferred[source_of(binding, index)] ? PLACE_KEYWORD : PLACE_REQUIRED;
}

static void signature_print(const Binding *binding, const char *name) {
  Text *text = binding->text;
  text_print(text, "def %s(\n", name);
  bool has_keywords = false;
  for (Place place = 0; place < PLACE_COUNT; place++) {
    for (int i = 0; i < binding->interface.count; i++) {
      if (place_of(binding, i) != place) continue;
      if (place == PLACE_KEYWORD && !has_keywords) text_print(text, "    *,\n");
      has_keywords = place == PLACE_KEYWORD;
      text_print(text, "    %s: %s%s,\n", name_of(binding, i),
                 argument_type(text->arena, &binding->interface.parameters[i]),
                 place == PLACE_REQUIRED ? "" : " | None = None");
    }
  }
  text_print(text, ") -> %s:\n", result_type(binding));
}

static void docstring_print(const Binding *binding) {
  Text *text = binding->text;
  const Function *kernel = binding->kernel;
  bool is_pack = binding->part == PART_PACK;
  text_print(text,
             is_pack ? "    \"\"\"Lays out the packed buffers of the kernel %s, for any number of calls.\n\n"
                     : "    \"\"\"Runs the kernel %s, and returns the buffers that it writes.\n\n",
             kernel->name);
  for (int i = 0; i < kernel->body->arguments.count; i++) {
    const Parameter *parameter = &kernel->parameters[i];
    if (!is_pack || parameter->is_packed || parameter->shapes_block)
      text_print(text, "    %s\n", escaped(text->arena, parameter->declaration));
  }
  text_print(text, "    \"\"\"\n");
}

static void binding_print(Binding *binding, const char *name, const char *prefix) {
  Text *text = binding->text;
  if (binding->part == PART_PACK)
    text_print(text, "\n\n_c_%s = _Packer", name);
  else
    text_print(text, "\n\n_c_%s: _Kernel[%s] = _Kernel", name, result_type(binding));
  description_print(binding, prefix);
  text_print(text, "\n\n");
  signature_print(binding, name);
  docstring_print(binding);
  text_print(text, "    return _c_%s(", name);
  for (int i = 0; i < binding->interface.count; i++)
    text_print(text, "%s%s", i ? ", " : "", name_of(binding, i));
  text_print(text, ")\n");
}

static Binding binding_new(Context *context, Text *text, const Function *kernel, Part part) {
  Arena *arena = &context->arena;
  int count = kernel->body->arguments.count;
  Binding binding = {context,
                     text,
                     kernel,
                     part,
                     kernel_interface(arena, kernel, part),
                     ARENA_ARRAY(arena, const char *, count),
                     ARENA_ARRAY(arena, bool, count)};
  binding.interface.count -= part == PART_PACK;
  for (int i = 0; i < count; i++) binding.names[i] = kernel->parameters[i].name;
  python_rename(arena, SCOPE_FUNCTION, binding.names, count);
  return binding;
}

// ---- The module

static const char imports[] =
    "from __future__ import annotations\n"
    "\n"
    "import bisect\n"
    "import builtins\n"
    "import ctypes\n"
    "import functools\n"
    "import math\n"
    "import numbers\n"
    "import operator\n"
    "import os\n"
    "from collections.abc import Callable, Iterator, Sequence\n"
    "from dataclasses import dataclass, field\n"
    "from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar, cast\n"
    "\n"
    "import numpy as np\n"
    "import numpy.typing as npt\n";

// In the order in which they need each other.
static const char *const shared_files[] = {"library.py", "bounds.py",     "terms.py",
                                           "dlpack.py",  "parameters.py", "functions.py"};

static void shared_file_print(Text *text, const char *name, const char *library) {
  const ShippedFile *file = shipped_files;
  while (strcmp(path_base(file->path), name) != 0) file++;
  const char *start = strstr(file->text, "# ----"), *blank = strstr(start, "LIBRARY");
  if (blank)
    text_print(text, "\n%.*s%s%s\n", (int)(blank - start), start, escaped(text->arena, library),
               blank + strlen("LIBRARY"));
  else
    text_print(text, "\n%s\n", start);
}

bool python_module_print(Text *text, const Pipeline *pipeline, const char *library) {
  Context *context = pipeline->context;
  Arena *arena = &context->arena;
  int errors_before = context->error_count;
  ARRAY(Binding) bindings = {0};
  NameList names = {0};
  for (int i = 0; i < pipeline->program.kernels.count; i++) {
    const Function *kernel = pipeline->program.kernels.items[i];
    for (Part part = kernel_has_packed_buffers(kernel) ? PART_PACK : PART_KERNEL; part < PART_COUNT; part++) {
      Binding binding = binding_new(context, text, kernel, part);
      ARRAY_PUSH(arena, &bindings, binding);
      ARRAY_PUSH(arena, &names, binding.interface.name);
    }
  }
  python_rename(arena, SCOPE_MODULE, names.items, names.count);

  text_print(text, "\"\"\"Generated by tilec from %s. Do not edit.\"\"\"\n\n",
             escaped(arena, path_base(pipeline->source->path)));
  text_print(text,
             "# The names are the kernels' own, and may be l or O.\n# ruff: noqa: E741, E743, RUF100\n\n");
  text_print(text, "%s", imports);
  for (int i = 0; i < COUNT_OF(shared_files); i++) shared_file_print(text, shared_files[i], library);
  text_print(text, "\n# ---- Kernels\n\n__all__ = [\"Packed\", \"Tensor\", \"TileError\", \"get_threads\", "
                   "\"set_threads\"]\n");
  for (int i = 0; i < names.count; i++) text_print(text, "__all__ += [\"%s\"]\n", names.items[i]);
  for (int i = 0; i < bindings.count; i++)
    binding_print(&bindings.items[i], names.items[i], pipeline->options.prefix);
  return context->error_count == errors_before;
}
