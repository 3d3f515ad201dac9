// `let r = Y[0:+4];` binds a view, but reads like a copy. So `r` alone may be used as a value only
// while nothing can have written Y since. Lets and writes are stamped by one clock, in the order of the
// text. Two things depart from that order: the arms of an `if` do not see each other's writes, and a use
// in a loop also comes after the writes that follow it there.
#include "sema/checker.h"

void freshness_write(Checker *checker, Storage *storage) {
  if (storage->kind != STORAGE_BUFFER) return;
  Freshness *freshness = &checker->unit.freshness;
  if (storage->last_write <= freshness->arm_start)
    ARRAY_PUSH(checker->arena, &freshness->writes, (Write){storage, storage->last_write});
  storage->last_write = ++freshness->clock;
}

Value freshness_name(Checker *checker, Value value, const Name *name, bool is_argument) {
  if (value.kind != VALUE_REGION) return value;
  value.region.name = name;
  value.region.named_at = ++checker->unit.freshness.clock;
  value.region.is_argument = is_argument;
  return value;
}

static void report_stale(Checker *checker, NameUse use, const char *when) {
  if (!checker_spend(checker, use.span, 16)) return;
  const Frame *frame = checker->frame;
  checker->frame = use.frame;
  const char *name = use.region.name->text;
  const char *message = string_format(checker->arena,
                                      "'%.100s' is a view, and '%.100s' may have been written %s; use "
                                      "load_tile to say which contents are meant",
                                      name, use.region.storage->name->text, when);
  if (use.region.is_argument)
    checker_warning(checker, use.span, message);
  else
    checker_error_about(checker, use.span, use.region.name, "%s", message);
  checker->frame = frame;
}

void freshness_use(Checker *checker, Value region) {
  const Storage *storage = region.region.storage;
  if (!region.region.name || storage->access == ACCESS_READ) return;
  NameUse use = {region.region, region.span, checker->frame};
  if (storage->last_write > region.region.named_at)
    report_stale(checker, use, "since it was named");
  else if (checker->unit.control.in_loop)
    ARRAY_PUSH(checker->arena, &checker->unit.freshness.uses, use);
}

Mark freshness_enter_loop(Checker *checker) {
  return (Mark){checker->unit.freshness.clock, checker->unit.freshness.uses.count};
}

void freshness_leave_loop(Checker *checker, Mark mark) {
  Freshness *freshness = &checker->unit.freshness;
  int kept = mark.count;
  for (int i = mark.count; i < freshness->uses.count; i++) {
    NameUse use = freshness->uses.items[i];
    if (use.region.named_at > mark.clock) continue; // named anew in each iteration
    if (use.region.storage->last_write > mark.clock)
      report_stale(checker, use, "by an earlier iteration of the loop");
    else
      freshness->uses.items[kept++] = use;
  }
  freshness->uses.count = kept;
}

Mark freshness_enter_arm(Checker *checker) {
  Freshness *freshness = &checker->unit.freshness;
  Mark mark = {freshness->arm_start, freshness->writes.count};
  freshness->arm_start = freshness->clock;
  return mark;
}

void freshness_leave_arm(Checker *checker, Mark mark, StorageList *written) {
  Freshness *freshness = &checker->unit.freshness;
  while (freshness->writes.count > mark.count) {
    Write write = freshness->writes.items[--freshness->writes.count];
    write.storage->last_write = write.previous;
    ARRAY_PUSH(checker->arena, written, write.storage);
  }
  freshness->arm_start = mark.clock;
}
