// Arithmetic on the positions in a vector's lanes. It keeps them linear for as long as it can, because
// a step of one is what makes an access a plain load.
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/site.h"

Index index_linear(Builder *builder, Op *base) {
  return (Index){.base = base, .step = build_i64(builder, 1)};
}
Index index_of_value(Op *value) {
  return value->type.rank ? (Index){.lanes = value} : index_uniform(value);
}

Op *lane_numbers(Site *site, const Element *element) {
  uint64_t *numbers = ARENA_ARRAY(site->vectorizer->arena, uint64_t, site->width);
  for (int lane = 0; lane < site->width; lane++) numbers[lane] = (uint64_t)lane;
  return build_op(site->vectorizer->builder, OP_CONSTANT_TILE, type_vector(element, site->width), 0, NULL,
                  ATTRIBUTE(elements, numbers));
}

// Clamping `end` first lets the comparison use narrow lanes.
Op *lanes_before(Site *site, Op *end) {
  Builder *builder = site->vectorizer->builder;
  end = lesser(builder, greater(builder, end, build_i64(builder, 0)), build_i64(builder, site->width));
  const Element *element =
      site->width > site->vectorizer->lowering->target->vector_bytes / 4 ? &element_i16 : &element_i32;
  return is_below(builder, lane_numbers(site, element), build_convert(builder, end, element));
}

Op *site_widen(Site *site, Op *value) {
  return build_broadcast(site->vectorizer->builder, value, type_vector(value->type.element, site->width));
}

Op *index_value(Site *site, Index index) {
  Builder *builder = site->vectorizer->builder;
  if (index.lanes) return index.lanes;
  return index.step
             ? sum(builder, index.base, product_of(builder, lane_numbers(site, &element_i64), index.step))
             : index.base;
}

Index index_sum(Site *site, Index a, Index b) {
  Builder *builder = site->vectorizer->builder;
  if (a.lanes || b.lanes) return index_of_value(sum(builder, index_value(site, a), index_value(site, b)));
  Op *step = a.step ? a.step : b.step;
  return (Index){.base = sum(builder, a.base, b.base),
                 .step = a.step && b.step ? sum(builder, a.step, b.step) : step};
}

Index index_scaled(Site *site, Index index, Op *factor) {
  Builder *builder = site->vectorizer->builder;
  if (index.lanes) return index_of_value(product_of(builder, index.lanes, factor));
  return (Index){.base = product_of(builder, index.base, factor),
                 .step = index.step ? product_of(builder, index.step, factor) : NULL};
}
