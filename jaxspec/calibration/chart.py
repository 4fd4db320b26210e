"""A camera's response from its photo of a colour chart."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.basis import Pairs
from jaxspec.calibration.registration import Homography, Image, project
from jaxspec.calibration.response import fit_response
from jaxspec.errors import require
from jaxspec.imaging.encoding import SATURATED

_MIDDLE = np.linspace(-0.2, 0.2, 15)  # Of a patch's pitch, which keeps clear of its borders.
_FOLDS, _WORST_ERROR = 24, 0.15


class ChartFit(NamedTuple):
    """How well a chart's photo was explained: the RMS error on left-out patches, as a fraction."""

    held_out_error: float
    patches: int
    overexposed: int


def fit_chart(
    photo: Image,
    patches: Float[np.ndarray, "rows cols bands"],
    corners: Float[np.ndarray, "4 2"] | None = None,
    positive: bool = True,
) -> tuple[Float[np.ndarray, "channels bands"], ChartFit]:
    """Find the smoothest response that predicts a chart's left-out patches nearly as well as any.

    Args:
        photo: Linear readings, with 1.0 as full scale.
        patches: The spectrum that leaves each patch.
        corners: As for `read_patches`.
        positive: Whether responses cannot be negative, as a sensor's own cannot.
    """
    readings, spectra = read_patches(photo, patches.mean(axis=2), corners), np.concatenate(patches)
    usable = np.flatnonzero(readings.max(axis=1) < SATURATED)
    require(len(usable) >= max(len(spectra) / 2, 6), "too many patches are overexposed")
    require(readings.max() > 0, "the patches are black; check `corners`")
    folds = [usable[n::_FOLDS] for n in range(min(len(usable), _FOLDS))]
    responses, error = fit_response([Pairs(spectra[n], readings[n]) for n in folds], positive)
    require(
        error < _WORST_ERROR,
        f"no response predicts its patches (the error is {error:.0%}); check `corners`, `columns` "
        "and `encoding`",
    )
    return responses, ChartFit(error, len(usable), len(spectra) - len(usable))


def read_patches(
    photo: Image,
    brightness: Float[np.ndarray, "rows cols"],
    corners: Float[np.ndarray, "4 2"] | None = None,
) -> Float[np.ndarray, "patches channels"]:
    """Take each patch's median reading, row by row.

    `corners` are the (x, y) of the four corner patches' centres, in any order; without them the
    chart is taken to fill the photo. Of the ways that it could lie, the one kept is that whose
    patches follow `brightness` best.
    """
    rows, cols = brightness.shape
    ends = np.array([[0, 0], [cols - 1, 0], [cols - 1, rows - 1], [0, rows - 1]], float)
    centres = np.dstack(np.meshgrid(np.arange(cols), np.arange(rows))).reshape(-1, 1, 2)
    samples = centres + np.dstack(np.meshgrid(_MIDDLE, _MIDDLE)).reshape(-1, 2)
    size = np.array(photo.shape[1::-1])
    if corners is None:
        square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        around, ends = square * size - 0.5, square * [cols, rows] - 0.5
    else:
        require(np.all((corners >= 0) & (corners < size)), "`corners`: one lies outside the photo")
        around = corners[np.argsort(np.arctan2(*(corners - corners.mean(axis=0)).T[::-1]))]

    def read(order: np.ndarray) -> np.ndarray:
        where = np.rint(project(_homography(ends, order), samples)).astype(int).clip(0, size - 1)
        return np.median(photo[where[..., 1], where[..., 0]], axis=1)

    def likeness(patches: np.ndarray) -> float:
        seen = patches.mean(axis=1) - patches.mean()
        return float(seen @ brightness.ravel() / max(np.linalg.norm(seen), 1e-12))

    ways = (np.roll(side, turn, axis=0) for side in (around, around[::-1]) for turn in range(4))
    return max(map(read, ways), key=likeness)


def _homography(sources: np.ndarray, targets: np.ndarray) -> Homography:
    """Solve for the homography that takes four points to four others."""

    def from_basis(points: np.ndarray) -> np.ndarray:
        columns = np.vstack([points.T, np.ones(4)])
        require(abs(np.linalg.det(columns[:, :3])) > 1e-6, "`corners`: three of them are in line")
        weights: np.ndarray = np.linalg.solve(columns[:, :3], columns[:, 3])
        return columns[:, :3] * weights

    return from_basis(targets) @ np.linalg.inv(from_basis(sources))
