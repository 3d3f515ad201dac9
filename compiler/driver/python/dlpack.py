"""Reads DLPack capsules. NumPy's own reader refuses bfloat16 and small floats, and long gave only
read-only arrays.
"""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
import numpy.typing as npt
from terms import _scaled

# ---- DLPack


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


class _DLVersioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("owner", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


_HOST_DEVICES = (1, 3, 11)  # the processor's memory, and what CUDA and ROCm have pinned in it
_READ_ONLY_OR_COPIED = 3
_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_FORMATS = {6: "bool", 10: "float8_e4m3fn", 12: "float8_e5m2", 14: "float8_e8m0fnu", 17: "float4_e2m1fn"}
# What other libraries call the types that NumPy can only hold as bits.
_FOREIGN_NAMES = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn_x2",
}

_capsule_is = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Loan:
    """A tensor's memory. The capsule is never marked as used, so it ends the loan when it is freed."""

    def __init__(self, lender: Any) -> None:
        try:
            self.capsule = lender.__dlpack__(max_version=(1, 0), copy=False)
        except TypeError:
            self.capsule = lender.__dlpack__()
        if _capsule_is(self.capsule, b"dltensor_versioned"):
            versioned = _DLVersioned.from_address(_capsule_pointer(self.capsule, b"dltensor_versioned"))
            if versioned.version[0] != 1:
                raise BufferError(f"version {versioned.version[0]} of DLPack is not supported")
            self.tensor, self.is_read_only = versioned.tensor, bool(versioned.flags & _READ_ONLY_OR_COPIED)
        else:
            self.tensor = _DLTensor.from_address(_capsule_pointer(self.capsule, b"dltensor"))
            self.is_read_only = False

    def element(self) -> str:
        code, bits, lanes = self.tensor.code, self.tensor.bits, self.tensor.lanes
        name = _FORMATS.get(code) or f"{_FAMILIES.get(code, f'DLPack type {code} of width ')}{bits}"
        return name if lanes == 1 else f"{name}_x{lanes}"

    def array(self, dtype: np.dtype[Any]) -> npt.NDArray[Any]:
        tensor = self.tensor
        shape = tuple(tensor.shape[: tensor.rank])
        if 0 in shape:
            return np.empty(shape, dtype)
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data + tensor.offset, self.is_read_only),
            "typestr": dtype.str,
            "shape": shape,
            "strides": _scaled(tensor.strides[: tensor.rank], dtype.itemsize) if tensor.strides else None,
        }
        return np.asarray(self)
