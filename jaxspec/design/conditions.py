"""The exposure rule and the noise, as every objective sees them."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxspec.arrays import AnyArray, pytree, static
from jaxspec.imaging import MAX_EXPOSURE, Noise, Signal, auto_exposure

_NOISE_FLOOR = 1e-20  # At zero noise Eq. 9 is zero; this keeps the ranking of any other level.


@pytree
class Levels:
    """What channels read at the exposure of clear glass."""

    white: Float[AnyArray, "*channels"]
    mean: Float[AnyArray, "*channels"]
    mean_square: Float[AnyArray, "*channels"]


@pytree
class Conditions:
    """The scenes' brightness, the noise and the exposure rule, which set each cell's noise."""

    signal: Signal
    noise: Noise
    snr: ArrayLike = jnp.inf
    """In dB. Infinite, unless read noise follows each design's RMS reading."""
    max_exposure: ArrayLike = MAX_EXPOSURE
    shot_cells: int | None = static(default=None)
    """How many cells in a row of them share an exposure, as a rig's shot does; or None for all."""

    def levels(self, responses: Float[AnyArray, "channels bands"]) -> Levels:
        """Compute what each channel reads of white and of the scenes."""
        mean = (responses * self.signal.mean).sum(axis=1)
        return Levels(responses.sum(axis=1), mean, self.signal.mean_square(responses))

    def variance(self, cells: Levels) -> Float[Array, "cells *designs"]:
        """Compute each cell's noise once it is exposed, referred back to clear glass's exposure."""
        shape = cells.white.shape
        white, mean, mean_square = (
            jnp.reshape(level, (-1, self.shot_cells or shape[0], *shape[1:])).swapaxes(0, 1)
            for level in (cells.white, cells.mean, cells.mean_square)
        )
        exposure = auto_exposure(white, self.max_exposure)
        power = jnp.mean(exposure**2 * mean_square, axis=(0, 1))
        variance = self.noise.variance(exposure * mean) + power * 10 ** (
            -jnp.asarray(self.snr) / 10
        )
        return ((variance + _NOISE_FLOOR) / exposure**2).swapaxes(0, 1).reshape(shape)
