"""Writing cubes as float32, a strip of rows at a time, whole or not at all."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import h5py
import imagecodecs
import numpy as np
import scipy.io
import tifffile

from jaxspec.arrays import AnyArray
from jaxspec.errors import require
from jaxspec.io.cubes.opening import mask_beside
from jaxspec.io.files import atomic, reserve
from jaxspec.spectra import Cube, Grid, Quantity

type Put = Callable[[int, np.ndarray], None]
"""Takes the first row's index and a strip (rows, width, bands). Strips come in order."""

_LARGEST_V5 = 2**28  # Bytes. Version 5 is read by more programs, but is written from memory.
_MATLAB_HEADER = b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\x00\x02IM"


class Layout(NamedTuple):
    shape: tuple[int, int, int]
    wavelengths: Grid
    quantity: Quantity
    mask: np.ndarray | None


def written_files(path: Path) -> list[Path]:
    """The file of values first. The last, the mask, is written only if it is needed."""
    if path.suffix.lower() in _ENVI:
        header = path if path.suffix.lower() == ".hdr" else path.with_suffix(".hdr")
        return [path.with_suffix(".img") if path == header else path, header, mask_beside(header)]
    return [path, mask_beside(path)]


def write_cube(path: Path, cube: Cube) -> None:
    with cube_writer(
        path, cube.values.shape[:2], cube.wavelengths, cube.quantity, cube.mask
    ) as put:
        put(0, np.asarray(cube.values, np.float32))


@contextlib.contextmanager
def cube_writer(
    path: Path,
    size: tuple[int, ...],
    wavelengths: Grid,
    quantity: Quantity = "unknown",
    mask: AnyArray | None = None,
) -> Iterator[Put]:
    """The format goes by the suffix. One with no room for a mask gets a PNG of it alongside."""
    suffix, (height, width) = path.suffix.lower(), size
    require(suffix in WRITABLE, f"{path}: name a file that ends in one of {', '.join(WRITABLE)}")
    mask = None if mask is None else np.asarray(mask, np.uint8)
    layout = Layout((height, width, len(wavelengths)), wavelengths, quantity, mask)
    data, *headers, beside = written_files(path)
    has_room = WRITABLE[suffix] in (_matlab, _hdf5)
    with contextlib.ExitStack() as files:
        for header in headers:
            files.enter_context(atomic(header)).write_text(_envi_header(layout), encoding="ascii")
        if mask is not None and not has_room:
            files.enter_context(atomic(beside)).write_bytes(imagecodecs.png_encode(255 * mask))
        partial = files.enter_context(atomic(data))
        reserve(partial, 4 * math.prod(layout.shape))
        yield files.enter_context(WRITABLE[suffix](partial, layout))
    if mask is None:
        beside.unlink(missing_ok=True)  # It belonged to the cube that this one replaced.


@contextlib.contextmanager
def _raw(path: Path, layout: Layout) -> Iterator[Put]:
    with path.open("ab") as file:
        yield lambda _, strip: file.writelines([np.ascontiguousarray(strip, "<f4").data])


@contextlib.contextmanager
def _npy(path: Path, layout: Layout) -> Iterator[Put]:
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": layout.shape}
        np.lib.format.write_array_header_1_0(file, header)
    with _raw(path, layout) as put:
        yield put


def _envi_header(layout: Layout) -> str:
    fields = dict(zip(("lines", "samples", "bands"), layout.shape, strict=True)) | {
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": 4,
        "interleave": "bip",
        "byte order": 0,
        "quantity": layout.quantity,
        "wavelength units": "Nanometers",
        "wavelength": "{" + ", ".join(map(str, layout.wavelengths)) + "}",
    }
    return "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items())


@contextlib.contextmanager
def _tiff(path: Path, layout: Layout) -> Iterator[Put]:
    """A page for each band."""
    height, width, bands = layout.shape
    start, _ = tifffile.imwrite(  # type: ignore[misc]
        path,
        shape=(bands, height, width),
        dtype="<f4",
        photometric="minisblack",
        metadata={"wavelengths": layout.wavelengths, "quantity": layout.quantity},
        bigtiff=4 * math.prod(layout.shape) > 2**32 - 2**25,
        returnoffset=True,
    )

    def put(top: int, strip: np.ndarray) -> None:
        for band in range(bands):
            file.seek(start + 4 * (band * height + top) * width)
            file.write(np.ascontiguousarray(strip[..., band], "<f4").data)

    with path.open("r+b") as file:
        yield put


@contextlib.contextmanager
def _hdf5(path: Path, layout: Layout) -> Iterator[Put]:
    with h5py.File(path, "w") as file:
        file.create_dataset("wavelengths", data=layout.wavelengths).attrs["units"] = "nm"
        if layout.mask is not None:
            file["mask"] = layout.mask
        cube = file.create_dataset("cube", layout.shape, "f4")
        cube.attrs.update(axes="hwb", quantity=layout.quantity)
        yield lambda top, strip: cube.__setitem__(slice(top, top + len(strip)), strip)


@contextlib.contextmanager
def _matlab(path: Path, layout: Layout) -> Iterator[Put]:
    small = {"wavelengths": np.array([layout.wavelengths])}
    small |= {} if layout.mask is None else {"mask": layout.mask}
    if 4 * math.prod(layout.shape) <= _LARGEST_V5:
        values = np.empty(layout.shape, np.float32, order="F")
        yield lambda top, strip: values.__setitem__(slice(top, top + len(strip)), strip)
        with path.open("wb") as file:
            scipy.io.savemat(file, {"cube": values, "quantity": layout.quantity, **small})
        return

    height, width, bands = layout.shape
    with h5py.File(path, "w", userblock_size=512) as store:
        for name, array in small.items():
            kind = b"double" if name == "wavelengths" else b"uint8"
            store.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_(kind)
        chunks = min(bands, 32), min(width, 64), min(height, 64)
        cube = store.create_dataset("cube", (bands, width, height), "f4", chunks=chunks)
        cube.attrs.update(MATLAB_class=np.bytes_(b"single"), quantity=np.bytes_(layout.quantity))
        yield lambda top, strip: cube.__setitem__(np.s_[:, :, top : top + len(strip)], strip.T)
    with path.open("r+b") as file:
        file.write(_MATLAB_HEADER)


_ENVI = (".hdr", ".img", ".raw", ".dat")
WRITABLE = {
    ".npy": _npy,
    ".mat": _matlab,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".tif": _tiff,
    ".tiff": _tiff,
    **dict.fromkeys(_ENVI, _raw),
}
