#include "ir/packing.h"

#include <string.h>

bool kernel_has_packed_buffers(const Function *source) {
  for (int i = 0; source->parameters && i < source->body->arguments.count; i++)
    if (source->parameters[i].is_packed) return true;
  return false;
}

static void interface_add(Interface *interface, Parameter parameter, int source) {
  interface->parameters[interface->count] = parameter;
  interface->sources[interface->count++] = source;
}

static const char *unused_name(Arena *arena, const Interface *interface, const char *name) {
  for (int i = 0; i < interface->count; i++)
    if (strcmp(interface->parameters[i].name, name) == 0)
      return unused_name(arena, interface, string_format(arena, "%s_", name));
  return name;
}

static Parameter block_parameter(const char *name, Access access) {
  return (Parameter){.name = name, .access = access, .element = &element_u8, .is_block = true};
}

static void add_kernel_parameters(Interface *interface, const Function *source) {
  bool has_block = false;
  for (int i = 0; i < source->body->arguments.count; i++) {
    const Parameter *parameter = &source->parameters[i];
    if (!parameter->is_packed)
      interface_add(interface, *parameter, i);
    else if (!has_block)
      interface_add(interface, block_parameter(parameter->name, ACCESS_READ), SOURCE_BLOCK);
    has_block |= parameter->is_packed;
  }
}

Interface kernel_interface(Arena *arena, const Function *source, Part part) {
  static const char *const suffixes[PART_COUNT] = {"_packed_bytes", "_pack", ""};
  int count = source->body->arguments.count;
  Interface interface = {.name = string_format(arena, "%s%s", source->name, suffixes[part]),
                         .parameters = ARENA_ARRAY(arena, Parameter, count + 1),
                         .sources = ARENA_ARRAY(arena, int, count + 1)};
  if (part == PART_KERNEL) {
    add_kernel_parameters(&interface, source);
    return interface;
  }
  for (int i = 0; i < count; i++)
    if (source->parameters[i].shapes_block) interface_add(&interface, source->parameters[i], i);
  if (part == PART_MEASURE) {
    Parameter bytes = {unused_name(arena, &interface, "bytes"), ACCESS_OUT, .element = &element_i64};
    interface_add(&interface, bytes, SOURCE_BYTES);
    return interface;
  }
  for (int i = 0; i < count; i++)
    if (source->parameters[i].is_packed) interface_add(&interface, source->parameters[i], i);
  interface_add(&interface, block_parameter(unused_name(arena, &interface, "block"), ACCESS_OUT),
                SOURCE_BLOCK);
  return interface;
}

const Function *kernel_part(const Function *kernel, Part part) {
  if (part == PART_KERNEL) return kernel;
  return kernel->packing ? kernel->packing->functions[part] : NULL;
}
