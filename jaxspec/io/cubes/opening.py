"""Opening a cube's file: find its format, and settle its axes and wavelengths."""

import dataclasses
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io import npy, pictures
from jaxspec.io.cubes import envi, named, stacks
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.files import file_digest, fingerprint, reading
from jaxspec.io.limits import MAX_BANDS
from jaxspec.io.wavelengths import parse_list
from jaxspec.settings import CubeSettings
from jaxspec.spectra import Grid

NPY = "NumPy .npy"
_SELF_CONTAINED = (".npy", *named.SUFFIXES, *stacks.TIFF_SUFFIXES)


def is_cube(path: Path) -> bool:
    """Whether it is named as a cube would be. An image's TIFF is not."""
    suffix = path.suffix.lower()
    if suffix in stacks.TIFF_SUFFIXES:
        return not stacks.is_single_image(path)
    paired = suffix in envi.DATA_SUFFIXES and envi.header_of(path)
    return bool(path.is_dir() or suffix in (*_SELF_CONTAINED, ".hdr") or paired)


def mask_beside(path: Path) -> Path:
    """Where a format with no room for a mask keeps it."""
    return path.with_name(f"{path.name}.mask.png")


def source_files(path: Path) -> list[Path]:
    """The files that a cube's values are in, and then those that describe them."""
    if path.is_dir():
        return sorted(file for file in path.rglob("[!.]*") if file.is_file())
    header = None if path.suffix.lower() in _SELF_CONTAINED else envi.header_of(path)
    with reading(path):
        files = [envi.data_of(path), header] if header else [path]
    extras = mask_beside(files[-1]), *[path.with_name("calib.txt")] * (path.suffix == ".mat")
    return files + [file for file in extras if file.exists()]


def digests_of(path: Path) -> list[str]:
    """A hash of the values, and then one of each file that describes them."""
    found = list(map(file_digest, source_files(path)))
    return [fingerprint(found)] if path.is_dir() else found


def open_cube(path: Path, settings: CubeSettings, grid: Grid | None = None) -> Contents:
    """The contents as (height, width, bands), with wavelengths ascending if they are known.

    A file with no wavelengths is taken to be on `grid`, if it has that many bands.
    """
    with reading(path):
        contents = _open(path, settings)
        shape = contents.array.shape
        require(len(shape) == 3, f"has shape {shape}, but a cube has height, width and bands")
        wavelengths = contents.wavelengths
        if settings.file_wavelengths:
            wavelengths = parse_list(settings.file_wavelengths)
        elif wavelengths is None and grid and len(grid) in _band_counts(contents, settings):
            wavelengths = np.array(grid)
        axes = settings.axes or contents.axes or _axes(contents, wavelengths)
        order = [axes.index(axis) for axis in "hwb"]
        array = contents.array.transpose(order)
        require(
            2 <= array.shape[2] <= MAX_BANDS,
            f"has {array.shape[2]} bands, but a cube has 2 to {MAX_BANDS:,}; check --axes",
        )
        require(
            wavelengths is None or len(wavelengths) == array.shape[2],
            f"has {array.shape[2]} bands but {np.asarray(wavelengths).size} wavelengths; check "
            "--file-wavelengths and --axes",
        )
        return dataclasses.replace(
            contents,
            array=array,
            axes=axes,
            wavelengths=wavelengths,
            mask=_mask(contents.mask, shape, order),
            quantity=settings.quantity or ("reflectance" if settings.white else contents.quantity),
            no_data=contents.no_data if settings.no_data is None else float(settings.no_data),
        )


def _open(path: Path, settings: CubeSettings) -> Contents:
    require(path.exists(), "no such file")
    suffix, header = path.suffix.lower(), envi.header_of(path) if path.is_file() else None
    if path.is_dir():
        return stacks.open_bands(path)
    if suffix in named.SUFFIXES:
        return named.open_named(path, settings)
    if suffix == ".npy":
        contents = Contents(NPY, npy.map_array(path), "hwb")
    elif suffix in stacks.TIFF_SUFFIXES:
        contents = stacks.open_tiff(path)
    elif header:
        contents, path = envi.open_envi(header, envi.data_of(path)), header
    else:
        raise InputError(
            "not a cube: give ENVI with its .hdr, .mat, .h5, .tif, .npy, .npz or a folder of bands"
        )
    if (beside := mask_beside(path)).exists() and (settings.mask or "").lower() != "none":
        mask = stacks.grey(pictures.decode(beside.read_bytes()))
        return dataclasses.replace(contents, mask=mask)
    return contents


def _band_counts(contents: Contents, settings: CubeSettings) -> tuple[int, ...]:
    axes = settings.axes or contents.axes
    return (contents.array.shape[axes.index("b")],) if axes else contents.array.shape


def _axes(contents: Contents, wavelengths: np.ndarray | None) -> str:
    """The bands' axis is the one as long as the wavelengths. Height comes before width."""
    shape, usual = contents.array.shape, contents.usual_axes
    count = min(shape) if wavelengths is None else len(wavelengths)
    fitting = [axes for axes in ("bhw", "hbw", "hwb") if shape[axes.index("b")] == count]
    require(
        fitting,
        f"has shape {shape}, with no axis for its {count} wavelengths; give --file-wavelengths",
    )
    if usual and usual in fitting:
        return usual
    require(
        fitting == ["hwb"] or (len(fitting) == 1 and wavelengths is not None),
        f"has shape {shape}, and does not say which axis holds the bands; give --axes, such as "
        "hwb or bhw",
    )
    return fitting[0]


def _mask(mask: np.ndarray | None, shape: tuple[int, ...], order: list[int]) -> np.ndarray | None:
    if mask is None:
        return None
    if mask.shape == shape:
        return mask.transpose(order).all(axis=2)
    height, width = shape[order[0]], shape[order[1]]
    mask = mask.squeeze() if mask.ndim > 2 else mask
    mask = mask.T if order[0] > order[1] else mask
    require(
        mask.shape == (height, width),
        f"its mask has shape {mask.shape}, not {(height, width)}; give --mask none to ignore it",
    )
    return mask != 0
