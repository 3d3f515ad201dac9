"""The library, and the names that every module exports. See module.c for how these files are joined."""

from __future__ import annotations

import builtins
import ctypes
import os
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

# ---- The library

_library = ctypes.CDLL(os.path.join(os.path.dirname(os.path.realpath(__file__)), os.fsdecode(b"LIBRARY")))
_library.tile_last_error.restype = ctypes.c_char_p


class Tensor(Protocol):
    """A NumPy array, or anything else that lends its memory through DLPack."""

    def __dlpack_device__(self) -> tuple[Any, ...]: ...


@dataclass(frozen=True, eq=False)
class Packed:
    """The packed buffers of one kernel, with the sizes that they had."""

    kernel: str
    sizes: dict[str, int]
    block: npt.NDArray[np.uint8] = field(repr=False)


class TileError(RuntimeError):
    """The library returned an error. `status` is the number of its tile_status, if it gave one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        RuntimeError.__init__(self, message)
        self.status = status


def _failure(status: int | None) -> TileError:
    return TileError(_library.tile_last_error().decode(errors="replace"), status)


def set_threads(count: int) -> None:
    """Sets how many threads this module's kernels use; 0 restores the default."""
    if status := _library.tile_set_threads(ctypes.c_int(builtins.max(-1, builtins.min(count, 2**31 - 1)))):
        raise _failure(status)


def get_threads() -> int:
    """How many threads this module's kernels use."""
    return int(_library.tile_get_threads())
