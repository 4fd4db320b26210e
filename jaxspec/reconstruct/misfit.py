"""How a real camera differs from its curves, as far as one frame shows it.

A cell that reads a few percent off fits no plausible spectrum, so an estimator explains it by fine
detail, and the cube has a grid. Real detail averages out over a dozen tiles, and a wrong gain does
not. So each cell's local mean is brought to what the likeliest spectrum would read.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from jaxspec.reconstruct.cell_means import CellMeans, scaled_by
from jaxspec.reconstruct.frame_prior import FramePrior
from jaxspec.reconstruct.likelihood import MUTED, VIVID, Explanation

# Chosen on the CAVE training scenes.
_CLEAR_EVIDENCE = 5.0  # In nats, at the median place. With less, the curves are taken as exact.
_USUAL_SHIFT, _COST_OF_A_SHIFT = 4.0, 1.5  # Its prior's standard deviation in nm, and nats.
_FAR_OFF = 0.045  # A misfit.

_PLACES_FOR_SHIFT = 48
_MOST_GAIN = 3.0
_DARKEST = 1e-4  # Of full scale. Darker means are raised to this, so that each has a direction.


class Misfit(NamedTuple):
    """How a camera differs from its curves, at a grid of places in a frame.

    Attributes:
        size: The typical error of a cell's gain, as a share.
        shift: How far its filters lie towards longer wavelengths, in nm.
        gains: What to multiply each cell by, counted from the frame's top left.
        errors: The RMS error that is left in a spectrum, over the mean reading.
    """

    size: float
    shift: int
    gains: Float[np.ndarray, "down across rows cols depth"]
    errors: Float[np.ndarray, "down across"]

    def error(self, readings: Float[np.ndarray, "h w depth"]) -> Float[np.ndarray, "h w"]:
        """Give the RMS error that it adds at each pixel of these readings."""
        error = ndimage.uniform_filter(readings.mean(axis=2), self.gains.shape[2:4])[..., None]
        return np.asarray(scaled_by(error, self.errors[..., None, None, None]))[..., 0]


def fit_misfit(prior: FramePrior, means: CellMeans, phase: tuple[int, int]) -> Misfit | None:
    """Fit the shift and the gains. It is None unless the frame gives clear evidence for them."""
    by_cell, floor = np.roll(means.values, phase, (2, 3)).clip(_DARKEST), prior.floor(means)
    cells = by_cell[..., prior.used].reshape(-1, len(prior.responses))
    brightness = cells.mean(axis=1)
    # The places are drawn in proportion to their brightness, as dark ones show mostly noise.
    shares = (np.arange(_PLACES_FOR_SHIFT) + 0.5) / _PLACES_FOR_SHIFT
    drawn = cells[np.searchsorted(brightness.cumsum(), shares * brightness.sum())]
    fits = {shift: Explanation(model, drawn, floor) for shift, model in prior.models.items()}
    costs = {nm: (nm / _USUAL_SHIFT) ** 2 / 2 + _COST_OF_A_SHIFT * bool(nm) for nm in fits}
    shift = max(fits, key=lambda nm: fits[nm].evidence.mean() - costs[nm])
    lenient = Explanation(prior.lenient, drawn, floor)
    if_exact = np.maximum(fits[0].evidence_if_exact, lenient.evidence_if_exact)
    is_clear = np.median(fits[shift].evidence - if_exact) >= _CLEAR_EVIDENCE
    is_clear = is_clear and not prior.is_narrow_colour(drawn, floor, fits[shift])
    if not (is_clear or (prior.corner_shift and len(fits) > 1)):
        return None

    size, places = fits[shift].misfit, by_cell.shape[:2]
    shifts = np.rint(shift + prior.corner_shift * _outwardness(places)).clip(min(fits), max(fits))
    # Where a camera is far off, a vivid spectrum would fit its cells, and leave the grid.
    vividness = MUTED if size > _FAR_OFF else VIVID
    plausible, errors = np.zeros_like(cells), np.zeros(len(cells))
    for nm in np.unique(shifts).astype(int).tolist():
        alike = shifts == nm
        fit = Explanation(prior.models[nm], cells[alike], floor, vividness)
        plausible[alike] = fit.spectra @ prior.responses.T
        errors[alike] = fit.error(slice(*prior.wanted))
    gains = np.ones_like(by_cell)
    gains[..., prior.used] = (plausible / cells).reshape(*places, -1)
    return Misfit(
        size,
        shift,
        np.roll(gains, (-phase[0], -phase[1]), (2, 3)).clip(1 / _MOST_GAIN, _MOST_GAIN),
        (errors / brightness).reshape(places),
    )


def _outwardness(places: tuple[int, ...]) -> np.ndarray:
    """Give each place's squared distance from the middle, over a corner's, less its mean."""
    down, across = (2 * np.arange(0.5, count) - count for count in places)
    squares = np.add.outer(down**2, across**2).ravel() / np.dot(places, places)
    return squares - squares.mean()
