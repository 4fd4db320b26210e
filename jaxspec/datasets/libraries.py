"""Published libraries of measured reflectances, which give the packaged models their colours."""

import csv
import functools
import re
from pathlib import Path
from typing import Any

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
_ASD_SAMPLES = np.arange(350.0, 2501.0)  # Of the spectrometers, in nm.
_SPECIMEN = re.compile(r"Chapter(.).*/splib07a_(([^_]*(?:_[^_]*)?).*)_ASD")
"""Finds in a USGS file's path its chapter's initial, its name and its specimen."""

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
    whole = spectra[spectra[:, -1] > 0]  # Some stop short of 700 nm.
    return whole @ resampling_matrix(VISIBLE, grid).T


def nist_skin(grid: Grid) -> np.ndarray:
    """Read the mean of each of 100 people's three measurements (Cooksey et al., 2017)."""
    [path] = fetch("NIST's skin reflectances", [NIST_SKIN], _INSTEAD)
    table = np.loadtxt(path, delimiter=",", skiprows=8, usecols=range(0, 401, 4), encoding="utf-8")
    return table[:, 1:].T @ resampling_matrix(as_grid(table[:, 0]), grid).T


def usgs(grid: Grid, chapters: str = "AV", most_missing: float = 0.0) -> np.ndarray:
    """Read chapters of splib07a (Kokaly et al., 2017).

    Args:
        grid: Band centres in nm.
        chapters: Their initials: Artificial materials, Soils or Vegetation.
        most_missing: The share of a spectrum that may be interpolated. Field spectra lack the
            wavelengths that the air absorbs.
    """
    return np.asarray(_usgs(grid, chapters, most_missing).spectra.values)


def _usgs(grid: Grid, chapters: str = "ASV", most_missing: float = _MOST_MISSING) -> Library:
    """Read USGS's measured spectra with their `chapter`. Those of one specimen are one sample."""
    folders = tuple(f"Chapter{initial}" for initial in chapters)
    sources = pinned("usgs", "libraries/usgs", _USGS, folders)
    spectra = np.array([np.loadtxt(path, skiprows=1) for path in fetch("USGS", sources, _INSTEAD)])
    spectra[spectra < -1] = np.nan
    inside = (grid[0] <= _ASD_SAMPLES) & (grid[-1] >= _ASD_SAMPLES)
    for row, known in zip(spectra, np.isfinite(spectra), strict=True):
        if 0 < np.mean(~known[inside]) <= most_missing:
            row[:] = np.interp(_ASD_SAMPLES, _ASD_SAMPLES[known], row[known])
    initials, names, specimens = np.transpose([_SPECIMEN.findall(s.path)[0] for s in sources])
    columns = {"chapter": np.array([_CHAPTERS[initial] for initial in initials])}
    return _library("usgs", spectra, names, np.char.lower(specimens), columns, grid)


def angers(grid: Grid) -> Library:
    """Read INRA's ANGERS leaves, with each species as one sample. Below 400 nm they are level.

    Pigments are in micrograms, and water and dry mass in grams, for a square centimetre.
    """
    sources = pinned("angers", "libraries/angers/spectra", f"{_ANGERS}/spectra")
    traits, *paths = fetch("the ANGERS leaves", [ANGERS_TRAITS, *sources], _INSTEAD)
    blank = {1: lambda cell: float(cell or "nan")}
    tables = (
        np.loadtxt(_uncommented(path)[1:], delimiter=",", usecols=(0, 1), converters=blank)
        for path in paths
    )
    spectra = np.array([np.interp(_ASD_SAMPLES, *table.T) for table in tables])
    leaves = {row["observation_id"]: row for row in csv.DictReader(_uncommented(traits))}
    names = [path.stem for path in paths]
    columns = {
        heading: np.array([leaves[name][trait] for name in names])
        for heading, trait in _TRAITS.items()
    }
    return _library("angers", spectra, names, columns["species"], columns, grid)


NAMED = {"angers": angers, "usgs": _usgs}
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
    """Resample spectra that have NaN in their gaps, less those with a gap within the grid."""
    resampling = resampling_matrix(as_grid(_ASD_SAMPLES), grid)
    complete = np.isfinite(spectra[:, resampling.any(axis=0)]).all(axis=1)
    require(complete.any(), f"`library` {source}: no spectrum covers {describe(grid)}")
    curves = Curves((np.nan_to_num(spectra) @ resampling.T).clip(0, 1), grid, names)
    library = Library(curves, np.unique(samples, return_inverse=True)[1], source, columns)
    return library.take(np.flatnonzero(complete))
