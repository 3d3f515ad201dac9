"""What term.c writes, and how it is solved for one unknown. Terms are arbitrary, so values are tried,
and bounds rule out whole ranges of them.
"""

from __future__ import annotations

import bisect
import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from bounds import _Bounds, _ends

# ---- Extents and strides: a number, a parameter's name, or a function whose arguments are named after some

_Term = int | str | Callable[..., int]
_Sizes = dict[str, int]
_Layout = tuple[tuple[int, ...], tuple[int, ...]]  # a shape, and strides in bytes

_MAX_TRIES = 1 << 15
_FEW = 8  # so many values are sooner tried than bounded


def _scaled(values: Sequence[int], factor: int) -> tuple[int, ...]:
    return tuple(value * factor for value in values)


def _names(term: _Term) -> tuple[str, ...]:
    if isinstance(term, int):
        return ()
    return (term,) if isinstance(term, str) else term.__code__.co_varnames


def _value(term: _Term, sizes: dict[str, Any]) -> int:
    if isinstance(term, int):
        return term
    values: list[int] = [sizes[name] for name in _names(term)]
    return values[0] if isinstance(term, str) else term(*values)


def _unknowns(term: _Term, sizes: _Sizes) -> list[str]:
    return [name for name in _names(term) if name not in sizes]


class _Equation(NamedTuple):
    term: _Term
    goal: int

    def may_hold(self, sizes: dict[str, Any]) -> bool:
        """Exact unless a size is a _Bounds."""
        try:
            low, high = _ends(_value(self.term, sizes))
        except TypeError:
            return True
        return low <= self.goal <= high


def _least_reaching(name: str, equations: Sequence[_Equation], sizes: _Sizes) -> int:
    """The least value at which every term reaches its goal, supposing that they grow with it."""

    def reaches(value: int) -> bool:
        return builtins.all(_value(term, {**sizes, name: value}) >= goal for term, goal in equations)

    limit = 1
    while limit < 1 << 48 and not reaches(limit):
        limit *= 2
    return bisect.bisect_left(builtins.range(limit), True, key=reaches)


def _candidates(name: str, equations: Sequence[_Equation], sizes: _Sizes, most: int) -> Iterator[int]:
    """In order, the values from 0 to `most` that bounds do not rule out."""
    pending = [(0, most)]
    while pending:
        low, high = pending.pop()
        if not builtins.all(equation.may_hold({**sizes, name: _Bounds(low, high)}) for equation in equations):
            continue
        if high - low < _FEW:
            yield from builtins.range(low, high + 1)
        else:
            middle = builtins.min((low + high) // 2, _FEW * (low + 1) - 1)  # most sizes are far below `most`
            pending += [(middle + 1, high), (low, middle)]
