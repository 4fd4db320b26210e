"""Whether a spectrum is like those of a library, so that what was learned there holds for it."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import fft, linalg

from jaxspec.arrays import AnyArray, namespace, product, pytree
from jaxspec.tasks.ridge import Features

_SHAPE = Features(relative=True)
_SLACK = 0.02  # Of a spectrum's mean: what any real cube may be off by, in each band.
_COSINES = 12  # Finer detail is mostly noise.
_ODD, _PAST_USUAL, _PAST_ALL = 1.6, 1.15, 1.5  # Ratios of distances.
_BEYOND = 0.1  # Of the range of the library's answers.
_LEAST_RADIUS = 3.5  # In standard deviations.


@pytree
class Familiar:
    """An ellipsoid around a library's spectra. `fit_familiar` makes one.

    Attributes:
        centre: The mean of their shapes, and last of the logarithm of their brightness.
        axes: Take a difference from that to a vector, whose length is 1 on the surface.
        answers: The least and the greatest answer that is believed.
    """

    centre: Float[AnyArray, " features"]
    axes: Float[AnyArray, "features axes"]
    answers: Float[AnyArray, "2"]

    def __call__(
        self, spectra: Float[AnyArray, "*n bands"], answers: Float[AnyArray, " *n"]
    ) -> Bool[AnyArray, " *n"]:
        is_near = (product(_features(spectra) - self.centre, self.axes) ** 2).sum(axis=-1) <= 1
        return is_near & (answers >= self.answers[0]) & (answers <= self.answers[1])


def _features(spectra: AnyArray) -> AnyArray:
    xp = namespace(spectra)
    return xp.concatenate(
        [_SHAPE(spectra), xp.log(spectra.mean(axis=-1, keepdims=True).clip(1e-3))], -1
    )


def fit_familiar(
    spectra: Float[np.ndarray, "n bands"], answers: np.ndarray, any_brightness: bool
) -> Familiar:
    """Enclose nearly all these spectra by their Mahalanobis distance, and their answers' range."""
    features, count = np.asarray(_features(spectra), float), spectra.shape[1]
    smooth = linalg.block_diag(
        fft.dct(np.eye(count), norm="ortho")[:, :_COSINES], 1 - any_brightness
    )
    powers, modes = np.linalg.eigh(np.cov(features @ smooth, rowvar=False))
    # The slack may be shared by all the bands, as an error of calibration is.
    axes = smooth @ modes / np.sqrt(powers.clip(0) + count * _SLACK**2)
    distances = np.linalg.norm((features - features.mean(axis=0)) @ axes, axis=1)
    usual, farthest = np.quantile(distances, (0.95, 1))
    # A few odd spectra, far from the rest, would let in anything.
    radius = _PAST_USUAL * usual if farthest > _ODD * usual else _PAST_ALL * farthest
    limits = np.quantile(answers, (0, 1)) + _BEYOND * np.ptp(answers) * np.array([-1, 1])
    return Familiar(features.mean(axis=0), axes / max(radius, _LEAST_RADIUS), limits)
