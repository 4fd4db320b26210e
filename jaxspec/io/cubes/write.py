"""Writing cubes as float32, a strip of rows at a time. A cube appears whole or not at all."""

import itertools
import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import imagecodecs
import numpy as np
import scipy.io

from jaxspec.errors import require
from jaxspec.io import envi, gdal, maps, npy
from jaxspec.io.cubes.masks import mask_beside
from jaxspec.io.cubes.opening import is_cube
from jaxspec.io.files import reserve, together
from jaxspec.io.limits import STRIP_VALUES
from jaxspec.spectra import Cube, Georeference, Grid, Quantity

type Store = Callable[[slice, np.ndarray], object]
"""Takes some rows and their strip (rows, width, bands). Strips come in order, from the top."""

_LARGEST_V5 = 2**28  # Bytes. Version 5 is read by more programs, but is written from memory.
_ENVI_LINE = 10  # Numbers. GDAL ignores a header from the first line that is very long.
_MATLAB_HEADER = b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\x00\x02IM"


class Layout(NamedTuple):
    """All that is known of a cube before its values are written.

    Attributes:
        mask: False at the pixels that are not known. Each strip's rows may be filled in just
            before that strip is written.
        wavelengths: This and the next three are as in a `Cube`.
        frame: Its number, if it is one frame of a sequence.
        planes: The names of its channels or layers, if they have no wavelengths.
        classes: If its values are indices of classes, their names.
    """

    mask: np.ndarray
    wavelengths: Grid
    quantity: Quantity = "unknown"
    fwhm: tuple[float, ...] | None = None
    georeference: Georeference | None = None
    frame: int | None = None
    planes: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """Its height, width and bands."""
        return *self.mask.shape, len(self.wavelengths) or len(self.planes)

    @property
    def nbytes(self) -> int:
        """The size of its values."""
        return 4 * math.prod(self.shape)

    def texts(self) -> dict[str, str]:
        """Give its words by name, for formats that have no fields of their own for them."""
        place = {"crs": self.georeference.crs} if self.georeference else {}
        return {"quantity": self.quantity} | place | self.legend()

    def legend(self) -> dict[str, str]:
        """Give its lists of names, as JSON."""
        lists = {"layers": self.planes, "classes": self.classes}
        return {key: json.dumps(names) for key, names in lists.items() if names}

    def numbers(self) -> dict[str, tuple[float, ...]]:
        """Give its lists of numbers by name, likewise."""
        lists = {
            "wavelengths": self.wavelengths,
            "fwhm": self.fwhm,
            "affine_transform": self.georeference and self.georeference.transform,
            "sequence": None if self.frame is None else (self.frame,),
        }
        return {name: values for name, values in lists.items() if values}

    def arrays(self) -> dict[str, np.ndarray]:
        """Give those as arrays, and the mask if it leaves anything out. Call it last."""
        arrays = {name: np.array(values, float) for name, values in self.numbers().items()}
        return arrays if self.mask.all() else arrays | {"mask": self.mask.view(np.uint8)}

    def with_no_data(self, rows: slice, strip: np.ndarray) -> np.ndarray:
        """Put NaN at a strip's masked pixels."""
        known = self.mask[rows, :, None]
        return strip if known.all() else np.where(known, strip, np.nan)


def map_layout(
    known: np.ndarray, layers: tuple[str, ...], classes: tuple[str, ...], place: Georeference | None
) -> Layout:
    """Lay out a task's map, which has no answer where it is not `known`."""
    return Layout(known, (), georeference=place, planes=layers, classes=classes)


def map_beside(cube: Path) -> Path:
    """Name a cube's map in the cube's own format."""
    return cube.with_suffix(f".task{cube.suffix}")


def check_suffix(path: Path) -> None:
    """Refuse a name that gives no format."""
    require(
        path.suffix.lower() in WRITABLE,
        f"{path}: name a file that ends in one of {', '.join(WRITABLE)}",
    )


def written_files(path: Path) -> list[Path]:
    """List the files that a cube needs. It is opened by the last, which is written last."""
    suffix = path.suffix.lower()
    if suffix == ".hdr":
        return [path.with_suffix(".img"), path]
    if suffix in _ENVI:
        return [path, path.with_suffix(".hdr")]
    return [npy.notes_beside(path), path] if suffix == ".npy" else [path]


def uncertainty_beside(path: Path) -> Path:
    """Name the file that holds a cube's uncertainty."""
    return path.with_suffix(".uncertainty.npy")


def files_of(path: Path) -> list[Path]:
    """List the files of the cube that is at this path, and those beside it that describe it."""
    files = written_files(path)
    data, main = files[0], files[-1]
    files += [mask_beside(main), *(Path(f"{data}{suffix}") for suffix in gdal.SIDECARS)]
    if path.suffix.lower() in _ENVI and main.exists():
        older = envi.usual_data(main)  # The values that it describes may have another suffix.
        files += older if len(older) == 1 and older != [data] else []
    if (legend := maps.read_legend(path)) and legend.cube == path.name:
        files += {*maps.map_files(path), *written_files(map_beside(path))}
    if main.exists() and uncertainty_beside(path).exists():
        # The same cube in another format may be the one that it is of.
        twins = {written_files(path.with_suffix(suffix))[-1] for suffix in WRITABLE} - {main}
        if not any(all(map(Path.exists, written_files(twin))) and is_cube(twin) for twin in twins):
            files.append(uncertainty_beside(path))
    return list(filter(Path.exists, files))


@contextmanager
def replacing(path: Path, check: Callable[[list[Path]], object] = len) -> Iterator[Path]:
    """Yield a temporary path at which to write a cube, with any files beside it.

    They all take the place of the cube at `path` together. `check` is as for `files.together`.
    """
    check_suffix(path)
    with together(written_files(path)[-1], lambda: files_of(path), check) as staging:
        yield staging / path.name


@contextmanager
def cube_writer(path: Path, layout: Layout) -> Iterator[Callable[[int, np.ndarray], object]]:
    """Open a path from `replacing`, and yield ``put(top, strip)`` for its strips in order."""
    reserve(written_files(path)[0], layout.nbytes + layout.mask.size)
    with WRITABLE[path.suffix.lower()](path, layout) as store:
        yield lambda top, strip: store(slice(top, top + len(strip)), strip)


def write_cube(path: Path | str, cube: Cube) -> None:
    """Write a cube as float32, with all that it says of itself. It replaces any cube there.

    Args:
        path: Its suffix gives the format: .hdr (ENVI), .mat, .h5, .tif or .npy. In ENVI and TIFF,
            masked pixels hold NaN, which is the file's no-data value.
        cube: What to write.
    """
    require(isinstance(cube, Cube), "`cube`: give Cube(values, wavelengths), not values alone")
    require(cube.values.ndim == 3, f"a cube has height, width and bands, not {cube.values.shape}")
    mask = cube.known
    layout = Layout(mask, cube.wavelengths, cube.quantity, cube.fwhm, cube.georeference)
    with replacing(Path(path)) as staged, cube_writer(staged, layout) as put:
        put(0, np.asarray(cube.values, np.float32))


@contextmanager
def _npy(path: Path, layout: Layout) -> Iterator[Store]:
    with npy.strip_writer(path, layout.shape) as append:
        yield lambda _, strip: append(strip)
    npy.notes_beside(path).write_text(json.dumps(layout.numbers() | layout.texts()) + "\n")
    if not layout.mask.all():
        mask_beside(path).write_bytes(imagecodecs.png_encode(255 * layout.mask.view(np.uint8)))


@contextmanager
def _raster(path: Path, layout: Layout, driver: str, **options: Any) -> Iterator[Any]:
    """Create one of GDAL's files, with a name for each band."""
    height, width, count = layout.shape
    options |= gdal.profile_of(layout.georeference)
    with gdal.dataset(
        path,
        driver,
        "w",
        height=height,
        width=width,
        count=count,
        dtype="float32",
        nodata=np.nan,
        **options,
    ) as raster:
        names = [f"{nm:g} nm" for nm in layout.wavelengths]
        raster.descriptions = names or [re.sub(r"[\s,{}=]+", " ", name) for name in layout.planes]
        raster.update_tags(
            ns="ENVI" if driver == "ENVI" else None,
            quantity=layout.quantity,
            **{key: re.sub("[{}]", "", names) for key, names in layout.legend().items()},
            **{"wavelength_units": "Nanometers"} if names else {},
            **{} if layout.frame is None else {"sequence": layout.frame},
        )
        yield raster


@contextmanager
def _envi(path: Path, layout: Layout) -> Iterator[Store]:
    """Have GDAL write the header. The values are plain bytes, at which it is half as fast."""
    data, header = written_files(path)
    with _raster(data, layout, "ENVI", interleave="bip") as raster:
        for name, values in (("wavelength", layout.wavelengths), ("fwhm", layout.fwhm)):
            if values:
                lines = (
                    ", ".join(map(str, line)) for line in itertools.batched(values, _ENVI_LINE)
                )
                raster.update_tags(ns="ENVI", **{name: "{" + ",\n".join(lines) + "}"})
    data.with_suffix(".hdr").replace(header)
    # GDAL describes a file by its path, which is a temporary one.
    description = b"description = {\n%s}\n" % bytes(data.absolute())
    header.write_bytes(header.read_bytes().replace(description, b""))
    if place := layout.georeference:
        kept = gdal.envi_georeference(envi.read_header(header))
        require(
            kept and np.allclose(kept.transform, place.transform, rtol=1e-9, atol=1e-12),
            f"{path.name}: ENVI cannot hold its rotated or sheared pixels; write a .tif",
        )
    with data.open("wb") as file:
        yield lambda rows, strip: file.write(
            np.ascontiguousarray(layout.with_no_data(rows, strip), np.float32).data
        )


@contextmanager
def _tiff(path: Path, layout: Layout) -> Iterator[Store]:
    """Write a GeoTIFF with a plane for each band."""
    with _raster(path, layout, "GTiff", interleave="band", photometric="minisblack") as raster:
        for band, nm in enumerate(layout.wavelengths, 1):
            raster.update_tags(band, wavelength=nm, wavelength_units="Nanometers")
            raster.update_tags(band, "IMAGERY", CENTRAL_WAVELENGTH_UM=f"{nm / 1e3:.9g}")
        for band, width in enumerate(layout.fwhm or (), 1):
            raster.update_tags(band, fwhm=width)
            raster.update_tags(band, "IMAGERY", FWHM_UM=f"{width / 1e3:.9g}")
        yield lambda rows, strip: raster.write(
            layout.with_no_data(rows, strip).transpose(2, 0, 1),
            window=((rows.start, rows.stop), (0, raster.width)),
        )
    # GDAL only logs a failure to write the last of it.
    require(path.stat().st_size > layout.nbytes, f"{path.name}: the disk is full")


@contextmanager
def _hdf5(path: Path, layout: Layout) -> Iterator[Store]:
    with h5py.File(path, "w") as file:
        cube = file.create_dataset("cube", layout.shape, "f4")
        cube.attrs.update(axes="hwb", **layout.texts())
        yield cube.__setitem__
        file.update(layout.arrays())
        if layout.wavelengths:
            file["wavelengths"].attrs["units"] = "nm"


@contextmanager
def _matlab(path: Path, layout: Layout) -> Iterator[Store]:
    if layout.nbytes <= _LARGEST_V5:
        values = np.empty(layout.shape, np.float32, order="F")
        yield values.__setitem__
        with path.open("wb") as file:
            scipy.io.savemat(file, {"cube": values, **layout.texts(), **layout.arrays()})
        return
    height, width, bands = layout.shape
    with h5py.File(path, "w", userblock_size=512) as store:
        # Chunks are no taller than a strip, so that each is written at most twice.
        tall = min(height, 64, max(STRIP_VALUES // (width * bands), 1))
        chunks = min(bands, 32), min(width, 4096 // tall), tall
        cube = store.create_dataset("cube", (bands, width, height), "f4", chunks=chunks)
        for name, text in (layout.texts() | {"MATLAB_class": "single"}).items():
            cube.attrs[name] = np.bytes_(text.encode())
        yield lambda rows, strip: cube.__setitem__((..., rows), strip.T)
        for name, array in layout.arrays().items():
            store[name] = np.atleast_2d(array).T
            store[name].attrs["MATLAB_class"] = np.bytes_("uint8" if name == "mask" else "double")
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
    **dict.fromkeys(_ENVI, _envi),
}
