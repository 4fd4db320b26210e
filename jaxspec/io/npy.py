"""NumPy's own format."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from jaxspec.arrays import AnyArray
from jaxspec.errors import InputError
from jaxspec.io import ondisk
from jaxspec.io.files import atomic, reserve
from jaxspec.io.limits import check_claim, check_fits


class Header(NamedTuple):
    """What precedes the values in a .npy file."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    length: int

    def values_in(self, file: Path | IO[bytes]) -> ondisk.Sliceable:
        """Open the array that follows this header, without reading it."""
        shape = self.shape[::-1] if self.fortran_order else self.shape
        array = ondisk.DiskArray(file, shape, self.dtype, self.length)
        return ondisk.with_axes_reversed(array) if self.fortran_order else array


def is_named(path: Path) -> bool:
    """Check whether a file's name ends in .npy."""
    return path.suffix.lower() == ".npy"


def notes_beside(path: Path) -> Path:
    """Name the file in which a .npy cube keeps its wavelengths and all else that it states."""
    return path.with_name(f"{path.name}.json")


def read_header(file: Any, size: int) -> Header | None:
    """Read the header of a file of `size` bytes, or None unless it holds real numbers."""
    major, _ = npy_format.read_magic(file)
    read = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
    header = Header(*read(file), file.tell())
    if header.dtype.kind not in "biuf" or not all(header.shape):
        return None
    check_claim(header.shape, header.dtype.itemsize, size - header.length)
    return header


def open_array(path: Path) -> ondisk.Sliceable:
    """Open a .npy file without reading its values."""
    with path.open("rb") as file:
        header = read_header(file, path.stat().st_size)
    if not (header and header.shape):
        raise InputError("holds no array of real numbers; use numpy.save on one")
    return header.values_in(path)


def read_array(path: Path) -> np.ndarray:
    """Read a .npy file."""
    array = open_array(path)
    check_fits(array.shape)
    return array[()]


def write_array(path: Path, values: AnyArray) -> None:
    """Write a .npy file, whole or not at all."""
    with atomic(path) as partial, partial.open("wb") as file:
        reserve(partial, 4 * values.size)
        np.save(file, np.asarray(values, np.float32))


@contextlib.contextmanager
def strip_writer(path: Path, shape: tuple[int, ...]) -> Iterator[Callable[[AnyArray], object]]:
    """Yield what adds the next rows to a .npy file of float32."""
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        npy_format.write_array_header_1_0(file, header)
        yield lambda rows: file.write(np.ascontiguousarray(rows, "<f4").data)
