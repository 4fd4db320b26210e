"""NumPy's own format."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.errors import require
from jaxspec.io.files import atomic, reserve
from jaxspec.io.limits import check_claim


def read_header(
    file: IO[bytes] | zipfile.ZipExtFile, size: int
) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and type of the array in a file of `size` bytes, which must hold it all."""
    major, _ = np.lib.format.read_magic(file)
    read = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read(file)
    if dtype.kind in "biuf" and shape:
        check_claim(shape, dtype.itemsize, size - file.tell())
    return shape, dtype


def map_array(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        shape, dtype = read_header(file, path.stat().st_size)
    require(dtype.kind in "iuf" and shape, "holds no array of real numbers; use numpy.save on one")
    return np.lib.format.open_memmap(path, mode="r")


def write_array(path: Path, values: AnyArray) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        reserve(partial, 4 * values.size)
        np.save(file, np.asarray(values, np.float32))
