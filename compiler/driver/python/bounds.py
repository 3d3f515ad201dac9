"""Interval arithmetic. A term that is given _Bounds in place of an integer returns bounds on its value, or
raises TypeError if it has an operation that is not here.
"""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable
from typing import Any

# ---- Arithmetic on integers, and on ranges of them


def _ends(value: Any) -> tuple[int, int]:
    return (value.low, value.high) if isinstance(value, _Bounds) else (value, value)


def _lifted(function: Callable[[int, int], int]) -> Callable[[Any, Any], Any]:
    """The function must be monotonic in each operand, so that its extremes lie at their ends."""

    def apply(a: Any, b: Any) -> Any:
        if not isinstance(a, _Bounds) and not isinstance(b, _Bounds):
            return function(a, b)
        corners = [function(x, y) for x in _ends(a) for y in _ends(b)]
        return _Bounds(builtins.min(corners), builtins.max(corners))

    return apply


_min, _max, _abs = _lifted(builtins.min), _lifted(builtins.max), builtins.abs
_quotient = _lifted(operator.floordiv)


def _divide(a: Any, b: Any) -> Any:
    low, high = _ends(b)
    if low <= 0 <= high:
        return 0 if low == high else _Bounds(-1, 1) * a
    return _quotient(a, b)


def _modulo(a: Any, b: Any) -> Any:
    if isinstance(a, _Bounds) or isinstance(b, _Bounds):
        return _Bounds(0, 1) * b
    return a % b if b else 0


def _wrap(value: Any, bits: int, is_signed: bool) -> Any:
    """Bounds leave out what wraps. Otherwise a 32-bit `2 * N` or a `1 << N` would never determine N."""
    least = -(1 << bits - 1) if is_signed else 0
    if isinstance(value, _Bounds):
        return _min(_max(value, least), least + (1 << bits) - 1)
    return (value - least) % (1 << bits) + least


class _Bounds:
    def __init__(self, low: int, high: int) -> None:
        self.low, self.high = low, high

    def __bool__(self) -> bool:
        raise TypeError("bounds cannot choose a branch")

    def __eq__(self, other: object) -> Any:
        return _Bounds(0, 1)

    def __neg__(self) -> Any:
        return self * -1

    __ne__ = __eq__
    __add__ = __radd__ = _lifted(operator.add)
    __mul__ = __rmul__ = _lifted(operator.mul)
    __sub__, __rsub__ = _lifted(operator.sub), _lifted(lambda a, b: b - a)
    __lshift__, __rlshift__ = _lifted(operator.lshift), _lifted(lambda a, b: b << a)
    __rshift__, __rrshift__ = _lifted(operator.rshift), _lifted(lambda a, b: b >> a)
    __floordiv__, __mod__ = _divide, _modulo
