"""Whether a spectrum is like those of a library, so that what was learned there holds for it."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import fft

from jaxspec.arrays import AnyArray, product, pytree
from jaxspec.tasks.ridge import Features

_SHAPE = Features(relative=True)
_SLACK = 0.02  # Of a spectrum's mean: what any real cube may be off by, in each band.
_COSINES = 12  # Finer detail is mostly noise.
_ODD, _PAST_USUAL, _PAST_ALL = 1.6, 1.15, 1.5  # Ratios of distances.
_LEAST_RADIUS = 3.5  # In standard deviations.


@pytree
class Familiar:
    """An ellipsoid around the shapes of a library's spectra. `fit_familiar` makes one.

    Attributes:
        centre: Their mean, with each divided by its own mean.
        axes: Take a difference from that to a vector, whose length is 1 on the surface.
    """

    centre: Float[AnyArray, " bands"]
    axes: Float[AnyArray, "bands axes"]

    def __call__(self, spectra: Float[AnyArray, "*n bands"]) -> Bool[AnyArray, " *n"]:
        return (product(_SHAPE(spectra) - self.centre, self.axes) ** 2).sum(axis=-1) <= 1


def fit_familiar(spectra: Float[np.ndarray, "n bands"]) -> Familiar:
    """Enclose nearly all these spectra, by their Mahalanobis distance."""
    shapes = np.asarray(_SHAPE(spectra), float)
    centre, count = shapes.mean(axis=0), shapes.shape[1]
    smooth = fft.dct(np.eye(count), norm="ortho")[:, :_COSINES]
    powers, modes = np.linalg.eigh(np.cov(shapes @ smooth, rowvar=False))
    # The slack may be shared by all the bands, as an error of calibration is.
    axes = smooth @ modes / np.sqrt(powers.clip(0) + count * _SLACK**2)
    distances = np.linalg.norm((shapes - centre) @ axes, axis=1)
    usual, farthest = np.quantile(distances, (0.95, 1))
    # A few odd spectra, far from the rest, would let in anything.
    radius = _PAST_USUAL * usual if farthest > _ODD * usual else _PAST_ALL * farthest
    return Familiar(centre, axes / max(radius, _LEAST_RADIUS))
