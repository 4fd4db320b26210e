"""Opening a cube's file: find its format, and settle its axes, wavelengths and mask."""

import dataclasses
import json
from pathlib import Path

import numpy as np

from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, require
from jaxspec.io import envi, npy, ondisk, tiff
from jaxspec.io.cubes import bands, masks, variables
from jaxspec.io.cubes.contents import Contents, stated_place, stated_quantity
from jaxspec.io.cubes.envi import describes_cube, open_envi
from jaxspec.io.cubes.named import open_named
from jaxspec.io.cubes.published import HARVARD_CALIBRATION
from jaxspec.io.cubes.tiff import open_tiff
from jaxspec.io.digests import file_digest
from jaxspec.io.files import reading
from jaxspec.io.limits import MAX_BANDS, MAX_CUBE_PIXELS
from jaxspec.io.options import CubeSettings
from jaxspec.io.wavelengths import parse_list
from jaxspec.spectra import Grid

NPY = "NumPy .npy"


def is_cube(path: Path) -> bool:
    """Check whether it is named as a cube would be. An image's TIFF or an ENVI library is not."""
    if path.suffix.lower() in tiff.SUFFIXES:
        return not bands.is_single_image(path)
    if header := envi.header_of(path):
        with reading(header):
            return describes_cube(envi.read_header(header))
    return path.is_dir() or path.suffix.lower() == ".npy" or has_variables(path)


def has_variables(path: Path) -> bool:
    """Check whether a file is of a format with named arrays."""
    return path.suffix.lower() in variables.SUFFIXES


def wavelengths_beside(path: Path) -> Path:
    """Name the file in which a .npy cube keeps its wavelengths and its quantity."""
    return path.with_name(f"{path.name}.json")


def source_files(path: Path) -> list[Path]:
    """List the files that a cube's values are in, and then those that describe them."""
    if path.is_dir():
        return sorted(file for file in path.rglob("[!.]*") if file.is_file())
    header = envi.header_of(path)
    with reading(path):
        files = [envi.data_of(path), header] if header else [path]
    extras = [masks.mask_beside(files[-1]), wavelengths_beside(path)]
    extras += [Path(f"{path}.msk")]
    if path.suffix.lower() == ".mat":
        extras.append(path.with_name(HARVARD_CALIBRATION))
    return files + [file for file in extras if file.exists()]


def flag_files(settings: CubeSettings) -> list[Path]:
    """List the files that the flags name, on which a cube's values depend as well."""
    references = [Path(name) for name in (settings.white, settings.dark) if name]
    for reference in references:
        require(reference.exists(), f"{reference}: no such file, for `white` or `dark`")
    named = [settings.mask_file, settings.wavelengths_file]
    return [*(file for path in references for file in source_files(path)), *filter(None, named)]


def digests_of(path: Path) -> list[str]:
    """Hash the file of values, and then each file that describes them."""
    files = source_files(path)
    found = list(map(file_digest, files))
    if not path.is_dir():
        return found
    # The names of a folder's images are its wavelengths.
    beside = [file_digest(mask) for mask in [masks.mask_beside(path.resolve())] if mask.exists()]
    return [fingerprint(found), fingerprint([file.name for file in files]), *beside]


def open_cube(path: Path, settings: CubeSettings, grid: Grid | None = None) -> Contents:
    """Open a file as (height, width, bands), without reading its values.

    A file with no wavelengths is taken to be on `grid`, if it has that many bands.
    """
    with reading(path):
        contents = _open(path, settings)
        shape = contents.array.shape
        require(len(shape) == 3, f"has shape {shape}, but a cube has height, width and bands")
        wavelengths = contents.wavelengths
        if settings.file_wavelengths:
            wavelengths = parse_list(settings.wavelengths_file or settings.file_wavelengths)
        elif wavelengths is None and grid and len(grid) in _band_counts(contents, settings):
            wavelengths = np.array(grid)
        axes = settings.axes or contents.axes or _axes(contents, wavelengths)
        order = [axes.index(axis) for axis in "hwb"]
        array = ondisk.Transposed(contents.array, order)
        _check_sizes(contents, array.shape, wavelengths)
        own = masks.in_cube_order(contents.mask, shape, order)
        described = path.resolve() if path.is_dir() else envi.header_of(path) or path
        return dataclasses.replace(
            contents,
            array=array,
            axes=axes,
            wavelengths=wavelengths,
            mask=masks.combine_masks(own, described, array.shape[:2], settings),
            quantity=settings.quantity or ("reflectance" if settings.white else contents.quantity),
            no_data=(*contents.no_data, *map(float, filter(None, [settings.no_data]))),
        )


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
        return bands.open_bands(path)
    if path.suffix.lower() == ".npy":
        return _open_npy(path)
    if path.suffix.lower() in tiff.SUFFIXES:
        return open_tiff(path)
    if found := envi.header_of(path):
        header = envi.read_header(found)
        require(not header.is_library, "is a spectral library, which holds curves and no cube")
        return open_envi(header, envi.data_of(path))
    raise InputError(
        "not a cube: give ENVI with its .hdr, .mat, .h5, .nc, .tif, .npy, .npz or a folder of bands"
    )


def _open_npy(path: Path) -> Contents:
    contents, beside = Contents(NPY, npy.open_array(path), "hwb"), wavelengths_beside(path)
    if not beside.exists():
        return contents
    with reading(beside.name):
        stated = json.loads(beside.read_bytes())
        return dataclasses.replace(
            contents,
            wavelengths=np.array(stated["wavelengths"], float),
            quantity=stated_quantity(stated.get("quantity")),
            fwhm=np.array(stated["fwhm"], float) if "fwhm" in stated else None,
            georeference=stated_place(stated.get("crs"), stated.get("affine_transform")),
            in_sequence="sequence" in stated,
        )


def _check_sizes(
    contents: Contents, shape: tuple[int, ...], wavelengths: np.ndarray | None
) -> None:
    height, width, count = shape
    require(
        2 <= count <= MAX_BANDS,
        f"has {count} bands, but a cube has 2 to {MAX_BANDS:,}; check `axes`",
    )
    require(
        height * width <= MAX_CUBE_PIXELS,
        f"has {height} x {width} pixels, and the limit is {MAX_CUBE_PIXELS:,}; crop it",
    )
    for_each_band = {
        "wavelengths": wavelengths,
        "scale factors": contents.gains,
        "offsets": contents.offsets,
        "marks of good bands": contents.good_bands,
        "widths": contents.fwhm,
    }
    for name, values in for_each_band.items():
        require(
            np.size(values) in (1, count),  # type: ignore[arg-type]
            f"has {count} bands but {np.size(values)} {name}; check `file_wavelengths` and `axes`",  # type: ignore[arg-type]
        )


def _band_counts(contents: Contents, settings: CubeSettings) -> tuple[int, ...]:
    axes = settings.axes or contents.axes
    return (contents.array.shape[axes.index("b")],) if axes else contents.array.shape


def _axes(contents: Contents, wavelengths: np.ndarray | None) -> str:
    """Infer the order of the axes.

    The bands' axis is the one as long as the wavelengths. Height comes before width.
    """
    shape, usual = contents.array.shape, contents.usual_axes
    count = min(shape) if wavelengths is None else len(wavelengths)
    fitting = [axes for axes in ("bhw", "hbw", "hwb") if shape[axes.index("b")] == count]
    require(
        fitting,
        f"has shape {shape}, with no axis for its {count} wavelengths; give `file_wavelengths`",
    )
    if usual and usual in fitting:
        return usual
    require(
        fitting == ["hwb"] or (len(fitting) == 1 and wavelengths is not None),
        f"has shape {shape}, and does not say which axis holds the bands; give `axes`, such as "
        "hwb or bhw",
    )
    return fitting[0]
