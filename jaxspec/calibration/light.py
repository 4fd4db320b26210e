"""Estimating the light from what a camera reads of white."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.arrays import in_float64
from jaxspec.imaging import Camera
from jaxspec.spectra import Grid

# The log of a light is a level, a trend and ripples: each one's deviation, and its scale in nm.
_LEVEL, _TREND, _RIPPLES = 10.0, (1.0, 150.0), (0.3, 20.0)
_CURVES_ERROR, _STRAY = 0.02, 0.002  # Of each reading, and of the largest.


class Light(NamedTuple):
    """An estimate of a light.

    Attributes:
        power: In each band, in any unit.
        cost: How far it and the readings lie from what was expected, in squared deviations for
            each reading. It is near 1 or below if the camera's curves are right.
    """

    power: np.ndarray
    cost: float


def cell_responses(camera: Camera) -> Float[np.ndarray, "rows cols readings bands"]:
    """Give the operator's `cell_responses`, on the host and in float64."""
    return np.asarray(in_float64(camera.operator).cell_responses())


def estimate_light(
    responses: np.ndarray, readings: np.ndarray, grid: Grid, shots: int = 1
) -> Light:
    """Find the likeliest light, taking its log as a smooth Gaussian process.

    Args:
        responses: What each reading takes from each band of the light: (..., bands). A
            reading that takes nothing is ignored.
        readings: What was read, in any unit, with the same leading axes.
        grid: Band centres in nm.
        shots: If the last axis of `readings` holds several, each has an unknown exposure.
    """
    from scipy.optimize import least_squares  # It is slow to import.

    used = responses.any(axis=-1)
    responses, measured = responses[used], readings[used] / readings[used].max()
    responses = responses / responses.sum(axis=1).max()
    of_shot = _LEVEL * np.eye(shots)[np.flatnonzero(used) % shots, 1:]
    apart = np.subtract.outer(grid, grid)
    kernel = sum(size**2 * np.exp(-0.5 * (apart / by) ** 2) for size, by in (_TREND, _RIPPLES))
    powers, modes = np.linalg.eigh(kernel + _LEVEL**2)
    basis = (modes * np.sqrt(powers.clip(0)))[:, powers > 1e-6]
    tolerance, size = _CURVES_ERROR * measured.clip(0) + _STRAY, basis.shape[1]
    identity = np.eye(size + shots - 1)

    def power(weights: np.ndarray) -> np.ndarray:
        return np.exp((basis @ weights[:size]).clip(-30, 30))

    def sensed(weights: np.ndarray) -> np.ndarray:
        return (
            responses * power(weights) * np.exp((of_shot @ weights[size:]).clip(-30, 30))[:, None]
        )

    def residuals(weights: np.ndarray) -> np.ndarray:
        return np.r_[(sensed(weights).sum(axis=1) - measured) / tolerance, weights]

    def jacobian(weights: np.ndarray) -> np.ndarray:
        each = sensed(weights) / tolerance[:, None]
        return np.vstack([np.hstack([each @ basis, each.sum(axis=1)[:, None] * of_shot]), identity])

    fit = least_squares(residuals, np.zeros(len(identity)), jacobian, method="lm")
    return Light(power(fit.x), 2 * fit.cost / len(measured))
