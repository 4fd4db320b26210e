"""Spectra as colours on a screen."""

import colorsys

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.datasets.standards import is_visible, srgb_responses
from jaxspec.imaging.encoding import srgb_from_linear
from jaxspec.spectra import Cube, Grid, Quantity

_REDDEST = 740  # nm
_MASKED = np.array([[1.0, 0, 1], [0.5, 0, 0.5]])


def _linear_rgb(spectra: np.ndarray, grid: Grid, quantity: Quantity = "reflectance") -> np.ndarray:
    """Render true colour if the grid holds most of the visible, and else its thirds as RGB."""
    if is_visible(grid):
        return spectra @ srgb_responses(grid, quantity).T.astype(spectra.dtype)
    thirds = np.maximum(1.01 - np.abs(np.linspace(2, 0, len(grid))[:, None] - np.arange(3)), 0)
    return spectra @ (thirds / thirds.sum(axis=0))


def _display(linear: np.ndarray) -> np.ndarray:
    return np.clip(srgb_from_linear(linear.clip(0, 1)), 0, 1)


def picture(cube: Cube) -> np.ndarray:
    """Render a cube as sRGB from 0 to 1, exposed for all but the highlights.

    Masked pixels are hatched in magenta, which no scene is.
    """
    rgb = _linear_rgb(np.asarray(cube.values), cube.wavelengths, cube.quantity)
    known = cube.known
    bright = float(np.percentile(rgb[known], 99.5)) if known.any() else 1.0
    stripes = np.indices(known.shape).sum(axis=0) // 2 % 2
    return np.where(known[..., None], _display(rgb / max(bright, 1e-12)), _MASKED[stripes])


def channel_colours(curves: AnyArray, grid: Grid) -> np.ndarray:
    """Give each curve's hue, dark enough to draw on white.

    Infrared has none, so on such bands the hues run from blue to red in the order of wavelength.
    """
    if grid[-1] > _REDDEST:
        weights = np.abs(curves) + 1e-12
        ranks = (weights @ np.array(grid) / weights.sum(axis=1)).argsort().argsort()
        hues = np.linspace(0.72, 0, len(ranks))[ranks]
        return np.array([colorsys.hsv_to_rgb(hue, 0.9, 0.75) for hue in hues])
    rgb = _linear_rgb(np.asarray(curves), grid).clip(0)
    return _display(0.6 * rgb / np.maximum(np.linalg.norm(rgb, axis=1, keepdims=True), 1e-12))
