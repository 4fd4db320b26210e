"""Cubes kept as images: the pages of a TIFF, or a folder with a file for each band."""

import collections
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from jaxspec.errors import require
from jaxspec.io import pictures
from jaxspec.io.cubes.contents import Contents, full_scale
from jaxspec.io.files import reading
from jaxspec.io.limits import check_claim
from jaxspec.io.wavelengths import SHORTEST, to_nm
from jaxspec.spectra import VISIBLE

TIFF_SUFFIXES = (".tif", ".tiff")

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_CAVE = re.compile(r".*_ms_\d\d\.png")


def open_tiff(path: Path) -> Contents:
    with pictures.open_tiff(path) as file:
        array, planes_first = pictures.tiff_array(file)
        # tifffile writes any array as pages, whichever of its axes holds the bands.
        notes = (file.shaped_metadata or [{}])[0]
        any_array = file.series[0].kind == "shaped" and file.series[0].ndim == 3
        labels = (file.imagej_metadata or {}).get("Labels", ())
        labels = labels or re.findall(r'<Channel [^>]*Name="([^"]*)"', file.ome_metadata or "")
        gdal, fill = (file.pages.first.tags.valueof(code) for code in (42112, 42113))

    def gdal_items(name: str) -> list[float]:
        return list(
            map(float, re.findall(f'name="{name}"[^>]*>([^<]*)', gdal or "", re.IGNORECASE))
        )

    axes, quantity = "bhw" if planes_first else "hwb", notes.get("quantity")
    stated = notes.get("wavelengths") or gdal_items("wavelength") or _named_wavelengths(labels)
    return Contents(
        "TIFF",
        array,
        axes=None if any_array and planes_first and "wavelengths" not in notes else axes,
        usual_axes=axes,
        wavelengths=to_nm(np.array(stated, float)) if stated else None,
        scale=1.0 if gdal_items("scale") else full_scale(array),
        gains=np.array(gdal_items("scale") or 1.0),
        offsets=np.array(gdal_items("offset") or 0.0),
        no_data=float(fill) if fill else None,
        quantity=quantity if quantity in ("reflectance", "radiance") else "unknown",
    )


def is_single_image(path: Path) -> bool:
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return path.suffix.lower() in pictures.SUFFIXES
    with reading(path), pictures.open_tiff(path) as file:
        return len(file.pages) == 1 and file.pages.first.samplesperpixel in (1, 3)


def band_files(folder: Path) -> list[list[Path]]:
    """Each series of images whose names differ only in their numbers, in numerical order."""
    series = collections.defaultdict(list)
    for file in sorted(folder.glob("[!.]*")):
        if file.suffix.lower() in pictures.SUFFIXES and not file.name.endswith(".mask.png"):
            series[_NUMBER.sub("#", file.name.lower())].append(file)
    return [
        sorted(files, key=lambda file: list(map(float, _NUMBER.findall(file.stem))))
        for files in series.values()
        if len(files) > 1 and is_single_image(files[0])
    ]


def holds_bands(folder: Path) -> bool:
    """As opposed to photos, which are in colour, or nothing."""
    series = band_files(folder)
    if not series:
        return False
    with reading(series[0][0]):
        colours = pictures.decode(series[0][0].read_bytes()).values[..., :3]
    return colours.shape[2] < 3 or bool(np.all(colours == colours[..., :1]))


def open_bands(folder: Path) -> Contents:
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
    cave = all(_CAVE.fullmatch(file.name) for file in files) and len(files) == len(VISIBLE)

    first = _read_band(files[0])
    check_claim((len(files), *first.shape), itemsize=0, held=0)  # Only the limit on size applies.
    array = np.empty((len(files), *first.shape), first.dtype)
    for plane, file in zip(array, files, strict=True):
        band = _read_band(file)
        require(
            (band.shape, band.dtype) == (first.shape, first.dtype),
            f"{file.name} differs from {files[0].name} in size or bit depth",
        )
        plane[:] = band
    return Contents(
        "CAVE band images" if cave else "band images",
        array,
        "bhw",
        wavelengths=np.array(VISIBLE if cave else wavelengths) if cave or wavelengths else None,
        scale=float(np.iinfo(array.dtype).max) if cave else full_scale(array),
        quantity="reflectance" if cave else "unknown",
    )


def _read_band(file: Path) -> np.ndarray:
    with reading(file.name):
        return grey(pictures.decode(file.read_bytes()))


def _checked_wavelengths(files: list[Path]) -> list[float]:
    """Those that the files' names give, if any. A band that is missing or misnamed is refused."""
    labels = [file.stem for file in files]
    wavelengths = _named_wavelengths(labels)
    if not wavelengths:
        steps = np.diff([number for number, _ in _varying(labels)])
        require(steps.size, "its images' names differ in more than one number; renumber them")
        before = files[int(steps.argmax())]
        require(not np.ptp(steps), f"the band after {before.name} is missing; restore it")
        return []
    for other in set(files[0].parent.glob("[!.]*")) - set(files):
        numbers = set(map(float, _NUMBER.findall(other.stem))) - set(wavelengths)
        lost = any(min(wavelengths) <= number <= max(wavelengths) for number in numbers)
        require(
            not (lost and other.suffix.lower() in pictures.SUFFIXES),
            f"{other.name} seems to be a band, but is not named as {files[0].name} is; rename it",
        )
    return wavelengths


def grey(picture: pictures.Picture) -> np.ndarray:
    """A grey image's one channel, even if it was saved in colour."""
    values = picture.values[..., :-1] if picture.alpha else picture.values
    require(np.all(values[..., 1:] == values[..., :1]), "is in colour, but a band must be grey")
    return values[..., 0]


def _varying(labels: Iterable[str]) -> list[tuple[float, str]]:
    """The one number that differs between the labels, with each label from there on."""
    matches = [list(_NUMBER.finditer(label)) for label in labels]
    columns = [each for each in zip(*matches, strict=False) if len({m[0] for m in each}) > 1]
    if len(columns) > 1:  # As in b1_400, where the other counts the bands.
        columns = [each for each in columns if min(float(m[0]) for m in each) >= SHORTEST]
    return [(float(m[0]), m.string[m.start() :]) for m in columns[0]] if len(columns) == 1 else []


def _named_wavelengths(labels: Iterable[str]) -> list[float]:
    """Without a unit, numbers in steps of one or with a leading zero are a counter: IMG_0402."""
    found = _varying(labels)
    numbers = np.array([number for number, _ in found])
    with_unit = all(re.match(r"[\d.]+[ _]?[nu\u00b5\u03bc]m", text, re.I) for _, text in found)
    padded = any(text.startswith("0") for _, text in found) and numbers.max() < 1000
    likely = (
        np.all((numbers >= 200) & (numbers <= 3000)) and 1 not in np.diff(numbers) and not padded
    )
    in_nm = to_nm(numbers) if found and (with_unit or likely) else None
    return [] if in_nm is None else in_nm.tolist()
