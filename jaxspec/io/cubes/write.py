"""Writing cubes as float32, a strip of rows at a time, whole or not at all."""

import contextlib
import json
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
from jaxspec.console import progress
from jaxspec.errors import require
from jaxspec.io import ondisk
from jaxspec.io.cubes.masks import mask_beside
from jaxspec.io.cubes.opening import wavelengths_beside
from jaxspec.io.cubes.read import CubeReader
from jaxspec.io.cubes.tiff import GDAL_METADATA
from jaxspec.io.files import atomic, reserve
from jaxspec.io.limits import STRIP_VALUES
from jaxspec.spectra import Cube, Grid, Quantity

type Put = Callable[[int, np.ndarray], None]
"""Takes the first row's index and a strip (rows, width, bands). Strips come in order."""

_LARGEST_V5 = 2**28  # Bytes. Version 5 is read by more programs, but is written from memory.
_WORTH_A_BAR = 2**28  # Values.
_TIFF_STRIP = 2**20  # Bytes.
_MATLAB_HEADER = b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\x00\x02IM"


class Layout(NamedTuple):
    """All that is known of a cube before its values are written."""

    shape: tuple[int, int, int]
    wavelengths: Grid
    quantity: Quantity
    mask: np.ndarray | None

    def stored_mask(self) -> np.ndarray | None:
        """Return the mask as bytes, if it leaves anything out. Call it after the last strip."""
        return None if self.mask is None or self.mask.all() else self.mask.view(np.uint8)


def written_files(path: Path) -> list[Path]:
    """List the files that a cube is written to: its values first, and last its mask, if needed."""
    if path.suffix.lower() in _ENVI:
        header = path if path.suffix.lower() == ".hdr" else path.with_suffix(".hdr")
        return [path.with_suffix(".img") if path == header else path, header, mask_beside(header)]
    described = [wavelengths_beside(path)] if path.suffix.lower() == ".npy" else []
    return [path, *described, mask_beside(path)]


def write_cube(path: Path | str, cube: Cube) -> None:
    """Write a cube as float32, with its wavelengths and its mask. It replaces any file there.

    Args:
        path: Its suffix gives the format: .hdr (ENVI), .mat, .h5, .tif or .npy.
        cube: What to write.
    """
    path = Path(path)
    require(cube.values.ndim == 3, f"a cube has height, width and bands, not {cube.values.shape}")
    with cube_writer(
        path, cube.values.shape[:2], cube.wavelengths, cube.quantity, cube.mask
    ) as put:
        put(0, np.asarray(cube.values, np.float32))


def write_strips(path: Path, source: CubeReader) -> int:
    """Write a cube that need not fit in memory, and return how many of its pixels are masked."""
    mask, top = np.ones(source.size, bool), 0
    with (
        cube_writer(path, source.size, source.wavelengths, source.contents.quantity, mask) as put,
        progress(
            path.name, len(mask), shown=math.prod(source.contents.array.shape) > _WORTH_A_BAR
        ) as bar,
    ):
        for strip in source.strips():
            put(top, np.asarray(strip.values))
            mask[top : top + len(strip.values)] = strip.mask
            top += len(strip.values)
            bar.advance(len(strip.values))
    return mask.size - int(np.count_nonzero(mask))


@contextlib.contextmanager
def cube_writer(
    path: Path,
    size: tuple[int, ...],
    wavelengths: Grid,
    quantity: Quantity = "unknown",
    mask: AnyArray | None = None,
) -> Iterator[Put]:
    """Write a cube of this height and width, in the format that its suffix names.

    What a format has no room for goes alongside. The `mask` is read when the block ends, so it may
    be filled in along with the strips.
    """
    suffix, (height, width) = path.suffix.lower(), size
    require(suffix in WRITABLE, f"{path}: name a file that ends in one of {', '.join(WRITABLE)}")
    mask = None if mask is None else np.asarray(mask, bool)
    layout = Layout((height, width, len(wavelengths)), wavelengths, quantity, mask)
    data, *headers, beside = written_files(path)
    with contextlib.ExitStack() as files:
        for header in headers:
            text = _npy_description(layout) if suffix == ".npy" else _envi_header(layout)
            files.enter_context(atomic(header)).write_text(text, encoding="ascii")
        partial = files.enter_context(atomic(data))
        reserve(partial, (4 * len(wavelengths) + 1) * height * width)
        with WRITABLE[suffix](partial, layout) as put:
            yield put
        apart = None if WRITABLE[suffix] in (_matlab, _hdf5) else layout.stored_mask()
        if apart is not None:
            files.enter_context(atomic(beside)).write_bytes(imagecodecs.png_encode(255 * apart))
    if apart is None:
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


def _npy_description(layout: Layout) -> str:
    return json.dumps({"wavelengths": layout.wavelengths, "quantity": layout.quantity}) + "\n"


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
    """Write one image with a plane for each band, which is how GDAL and QGIS expect bands."""
    height, width, bands = layout.shape
    items = "".join(
        f'<Item name="wavelength" sample="{band}">{nm}</Item>'
        f'<Item name="wavelength_units" sample="{band}">Nanometers</Item>'
        f'<Item name="DESCRIPTION" sample="{band}" role="description">{nm:g} nm</Item>'
        for band, nm in enumerate(layout.wavelengths)
    )
    start, _ = tifffile.imwrite(  # type: ignore[misc]
        path,
        shape=(bands, height, width),
        dtype="<f4",
        photometric="minisblack",
        planarconfig="separate",
        rowsperstrip=max(_TIFF_STRIP // (4 * width), 1),
        metadata={"wavelengths": layout.wavelengths, "quantity": layout.quantity},
        extratags=[(GDAL_METADATA, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True)],
        bigtiff=4 * math.prod(layout.shape) > 2**32 - 2**25,
        returnoffset=True,
    )
    planes = ondisk.DiskArray(path, (bands, height, width), np.dtype("<f4"), start)
    yield lambda top, strip: planes.__setitem__(
        np.s_[:, top : top + len(strip), :], strip.transpose(2, 0, 1)
    )


@contextlib.contextmanager
def _hdf5(path: Path, layout: Layout) -> Iterator[Put]:
    with h5py.File(path, "w") as file:
        file.create_dataset("wavelengths", data=layout.wavelengths).attrs["units"] = "nm"
        cube = file.create_dataset("cube", layout.shape, "f4")
        cube.attrs.update(axes="hwb", quantity=layout.quantity)
        yield lambda top, strip: cube.__setitem__(slice(top, top + len(strip)), strip)
        if (mask := layout.stored_mask()) is not None:
            file["mask"] = mask


@contextlib.contextmanager
def _matlab(path: Path, layout: Layout) -> Iterator[Put]:
    def small() -> dict[str, np.ndarray]:
        mask = layout.stored_mask()
        return {"wavelengths": np.array([layout.wavelengths])} | (
            {} if mask is None else {"mask": mask}
        )

    if 4 * math.prod(layout.shape) <= _LARGEST_V5:
        values = np.empty(layout.shape, np.float32, order="F")
        yield lambda top, strip: values.__setitem__(slice(top, top + len(strip)), strip)
        with path.open("wb") as file:
            scipy.io.savemat(file, {"cube": values, "quantity": layout.quantity, **small()})
        return

    height, width, bands = layout.shape
    with h5py.File(path, "w", userblock_size=512) as store:
        # Chunks are no taller than a strip, so that each is written at most twice.
        tall = min(height, 64, max(STRIP_VALUES // (width * bands), 1))
        chunks = min(bands, 32), min(width, 4096 // tall), tall
        cube = store.create_dataset("cube", (bands, width, height), "f4", chunks=chunks)
        cube.attrs.update(MATLAB_class=np.bytes_(b"single"), quantity=np.bytes_(layout.quantity))
        yield lambda top, strip: cube.__setitem__(np.s_[:, :, top : top + len(strip)], strip.T)
        for name, array in small().items():
            kind = b"double" if name == "wavelengths" else b"uint8"
            store.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as start:
        start.write(_MATLAB_HEADER)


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
