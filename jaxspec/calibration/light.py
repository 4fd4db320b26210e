"""Estimating the light from what a camera reads of white."""

import numpy as np

from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.spectra import Grid

_KELVINS, _SECOND_CONSTANT = np.geomspace(2000, 20_000, 30), 1.4388e7  # Planck's, in nm K.
_ONE_EXPOSURE = 1.3  # The most that channels may differ from what a lamp gives, as a ratio.

# The log of a light is a level, a trend and ripples: each one's deviation, and its scale in nm.
_LEVEL, _TREND, _RIPPLES = 10.0, (1.0, 150.0), (0.3, 20.0)
_CURVES_ERROR, _STRAY = 0.02, 0.002  # Of each reading, and of the largest.


def estimate_light(
    responses: np.ndarray, readings: np.ndarray, grid: Grid, shots: int = 1
) -> np.ndarray:
    """Find the likeliest light's power in each band, taking its log as a smooth Gaussian process.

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
    tolerance = _CURVES_ERROR * measured.clip(0) + _STRAY

    apart = np.subtract.outer(grid, grid)
    kernel = sum(size**2 * np.exp(-0.5 * (apart / by) ** 2) for size, by in (_TREND, _RIPPLES))
    variances, modes = np.linalg.eigh(kernel + _LEVEL**2)
    modes = (modes * np.sqrt(variances.clip(0)))[:, variances > 1e-6]
    # A reading's log gain in a band is linear in the weights of those modes, and of the exposures
    # of the shots after the first.
    of_shot = _LEVEL * np.eye(shots)[np.flatnonzero(used) % shots, None, 1:]
    terms = np.dstack([np.tile(modes, (len(measured), 1, 1)), of_shot.repeat(len(grid), axis=1)])
    identity = np.eye(terms.shape[2])

    def sensed(weights: np.ndarray) -> np.ndarray:
        return responses * np.exp((terms @ weights).clip(-30, 30)) / tolerance[:, None]

    fit = least_squares(
        lambda weights: np.r_[sensed(weights).sum(axis=1) - measured / tolerance, weights],
        np.zeros(len(identity)),
        lambda weights: np.r_[np.einsum("rb,rbw->rw", sensed(weights), terms), identity],
        method="lm",
    )
    return np.exp(modes @ fit.x[: modes.shape[1]])


def check_one_exposure(white: np.ndarray, target: np.ndarray, lit: Camera, unlit: Camera) -> None:
    """Refuse a wheel's white that fits neither its own light nor a blackbody's.

    A longer exposure for some filters would be taken for a light that favours their bands.
    """
    nm = np.array(unlit.wavelengths)[:, None]
    lamps = nm**-5 / np.expm1(_SECOND_CONSTANT / (nm * _KELVINS))
    expected = np.c_[lit.responses @ target, unlit.responses * target @ (lamps / lamps.max(axis=0))]
    ratios = (white[:, None] / expected.clip(1e-9))[lit.used]
    require(
        np.any(ratios.max(axis=0) <= _ONE_EXPOSURE * ratios.min(axis=0)),
        "fits no usual light; if each filter had its own time, list those in `exposure`, and else "
        "give `exposure` 1",
    )
