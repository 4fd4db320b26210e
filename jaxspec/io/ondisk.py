"""Arrays that stay in their files, of which a box at a time is read.

They are not memory maps: those count against a limit on address space, and crash the process when
a file shrinks or a disk fills.
"""

import contextlib
import dataclasses
import io
import itertools
import math
import operator
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from jaxspec.errors import require

type Box = tuple[slice, ...]

_LARGEST_READ = 2**26  # Bytes, as are the next two.
_WORTH_A_SEEK = 2**13
_LARGEST_IN_MEMORY = 2**28


@runtime_checkable
class Sliceable(Protocol):
    """A NumPy array, an HDF5 dataset, or one of the classes here."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, box: Any, /) -> Any: ...


@dataclasses.dataclass(frozen=True)
class DiskArray:
    """Raw values in a file, with the last axis running fastest."""

    file: Path | io.BufferedIOBase
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int = 0
    strides: tuple[int, ...] | None = None
    """In bytes, if there are gaps between rows or planes."""

    def __getitem__(self, box: Box) -> np.ndarray:
        shape, start, strides = self._locate(box)
        values = np.empty(shape, self.dtype)
        with self._opened() as file:
            for part, at, extent in _runs(values, start, strides, _WORTH_A_SEEK):
                dense = extent == part.nbytes
                buffer = part.reshape(-1).view(np.uint8) if dense else np.empty(extent, np.uint8)
                file.seek(at)
                require(file.readinto(buffer) == extent, "is cut short; copy it again")
                if not dense:
                    inner = strides[len(strides) - part.ndim :]
                    part[...] = np.ndarray(part.shape, self.dtype, buffer, strides=inner)
        return values

    def __setitem__(self, box: Box, values: np.ndarray) -> None:
        _, start, strides = self._locate(box)
        with self._opened("r+b") as file:
            for part, at, _ in _runs(np.ascontiguousarray(values, self.dtype), start, strides, 0):
                file.seek(at)
                file.write(part.data)

    def _opened(self, mode: str = "rb") -> contextlib.AbstractContextManager[Any]:
        file = self.file
        return file.open(mode) if isinstance(file, Path) else contextlib.nullcontext(file)

    def _locate(self, box: Box) -> tuple[list[int], int, list[int]]:
        """Find a box's shape, its first byte and its strides."""
        dense = [self.dtype.itemsize * math.prod(self.shape[n + 1 :]) for n in range(len(box))]
        spans = [range(side)[part] for side, part in zip(self.shape, box, strict=True)]
        axes = list(zip(spans, self.strides or dense, strict=True))
        start = self.offset + sum(span.start * stride for span, stride in axes)
        return list(map(len, spans)), start, [span.step * stride for span, stride in axes]


def _runs(
    values: np.ndarray, start: int, strides: list[int], gap: int
) -> Iterator[tuple[np.ndarray, int, int]]:
    """Split a box into parts that skip at most `gap` bytes at a time, each with its byte range."""
    extent, skipped, outer = values.itemsize, 0, values.ndim
    for side, stride in zip(values.shape[::-1], strides[::-1], strict=True):
        skipped, wider = max(skipped, (stride - extent) * (side > 1)), extent + (side - 1) * stride
        if skipped > gap or (skipped and wider > _LARGEST_READ):
            break
        extent, outer = wider, outer - 1
    for index in itertools.product(*map(range, values.shape[:outer])):
        part: Any = (*index, ...)
        yield values[part], start + sum(map(operator.mul, index, strides)), extent


def scratch_array(shape: Sequence[int], dtype: np.dtype) -> DiskArray:
    """Make room to unpack an array into: in memory if it is small, and else in a temporary file."""
    size = math.prod(shape) * dtype.itemsize
    if size <= _LARGEST_IN_MEMORY:
        return DiskArray(io.BytesIO(bytes(size)), tuple(shape), dtype)
    require(
        shutil.disk_usage(tempfile.gettempdir()).free > size,
        f"unpacks to {size:,} bytes, for which {tempfile.gettempdir()} has no room; set TMPDIR",
    )
    file = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as the array.
    file.truncate(size)
    return DiskArray(file, tuple(shape), dtype)


def unpack(stream: io.BufferedIOBase, size: int) -> Path | io.BufferedIOBase:
    """Copy the next `size` bytes of a compressed stream into a file that can be read anywhere."""
    copy = scratch_array([size], np.dtype(np.uint8))
    for start in range(0, size, _LARGEST_READ):
        block = np.frombuffer(stream.read(wanted := min(_LARGEST_READ, size - start)), np.uint8)
        require(len(block) == wanted, "is cut short; copy it again")
        copy[np.s_[start : start + wanted,]] = block
    require(not stream.read(1), "holds more values than its header describes")
    return copy.file


@dataclasses.dataclass(frozen=True)
class Transposed:
    """Another array with its axes in this `order`. Any that are left out have a length of 1."""

    array: Sliceable
    order: Sequence[int]

    @property
    def shape(self) -> tuple[int, ...]:
        """In the new order."""
        return tuple(self.array.shape[axis] for axis in self.order)

    @property
    def dtype(self) -> np.dtype:
        """That of the other array."""
        return self.array.dtype

    def __getitem__(self, box: Box) -> np.ndarray:
        axes, parts = range(len(self.array.shape)), dict(zip(self.order, box, strict=True))
        values = self.array[tuple(parts.get(axis, slice(None)) for axis in axes)]
        dropped = [axis for axis in axes if axis not in parts]
        return values.transpose(*dropped, *self.order)[(0,) * len(dropped)]


def load(array: Sliceable) -> np.ndarray:
    """Read a whole array into memory, unless it is past the limit."""
    return np.asarray(array[(slice(None),) * len(array.shape)])
