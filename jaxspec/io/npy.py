"""NumPy's own format."""

import contextlib
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, cast

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.errors import require
from jaxspec.io import ondisk
from jaxspec.io.files import atomic, reserve
from jaxspec.io.limits import check_claim, check_fits


def read_header(
    file: IO[bytes] | zipfile.ZipExtFile, size: int
) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Read the shape, Fortran order and type of the array in a file of `size` bytes."""
    major, _ = np.lib.format.read_magic(file)
    read = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    shape, fortran, dtype = read(file)
    if dtype.kind in "biuf" and all(shape) and shape:
        check_claim(shape, dtype.itemsize, size - file.tell())
    return shape, fortran, dtype


def open_array(path: Path) -> ondisk.Sliceable:
    """Open a .npy file without reading its values."""
    with path.open("rb") as file:
        shape, fortran, dtype = read_header(file, path.stat().st_size)
        require(
            dtype.kind in "biuf" and shape and all(shape),
            "holds no array of real numbers; use numpy.save on one",
        )
        return _in_order(ondisk.DiskArray(path, shape, dtype, file.tell()), fortran)


def open_member(path: Path, member: zipfile.ZipInfo) -> ondisk.Sliceable:
    """Unpack one array of an .npz file."""
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        shape, fortran, dtype = read_header(file, member.file_size)
        values = ondisk.unpack(cast(zipfile.ZipExtFile, file), member.file_size - file.tell())
    return _in_order(ondisk.DiskArray(values, shape, dtype), fortran)


def _in_order(array: ondisk.DiskArray, fortran: bool) -> ondisk.Sliceable:
    if not fortran:
        return array
    stored = ondisk.DiskArray(array.file, array.shape[::-1], array.dtype, array.offset)
    return ondisk.Transposed(stored, range(len(array.shape))[::-1])


def read_array(path: Path) -> np.ndarray:
    """Read a .npy file."""
    array = open_array(path)
    check_fits(array.shape)
    return ondisk.load(array)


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
        np.lib.format.write_array_header_1_0(file, header)
        yield lambda rows: file.write(np.ascontiguousarray(rows, "<f4").data)
