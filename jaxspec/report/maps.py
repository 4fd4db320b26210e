"""Where in a scene an estimate errs, at a size fit for a page."""

import math
from typing import NamedTuple

import jax
import numpy as np

from jaxspec.metrics import MRAE_FLOOR
from jaxspec.report.colour import picture
from jaxspec.spectra import Cube

_LARGEST_SIDE, _MOST_VALUES = 600, 12_000_000


class ErrorMaps(NamedTuple):
    """Errors are NaN where the truth is masked."""

    picture: np.ndarray
    rmse: np.ndarray
    mrae: np.ndarray


def thinned(cube: Cube, side: int | None = None) -> Cube:
    """Keep every so many pixels, so that the cube is under `side` a side, or else fits a page."""
    side = side or min(_LARGEST_SIDE, math.isqrt(_MOST_VALUES // len(cube.wavelengths)))
    every = slice(None, None, max(cube.values.shape[:2]) // side + 1)
    return jax.tree.map(np.ascontiguousarray, jax.device_get(cube).crop(every, every))


def error_maps(estimate: Cube, truth: Cube, side: int | None = None) -> ErrorMaps:
    """Compute each pixel's errors, with the estimate clipped to [0, 1]."""
    truth = thinned(truth, side)
    errors = np.abs(thinned(estimate, side).values.clip(0, 1) - truth.values)
    if truth.mask is not None:
        errors[~truth.mask] = np.nan
    relative = errors / np.maximum(truth.values, MRAE_FLOOR)
    return ErrorMaps(picture(truth), np.sqrt(np.mean(errors**2, axis=-1)), relative.mean(axis=-1))
