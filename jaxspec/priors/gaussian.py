"""A stationary, isotropic Gaussian model of scenes.

The model is a cross-spectral density: one band-by-band matrix for each ring of spatial
frequencies. It holds second moments, not central ones, so estimators built on it are linear and
keep black black.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, einsum, pytree
from jaxspec.imaging import Signal

PATCH = 64
"""The side of the patches that the model is fitted on, and of its grid of frequencies."""

FREQUENCIES = np.abs(np.fft.fftfreq(PATCH, 1 / PATCH))
_RING = np.rint(np.hypot(FREQUENCIES[:, None], FREQUENCIES)).astype(int)
_MEMBERS = np.arange(_RING.max() + 1)[:, None, None] == _RING

RING_SHARES = _MEMBERS / _MEMBERS.sum(axis=(1, 2), keepdims=True)
"""The part of each ring's power that lies at each frequency: (rings, PATCH, PATCH)."""


@pytree
class GaussianPrior:
    mean: Float[AnyArray, " bands"]
    """The mean spectrum, which sets the shot noise."""
    rings: Float[AnyArray, "rings bands bands"]
    """What each ring adds to a pixel's second moment."""

    @property
    def signal(self) -> Signal:
        return Signal(self.mean, self.rings.sum(axis=0))

    def transform(self, matrix: Float[np.ndarray, "new bands"]) -> "GaussianPrior":
        """The model of ``matrix @ spectrum``, as for another grid or brightness."""
        return GaussianPrior(matrix @ self.mean, matrix @ self.rings @ matrix.T)


@jax.jit
def fit_gaussian(patches: Float[AnyArray, "n 64 64 bands"]) -> GaussianPrior:
    """Welch's estimate. Priors of several scenes combine by averaging their fields."""
    # The window, and taking out each patch's mean, keep low frequencies from leaking upwards.
    taper = np.sin(np.pi * (np.arange(PATCH) + 0.5) / PATCH)
    window = np.outer(taper, taper) / np.sum(taper**2)
    means = einsum("nhwb,hw->nb", patches, window**2)
    detail = (patches - means[:, None, None]) * window[..., None]
    waves = jnp.fft.rfft2(detail.transpose(0, 3, 1, 2), norm="ortho")
    parts = jnp.concatenate([waves.real, waves.imag])
    power = einsum("nauv,nbuv->uvab", parts, parts)

    half = waves.shape[-1]
    mirrored = np.where(np.arange(half) % (PATCH // 2) == 0, 1, 2)
    rings = einsum("juv,uvab->jab", _MEMBERS[..., :half] * mirrored, power)
    rings = rings.at[0].add(einsum("na,nb->ab", means, means))
    return GaussianPrior(means.mean(axis=0), rings / len(patches))


def ring_correlations(
    first: Int[np.ndarray, "p 2"], second: Int[np.ndarray, "q 2"]
) -> Float[np.ndarray, "rings p q"]:
    """Each ring's correlation between two lists of pixels.

    The pixels' covariance is the sum over rings of this number times the ring's matrix.
    """
    lags = (first[:, None] - second) % PATCH
    return np.fft.fft2(RING_SHARES).real[:, lags[..., 0], lags[..., 1]]
