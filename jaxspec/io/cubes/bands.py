"""A cube as a folder with an image for each band."""

import collections
import itertools
import re
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from jaxspec.errors import require
from jaxspec.io import gdal, ondisk, pictures, tiff
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.cubes.masks import MASK_SUFFIX
from jaxspec.io.files import reading
from jaxspec.io.wavelengths import NUMBER, named_wavelengths, varying_numbers
from jaxspec.spectra import VISIBLE

type File = Path | zipfile.Path

CAVE_BAND = re.compile(r"([^.].*)_ms_(\d\d)\.png")
"""A scene's name, and a band's number from 1."""

_DECODERS = 4  # Threads, each of which holds one band.


def is_single_image(path: Path) -> bool:
    """Check whether a file is one grey or colour image, and not a stack."""
    if path.suffix.lower() not in tiff.SUFFIXES:
        return path.suffix.lower() in pictures.SUFFIXES
    with reading(path), tiff.open_tiff(path) as file:
        return len(file.pages) == 1 and file.pages.first.samplesperpixel in (1, 3)


def band_files(folder: Path) -> list[list[Path]]:
    """List each series of images whose names differ only in their numbers, in numerical order."""
    series = collections.defaultdict(list)
    for file in sorted(folder.glob("[!.]*")):
        if file.suffix.lower() in pictures.SUFFIXES and not file.name.endswith(MASK_SUFFIX):
            series[NUMBER.sub("#", file.name.lower())].append(file)
    return [
        sorted(files, key=lambda file: list(map(float, NUMBER.findall(file.stem))))
        for files in series.values()
        if len(files) > 1 and is_single_image(files[0])
    ]


def holds_bands(folder: Path) -> bool:
    """Check that a folder's numbered images are grey, as bands are and photos are not."""
    series = band_files(folder)
    if not series:
        return False
    with reading(series[0][0]):
        colours = pictures.decode(series[0][0].read_bytes()).values[..., :3]
    return colours.shape[2] < 3 or bool(np.all(colours == colours[..., :1]))


def open_bands(folder: Path) -> Contents:
    """Open a folder of band images as a cube."""
    nested = folder / folder.name  # As CAVE's archive has it.
    series = band_files(folder) or (band_files(nested) if nested.is_dir() else [])
    require(series, "holds no numbered band images; name a cube's file, or the folder of its bands")
    require(
        len(series) == 1,
        f"holds several series, as {' and '.join(files[0].name for files in series[:2])}; give "
        "each its own folder",
    )
    [files] = series
    wavelengths = _checked_wavelengths(files)
    cave = all(CAVE_BAND.fullmatch(file.name) for file in files) and len(files) == len(VISIBLE)

    first, array = _read_picture(files[0]), stack_images(files)
    return Contents(
        "CAVE band images" if cave else "band images",
        array,
        "bhw",
        wavelengths=np.array(VISIBLE) if cave else wavelengths,
        scale=float(np.iinfo(array.dtype).max) if cave else first.largest_code,
        is_image=True,
        no_data=() if first.no_data is None else (first.no_data,),
        quantity="reflectance" if cave else "unknown",
        georeference=gdal.tiff_georeference(files[0]),
    )


def stack_images(files: Sequence[File]) -> ondisk.DiskArray:
    """Decode one grey image for each band, into (bands, height, width)."""
    first = _read_band(files[0])
    array = ondisk.scratch_array((len(files), *first.shape), first.dtype)
    with ThreadPoolExecutor(_DECODERS) as threads:
        groups = (threads.map(_read_band, each) for each in itertools.batched(files, _DECODERS))
        for n, band in enumerate(itertools.chain.from_iterable(groups)):
            require(
                (band.shape, band.dtype) == (first.shape, first.dtype),
                f"{files[n].name} differs from {files[0].name} in size or bit depth",
            )
            array[n : n + 1, :, :] = band[None]
    return array


def _read_picture(file: File) -> pictures.Picture:
    with reading(file.name):
        return pictures.decode(file.read_bytes())


def _read_band(file: File) -> np.ndarray:
    """Read a grey image's one channel, even if it was saved in colour."""
    picture = _read_picture(file)
    values = picture.values[..., :-1] if picture.alpha else picture.values
    require(np.all(values[..., 1:] == values[..., :1]), f"{file.name}: a band must be grey")
    return values[..., 0]


def _checked_wavelengths(files: list[Path]) -> np.ndarray | None:
    """Read wavelengths from the files' names, if any. A missing or misnamed band is refused."""
    labels = [file.stem for file in files]
    wavelengths = named_wavelengths(labels)
    if wavelengths is None:
        steps = np.diff([number for number, _ in varying_numbers(labels)])
        require(steps.size, "its images' names differ in more than one number; renumber them")
        before = files[int(steps.argmax())]
        require(not np.ptp(steps), f"the band after {before.name} is missing; restore it")
        return None
    for other in set(files[0].parent.glob("[!.]*")) - set(files):
        numbers = set(map(float, NUMBER.findall(other.stem))) - set(wavelengths)
        lost = any(min(wavelengths) <= number <= max(wavelengths) for number in numbers)
        require(
            not (lost and other.suffix.lower() in pictures.SUFFIXES),
            f"{other.name} seems to be a band, but is not named as {files[0].name} is; rename it",
        )
    return wavelengths
