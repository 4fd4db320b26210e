"""Read and shot noise, in units of full scale."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxspec.arrays import AnyArray, Floats, namespace, product, pytree, safe_sqrt


@pytree
class Noise:
    """A sensor's noise, in units of full scale: a reading y has variance ``read^2 + shot * y``.

    Attributes:
        read: The standard deviation in the dark.
        shot: One over the number of electrons at full scale.
    """

    read: ArrayLike = 0.0
    shot: ArrayLike = 0.0

    def variance(self, signal: Floats) -> Floats:
        """Compute the variance of readings whose noiseless values are `signal`."""
        return self.read**2 + namespace(self, signal).maximum(signal, 0) * self.shot

    def plus(self, variance: float) -> "Noise":
        """Add a variance that does not depend on the signal."""
        return Noise((self.read**2 + variance) ** 0.5, self.shot) if variance else self


def as_noise(noise: Noise | ArrayLike) -> Noise:
    """Take a number as the standard deviation of read noise."""
    return noise if isinstance(noise, Noise) else Noise(noise)


@pytree
class Signal:
    """How bright scenes are, which sets shot noise and signal-to-noise ratios.

    Attributes:
        mean: The mean spectrum.
        moment: The mean of ``outer(spectrum, spectrum)``.
    """

    mean: Float[AnyArray, " bands"]
    moment: Float[AnyArray, "bands bands"]

    def mean_square(self, responses: Float[AnyArray, "n bands"]) -> Float[AnyArray, " n"]:
        """Compute the mean square of each channel's noiseless readings."""
        return (product(responses, self.moment) * responses).sum(axis=1)


def add_noise(key: Array, noise: Noise, signal: Floats) -> Float[Array, " *shape"]:
    """Add Gaussian noise: ``signal + sqrt(read^2 + shot * signal) * normal``.

    For shot noise that is Poisson's limit, which has a gradient.

    Args:
        key: The random key of the noise.
        noise: Its size, in units of full scale.
        signal: Noiseless readings.

    Returns:
        Noisy readings, which are not clipped.

    Example:
        >>> noise, grey = imaging.Noise(read=0.03, shot=0.0032), jnp.full(10_000, 0.5)
        >>> print(f"{imaging.add_noise(jax.random.key(0), noise, grey).std():.2f}")
        0.05
    """
    deviation = safe_sqrt(noise.variance(signal))
    return deviation * jax.random.normal(key, signal.shape, deviation.dtype) + signal


def noise_for_snr(mean_square_reading: ArrayLike, snr_db: ArrayLike) -> Array:
    """Compute the noise of a signal-to-noise ratio: ``sqrt(mean_square) * 10^(-snr / 20)``.

    Args:
        mean_square_reading: That of the noiseless readings, as from `Signal.mean_square`.
        snr_db: The ratio in decibels.

    Returns:
        The noise's standard deviation.

    Example:
        >>> print(f"{imaging.noise_for_snr(0.5**2, 40):.3f}")
        0.005
    """
    return jnp.sqrt(mean_square_reading) * 10 ** (-jnp.asarray(snr_db) / 20)
