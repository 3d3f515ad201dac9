"""What term.c writes, and how it is solved for one unknown. Terms are arbitrary, so values are tried."""

from __future__ import annotations

import bisect
import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# ---- Extents and strides: a number, a parameter's name, or a function whose arguments are named after some

_Term = int | str | Callable[..., int]
_Sizes = dict[str, int]
_Layout = tuple[tuple[int, ...], tuple[int, ...]]  # a shape, and strides in bytes

_SCAN = 4096  # how many neighbouring values are tried

_min, _max, _abs = builtins.min, builtins.max, builtins.abs


def _divide(a: int, b: int) -> int:
    return a // b if b else 0


def _modulo(a: int, b: int) -> int:
    return a % b if b else 0


def _wrap(value: int, bits: int, is_signed: bool) -> int:
    least = -(1 << bits - 1) if is_signed else 0
    return (value - least) % (1 << bits) + least


def _scaled(values: Sequence[int], factor: int) -> tuple[int, ...]:
    return tuple(value * factor for value in values)


def _names(term: _Term) -> tuple[str, ...]:
    if isinstance(term, int):
        return ()
    return (term,) if isinstance(term, str) else term.__code__.co_varnames


def _value(term: _Term, sizes: _Sizes) -> int:
    if isinstance(term, int):
        return term
    return sizes[term] if isinstance(term, str) else term(*[sizes[name] for name in _names(term)])


def _unknowns(term: _Term, sizes: _Sizes) -> list[str]:
    return [name for name in _names(term) if name not in sizes]


class _Equation(NamedTuple):
    term: _Term
    goal: int


def _least_reaching(name: str, equations: Sequence[_Equation], sizes: _Sizes) -> int:
    """The least value at which every term reaches its goal, supposing that they grow with it."""

    def reaches(value: int) -> bool:
        return builtins.all(_value(term, {**sizes, name: value}) >= goal for term, goal in equations)

    limit = 1
    while limit < 1 << 48 and not reaches(limit):
        limit *= 2
    return bisect.bisect_left(builtins.range(limit), True, key=reaches)


def _solutions(name: str, equations: Sequence[_Equation], sizes: _Sizes) -> Iterator[int]:
    """Those where growing terms meet their goals, and then small ones, for terms that do not grow."""

    def holds(value: int) -> bool:
        return builtins.all(_value(term, {**sizes, name: value}) == goal for term, goal in equations)

    start = end = _least_reaching(name, equations, sizes)
    while end < start + _SCAN and holds(end):
        yield end
        end += 1
    small = builtins.range(64 if end > start else _SCAN)
    yield from (value for value in small if not start <= value < end and holds(value))
