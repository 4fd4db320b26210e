"""A stationary, isotropic Gaussian model of scenes.

The model is a cross-spectral density: one band-by-band matrix for each ring of spatial
frequencies. It holds second moments, not central ones, so estimators built on it are linear and
keep black black.
"""

import numpy as np
from jaxtyping import Float, Int, Real

from jaxspec.arrays import AnyArray, namespace, product, pytree
from jaxspec.imaging import Signal

PATCH = 64
"""The side of the patches that the model is fitted on, and of its grid of frequencies."""

CYCLES = np.fft.fftfreq(PATCH)
"""The model's frequencies along one axis, in cycles a pixel."""

FREQUENCIES = np.abs(PATCH * CYCLES)
_RING = np.rint(np.hypot(FREQUENCIES[:, None], FREQUENCIES)).astype(int)
_MEMBERS = np.arange(_RING.max() + 1)[:, None, None] == _RING

RING_SHARES = _MEMBERS / _MEMBERS.sum(axis=(1, 2), keepdims=True)
"""The part of each ring's power that lies at each frequency: (rings, PATCH, PATCH)."""


@pytree
class GaussianPrior:
    """The second moments of scenes, by ring of spatial frequencies. `fit_gaussian` makes one.

    Attributes:
        mean: The mean spectrum, which sets the shot noise.
        rings: What each ring adds to a pixel's second moment, (rings, bands, bands).
    """

    mean: Float[AnyArray, " bands"]
    rings: Float[AnyArray, "rings bands bands"]

    @property
    def signal(self) -> Signal:
        """The mean and the second moment of one pixel."""
        return Signal(self.mean, self.rings.sum(axis=0))

    def transform(self, matrix: Float[np.ndarray, "new bands"]) -> "GaussianPrior":
        """Give the model of ``matrix @ spectrum``, as for another grid or brightness."""
        return GaussianPrior(matrix @ self.mean, matrix @ self.rings @ matrix.T)


def fit_gaussian(patches: Real[AnyArray, "n 64 64 bands"]) -> GaussianPrior:
    """Fit a stationary Gaussian prior by Welch's method.

    A ring's matrix is ``sum(X(f) X(f)')`` over its frequencies f, averaged over the patches, where
    X is a windowed patch's transform. It works under `jit`. On NumPy arrays it runs on the host.

    Args:
        patches: Squares of 64 pixels, as `spread_patches` cuts them.

    Returns:
        The prior. Those of several scenes combine by averaging their fields.

    Example:
        >>> prior = priors.fit_gaussian(np.ones((1, 64, 64, 2)) * [0.5, 1.0])
        >>> prior.signal.moment.round(2)
        array([[0.25, 0.5 ],
               [0.5 , 1.  ]])
    """
    xp, (count, *_, bands) = namespace(patches), patches.shape
    dtype = np.promote_types(patches.dtype, np.float32)
    # The window, and taking out each patch's mean, keep low frequencies from leaking upwards.
    taper = np.sin(np.pi * (np.arange(PATCH) + 0.5) / PATCH) / np.sqrt(PATCH / 2)
    shares = np.outer(taper**2, taper**2).astype(dtype).ravel()
    means = product(shares, patches.reshape(count, -1, bands))
    # Hartley's real transform gives each ring the same power as Fourier's.
    angles = 2 * np.pi * np.outer(CYCLES, range(PATCH))
    hartley = ((np.cos(angles) + np.sin(angles)) * taper / np.sqrt(PATCH)).astype(dtype)
    along_rows = product(hartley, patches - means[:, None, None])
    waves = product(hartley, along_rows.reshape(count, PATCH, -1)).reshape(count, -1, bands)
    rings = [xp.take(waves, np.flatnonzero(ring), axis=1).reshape(-1, bands) for ring in _MEMBERS]
    rings[0] = xp.concatenate([rings[0], means])
    return GaussianPrior(means.mean(axis=0), xp.stack([product(r.T, r) for r in rings]) / count)


def by_lag(
    rings: Float[AnyArray, "rings a b"],
    gain: Float[AnyArray, "64 64"],
    first: Int[np.ndarray, "p 2"],
    second: Int[np.ndarray, "q 2"],
) -> tuple[Float[AnyArray, "lags a b"], Int[np.ndarray, "p q"]]:
    """Turn a density over rings into covariances between two lists of pixels.

    Args:
        rings: A prior's rings, or any linear image of them.
        gain: What each frequency's power is multiplied by, on the grid of `CYCLES`.
        first: Rows and columns.
        second: Rows and columns.

    Returns:
        The covariance at each distinct lag, and the lag of each pair of pixels.
    """
    lags: np.ndarray = abs(first.T[:, :, None] - second.T[:, None])
    down, across = lags
    side = int(lags.max()) + 1
    waves = np.cos(2 * np.pi * np.outer(range(side), CYCLES))
    correlations = product(product(waves, RING_SHARES * gain), waves.T).reshape(len(rings), -1)
    table = product(correlations.T, rings.reshape(len(rings), -1))
    return table.reshape(-1, *rings.shape[1:]), down * side + across
