"""How well a camera recovers a chart's patches that it was not fitted on."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.basis import Pairs
from jaxspec.calibration.curves import CurvePrior
from jaxspec.priors import GaussianPrior

_FOLDS = 24
_CHART_SHARE = 0.5  # Of a prior into which the chart's spectra are mixed.
_LEAST_NOISE = 1e-3  # Of full scale, in the mean of a patch.


class Patches(NamedTuple):
    """A chart's usable patches, from all its frames.

    Attributes:
        reflectances: Their true spectra.
        readings: What each channel read of them.
        numbers: Their places on the chart, row by row.
    """

    reflectances: Float[np.ndarray, "patches bands"]
    readings: Float[np.ndarray, "patches channels"]
    numbers: np.ndarray


@dataclasses.dataclass(frozen=True)
class Measured:
    """Errors on held-out patches, before and after a chart was used.

    Attributes:
        before: The RMSE of the known camera, or without one, of smooth curves that are believed.
        after: That of the fitted camera, with its doubt.
        readings_before: The RMS error in the known camera's readings, as a share of their RMS.
        delta_e_before: The mean CIEDE2000, if the bands cover the visible.
        delta_e_after: Likewise.
    """

    before: float
    after: float
    delta_e_before: float | None = None
    delta_e_after: float | None = None
    readings_before: float | None = None


def with_chart(prior: GaussianPrior, reflectances: np.ndarray) -> GaussianPrior:
    """Mix a chart's spectra into a prior, at every scale of detail."""
    chart = reflectances.T @ reflectances
    powers = np.trace(prior.rings, axis1=1, axis2=2)[:, None, None]
    rings = (1 - _CHART_SHARE) * prior.rings + _CHART_SHARE * powers * chart / np.trace(chart)
    return GaussianPrior(prior.mean, rings)


def _spectra_of(
    readings: np.ndarray, responses: np.ndarray, prior: GaussianPrior, doubt: np.ndarray | float = 0
) -> np.ndarray:
    """Give Wiener's estimate of even patches, whose noise has averaged out."""
    sensed = responses @ np.asarray(prior.signal.moment, float)
    among = sensed @ responses.T
    noise = doubt * np.diag(among).mean() + _LEAST_NOISE**2 * np.eye(len(among))
    return readings @ np.linalg.solve(among + noise, sensed)


def held_out_spectra(
    patches: Patches,
    light: np.ndarray,
    curves: CurvePrior,
    scenes: GaussianPrior,
    positive: bool,
    mixes: bool,
    known: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate each patch by curves that are fitted without it, in any frame.

    Args:
        patches: All of them.
        light: Its power in each band.
        curves: The prior of the curves.
        scenes: That of the spectra.
        positive: Whether the curves cannot be negative.
        mixes: Whether the other patches' spectra are mixed into `scenes`.
        known: The responses of the camera before the chart, if it had any.

    Returns:
        The spectra by the known curves, or else by fitted ones that are believed; and those by the
        fitted ones, whose doubt counts as noise.
    """
    believed, doubted = np.zeros((2, *patches.reflectances.shape))
    for fold in np.unique(patches.numbers % _FOLDS):
        held = patches.numbers % _FOLDS == fold
        others, readings = patches.reflectances[~held], patches.readings[held]
        fit = curves.fit(Pairs(others * light, patches.readings[~held]), positive)
        prior, lit = with_chart(scenes, others) if mixes else scenes, fit.responses * light
        doubted[held] = _spectra_of(readings - fit.stray, lit, prior, fit.doubt)
        if known is None:
            believed[held] = _spectra_of(readings - fit.stray, lit, scenes)
        else:
            believed[held] = _spectra_of(readings, known * light, prior)
    return believed, doubted
