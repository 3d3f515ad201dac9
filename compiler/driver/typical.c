// Where `tilec check` wants the corners, a timing wants the middle of the road: every position inside its
// axis, rows of equal length, and no value so small that the processor slows down for it.
#include "driver/typical.h"

#include "driver/codes.h"
#include "driver/sample.h"
#include "support/integers.h"
#include "support/random.h"

#include <math.h>
#include <string.h>

// Drawing is slow beside copying, so a large buffer repeats. A prime keeps its rows unlike each other.
enum { PERIOD = 8 * 16381, CODE_ATTEMPTS = 256 };

// The extent that the buffer's values are positions in; failing that, the smallest that is worth the name.
static int64_t position_limit(const Call *call, int parameter) {
  int64_t limit = INT64_MAX;
  const Op *extent = call->usages[parameter].extent;
  if (extent && call_evaluate(call, extent, &limit)) return limit;
  limit = INT64_MAX;
  for (int i = 0; i < call->count; i++)
    for (int axis = 0; call->buffers[i] && axis < call->shapes[i].rank; axis++)
      if (call->shapes[i].extents[axis] > 1) limit = int_min(limit, call->shapes[i].extents[axis]);
  return limit == INT64_MAX ? 1 : limit;
}

// Bounds climb evenly to the limit, and no two stores go to one place while there are places left.
static void positions_fill(const Call *call, int parameter, void *data) {
  const Element *element = call->kernel->parameters[parameter].element;
  unsigned uses = call->usages[parameter].uses;
  int64_t count = call->shapes[parameter].span;
  int64_t largest = INT64_MAX >> int_max(0, 63 - element->bits + (element->kind == ELEMENT_SIGNED));
  int64_t limit = int_min(position_limit(call, parameter), largest);
  uint64_t state = (uint64_t)parameter;
  for (int64_t i = 0; i < count; i++) {
    if (uses & USE_BOUND) {
      double share = count > 1 ? (double)i / (double)(count - 1) : 1;
      element_store(element, data, i, (uint64_t)round(share * (double)limit));
    } else if (uses & USE_DESTINATION) {
      int64_t other = (int64_t)(random_next(&state) % (uint64_t)(i + 1));
      element_store(element, data, i, element_load(element, data, other));
      element_store(element, data, other, (uint64_t)(limit < count ? i : i * (limit / count)));
    } else {
      element_store(element, data, i, random_next(&state) % (uint64_t)int_max(1, limit));
    }
  }
}

// A type such as e8m0 has mostly codes whose products are subnormal.
static void tiny_codes_replace(const Parameter *declared, void *data, int64_t count) {
  uint64_t state = 0;
  for (int64_t i = 0; i < count; i++) {
    uint64_t code = parameter_load(declared, data, i);
    double number = 0;
    if (!number_of_code(declared->datatype, code, &number) || number == 0 || fabs(number) > 0x1p-12) continue;
    for (int attempt = 0; attempt < CODE_ATTEMPTS && !(fabs(number) > 0x1p-12 && fabs(number) <= 1);
         attempt++) {
      code = random_next(&state) & datatype_mask(declared->datatype);
      number_of_code(declared->datatype, code, &number);
    }
    parameter_store(declared, data, i, code);
  }
}

void typical_fill(Call *call, int parameter, void *data) {
  const Parameter *declared = &call->kernel->parameters[parameter];
  if (!declared->datatype && element_is_integer(declared->element) && usage_steers(call->usages[parameter])) {
    positions_fill(call, parameter, data);
    return;
  }
  int64_t count = int_min(call->shapes[parameter].span, PERIOD);
  Sampler sampler = {.call = call, .state = (uint64_t)parameter};
  sampler_fill_values(&sampler, parameter, data, count, false);
  if (declared->datatype) tiny_codes_replace(declared, data, count);
  size_t period =
      (size_t)PERIOD / (size_t)parameter_per_byte(declared) * (size_t)element_bytes(declared->element);
  size_t bytes = call->arguments[parameter].bytes;
  for (size_t done = period; done < bytes; done += period)
    memcpy((char *)data + done, data, bytes - done < period ? bytes - done : period);
}
