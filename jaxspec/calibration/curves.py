"""A camera's curves from patches of known spectra, with the doubt that remains in them.

Each channel reads ``responses @ spectrum + stray``. Its response has a Gaussian-process prior: that
of a known camera with its gain and its edges a little off, plus a smooth remainder. The remainder's
length and size, the stray light's size and the noise are chosen by likelihood.
"""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import nnls

from jaxspec.basis import Pairs
from jaxspec.reconstruct.frame_prior import SHIFTS
from jaxspec.spectra import Grid, band_edges

_LENGTHS = 10.0, 20.0, 40.0, 80.0  # In nm.
_SIZES = 10 ** np.arange(-2, 1.6, 0.5)  # Of a channel's mean response.
_STRAYS = 0.002, 0.02, 0.1  # Of its mean reading, as is the noise.
_NOISES = np.geomspace(0.002, 0.2, 14)
_GAIN, _SHIFT, _WIDTH = 0.3, 3.0, 2.0  # Standard deviations: a share, and two in nm.
_SHARED_SHIFT = 5.0


class CurveFit(NamedTuple):
    """A camera's fitted curves.

    Attributes:
        responses: (channels, bands).
        stray: What each channel reads of black.
        doubt: The covariance of the errors in its readings, over their mean square.
        gains: What each reads of the mean patch, over what the prior's mean does.
        shifts: How far each lies from the known camera's, in nm.
        held_out_error: The RMS error in predicting held-out readings, as a share of their RMS.
    """

    responses: Float[np.ndarray, "channels bands"]
    stray: Float[np.ndarray, " channels"]
    doubt: Float[np.ndarray, "channels channels"]
    gains: Float[np.ndarray, " channels"]
    shifts: Float[np.ndarray, " channels"]
    held_out_error: float


class CurvePrior(NamedTuple):
    """What is believed of the curves before they are fitted. `choose_prior` makes one.

    Attributes:
        mean: (channels, bands).
        terms: What each weight adds to a channel's bands, and last to its stray light. The weights
            are standard normal: those of the gain, the shift and the width come first.
        noise: The standard deviation of each channel's patch readings.
        shift: That of all the channels, in nm, which is in `mean`.
        scenes: The second moment of other spectra that the camera will see, in any unit.
    """

    mean: Float[np.ndarray, "channels bands"]
    terms: Float[np.ndarray, "channels terms weights"]
    noise: Float[np.ndarray, " channels"]
    shift: int
    scenes: Float[np.ndarray, "bands bands"]

    def fit(self, pairs: Pairs, positive: bool = False) -> CurveFit:
        """Find the likeliest curves, with no value below zero if they are to be `positive`."""
        spectra, readings = (np.asarray(part, float) for part in pairs)
        inputs = np.c_[spectra, np.ones(len(spectra))]
        design = inputs @ self.terms / self.noise[:, None, None]
        wanted = ((readings - spectra @ self.mean.T) / self.noise).T[..., None]
        covariance = np.linalg.inv(design.mT @ design + np.eye(design.shape[2]))
        weights = covariance @ design.mT @ wanted
        leverage = np.sum(design @ covariance * design, axis=2)
        held_out = (wanted - design @ weights)[..., 0] / (1 - leverage) * self.noise[:, None]

        curves = np.c_[self.mean, 0 * self.noise] + (self.terms @ weights)[..., 0]
        spread = self.terms @ covariance @ self.terms.mT
        if positive:
            curves = np.array(list(map(_nearest_positive, curves, spread)))
        # Other spectra meet parts of the curves that the patches do not pin down.
        others = self.scenes * np.sum(spectra**2) / np.trace(self.scenes)
        moment = (inputs.T @ inputs + np.pad(others, (0, 1))) / (2 * len(inputs))
        of_curves = np.einsum("cab,ab->c", spread, moment)
        doubt, power = (
            held_out @ held_out.T / len(inputs) + np.diag(of_curves),
            np.mean(readings**2),
        )
        typical = spectra.mean(axis=0)
        return CurveFit(
            curves[:, :-1],
            curves[:, -1],
            doubt / power,
            curves[:, :-1] @ typical / (self.mean @ typical).clip(1e-9),
            self.shift + _SHIFT * weights[:, 1, 0],
            float(np.sqrt(np.mean(held_out**2) / power)),
        )


def choose_prior(
    pairs: Pairs,
    grid: Grid,
    scenes: Float[np.ndarray, "bands bands"],
    shifted: Float[np.ndarray, "shifts channels bands"] | None = None,
) -> CurvePrior:
    """Choose the likeliest prior for patches' spectra and their readings.

    Args:
        pairs: The spectra that reach the camera, and its readings of them.
        grid: Band centres in nm.
        scenes: The second moment of the spectra that it will see, under the same light.
        shifted: A known camera's responses at each of `SHIFTS`. Without them, the curves are only
            taken to be smooth.
    """
    spectra, readings = (np.asarray(part, float) for part in pairs)
    levels = np.abs(readings).mean(axis=0).clip(np.abs(readings).mean() / 20)
    inputs, apart = np.c_[spectra, np.ones(len(spectra))], np.subtract.outer(grid, grid)
    table = np.zeros((len(SHIFTS), len(levels), len(grid))) if shifted is None else shifted
    slopes, smooth = np.gradient(table, SHIFTS, axis=0), {}
    for length in _LENGTHS:
        powers, modes = np.linalg.eigh(np.exp(-((apart / length) ** 2) / 2))
        smooth[length] = (modes * np.sqrt(powers.clip(0)))[:, powers > 1e-6] / spectra.sum(1).mean()

    def weighed(at: int, length: float, size: float, stray: float) -> tuple[float, CurvePrior]:
        known = np.dstack([_GAIN * table[at], _SHIFT * slopes[at], _WIDTH * abs(slopes[at])])
        terms = np.dstack([known, size * levels[:, None, None] * smooth[length]])
        terms = np.pad(terms, [(0, 0), (0, 1), (0, 1)])
        terms[:, -1, -1] = stray * levels
        axes, sizes, _ = np.linalg.svd(inputs @ terms / levels[:, None, None], full_matrices=False)
        missed = ((readings - spectra @ table[at].T) / levels).T
        inside = np.einsum("cpw,cp->cw", axes, missed) ** 2
        noises = _NOISES[:, None, None] ** 2
        costs = np.sum(inside / (sizes**2 + noises) + np.log(sizes**2 + noises), axis=(1, 2))
        costs += (np.sum(missed**2) - inside.sum()) / _NOISES**2
        costs += 2 * (missed.size - inside.size) * np.log(_NOISES)
        prior = CurvePrior(
            table[at], terms, _NOISES[costs.argmin()] * levels, int(SHIFTS[at]), scenes
        )
        return costs.min() + (SHIFTS[at] / _SHARED_SHIFT) ** 2, prior

    at = len(SHIFTS) // 2
    if shifted is not None:
        at = min(range(len(SHIFTS)), key=lambda n: weighed(n, 20.0, 0.1, 0.02)[0])
    cases = itertools.product(_LENGTHS, _SIZES.tolist(), _STRAYS)
    return min((weighed(at, *case) for case in cases), key=lambda pair: pair[0])[1]


def shifted_curves(responses: np.ndarray, grid: Grid) -> Float[np.ndarray, "shifts channels bands"]:
    """Move responses by each of `SHIFTS`, as far as their bands show them."""
    edges, totals = band_edges(grid), np.pad(responses, [(0, 0), (1, 0)]).cumsum(axis=1)
    moved = [[np.interp(edges - shift, edges, row) for row in totals] for shift in SHIFTS]
    return np.diff(moved, axis=2)


def _nearest_positive(curve: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Find the likeliest curve with no band below zero. The last entry, stray light, is free."""
    if curve[:-1].min() >= 0:
        return curve
    powers, modes = np.linalg.eigh(covariance)
    whitening = (modes / np.sqrt(powers.clip(0) + 1e-6 * powers[-1])).T
    *bands, above, below = nnls(
        np.c_[whitening, -whitening[:, -1]], whitening @ curve, maxiter=10_000
    )[0]
    return np.r_[bands, above - below]
