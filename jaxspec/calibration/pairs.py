"""The rig of Xu et al. (2023): a camera's response from its photos and a spectrometer's cubes."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from jaxspec import basis, inputs
from jaxspec.calibration.registration import Image, Registration, register, warp
from jaxspec.calibration.response import fit_response
from jaxspec.errors import require
from jaxspec.imaging.encoding import SATURATED
from jaxspec.reconstruct import Linear
from jaxspec.spectra import Cube

_FOLDS, _BLOCK = 4, 32  # Pixels are held out in square blocks. The last fold is for the test.
_BLUR = 1.5  # Pixels, of both sides in the fit, so that unequal sharpness does not bias it.


@dataclasses.dataclass(frozen=True)
class PairFit:
    """How a photo was registered to its cube, and how well the response explains it.

    Attributes:
        homography: From the cube's (x, y) to the photo's.
        matches: How many pairs of features agree with it.
        match_residual: Their median distance, in the cube's pixels.
        used: The share of the cube's pixels that the photo covers unsaturated.
        residual: The RMS error of the predicted readings, as a fraction of their RMS.
        gain: The factor by which they would be predicted best.
    """

    homography: list[list[float]]
    matches: int
    match_residual: float
    used: float
    residual: float
    gain: float


class Pair(NamedTuple):
    """A registered photo and its cube, reduced to what the fits need.

    Attributes:
        registration: Where the cube lies in the photo.
        mask: True at the cube's known pixels that the photo covers unsaturated.
        blurred: The spectra and readings of each fold after a slight blur, compressed.
        sharp: The same without the blur.
    """

    registration: Registration
    mask: np.ndarray
    blurred: list[basis.Pairs]
    sharp: list[basis.Pairs]

    def fit_of(self, responses: np.ndarray) -> PairFit:
        """Measure how well a camera's responses explain it."""
        homography, matches, distance = self.registration
        spectra, readings = basis.compress(*self.sharp)
        predicted = spectra @ responses.T
        return PairFit(
            (homography.params / homography.params[2, 2]).tolist(),
            matches,
            distance,
            used=float(self.mask.mean()),
            residual=float(np.linalg.norm(predicted - readings) / np.linalg.norm(readings)),
            gain=float(np.vdot(predicted, readings) / np.vdot(predicted, predicted)),
        )


def make_pair(cube: Cube, photo: Image) -> tuple[Pair, Image]:
    """Register a linear photo to its cube. Also gives the photo on the cube's pixels."""
    values = np.asarray(cube.values)
    known = cube.known
    registration = register(photo, values, known)
    readings, covered = warp(photo, registration.homography, values.shape)
    saturated = np.float32(photo.max(axis=-1, keepdims=True) >= SATURATED)
    saturated, _ = warp(saturated, registration.homography, values.shape, order=1)
    mask = known & covered & (saturated[..., 0] == 0)

    folds, interior = _folds(mask), ndimage.binary_erosion(mask, iterations=round(3 * _BLUR))
    require(
        len(np.unique(folds[interior])) == _FOLDS, "too little of it overlaps its cube unsaturated"
    )

    def by_fold(where: np.ndarray, blur: float) -> list[basis.Pairs]:
        spectra, seen = (
            ndimage.gaussian_filter(side, (blur, blur, 0)) for side in (values, readings)
        )
        chosen = (where & (folds == fold) for fold in range(_FOLDS))
        return [basis.compress(basis.Pairs(spectra[pixels], seen[pixels])) for pixels in chosen]

    return Pair(registration, mask, by_fold(interior, _BLUR), by_fold(mask, 0)), readings


def held_out(mask: np.ndarray) -> np.ndarray:
    """Keep the pixels of a pair's mask that the regression is not fitted on."""
    return mask & (_folds(mask) == _FOLDS - 1)


def fit_pairs(pairs: Sequence[Pair], positive: bool) -> tuple[np.ndarray, float, Linear, Linear]:
    """Fit a camera and its reconstructors. `positive` is as for `fit_response`.

    Returns:
        The responses; their error on held-out blocks; a regression from readings to spectra; and,
        as its baseline, the estimator from the paper's basis alone.
    """
    folds = zip(*(pair.blurred for pair in pairs), strict=True)
    responses, error = fit_response([basis.compress(*fold) for fold in folds], positive)
    fitted = basis.compress(*(fold for pair in pairs for fold in pair.sharp[:-1]))
    vectors = basis.svd_basis(fitted.spectra, min(responses.shape))
    by_basis = inputs.coefficients(responses, vectors).matrix @ vectors.T
    return responses, error, Linear(basis.regress(fitted)), Linear(by_basis)


def _folds(mask: np.ndarray) -> np.ndarray:
    side = min(_BLOCK, min(mask.shape) // 4)
    rows, cols = np.ogrid[: mask.shape[0], : mask.shape[1]]
    return (2 * (rows // side) + cols // side) % _FOLDS
