"""A cube as a folder with an image for each band."""

import collections
import itertools
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from jaxspec.errors import require
from jaxspec.io import gdal, ondisk, pictures, tiff
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.files import reading
from jaxspec.io.wavelengths import NUMBER, named_wavelengths, varying_numbers
from jaxspec.spectra import VISIBLE

CAVE_BAND = re.compile(r"([^.].*)_ms_(\d\d)\.png")
"""A scene's name, and a band's number from 1."""

_DECODERS = 4  # Threads, each of which holds one band.


def is_single_image(path: Path) -> bool:
    """Check whether an image's file holds one grey or colour image, and not a stack."""
    if not tiff.is_named(path):
        return True
    with reading(path), tiff.open_tiff(path) as file:
        return len(file.pages) == 1 and file.pages.first.samplesperpixel in (1, 3)


def holds_bands(folder: Path) -> bool:
    """Check that a folder's numbered images are grey, as bands are and photos are not."""
    for first, *_ in _series(folder):
        with reading(first):
            return pictures.read_picture(first).is_grey
    return False


def open_bands(folder: Path) -> Contents:
    """Open a folder of band images as a cube."""
    series = _series(folder) or _series(folder / folder.name)  # As CAVE's archive has it.
    require(series, "holds no numbered band images; name a cube's file, or the folder of its bands")
    require(
        len(series) == 1,
        f"holds several series, as {' and '.join(files[0].name for files in series[:2])}; give "
        "each its own folder",
    )
    [files] = series
    wavelengths = _checked_wavelengths(files)
    array, bands = stack_images(files)
    first = bands[0]

    def stated(field: str) -> np.ndarray | None:
        values = [getattr(band, field) for band in bands]
        return None if None in values else np.array(values)

    contents = Contents(
        "band images",
        array,
        "bhw",
        wavelengths=stated("wavelength") if wavelengths is None else wavelengths,
        exposure=stated("exposure"),
        black=stated("black_level"),
        scale=first.largest_code,
        is_image=True,
        no_data=first.no_data,
        georeference=gdal.tiff_georeference(files[0]),
    )
    if len(files) != len(VISIBLE) or not all(CAVE_BAND.fullmatch(file.name) for file in files):
        return contents
    return contents._replace(
        format="CAVE band images",
        wavelengths=np.array(VISIBLE),
        scale=float(np.iinfo(array.dtype).max),
        quantity="reflectance",
    )


def stack_images(
    files: Sequence[pictures.File],
) -> tuple[ondisk.Sliceable, list[pictures.Picture]]:
    """Decode one grey image for each band, into (bands, height, width).

    Also give what each file says, without its values.
    """
    first = _read_band(files[0]).values[..., 0]
    array = ondisk.scratch_array((len(files), *first.shape), first.dtype)

    def store(number: int, file: pictures.File) -> pictures.Picture:
        picture = _read_band(file)
        band = picture.values[..., 0]
        require(
            (band.shape, band.dtype) == (first.shape, first.dtype),
            f"{file.name} differs from {files[0].name} in size or bit depth",
        )
        array[np.s_[number : number + 1,]] = band[None]
        return picture._replace(values=np.zeros(0))

    with ThreadPoolExecutor(_DECODERS) as threads:
        return array, list(threads.map(store, itertools.count(), files))


def _read_band(file: pictures.File) -> pictures.Picture:
    """Read a grey image, even if it was saved in colour."""
    with reading(file.name):
        picture = pictures.read_picture(file)
        require(picture.is_grey, "a band must be grey")
    return picture


def _numbers(file: Path) -> list[float]:
    return list(map(float, NUMBER.findall(file.stem)))


def _series(folder: Path) -> list[list[Path]]:
    """List each series of images whose names differ only in their numbers, in numerical order."""
    series = collections.defaultdict(list)
    for file in pictures.files_in(folder, pictures.SUFFIXES):
        series[NUMBER.sub("#", file.name.lower())].append(file)
    ordered = (sorted(files, key=_numbers) for files in series.values())
    return [files for files in ordered if len(files) > 1 and is_single_image(files[0])]


def _checked_wavelengths(files: list[Path]) -> np.ndarray | None:
    """Read wavelengths from the files' names, if any. A missing or misnamed band is refused."""
    labels = [file.stem for file in files]
    wavelengths = named_wavelengths(labels)
    if wavelengths is None:
        steps = np.diff([float(match[0]) for match in varying_numbers(labels)])
        require(steps.size, "its images' names differ in more than one number; renumber them")
        before = files[int(steps.argmax())]
        require(not np.ptp(steps), f"the band after {before.name} is missing; restore it")
        return None
    for other in pictures.files_in(files[0].parent, pictures.SUFFIXES):
        numbers = set(_numbers(other)) - set(wavelengths)
        lost = any(min(wavelengths) <= number <= max(wavelengths) for number in numbers)
        require(
            other in files or not lost,
            f"{other.name} seems to be a band, but is not named as {files[0].name} is; rename it",
        )
    return wavelengths
