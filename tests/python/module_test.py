"""Uses the module made from kernels.tile. tests/cli/python.sh builds it and runs this."""

import ctypes
import gc
import importlib
import itertools
import math
import sys
import threading
import unittest
from typing import Any

import numpy as np

k: Any = importlib.import_module("kernels")


def floats(*shape: int) -> Any:
    return np.arange(math.prod(shape), dtype=np.float32).reshape(shape)


def zeros(count: int) -> Any:
    return np.zeros(count, np.uint8)


class Lender:
    """Offers an array only through DLPack, with the type code of another library if one is given."""

    def __init__(self, array: Any, code: int | None = None, device: int = 1) -> None:
        self.array, self.code, self.device = array, code, device

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device, 0

    def __dlpack__(self) -> object:
        capsule = self.array.__dlpack__()
        if self.code is not None:
            pointer = ctypes.pythonapi.PyCapsule_GetPointer
            pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
            ctypes.c_uint8.from_address(pointer(capsule, b"dltensor") + 20).value = self.code
        return capsule


class ModuleTest(unittest.TestCase):
    def same(self, actual: Any, expected: Any) -> None:
        self.assertEqual(actual.shape, np.shape(expected))
        self.assertEqual(actual.tolist(), np.asarray(expected).tolist())

    def test_outputs_are_made_or_taken(self) -> None:
        x, y = floats(3, 5), floats(5)
        self.same(k.add(x, y), x + y)
        z = np.empty_like(x)
        self.assertIs(k.add(x, y, Z=z, N=5), z)
        self.same(z, x + y)
        self.same(k.add(z, y, z), x + 2 * y)
        self.same(k.add(x[:0], y), x[:0])
        self.same(k.add(x[::3], y), x[:1] + y)
        total, odd = k.sum(np.array([1, 2, -3], np.int32), np.array([10], np.int64))
        self.same(total, [10])
        self.same(odd, [True, False, True])
        self.assertIsNone(k.max())

    def test_wrong_arrays_are_refused(self) -> None:
        x, y, frozen, long = floats(3, 4), floats(4), floats(3, 4), floats(4, 4)
        frozen.flags.writeable = False
        cases: list[tuple[type[Exception], str, tuple[Any, ...]]] = [
            (TypeError, "X must hold float32, not float64", (x.astype(float), y)),
            (TypeError, "Y must hold float32, not >f4", (x, y.astype(">f4"))),
            (TypeError, "Y must hold float32, not int32", (x, Lender(y.view(np.int32)))),
            (TypeError, "Y must be an array or a DLPack tensor, not list", (x, [1.0] * 4)),
            (TypeError, "not NoneType", (x, None)),
            (ValueError, "X must have rank 2", (y, y)),
            (ValueError, r"Y must have the shape \(4,\) for N=4, not \(3,\)", (x, y[:3])),
            (ValueError, "Z must have the shape", (x, y, floats(2, 4))),
            (ValueError, "X must be contiguous", (np.asfortranarray(x), y)),
            (ValueError, "Y must be contiguous", (x, np.broadcast_to(y[:1], 4))),
            (ValueError, "Y must be contiguous", (x, Lender(floats(8)[::2]))),
            (ValueError, "Y has a negative stride", (x, y[::-1])),
            (ValueError, "Y is not aligned", (x, zeros(17)[1:].view(np.float32))),
            (ValueError, "Z is read-only", (x, y, frozen)),
            (ValueError, "Z is written, so it may not overlap X", (long[1:], y, long[:3])),
            (ValueError, "Y is not in the processor's memory", (x, Lender(y, device=2))),
        ]
        for error, text, arguments in cases:
            with self.subTest(text), self.assertRaisesRegex(error, text):
                k.add(*arguments)
        with self.assertRaisesRegex(ValueError, "X must have the shape"):
            k.add(x, y, M=4)
        self.same(k.add(frozen, y), x + y)

    def test_an_error_status_raises(self) -> None:
        with self.assertRaisesRegex(k.TileError, "M < 1000") as caught:
            k.add(floats(1000, 1), floats(1))
        self.assertEqual(caught.exception.status, 4)
        self.assertRaises(k.TileError, k.set_threads, -1)

    def test_dlpack_copies_nothing_and_ends_its_loans(self) -> None:
        x, y, z = floats(3, 5), floats(5), floats(4, 5)
        rows = z[1:]
        references = sys.getrefcount(rows)
        result = k.add(Lender(x), Lender(y), Lender(rows))
        self.same(z[1:], x + y)
        self.assertEqual(result.ctypes.data, rows.ctypes.data)
        self.assertGreater(sys.getrefcount(rows), references)
        del result
        gc.collect()
        self.assertEqual(sys.getrefcount(rows), references)
        self.same(k.add(Lender(x[:0]), y), x[:0])

    def test_strides_come_from_the_arrays(self) -> None:
        whole = np.arange(48, dtype=np.int16).reshape(6, 8)
        views = whole, whole.T, whole[1::2, ::3], whole[:1], whole[:, :1], whole[:0], whole[:, :0]
        for x in (*views, np.broadcast_to(whole[0], (3, 8))):
            self.same(k.strided(x), x)
            self.assertTrue(k.strided(x).flags.f_contiguous)
        self.assertEqual(k.strided(Lender(whole.T), ld=11).strides, (2, 22))
        padded = np.full((3, 5), -1, np.int16)
        k.strided(whole[:2, :3], padded.T[:2])
        self.same(padded, [[0, 8, -1, -1, -1], [1, 9, -1, -1, -1], [2, 10, -1, -1, -1]])
        self.assertRaisesRegex(ValueError, "stride of 2 bytes along axis 0", k.strided, whole, whole.copy())
        self.assertRaisesRegex(ValueError, "X must have a stride of 18", k.strided, whole, a=9)

    def test_open_strides_suit_the_kernel(self) -> None:
        x = np.arange(24, dtype=np.uint8).reshape(3, 8)[:, :5]
        self.same(k.padded(x[:1])[1], x[:1])
        self.assertEqual(k.padded(x)[1].strides, (8, 1))
        repeated = np.lib.stride_tricks.as_strided(x, strides=(0, 1))
        self.assertRaisesRegex(ValueError, "X is written, but .* overlap", k.padded, repeated)
        self.assertTrue(k.stacked(B=2).flags.c_contiguous)

    def test_written_elements_lie_apart(self) -> None:
        for outer, inner in itertools.product(range(10), repeat=2):
            offsets = {b * outer + i * inner + j for b in range(2) for i in range(3) for j in range(2)}
            if len(offsets) == 12:
                self.assertEqual(k.stacked(B=2, outer=outer, inner=inner).strides, (outer, inner, 1))
            else:
                self.assertRaisesRegex(ValueError, "overlap", k.stacked, B=2, outer=outer, inner=inner)

    def test_scalars(self) -> None:
        good: list[Any] = [-128, 2**64 - 1, True, 0.1, 1 + 2**-8 + 2**-40, 0.1, 0.1, np.uint8(13)]
        wanted = [-128, 2.0**64, 1, float(np.float16(0.1)), 1 + 2**-7, float(np.float32(0.1)), 0.1, -3]
        self.same(k.scalars(*good), wanted)
        ties = {
            1 + 2**-8: 1,
            1 + 3 * 2**-8: 1 + 2**-6,
            3 * 2**-134: 2**-132,
            -3.4e38: -math.inf,
            1e300: math.inf,
        }
        for value, rounded in ties.items():
            self.assertEqual(k.scalars(*good[:4], value, *good[5:])[4], rounded)
        self.assertTrue(math.isnan(k.scalars(*good[:4], math.nan, *good[5:])[4]))
        for at, bad in (0, 128), (0, 1.0), (0, None), (1, -1), (2, 1), (5, "1"), (7, 3), (7, np.uint8(16)):
            with self.assertRaisesRegex((TypeError, ValueError), f"{'abcdefgh'[at]} must be"):
                k.scalars(*good[:at], bad, *good[at + 1 :])

    def test_narrow_types_cross_as_bits(self) -> None:
        a = np.array([1, -2, 0.5], np.float16)
        b = np.array([0x3F80, 0xC000, 0x3F00], np.uint16)
        c = np.array([0x38, 0xC0, 0x30], np.uint8)
        d = np.array([0xE1, 0x07], np.uint8)
        for codes in (b, c), (Lender(b, code=4), Lender(c, code=10)):
            y, z = k.formats(a, *codes, d)
            self.same(y, [a, a, a, [1, -2, 7]])
            self.same(z, b)
        self.assertRaisesRegex(TypeError, "not float8_e5m2", k.formats, a, b, Lender(c, code=12), d)
        self.assertRaisesRegex(TypeError, "uint16 or bfloat16 .*not float16", k.formats, a, a, c, d)
        self.assertRaisesRegex(ValueError, r"D must have the shape \(2,\)", k.formats, a, b, c, zeros(3))

    def test_sizes_are_solved_for(self) -> None:
        arrays = [zeros(count) for count in (100001, 70, 12, 100, 4)]
        self.same(k.solve(*arrays, H=3, L=9), [100000, 70 * 128, 3, 4, 400, 9])
        self.assertRaisesRegex(ValueError, "both L=8 and L=9", k.solve, *arrays, H=3)
        self.assertRaisesRegex(ValueError, "do not determine H", k.solve, *arrays, L=9)
        self.assertRaisesRegex(ValueError, "no W fits", k.solve, *arrays, H=5, L=9)
        self.assertRaisesRegex(ValueError, "no M fits", k.solve, zeros(0), *arrays[1:], H=3, L=9)
        self.assertRaisesRegex(ValueError, "do not determine int", k.len_)
        self.assertRaisesRegex(ValueError, "int must be from 0", k.len_, int=-1)
        self.same(k.len_(int=2), [0, 0])

    def test_terms_need_not_grow(self) -> None:
        for count, group, level in (64, 32, 0), (4096, 4096, 3), (65536, 16384, 9):
            arrays = [zeros(n) for n in (count, count // group, 1 << level, level + 1, 70, 2)]
            self.same(k.falling(*arrays), [group, level, (level + 1) * 100 + 70, 16384])

    def test_a_value_is_inferred_only_if_no_other_fits(self) -> None:
        for count, groups in itertools.product((*range(1, 12), 63, 4095, 4096), range(1, 5)):
            fitting = [g for g in range(1, count + 3) if math.ceil(count / g) == groups]
            if len(fitting) == 1:
                self.same(k.grouped(zeros(count), zeros(groups)), fitting)
            else:
                self.assertRaises(ValueError, k.grouped, zeros(count), zeros(groups))

    def test_extents_are_the_kernels_own(self) -> None:
        for a, b, c in itertools.product((-7, -1, 0, 2, 9), (0, 1, 5, 33, 255), (False, True)):
            extents, y = k.extents(a=a, b=b, c=c)
            self.same(extents, y.shape)

    def test_packed_buffers(self) -> None:
        x, w, s = floats(2, 7), floats(14)[::2], np.arange(7, dtype=np.int8)
        packed, wanted = k.scaled_pack(w, s), x * w * 3 + s
        w[:] = 0
        self.assertEqual(packed.sizes, {"N": 7, "s": 2})
        self.same(k.scaled(x, packed, 3), wanted)
        self.assertRaisesRegex(ValueError, "for M=2, N=7", k.scaled, floats(2, 6), packed, 3)
        self.assertRaisesRegex(TypeError, "scaled_pack", k.scaled, x, w, 3)
        self.assertRaises(k.TileError, k.scaled, floats(2, 8), packed, 3, N=8)
        self.assertEqual(k.nibbles_pack(zeros(2)).sizes, {"K": 4})
        self.assertRaisesRegex(ValueError, "no K fits", k.nibbles_pack, zeros(3))

    def test_awkward_names(self) -> None:
        result = k.lambda_(np=np.array([1000], np.int32), def__=1, def_=2, tile_c_lambda_=3, None_=1)
        self.same(result, [1321])

    def test_calls_from_several_threads(self) -> None:
        x, y = floats(50, 9), floats(9)
        wrong: list[int] = []

        def work() -> None:
            wrong.extend(i for i in range(50) if (k.add(x, y) != x + y).any())

        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(wrong, [])


if __name__ == "__main__":
    unittest.main()
