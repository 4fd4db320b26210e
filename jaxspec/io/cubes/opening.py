"""Opening a cube's file: find its format, and settle its axes, wavelengths and mask."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, require
from jaxspec.io import envi, npy, ondisk, tiff
from jaxspec.io.cubes.bands import is_single_image, open_bands
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.cubes.envi import describes_cube, open_envi
from jaxspec.io.cubes.masks import known_pixels, mask_beside
from jaxspec.io.cubes.named import open_named
from jaxspec.io.cubes.published import HARVARD_CALIBRATION
from jaxspec.io.cubes.tiff import open_tiff
from jaxspec.io.cubes.variables import has_variables
from jaxspec.io.digests import file_digest
from jaxspec.io.files import reading
from jaxspec.io.limits import MAX_BANDS, MAX_CUBE_PIXELS
from jaxspec.io.options import CubeSettings
from jaxspec.io.wavelengths import parse_list
from jaxspec.spectra import Grid


def is_cube(path: Path) -> bool:
    """Check whether it is named as a cube would be. An image's TIFF or an ENVI library is not."""
    if tiff.is_named(path):
        return not is_single_image(path)
    if header := envi.header_of(path):
        with reading(header):
            return describes_cube(envi.read_header(header))
    return path.is_dir() or npy.is_named(path) or has_variables(path)


def source_files(path: Path) -> list[Path]:
    """List the files that a cube's values are in, and then those that describe them."""
    if path.is_dir():
        return sorted(filter(Path.is_file, path.rglob("[!.]*")))
    header = envi.header_of(path)
    with reading(path):
        files = [envi.data_of(path), header] if header else [path]
    extras = [mask_beside(files[-1]), npy.notes_beside(path), Path(f"{path}.msk")]
    if path.suffix.lower() == ".mat":
        extras.append(path.with_name(HARVARD_CALIBRATION))
    return [*files, *filter(Path.exists, extras)]


def flag_files(settings: CubeSettings, others: Sequence[Path] = ()) -> list[Path]:
    """List the files that the flags name, on which a cube's values depend as well."""
    files = []
    for reference in map(Path, filter(None, [settings.white, settings.dark, *others])):
        require(reference.exists(), f"{reference}: no such file, for a reference such as `white`")
        files += source_files(reference)
    return [*files, *filter(None, [settings.mask_file, settings.wavelengths_file])]


def digests_of(path: Path) -> list[str]:
    """Hash the file of values, and then each file that describes them."""
    files = source_files(path)
    digests = list(map(file_digest, files))
    if not path.is_dir():
        return digests
    names = [file.name for file in files]  # Those of a folder's images are its wavelengths.
    masks = filter(Path.exists, [mask_beside(path.resolve())])
    return [fingerprint(digests), fingerprint(names), *map(file_digest, masks)]


def open_cube(path: Path, settings: CubeSettings, grid: Grid | None = None) -> Contents:
    """Open a file as (height, width, bands), without reading its values.

    A file with no wavelengths is taken to be on `grid`, if it has that many bands.
    """
    with reading(path):
        contents = _open(path, settings)
        shape = contents.array.shape
        require(len(shape) == 3, f"has shape {shape}, but a cube has height, width and bands")
        axes, wavelengths = settings.axes or contents.axes, contents.wavelengths
        band_counts = [shape[axes.index("b")]] if axes else shape
        if settings.file_wavelengths:
            wavelengths = parse_list(settings.wavelengths_file or settings.file_wavelengths)
        elif wavelengths is None and grid and len(grid) in band_counts:
            wavelengths = np.array(grid)
        axes = axes or _axes(shape, contents.usual_axes, wavelengths)
        order = [axes.index(axis) for axis in "hwb"]
        opened = contents._replace(
            array=ondisk.Transposed(contents.array, order),
            axes=axes,
            wavelengths=wavelengths,
            quantity=settings.quantity or contents.quantity,
            no_data=(*contents.no_data, *map(float, filter(None, [settings.no_data]))),
        )
        _check_sizes(opened)
        beside = mask_beside(path.resolve() if path.is_dir() else envi.header_of(path) or path)
        return opened._replace(mask=known_pixels(contents, order, beside, settings))


def _open(path: Path, settings: CubeSettings) -> Contents:
    require(path.exists(), "no such file")
    if has_variables(path):
        return open_named(path, settings)
    require(not settings.variable, "has no named arrays, so `variable` does not apply")
    require(
        not settings.mask_variable,
        f"`mask` {settings.mask}: no such file, and this format has no named arrays",
    )
    if path.is_dir():
        return open_bands(path)
    if npy.is_named(path):
        return _open_npy(path)
    if tiff.is_named(path):
        return open_tiff(path)
    if header := envi.find_header(path):
        require(not header.is_library, "is a spectral library, which holds curves and no cube")
        return open_envi(header, path)
    raise InputError(
        "not a cube: give ENVI with its .hdr, .mat, .h5, .nc, .tif, .npy, .npz or a folder of bands"
    )


def _open_npy(path: Path) -> Contents:
    contents, beside = Contents("NumPy .npy", npy.open_array(path), "hwb"), npy.notes_beside(path)
    if not beside.exists():
        return contents
    with reading(beside.name):
        notes = json.loads(beside.read_bytes())
        bands: dict[str, Any] = {
            key: np.array(notes[key], float) for key in ("wavelengths", "fwhm") if key in notes
        }
        return contents.with_notes(notes)._replace(**bands)


def _check_sizes(contents: Contents) -> None:
    height, width, count = contents.array.shape
    require(
        2 <= count <= MAX_BANDS,
        f"has {count} bands, but a cube has 2 to {MAX_BANDS:,}; check `axes`",
    )
    require(
        height * width <= MAX_CUBE_PIXELS,
        f"has {height} x {width} pixels, and the limit is {MAX_CUBE_PIXELS:,}; crop it",
    )
    for_each_band = {
        "wavelengths": "wavelengths",
        "gains": "scale factors",
        "offsets": "offsets",
        "good_bands": "marks of good bands",
        "fwhm": "widths",
    }
    for field, name in for_each_band.items():
        length = np.size(getattr(contents, field))
        require(
            length in (1, count),
            f"has {count} bands but {length} {name}; check `file_wavelengths` and `axes`",
        )


def _axes(shape: tuple[int, ...], usual: str | None, wavelengths: np.ndarray | None) -> str:
    """Infer the order of the axes.

    The bands' axis is the one as long as the wavelengths. Height comes before width.
    """
    count = min(shape) if wavelengths is None else len(wavelengths)
    fitting = [axes for axes in ("bhw", "hbw", "hwb") if shape[axes.index("b")] == count]
    require(
        fitting,
        f"has shape {shape}, with no axis for its {count} wavelengths; give `file_wavelengths`",
    )
    if usual in fitting:
        return usual
    require(
        fitting == ["hwb"] or (len(fitting) == 1 and wavelengths is not None),
        f"has shape {shape}, and does not say which axis holds the bands; give `axes`, such as "
        "hwb or bhw",
    )
    return fitting[0]
