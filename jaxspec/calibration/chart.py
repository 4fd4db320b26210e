"""A camera's response from its photo of a colour chart."""

import dataclasses

import numpy as np
from jaxtyping import Float
from skimage.transform import ProjectiveTransform

from jaxspec.basis import Pairs
from jaxspec.calibration.registration import SQUARE, Image
from jaxspec.calibration.response import fit_response
from jaxspec.errors import require
from jaxspec.imaging.encoding import SATURATED

_MIDDLE = np.linspace(-0.2, 0.2, 15)  # Of a patch's pitch, which keeps clear of its borders.
_FOLDS, _WORST_ERROR = 24, 0.15
_SINGULAR = 1e12  # The condition number of a homography that flattens the chart.


@dataclasses.dataclass(frozen=True)
class ChartFit:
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
    size = np.array(photo.shape[1::-1])
    if corners is None:
        on_chart, in_photo = SQUARE * [cols, rows] - 0.5, SQUARE * size - 0.5
    else:
        require(np.all((corners >= 0) & (corners < size)), "`corners`: one lies outside the photo")
        across, down = (corners - corners.mean(axis=0)).T
        on_chart, in_photo = (
            SQUARE * [cols - 1, rows - 1],
            corners[np.arctan2(down, across).argsort()],
        )
    centres = np.dstack(np.meshgrid(range(cols), range(rows))).reshape(-1, 1, 2)
    samples = np.concatenate(centres + np.dstack(np.meshgrid(_MIDDLE, _MIDDLE)).reshape(-1, 2))

    def read(order: np.ndarray) -> np.ndarray:
        to_photo = ProjectiveTransform.from_estimate(on_chart, order)
        require(
            to_photo and np.linalg.cond(to_photo) < _SINGULAR,
            "`corners`: three of them are in line",
        )
        x, y = np.rint(to_photo(samples)).astype(int).clip(0, size - 1).T
        return np.median(photo[y, x].reshape(rows * cols, -1, photo.shape[2]), axis=1)

    def likeness(patches: np.ndarray) -> float:
        seen = patches.mean(axis=1) - patches.mean()
        return seen @ brightness.ravel() / max(np.linalg.norm(seen), 1e-12)

    ways = (np.roll(side, turn, axis=0) for side in (in_photo, in_photo[::-1]) for turn in range(4))
    return max(map(read, ways), key=likeness)
