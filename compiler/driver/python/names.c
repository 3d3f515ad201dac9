// A generated function's body uses only names that start with an underscore, so a parameter can have any
// other but a keyword. A kernel is a global, and must also keep clear of those that the shared code relies
// on.
#include "driver/python/names.h"

#include "support/map.h"
#include "support/text.h"

#include <stdbool.h>
#include <string.h>

// Each word has a space on both sides.
static const char keywords[] =
    " False None True and as assert async await break class continue def del elif else except finally for "
    "from global if import in is lambda nonlocal not or pass raise return try while with yield ";

static const char globals[] =
    " Any BufferError Callable Generic Iterator Literal NamedTuple Packed Protocol RuntimeError Sequence "
    "Tensor TileError TypeError TypeVar ValueError annotations bisect bool builtins cast ctypes dataclass "
    "dict field float functools get_threads hasattr int isinstance len list math np npt numbers object "
    "operator os set_threads str tuple type ";

static bool is_reserved(Arena *arena, PythonScope scope, const char *name) {
  const char *word = string_format(arena, " %s ", name);
  return name[0] == '_' || strstr(keywords, word) || (scope == SCOPE_MODULE && strstr(globals, word));
}

void python_rename(Arena *arena, PythonScope scope, const char **names, int count) {
  Map taken = {0};
  for (int i = 0; i < count; i++) *map_slot(arena, &taken, names[i], strlen(names[i])) = (void *)names;
  for (int i = 0; i < count; i++) {
    if (!is_reserved(arena, scope, names[i])) continue;
    names[i] = string_format(arena, names[i][0] == '_' ? "tile%s" : "%s_", names[i]);
    while (map_find(&taken, names[i], strlen(names[i]))) names[i] = string_format(arena, "%s_", names[i]);
    *map_slot(arena, &taken, names[i], strlen(names[i])) = (void *)names;
  }
}
