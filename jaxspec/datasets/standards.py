"""Tables from colour-science: CIE observers and illuminants, reflectances, a real RGB camera."""

import functools
import warnings
from typing import Any

import numpy as np

from jaxspec.spectra import Curves, Grid, as_grid, even_grid, resampling_matrix

MEASURED = even_grid(380.0, 780.0, 5.0)
"""Where the reflectances and the camera were measured."""


@functools.cache
def _colour() -> Any:
    """Import on first use: it takes seconds, and changes NumPy's print options and the warnings."""
    with np.printoptions(), warnings.catch_warnings(action="ignore"):
        import colour
        import colour.characterisation
        import colour.quality.cfi2017
    return colour


def _curves(table: Any, names: tuple[str, ...] = ()) -> Curves:
    values = np.atleast_2d(table.values.T)
    return Curves(values, as_grid(table.wavelengths), names or tuple(map(str, table.labels)))


def observer(name: str, grid: Grid) -> Curves:
    """Colour-matching functions, sampled at band centres as the CIE and NTIRE tabulate them."""
    table = _colour().MSDS_CMFS[name]
    values = [np.interp(grid, table.wavelengths, row, left=0, right=0) for row in table.values.T]
    return Curves(np.array(values), grid, ("X", "Y", "Z"))


def nikon_5100() -> Curves:
    """The UK National Physical Laboratory's measurement, peaking at 1."""
    return _curves(_colour().MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"], ("R", "G", "B"))


@functools.cache
def reflectances(grid: Grid) -> np.ndarray:
    """313 measured surfaces: CIE 2017's samples, rawtoaces's training set and a ColorChecker."""
    colour = _colour()
    tables = [
        colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5)),
        colour.characterisation.read_training_data_rawtoaces_v1(),
        colour.MultiSpectralDistributions(
            list(colour.SDS_COLOURCHECKERS["ColorChecker N Ohta"].values())
        ),
    ]
    spectra = [
        table.values.T @ resampling_matrix(as_grid(table.wavelengths), grid).T for table in tables
    ]
    return np.concatenate(spectra).clip(0, 1).astype(np.float32)


def srgb_responses(grid: Grid) -> np.ndarray:
    """Linear sRGB responses (3, bands) to reflectance under D65; white gives (1, 1, 1)."""
    colour = _colour()
    daylight = colour.SDS_ILLUMINANTS["D65"]
    xyz = observer("CIE 1931 2 Degree Standard Observer", grid).values
    lit = xyz * np.interp(grid, daylight.wavelengths, daylight.values)
    rgb = colour.RGB_COLOURSPACES["sRGB"].matrix_XYZ_to_RGB @ lit
    return rgb / rgb.sum(axis=1, keepdims=True)
