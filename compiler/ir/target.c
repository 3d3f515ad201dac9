// Questions about a target.
#include "ir/target.h"

#include <string.h>

bool target_has_feature(const Target *target, const char *name) {
  for (int i = 0; i < target->features.count; i++)
    if (!strcmp(target->features.items[i]->name, name)) return true;
  return false;
}

bool target_can_issue(const Target *target, const Intrinsic *intrinsic) {
  for (int i = 0; i < intrinsic->features.count; i++)
    if (!target_has_feature(target, intrinsic->features.items[i])) return false;
  return !strcmp(intrinsic->arch, "any") || !strcmp(intrinsic->arch, target->arch);
}

bool target_is_better(const Target *a, const Target *b) {
  if (a->capability != b->capability) return a->capability > b->capability;
  if (a->vector_bytes != b->vector_bytes) return a->vector_bytes > b->vector_bytes;
  return a->features.count > b->features.count;
}
