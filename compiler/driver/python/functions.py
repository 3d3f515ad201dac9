"""A call takes the arrays' shapes and strides as equations, solves them for the integers that were left
out, and then checks every one, so that the kernel's idea of a buffer is never larger than the array. That
is done once for each combination of layouts.
"""

from __future__ import annotations

import builtins
import ctypes
import functools
from collections.abc import Sequence
from typing import Any, Generic, TypeVar, cast

import numpy as np
from library import Packed, _failure, _library
from parameters import _Block, _Buffer, _overlap, _overlaps_itself, _Scalar
from terms import (
    _MAX_TRIES,
    _candidates,
    _Equation,
    _Layout,
    _least_reaching,
    _names,
    _Sizes,
    _Term,
    _unknowns,
    _value,
)

# ---- Functions

_Result = TypeVar("_Result")


class _Function:
    """A C function. `requires` are the kernel's leading conditions, which only choose among solutions."""

    checks_requires = True

    def __init__(
        self, symbol: str, parameters: Sequence[_Scalar | _Buffer | _Block], requires: Sequence[_Term] = ()
    ) -> None:
        self.parameters, self.requires = parameters, requires
        self.integers = {p.name: p for p in parameters if isinstance(p, _Scalar) and p.is_integer}
        self.buffers = [p for p in parameters if isinstance(p, _Buffer)]
        self.written = [buffer.name for buffer in self.buffers if buffer.access != "in"]
        terms = [term for buffer in self.buffers for term in (*buffer.extents, *buffer.strides)]
        self.optional = {name for term in terms for name in _names(term)}
        self.optional |= {buffer.name for buffer in self.buffers if buffer.access == "out"}
        self.function = _library[symbol]
        self.function.argtypes = [p.ctype if isinstance(p, _Scalar) else ctypes.c_void_p for p in parameters]
        self.plan = functools.lru_cache(256)(self.work_out)

    def accepts(self, name: str, value: int, sizes: _Sizes) -> bool:
        requires = [term for term in self.requires if _unknowns(term, sizes) == [name]]
        return builtins.all(_value(term, {**sizes, name: value}) for term in requires)

    def solve(self, name: str, equations: Sequence[_Equation], sizes: _Sizes) -> list[int] | None:
        """At most two values, or None if there are too many to try."""
        accepted: list[int] = []
        refused: list[int] = []
        for tries, value in builtins.enumerate(_candidates(name, equations, sizes, self.integers[name].high)):
            if tries == _MAX_TRIES:
                return None
            if builtins.all(equation.may_hold({**sizes, name: value}) for equation in equations):
                (accepted if self.accepts(name, value, sizes) else refused).append(value)
            if len(accepted) == 2:
                break
        # A kernel that refuses them all is given one, so that it can say why.
        return accepted or (refused[:1] if self.checks_requires else [])

    def infer(self, equations: Sequence[_Equation], sizes: _Sizes) -> None:
        for term, goal in equations:
            if isinstance(term, str):
                sizes.setdefault(term, goal)
        faults = []
        for name in self.integers:
            own = [equation for equation in equations if _unknowns(equation.term, sizes) == [name]]
            values = self.solve(name, own, sizes) if own else None
            if values is None:
                continue
            if len(values) == 1:
                sizes[name] = values[0]
                return self.infer(equations, sizes)
            choice = " and ".join(f"{name}={value}" for value in values)
            faults.append(
                f"the arrays allow both {choice}; give it" if values else f"no {name} fits the arrays"
            )
        faults += [
            f"the arrays do not determine {name}; give it as {name}=..."
            for buffer in self.buffers
            for extent in buffer.extents
            for name in _unknowns(extent, sizes)
        ]
        if faults:
            raise ValueError(faults[0])

    def choose_stride(self, sizes: _Sizes) -> None:
        """Gives one open parameter the least accepted value that keeps elements apart, inner axes first."""
        strides = [_Equation(term, b.known_span(sizes)) for b in self.buffers for term in b.strides]
        inner_first = [term for buffer in self.buffers for term in buffer.strides[::-1]]
        open_names = [name for term in inner_first for name in _unknowns(term, sizes)]
        for name in open_names:
            if own := [stride for stride in strides if _unknowns(stride.term, sizes) == [name]]:
                least = _least_reaching(name, own, sizes)
                tried = builtins.range(least, least + _MAX_TRIES)
                sizes[name] = builtins.next((v for v in tried if self.accepts(name, v, sizes)), least)
                return
        sizes[open_names[0]] = 1

    def work_out(
        self, known: tuple[tuple[str, int], ...], layouts: tuple[_Layout | None, ...]
    ) -> tuple[_Sizes, list[_Layout]]:
        """All the integers, and each buffer's layout."""
        sizes = dict(known)
        given = [(b, layout) for b, layout in builtins.zip(self.buffers, layouts, strict=True) if layout]
        equations = [equation for buffer, layout in given for equation in buffer.equations(layout)]
        self.infer(equations, sizes)
        while len(sizes) < len(self.integers):
            self.choose_stride(sizes)
            self.infer(equations, sizes)
        for name, value in sizes.items():
            self.integers[name].integer(value)
        for buffer, layout in given:
            buffer.check(layout, buffer.layout(sizes), sizes)
        return sizes, [buffer.layout(sizes) for buffer in self.buffers]

    def bind(self, values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        """The C arguments, and by name the arrays that must outlive the call."""
        scalars: dict[str, Any] = {}
        arrays: dict[str, Any] = {}
        given = list(builtins.zip(self.parameters, values, strict=True))
        for parameter, value in given:
            if isinstance(parameter, _Block):
                arrays[parameter.name] = parameter.take(value).block
                scalars |= value.sizes
        for parameter, value in given:
            is_left_out = value is None and (parameter.name in self.optional or parameter.name in scalars)
            if is_left_out or isinstance(parameter, _Block):
                continue
            if isinstance(parameter, _Buffer):
                arrays[parameter.name] = parameter.take(value)
            else:
                scalars[parameter.name] = parameter.convert(value)
        for name in self.written:
            for other in arrays if name in arrays else ():
                if other != name and _overlap(arrays[name], arrays[other]):
                    raise ValueError(f"{name} is written, so it may not overlap {other}")
        sizes, layouts = self.plan(
            tuple(item for item in scalars.items() if item[0] in self.integers),
            tuple(
                (a.shape, a.strides) if (a := arrays.get(b.name)) is not None else None for b in self.buffers
            ),
        )
        for buffer, layout in builtins.zip(self.buffers, layouts, strict=True):
            if buffer.name not in arrays:
                arrays[buffer.name] = buffer.allocate(layout)
            if buffer.access != "in" and _overlaps_itself(array := arrays[buffer.name]):
                raise ValueError(
                    f"{buffer.name} is written, but with strides of {array.strides} bytes its elements overlap"
                )
        scalars |= sizes
        scalars |= {name: array.ctypes.data for name, array in arrays.items()}
        return [scalars[parameter.name] for parameter in self.parameters], arrays


class _Kernel(_Function, Generic[_Result]):
    def __call__(self, *values: object) -> _Result:
        arguments, arrays = self.bind(values)
        if status := self.function(*arguments):
            raise _failure(status)
        results = tuple(arrays[name] for name in self.written)
        return cast("_Result", results[0] if len(results) == 1 else results or None)


class _Packer(_Function):
    """The pack function, without its last parameter, the block. Its integers come first."""

    checks_requires = False

    def __init__(
        self,
        symbol: str,
        parameters: Sequence[_Scalar | _Buffer],
        kernel: str,
        requires: Sequence[_Term] = (),
    ) -> None:
        _Function.__init__(self, symbol, parameters, requires)
        self.kernel = kernel
        self.function.argtypes = [*(self.function.argtypes or ()), ctypes.c_void_p]
        self.measure = _library[symbol.removesuffix("_pack") + "_packed_bytes"]
        self.measure.argtypes = [integer.ctype for integer in self.integers.values()]
        self.measure.restype = ctypes.c_size_t

    def __call__(self, *values: object) -> Packed:
        arguments, _arrays = self.bind(values)
        sizes = dict(builtins.zip(self.integers, arguments, strict=False))
        block = np.zeros(self.measure(*sizes.values()), np.uint8)
        if not block.size:
            raise _failure(None)
        if status := self.function(*arguments, block.ctypes.data):
            raise _failure(status)
        return Packed(self.kernel, sizes, block)
