// What the element-wise operations mean, on one element. An element is its bits in memory, zero-extended.
#pragma once

#include "ir/ir.h"

// `operand` is the element of the last operand. OP_MULADD is fused; OP_MATH is rounded from a wider type.
uint64_t scalar_evaluate(Opcode code, Attribute as, const Element *result, const Element *operand,
                         const uint64_t *operands);

uint64_t scalar_convert(const Element *to, const Element *from, uint64_t bits);
int64_t scalar_to_integer(const Element *element, uint64_t bits);
double scalar_to_double(const Element *element, uint64_t bits);
uint64_t scalar_from_integer(const Element *element, int64_t value);
uint64_t scalar_from_double(const Element *element, double value);
