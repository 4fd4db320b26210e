"""Tables from colour-science: CIE observers and illuminants, reflectances, a real RGB camera."""

import functools
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jaxspec.cie import d65, xyz_responses
from jaxspec.errors import require
from jaxspec.io.cache import cached
from jaxspec.spectra import (
    VISIBLE,
    Curves,
    Grid,
    Quantity,
    covers,
    even_grid,
)

MEASURED = even_grid(380.0, 780.0, 5.0)
"""Where the reflectances and the camera were measured."""

DAYLIGHT = even_grid(300.0, 1100.0, 5.0)
"""Where daylight is modelled."""

_SECOND_RADIATION_CONSTANT = 1.4388e7  # In nm K.
# From IEC 61966-2-1.
_XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.204, 1.057]]
)
_SUN = 5800  # Kelvin.
# Water vapour's bands: centre and standard deviation in nm, and depth.
_WATER = (820, 9, 0.13), (912, 12, 0.22), (942, 15, 0.58), (970, 10, 0.15), (1130, 22, 0.8)

_IMPORTING = threading.Lock()


@functools.cache
def _colour() -> Any:
    """Import on first use: it takes seconds, and changes NumPy's print options and the warnings."""
    with _IMPORTING, np.printoptions(), warnings.catch_warnings(action="ignore"):
        import colour
        import colour.characterisation
        import colour.quality.cfi2017
    return colour


def _curves(table: Any, names: Iterable[str] = ()) -> Curves:
    return Curves(table.values.T, table.wavelengths, names or table.labels)


def _kept(read: Callable[[], Curves]) -> Callable[[], Curves]:
    """Read a table through the cache, so that later runs need not import the library."""
    return functools.cache(lambda: cached(["colour-science", read.__name__], [Curves], read))


@_kept
def cie1964() -> Curves:
    """Give the colour-matching functions of the CIE's 10 degree observer."""
    return _curves(_colour().MSDS_CMFS["CIE 1964 10 Degree Standard Observer"], ("X", "Y", "Z"))


@_kept
def nikon_5100() -> Curves:
    """Give a Nikon 5100's curves, as the UK National Physical Laboratory measured them."""
    return _curves(_colour().MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"], ("R", "G", "B"))


def colour_checker(name: str = "BabelColor Average") -> Curves:
    """Give a ColorChecker, row by row from dark skin to black: BabelColor's average of 30."""
    patches = list(_colour().SDS_COLOURCHECKERS[name].values())
    return _curves(_colour().MultiSpectralDistributions(patches))


@_kept
def _surfaces() -> Curves:
    colour = _colour()
    tables = (
        _curves(colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5))),
        _curves(colour.characterisation.read_training_data_rawtoaces_v1()),
        colour_checker("ColorChecker N Ohta"),
    )
    values = np.concatenate([table.resample(MEASURED).values for table in tables])
    return Curves(values, MEASURED, [""] * len(values))


@functools.cache
def reflectances(grid: Grid) -> np.ndarray:
    """Give 313 measured surfaces.

    They are CIE 2017's samples, rawtoaces's training set and a ColorChecker.
    """
    return np.asarray(_surfaces().resample(grid).values, np.float32).clip(0, 1)


def is_visible(grid: Grid) -> bool:
    """Check that a grid holds enough of the visible range for its spectra to have a colour."""
    return covers(grid, VISIBLE[4:-5])


def illuminants() -> dict[str, Curves]:
    """Give the CIE's illuminants, by their names in lower case, each in its own unit."""
    tables = _colour().SDS_ILLUMINANTS.items()
    return {name.lower(): _curves(table, (name,)) for name, table in tables if " " not in name}


def daylight(grid: Grid) -> np.ndarray:
    """Give CIE D65 in its own unit, and past 780 nm a rough model of sunlight at the ground."""
    require(covers(DAYLIGHT, grid), "daylight is modelled from 300 to 1100 nm, no further")
    nm, last = np.array(grid), MEASURED[-1]
    sun = blackbody(_SUN, nm) / blackbody(_SUN, np.array([last]))
    passed = [
        1 - depth * np.exp(-(((nm - centre) / width) ** 2) / 2) for centre, width, depth in _WATER
    ]
    return d65(grid) * np.where(nm > last, sun * np.prod(passed, axis=0), 1)


def blackbody(kelvin: float, nm: np.ndarray) -> np.ndarray:
    """Compute Planck's spectral power, as 100 at 560 nm."""
    exponent = _SECOND_RADIATION_CONSTANT / kelvin
    return 100 * (560 / nm) ** 5 * np.expm1(exponent / 560) / np.expm1(exponent / nm)


def srgb_responses(grid: Grid, quantity: Quantity = "reflectance") -> np.ndarray:
    """Give linear sRGB responses (3, bands), in which white or D65 radiance is neutral.

    On a flat spectrum of 1.0, the brightest channel reads 1.0.
    """
    rgb = _XYZ_TO_SRGB @ xyz_responses(grid, quantity)
    white = d65(grid) if quantity == "radiance" else np.ones(len(grid))
    balanced = rgb / (rgb @ white)[:, None]
    return balanced / balanced.sum(axis=1).max()
