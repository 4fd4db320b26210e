"""Read and shot noise, in units of full scale."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxspec.arrays import AnyArray, namespace, product, pytree, safe_sqrt


@pytree
class Noise:
    """A reading `y` has variance ``read**2 + shot * y``."""

    read: ArrayLike = 0.0
    """Standard deviation in the dark."""
    shot: ArrayLike = 0.0
    """One over the number of electrons at full scale."""

    def variance(self, signal: Float[AnyArray, " *shape"]) -> Float[AnyArray, " *shape"]:
        """Compute the variance of readings whose noiseless values are `signal`."""
        return self.read**2 + namespace(self, signal).maximum(signal, 0) * self.shot

    def plus(self, variance: float) -> "Noise":
        """Add a variance that does not depend on the signal."""
        return Noise((self.read**2 + variance) ** 0.5, self.shot) if variance else self


@pytree
class Signal:
    """How bright scenes are, which sets shot noise and signal-to-noise ratios."""

    mean: Float[AnyArray, " bands"]
    moment: Float[AnyArray, "bands bands"]
    """The mean of ``outer(spectrum, spectrum)``."""

    def mean_square(self, responses: Float[AnyArray, "n bands"]) -> Float[AnyArray, " n"]:
        """Compute the mean square of each channel's noiseless readings."""
        return (product(responses, self.moment) * responses).sum(axis=1)


def add_noise(
    key: Array, noise: Noise, signal: Float[AnyArray, " *shape"]
) -> Float[Array, " *shape"]:
    """Add Gaussian noise. For shot noise that is Poisson's limit, which has a gradient."""
    deviation = safe_sqrt(noise.variance(signal))
    return deviation * jax.random.normal(key, signal.shape, deviation.dtype) + signal


def noise_for_snr(mean_square_reading: ArrayLike, snr_db: ArrayLike) -> Array:
    """Compute the standard deviation that lies `snr_db` below the RMS noiseless reading."""
    return jnp.sqrt(mean_square_reading) * 10 ** (-jnp.asarray(snr_db) / 20)
