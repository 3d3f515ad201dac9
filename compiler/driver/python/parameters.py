"""Each parameter of a kernel is described by a _Scalar, a _Buffer or a _Block, which checks its argument."""

from __future__ import annotations

import builtins
import ctypes
import math
import numbers
import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt
from dlpack import _FOREIGN_NAMES, _HOST_DEVICES, _Loan
from library import Packed
from terms import _Equation, _Layout, _names, _scaled, _Sizes, _Term, _unknowns, _value

# ---- Parameters


def _bfloat16_bits(value: float) -> int:
    """Rounds once. By way of a float32 it would be twice."""
    if math.isfinite(value) and builtins.abs(value) < 2.0**128:
        step = 2.0 ** (builtins.max(math.frexp(value)[1], -125) - 8)
        value = math.copysign(builtins.round(value / step) * step, value)
    return ctypes.c_uint32.from_buffer(ctypes.c_float(value)).value >> 16


class _Scalar:
    """`element` is NumPy's name for the type, "size" or "bfloat16". A code of a table type has `bits`."""

    def __init__(self, name: str, element: str, bits: int = 0) -> None:
        self.name, self.element, self.bits = name, element, bits
        stored = np.dtype({"size": "int64", "bfloat16": "uint16", "float16": "uint16"}.get(element, element))
        self.ctype: Any = np.ctypeslib.as_ctypes_type(stored)
        self.is_integer = not bits and "float" not in element
        self.low = -(1 << 8 * stored.itemsize - 1) if element.startswith("int") else 0
        self.high = (1 << (bits or 8 * stored.itemsize - (stored.kind == "i"))) - 1

    def refusal(self, wanted: str, value: object) -> TypeError:
        return TypeError(f"{self.name} must be {wanted}, not {type(value).__name__}")

    def integer(self, value: Any) -> int:
        try:
            number = operator.index(value)
        except TypeError:
            raise self.refusal("an integer", value) from None
        if not self.low <= number <= self.high:
            raise ValueError(f"{self.name} must be from {self.low} to {self.high}, not {number}")
        return number

    def convert(self, value: Any) -> float:
        if self.bits and not isinstance(value, np.unsignedinteger):
            raise self.refusal(f"a code, as a numpy.{self.element}", value)
        if self.element == "bool":
            if not isinstance(value, (bool, np.bool_)):
                raise self.refusal("a bool", value)
            return bool(value)
        if self.bits or self.is_integer:
            return self.integer(value)
        if not isinstance(value, numbers.Real):
            raise self.refusal("a number", value)
        if self.element == "float16":
            return int(np.array(float(value), np.float16).view(np.uint16))
        return _bfloat16_bits(float(value)) if self.element == "bfloat16" else float(value)


class _Buffer:
    """Without `strides` it is dense. `holds` names a type that NumPy lacks, whose bits are `element`s."""

    def __init__(
        self,
        name: str,
        access: Literal["in", "out", "inout"],
        element: str,
        extents: Sequence[_Term],
        strides: Sequence[_Term] = (),
        holds: str = "",
    ) -> None:
        self.name, self.access, self.extents, self.strides, self.holds = name, access, extents, strides, holds
        self.dtype = np.dtype(element)
        self.elements = [element, *([_FOREIGN_NAMES[holds]] if holds in _FOREIGN_NAMES else [])]

    def refusal(self, element: object) -> TypeError:
        meaning = f" (for {self.holds})" if self.holds else ""
        return TypeError(f"{self.name} must hold {' or '.join(self.elements)}{meaning}, not {element}")

    def view(self, value: Any) -> npt.NDArray[Any]:
        if isinstance(value, np.ndarray):
            if value.dtype == self.dtype:
                return value
            if value.dtype.name not in self.elements[1:] or not value.dtype.isnative:
                raise self.refusal(value.dtype)
            return value.view(self.dtype)
        if not hasattr(value, "__dlpack__"):
            raise TypeError(f"{self.name} must be an array or a DLPack tensor, not {type(value).__name__}")
        if value.__dlpack_device__()[0] not in _HOST_DEVICES:
            raise ValueError(f"{self.name} is not in the processor's memory")
        if hasattr(value, "is_neg") and value.is_neg():  # PyTorch would lend it without the sign
            raise ValueError(f"{self.name} is negated lazily; use resolve_neg()")
        loan = _Loan(value)
        if loan.element() not in self.elements:
            raise self.refusal(loan.element())
        return loan.array(self.dtype)

    def take(self, value: Any) -> npt.NDArray[Any]:
        array = self.view(value)
        if array.ndim != len(self.extents):
            raise ValueError(f"{self.name} must have rank {len(self.extents)}, not the shape {array.shape}")
        if not array.flags.aligned:
            raise ValueError(f"{self.name} is not aligned to its {array.itemsize}-byte elements")
        if self.access != "in" and not array.flags.writeable:
            raise ValueError(f"{self.name} is read-only, but the kernel writes it")
        return array

    def equations(self, layout: _Layout) -> list[_Equation]:
        shape, strides = layout
        found = [_Equation(self.extents[axis], shape[axis]) for axis in builtins.range(len(shape))]
        for axis in _stepped_axes(shape):
            if strides[axis] < 0:
                raise ValueError(f"{self.name} has a negative stride")
            if self.strides:
                found.append(_Equation(self.strides[axis], strides[axis] // self.dtype.itemsize))
        return found

    def known_span(self, sizes: _Sizes) -> int:
        """How many elements the axes with known strides cover."""
        span = 1
        for extent, stride in builtins.zip(self.extents, self.strides, strict=True):
            if not _unknowns(stride, sizes):
                span += builtins.max(_value(extent, sizes) - 1, 0) * _value(stride, sizes)
        return span

    def layout(self, sizes: _Sizes) -> _Layout:
        shape = tuple(_value(extent, sizes) for extent in self.extents)
        dense = [math.prod(shape[axis + 1 :]) for axis in builtins.range(len(shape))]
        strides = [_value(stride, sizes) for stride in self.strides] or dense
        if builtins.min(*shape, *strides) < 0:
            raise ValueError(f"{self.name} would have a negative extent or stride")
        return shape, _scaled(strides, self.dtype.itemsize)

    def check(self, given: _Layout, wanted: _Layout, sizes: _Sizes) -> None:
        if given[0] != wanted[0]:
            cause = _listed({name: sizes[name] for term in self.extents for name in _names(term)})
            raise ValueError(f"{self.name} must have the shape {wanted[0]}{cause}, not {given[0]}")
        for axis in _stepped_axes(given[0]):
            if given[1][axis] != wanted[1][axis]:
                rule = "have" if self.strides else "be contiguous, with"
                raise ValueError(
                    f"{self.name} must {rule} a stride of {wanted[1][axis]} bytes along axis {axis}, "
                    f"not {given[1][axis]}"
                )

    def allocate(self, layout: _Layout) -> npt.NDArray[Any]:
        shape, strides = layout
        if not self.strides or 0 in shape:
            return np.zeros(shape, self.dtype)
        last = builtins.sum((shape[axis] - 1) * strides[axis] for axis in _stepped_axes(shape))
        return np.ndarray(
            shape, self.dtype, np.zeros(last // self.dtype.itemsize + 1, self.dtype), 0, strides
        )


class _Block(NamedTuple):
    name: str
    kernel: str

    def take(self, value: object) -> Packed:
        if not isinstance(value, Packed) or value.kernel != self.kernel:
            raise TypeError(f"{self.name} must be what this module's {self.kernel}_pack returned")
        return value


def _stepped_axes(shape: Sequence[int]) -> list[int]:
    """The axes whose strides matter."""
    return [] if 0 in shape else [axis for axis in builtins.range(len(shape)) if shape[axis] > 1]


def _listed(sizes: _Sizes) -> str:
    return f" for {', '.join(f'{name}={value}' for name, value in sizes.items())}" if sizes else ""


def _overlap(a: npt.NDArray[Any], b: npt.NDArray[Any]) -> bool:
    """The very same array is allowed, since a kernel may work in place."""
    if not np.may_share_memory(a, b):
        return False
    is_same = (a.ctypes.data, a.dtype, a.strides) == (b.ctypes.data, b.dtype, b.strides)
    return not is_same and bool(np.shares_memory(a, b))


def _overlaps_itself(array: npt.NDArray[Any]) -> bool:
    """Two elements that coincide still do when both are moved, so each axis is tried from its start."""
    if array.flags.forc:
        return False
    return bool(np.shares_memory(array[:1], array[1:])) or (array.ndim > 1 and _overlaps_itself(array[0]))
