// Questions about the fragments of a GPU's entry.
#include "ir/intrinsic.h"

int intrinsic_fragment_count(const Intrinsic *intrinsic) {
  return intrinsic->has_fragments ? ROLE_COUNT + intrinsic->is_sparse : 0;
}

const Element *intrinsic_fragment_element(const Intrinsic *intrinsic, int fragment) {
  return fragment == FRAGMENT_CODES ? &element_u16 : intrinsic->operands[fragment].element;
}

Type intrinsic_fragment_type(const Intrinsic *intrinsic, int fragment) {
  const Element *element = intrinsic_fragment_element(intrinsic, fragment);
  int64_t count = distribution_holders(&intrinsic->fragments[fragment], HOLDER_REGISTER);
  if (element->bits >= element_u32.bits) return type_vector(element, count);
  return type_vector(&element_u32, count * element->bits / element_u32.bits);
}
