"""Published libraries of measured reflectances, which give the packaged models their colours."""

import csv
import dataclasses
import functools
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from jaxspec.datasets import standards
from jaxspec.datasets.download import GITHUB, Source, fetch, pinned
from jaxspec.errors import require
from jaxspec.library import Library
from jaxspec.spectra import VISIBLE, Curves, Grid, as_grid, describe, resampling_matrix

_INSTEAD = "use the packaged models as they are"
_USGS = (
    f"{GITHUB}/Skylar-TyZhang/EX-spec/06598564cd6cb19cfd3663cb732f759c821bd83c"
    "/ASCIIdata/ASCIIdata_splib07a"
)
_ANGERS = f"{GITHUB}/ashiklom/spectra_db/79f8c0213702a79790208829043a49eefe807356/angers"
_CHAPTERS = {"A": "artificial", "S": "soil", "V": "vegetation"}
_TRAITS = {
    "species": "scientific_name",
    "chlorophyll": "leaf_chltot_per_area",
    "carotenoids": "leaf_cartot_per_area",
    "water": "leaf_water_thickness",
    "dry_mass": "leaf_mass_per_area",
}
_MOST_MISSING = 0.2
_USGS_SAMPLES = np.arange(350.0, 2501.0)  # Of its ASD spectrometers, in nm.

SIMON_FRASER = Source(
    "libraries/Surface_Reflectances_SimonFraser.mat",
    f"{GITHUB}/ISET/isetmultispectral/5f811f3a8eec494436b248353ba482e1f3d77db8"
    "/data/surfaces/Surface_Reflectances_SimonFraser.mat",
    "5cdf26aba63543f7b033053772be4694203312eef68fd05cbcf02b3277dd33d3",
)
ANGERS_TRAITS = Source(
    "libraries/angers/metadata.csvy",
    f"{_ANGERS}/metadata.csvy",
    "e43fc17074957a2de97750cf0c4d350677aa2cb221087e7ac149135748691301",
)
NIST_SKIN = Source(
    "libraries/NIST_Spectral_Skin_Reflectivity_raw.txt",
    f"{GITHUB}/JuliusMuschaweck/JMO_Spectrum/5ac0a9d06ae024db0c2d6503e563307977150a0c"
    "/underConstruction/NIST_Spectral_Skin_Reflectivity_raw.txt",
    "404bbab3d824bce684e86a1a39ca956e712c02defbfdb005fff0a57cbab694b7",
)


def simon_fraser(grid: Grid) -> np.ndarray:
    """Read Barnard et al.'s (2002) surfaces, Munsell's chips among them: (spectra, bands)."""
    import scipy.io  # It is slow to import.

    [path] = fetch("the Simon Fraser reflectances", [SIMON_FRASER], _INSTEAD)
    spectra = scipy.io.loadmat(path)["data"].T
    return _resampled(spectra[spectra[:, -1] > 0], VISIBLE, grid)  # Some stop short of 700 nm.


def nist_skin(grid: Grid) -> np.ndarray:
    """Read the mean of each of 100 people's three measurements (Cooksey et al., 2017)."""
    [path] = fetch("NIST's skin reflectances", [NIST_SKIN], _INSTEAD)
    table = np.loadtxt(path, delimiter=",", skiprows=8, usecols=range(0, 401, 4), encoding="utf-8")
    return _resampled(table[:, 1:].T, as_grid(table[:, 0]), grid)


def usgs(grid: Grid, chapters: str = "AV", most_missing: float = 0.0) -> np.ndarray:
    """Read chapters of splib07a (Kokaly et al., 2017).

    Args:
        grid: Band centres in nm.
        chapters: Their initials: Artificial materials, Soils or Vegetation.
        most_missing: The share of a spectrum that may be interpolated. Field spectra lack the
            wavelengths that the air absorbs.
    """
    return _resampled(_usgs(grid, chapters, most_missing)[0], as_grid(_USGS_SAMPLES), grid)


def usgs_library(grid: Grid) -> Library:
    """Read USGS's measured spectra with their `chapter`. Those of one specimen are one sample."""
    spectra, paths = _usgs(grid, "".join(_CHAPTERS), _MOST_MISSING)
    files = [
        re.findall(r"Chapter(.).*/splib07a_(([^_]*(?:_[^_]*)?).*)_ASD", path)[0] for path in paths
    ]
    initials, names, specimens = zip(*files, strict=True)
    columns = {"chapter": np.array([_CHAPTERS[initial] for initial in initials])}
    return _library("usgs", spectra, names, np.char.lower(specimens), columns, grid)


def _usgs(grid: Grid, chapters: str, most_missing: float) -> tuple[np.ndarray, list[str]]:
    sources = [
        Source(f"libraries/usgs/{name}", f"{_USGS}/{quote(name)}", pin)
        for name, pin in pinned("usgs.sha256")
        if name.removeprefix("Chapter")[0] in chapters
    ]
    spectra = np.array([np.loadtxt(p, skiprows=1) for p in fetch("USGS", sources, _INSTEAD)])
    spectra[spectra < -1] = np.nan
    inside = (grid[0] <= _USGS_SAMPLES) & (grid[-1] >= _USGS_SAMPLES)
    for row, known in zip(spectra, np.isfinite(spectra), strict=True):
        if 0 < np.mean(~known[inside]) <= most_missing:
            row[:] = np.interp(_USGS_SAMPLES, _USGS_SAMPLES[known], row[known])
    return spectra, [source.path for source in sources]


def angers(grid: Grid) -> Library:
    """Read INRA's ANGERS leaves, with each species as one sample. Below 400 nm they are level.

    Pigments are in micrograms, and water and dry mass in grams, for a square centimetre.
    """
    sources = [
        Source(f"libraries/angers/spectra/{name}", f"{_ANGERS}/spectra/{name}", pin)
        for name, pin in pinned("angers.sha256")
    ]
    traits, *paths = fetch("the ANGERS leaves", [ANGERS_TRAITS, *sources], _INSTEAD)
    blank = {1: lambda cell: float(cell or "nan")}
    tables = (
        np.loadtxt(_uncommented(path)[1:], delimiter=",", usecols=(0, 1), converters=blank)
        for path in paths
    )
    spectra = np.array([np.interp(_USGS_SAMPLES, *table.T) for table in tables])
    rows = csv.DictReader(_uncommented(traits))
    leaves, names = {row["observation_id"]: row for row in rows}, [path.stem for path in paths]
    columns = {key: np.array([leaves[n][own] for n in names]) for key, own in _TRAITS.items()}
    spectra[spectra < -1] = np.nan
    return _library("angers", spectra, names, columns["species"], columns, grid)


NAMED = {"angers": angers, "usgs": usgs_library}
"""The libraries that `library` takes by name."""


def near_infrared(grid: Grid) -> dict[str, np.ndarray]:
    """Read, by name, each library that reaches 1100 nm."""
    return {
        "USGS artificial materials": usgs(grid, "A", _MOST_MISSING),
        "USGS soils": usgs(grid, "S", _MOST_MISSING),
        "USGS vegetation": usgs(grid, "V", _MOST_MISSING),
        "ANGERS leaves": np.asarray(angers(grid).spectra.values),
        "NIST skin": nist_skin(grid),
    }


@functools.cache
def palette(grid: Grid) -> np.ndarray:
    """Join the libraries and the built-in reflectances: (spectra, bands)."""
    # Munsell's chips would otherwise outnumber all the rest.
    parts = standards.reflectances(grid), simon_fraser(grid)[::2], nist_skin(grid)[::2], usgs(grid)
    return np.concatenate(parts).clip(0, 1).astype(np.float32)


def _uncommented(path: Path) -> list[str]:
    return [line for line in path.read_text("utf-8").splitlines() if not line.startswith("#")]


def _library(
    source: str, spectra: np.ndarray, names: Any, samples: Any, columns: dict, grid: Grid
) -> Library:
    measured = Curves(spectra, as_grid(_USGS_SAMPLES), tuple(names))
    whole = Library(measured, np.unique(samples, return_inverse=True)[1], source, columns)
    kept = whole.take(np.flatnonzero(_complete(spectra, measured.wavelengths, grid)))
    require(len(kept.samples), f"`library` {source}: no spectrum covers {describe(grid)}")
    values = _resampled(spectra, measured.wavelengths, grid).clip(0, 1)
    return dataclasses.replace(kept, spectra=Curves(values, grid, kept.spectra.names))


def _complete(spectra: np.ndarray, samples: Grid, grid: Grid) -> np.ndarray:
    return np.isfinite(spectra[:, resampling_matrix(samples, grid).any(axis=0)]).all(axis=1)


def _resampled(spectra: np.ndarray, samples: Grid, grid: Grid) -> np.ndarray:
    """Resample spectra, less those that miss a sample within the grid."""
    kept = np.nan_to_num(spectra[_complete(spectra, samples, grid)])
    return kept @ resampling_matrix(samples, grid).T
