"""Arrays that stay in their files, of which a box at a time is mapped into memory.

A map of a whole file would count against a limit on address space, which clusters set. Each short
map also checks the file's length anew, so one that was cut short meanwhile gives an error.
"""

import dataclasses
import itertools
import math
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable

import numpy as np

from jaxspec.errors import require

type Box = tuple[slice, ...]
"""A slice of each leading axis. The other axes are taken whole, so ``array[()]`` reads it all."""

_LARGEST_MAP = 2**26  # Bytes, as are the next two.
_LARGEST_IN_MEMORY = 2**28
_BLOCK = 2**20
_ALL: Any = slice(None)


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

    file: Path | IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int = 0
    strides: tuple[int, ...] | None = None
    """In bytes, if there are gaps between rows or planes."""

    def __getitem__(self, box: Box) -> np.ndarray:
        spans = self._spans(box)
        values = np.empty(list(map(len, spans)), self.dtype)
        for part, mapped in self._maps(values, spans, "r"):
            part[...] = mapped
        return values

    def __setitem__(self, box: Box, values: np.ndarray) -> None:
        for part, mapped in self._maps(values, self._spans(box), "r+"):
            mapped[...] = part

    def reshape(self, shape: tuple[int, ...]) -> "DiskArray":
        """Give values that have no gaps another shape."""
        return dataclasses.replace(self, shape=shape)

    def _spans(self, box: Box) -> list[range]:
        axes = itertools.zip_longest(map(range, self.shape), box, fillvalue=_ALL)
        return [indices[part] for indices, part in axes]

    def _maps(
        self, values: np.ndarray, spans: list[range], mode: Any
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Pair parts of a box's `values` with maps of their places in the file."""
        size = self.dtype.itemsize
        strides = self.strides or [size * math.prod(self.shape[n + 1 :]) for n in range(len(spans))]
        steps = np.multiply(strides, [span.step for span in spans])
        parts = [(values, self.offset + np.dot(strides, [span.start for span in spans]))]
        while parts:
            part, start = parts.pop()
            extent = size + steps @ np.subtract(part.shape, 1)
            if extent <= _LARGEST_MAP:
                mapped = np.memmap(self.file, np.uint8, mode, int(start), int(extent))
                yield part, np.ndarray(part.shape, self.dtype, mapped, strides=tuple(steps))
            else:
                axis = int(np.argmax(np.greater(part.shape, 1)))
                first, second = np.array_split(part, 2, axis)
                parts += [(second, start + first.shape[axis] * steps[axis]), (first, start)]


def scratch_array(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray | DiskArray:
    """Make room to unpack an array into: in memory if it is small, and else in a temporary file."""
    size = math.prod(shape) * dtype.itemsize
    if size <= _LARGEST_IN_MEMORY:
        return np.zeros(shape, dtype)
    file = _temporary_file(size)
    # A disk that filled up under a map would crash the process, so the room is taken now.
    file.writelines(itertools.repeat(bytes(_BLOCK), size // _BLOCK + 1))
    return DiskArray(file, shape, dtype)


def unpack(stream: Any, size: int) -> IO[bytes]:
    """Copy the `size` bytes of a compressed stream into a temporary file, and rewind that."""
    file = _temporary_file(size)
    while block := stream.read(min(_BLOCK, size - file.tell())):
        file.write(block)
    require(file.tell() == size, "is cut short; copy it again")
    require(not stream.read(1), "holds more values than its header describes")
    file.seek(0)
    return file


def _temporary_file(size: int) -> IO[bytes]:
    folder = tempfile.gettempdir()
    require(
        shutil.disk_usage(folder).free > size,
        f"unpacks to {size:,} bytes, for which {folder} has no room; set TMPDIR",
    )
    return tempfile.TemporaryFile()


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
        parts = dict(zip(self.order, box, strict=False))
        values = self.array[tuple(parts.get(axis, _ALL) for axis in range(len(self.array.shape)))]
        values = np.moveaxis(values, self.order, range(len(self.order)))
        return values.reshape(values.shape[: len(self.order)])


def with_axes_reversed(array: Sliceable) -> Transposed:
    """Undo the order in which MATLAB and Fortran store an array."""
    return Transposed(array, range(len(array.shape))[::-1])
