// Paths are quoted as GNU make reads them. Those that no quoting protects are refused, since make would
// take the rest of such a path for a command or another rule.
#include "driver/depfile.h"

#include "support/diagnostic.h"

#include <string.h>

#define WILDCARDS "*?["

// make expands wildcards before it looks for a pattern's %, which loses that one's backslash.
static bool path_can_be_quoted(const char *path, const char *special) {
  if (strchr(special, '%') && strchr(path, '%') && strpbrk(path, WILDCARDS)) return false;
  const char *c = path;
  for (; *c; c++)
    if ((unsigned char)*c < ' ' || *c == ';') return false;
  return c != path && !strchr("\\)&", c[-1]); // a continued line, an archive's member, grouped targets
}

// A path with a wildcard is read a second time, as a pattern, in which every backslash quotes.
static const char *wildcards_quoted(Arena *arena, const char *path) {
  if (!strpbrk(path, WILDCARDS)) return path;
  Text text = {.arena = arena};
  for (const char *c = path; *c; c++) text_print(&text, "%s%c", strchr(WILDCARDS "\\", *c) ? "\\" : "", *c);
  return text_string(&text);
}

static void path_print(Text *text, const char *path, const char *special) {
  if (path[0] == '~') text_print(text, "./");
  int backslashes = 0;
  for (const char *c = path; *c; c++) {
    // Backslashes stand for themselves, except before a character that needs one.
    for (int i = 0; i <= backslashes && strchr(special, *c); i++) text_print(text, "\\");
    backslashes = *c == '\\' ? backslashes + 1 : 0;
    if (*c == '$')
      text_print(text, "$$");
    else if (*c == '=')
      text_print(text, "$(or =)"); // otherwise the rule would be an assignment
    else
      text_append(text, c, 1);
  }
}

static bool paths_print(Context *context, Text *text, const NameList *paths, const char *special,
                        const char *separator) {
  for (int i = 0; i < paths->count; i++) {
    if (!path_can_be_quoted(paths->items[i], special)) {
      diagnostic_error(context, (Span){0}, "a depfile cannot name the path '%s'", paths->items[i]);
      return false;
    }
    if (i) text_print(text, "%s", separator);
    path_print(text, wildcards_quoted(text->arena, paths->items[i]), special);
  }
  return true;
}

bool depfile_print(Context *context, Text *text, const NameList *targets, const NameList *prerequisites) {
  if (!paths_print(context, text, targets, " #:%", " ")) return false;
  text_print(text, ": ");
  if (!paths_print(context, text, prerequisites, " #:|", " \\\n  ")) return false;
  text_print(text, "\n");
  return true;
}
