#!/usr/bin/env python3
"""Fits the polynomials of intrinsics/*.tile and prints them, with the constants of the sine's reduction.

Each is a weighted minimax fit by the Remez exchange on a grid. The coefficients are rounded to the
routine's type one at a time, lowest first, and where possible the rest are fitted again to make up for it.
With arguments, only the polynomials of those names are printed.
"""

import math
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, getcontext
from itertools import count, groupby

getcontext().prec = 80
GRID = 1500
LN2 = Decimal(2).ln()

# Gives the polynomial's ideal value at a point, and what an error in it does to the routine's relative error.
Goal = Callable[[Decimal], tuple[Decimal, Decimal]]


def scaled_pi(bits: int) -> int:
    """Pi times 2^bits, by Machin's formula."""

    def arctan_of_inverse(n: int) -> int:
        terms = ((1 << bits + 64) // (n ** (2 * k + 1) * (2 * k + 1)) for k in range(bits))
        return sum(-term if k % 2 else term for k, term in enumerate(terms))

    return (16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239)) >> 64


PI = Decimal(scaled_pi(300)) / 2**300


def series(first: Decimal, ratio: Callable[[int], Decimal]) -> Decimal:
    total = term = first
    for k in count(1):
        term *= ratio(k)
        if total + term == total:
            break
        total += term
    return total


def exp_goal(r: Decimal) -> tuple[Decimal, Decimal]:
    """e^r = 1 + r P(r)"""
    return (r.exp() - 1) / r, r / r.exp()


def exp2_goal(r: Decimal) -> tuple[Decimal, Decimal]:
    """2^r = 1 + r P(r)"""
    power = (r * LN2).exp()
    return (power - 1) / r, r / power


def expm1_goal(r: Decimal) -> tuple[Decimal, Decimal]:
    """e^r - 1 = r + r^2 P(r)"""
    value = r.exp() - 1
    return (value - r) / r**2, r**2 / value


def erf_goal(a: Decimal) -> tuple[Decimal, Decimal]:
    """erf a = 1 - exp(-(a + a P(a)))"""
    erf = series(a, lambda k: 2 * a * a / (2 * k + 1)) * 2 / PI.sqrt() / (a * a).exp()
    return -(1 - erf).ln() / a - 1, a * (1 - erf) / erf


def log_goal(f: Decimal) -> tuple[Decimal, Decimal]:
    """log(1 + f) = f + f^2 P(f)"""
    value = (1 + f).ln()
    return (value - f) / f**2, f**2 / value


def atanh_goal(z: Decimal) -> tuple[Decimal, Decimal]:
    """log((1 + s) / (1 - s)) = 2 s + s z P(z), where z = s^2"""
    s = z.sqrt()
    value = ((1 + s) / (1 - s)).ln()
    return (value - 2 * s) / (s * z), s * z / value


def sin_goal(z: Decimal) -> tuple[Decimal, Decimal]:
    """sin r = r + r z P(z), where z = r^2"""
    ratio = series(Decimal(1), lambda k: -z / (2 * k * (2 * k + 1)))
    return (ratio - 1) / z, z / ratio


def cos_goal(z: Decimal) -> tuple[Decimal, Decimal]:
    """cos r = 1 + z P(z), where z = r^2"""
    value = series(Decimal(1), lambda k: -z / (2 * k * (2 * k - 1)))
    return (value - 1) / z, z / value


@dataclass
class Polynomial:
    name: str
    goal: Goal
    low: float
    high: float
    terms: int


POLYNOMIALS = [
    Polynomial("exp_f32", exp_goal, -0.3466, 0.3466, 5),
    Polynomial("exp_f64", exp_goal, -0.3466, 0.3466, 11),
    Polynomial("exp2_f32", exp2_goal, -0.5, 0.5, 5),
    Polynomial("exp2_f64", exp2_goal, -0.5, 0.5, 11),
    Polynomial("expm1_f32", expm1_goal, -0.3466, 0.3466, 5),
    Polynomial("expm1_f64", expm1_goal, -0.3466, 0.3466, 10),
    Polynomial("erf_f32", erf_goal, 0, 4, 9),
    Polynomial("erf_f64", erf_goal, 0, 6, 23),
    Polynomial("log_f32", log_goal, -0.2929, 0.4143, 8),
    Polynomial("log_f64", atanh_goal, 0, 0.02944, 7),
    Polynomial("sin_f32", sin_goal, 0, 0.617, 3),
    Polynomial("sin_f64", sin_goal, 0, 0.617, 6),
    Polynomial("cos_f32", cos_goal, 0, 0.617, 4),
    Polynomial("cos_f64", cos_goal, 0, 0.617, 7),
]


def solve(rows: list[list[Decimal]]) -> list[Decimal]:
    """Gauss-Jordan elimination; the last column is the right side."""
    for i in range(len(rows)):
        sizes = [abs(row[i]) for row in rows]
        best = sizes.index(max(sizes[i:]), i)
        rows[i], rows[best] = rows[best], rows[i]
        pivot = [entry / rows[i][i] for entry in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


def evaluate(coefficients: list[Decimal], x: Decimal) -> Decimal:
    total = Decimal(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


Sample = tuple[Decimal, Decimal, Decimal]  # a point, the value there and the weight


def remez(samples: list[Sample], terms: int) -> list[Decimal]:
    chosen = [len(samples) * (4 * i + 1) // (4 * terms + 3) for i in range(terms + 1)]
    for _ in range(30):
        rows = [
            [x**k for k in range(terms)] + [(-1) ** i / abs(weight), value]
            for i, (x, value, weight) in enumerate(samples[j] for j in chosen)
        ]
        coefficients = solve(rows)[:-1]
        errors = [(value - evaluate(coefficients, x)) * abs(weight) for x, value, weight in samples]
        runs = groupby(enumerate(errors), lambda pair: pair[1] > 0)
        peaks = [max((abs(error), j) for j, error in run) for _, run in runs]
        while len(peaks) > terms + 1:
            peaks.pop(0 if peaks[0] < peaks[-1] else -1)
        previous, chosen = chosen, [j for _, j in peaks]
        if chosen == previous:
            break
    return coefficients


def fit(polynomial: Polynomial) -> None:
    single = polynomial.name.endswith("f32")
    middle, radius = (polynomial.high + polynomial.low) / 2, (polynomial.high - polynomial.low) / 2
    points = [Decimal(middle - radius * math.cos(math.pi * (i + 0.5) / GRID)) for i in range(GRID)]
    samples = [(x, *polynomial.goal(x)) for x in points]
    texts = []
    coefficients: list[Decimal] = []
    for terms in range(polynomial.terms, 0, -1):
        # Without its constant term, a polynomial has no alternating best fit on both sides of zero.
        if not coefficients or polynomial.low >= 0:
            coefficients = remez(samples, terms)
        lowest = float(coefficients.pop(0))
        if single:
            lowest = struct.unpack("f", struct.pack("f", lowest))[0]
        texts.append(f"{lowest:.9g}" if single else repr(lowest))
        samples = [(x, (value - Decimal(lowest)) / x, weight * x) for x, value, weight in samples]
    error = max(abs(value * weight) for _, value, weight in samples)
    print(f"{polynomial.name}: relative error 2^{math.log2(error):.1f}")
    print("  " + " + x * (".join(texts[:-1]) + f" + x * {texts[-1]}" + ")" * (len(texts) - 2))


def print_half_pi(widths: list[int]) -> None:
    """Pi / 2 as a sum of positive pieces with so many bits each."""
    rest = scaled_pi(299)
    pieces = []
    for width in widths:
        dropped = rest.bit_length() - width
        piece = rest >> dropped << dropped
        pieces.append(piece / 2**300)
        rest -= piece
    print(f"pi / 2 in {widths} bits: {pieces}")


def main() -> None:
    names = sys.argv[1:]
    for polynomial in POLYNOMIALS:
        if not names or polynomial.name in names:
            fit(polynomial)
    if not names:
        print_half_pi([27, 53])
        print_half_pi([33, 33, 33, 53])
        words = 19
        bits = (2 << 64 * words + 1400) // scaled_pi(1400)
        print("2 / pi:", *(f"0x{bits >> 64 * i & 2**64 - 1:016X}" for i in reversed(range(words))))


if __name__ == "__main__":
    main()
