"""How much light reaches each channel, and the one exposure that they share."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxspec.arrays import AnyArray
from jaxspec.spectra import Grid

MAX_EXPOSURE = 8.0
"""The default cap on exposure, as a multiple of that of clear glass."""

MOST_LEAKAGE = 0.02
"""The largest share of a channel's white response that may come from outside the bands."""

SILICON = 350.0, 1100.0
"""The wavelengths that a silicon sensor may see, in nm."""

_NM_OF_AN_ELECTRONVOLT = 1239.842


def sensed_range(grid: Grid) -> tuple[float, float]:
    """Give the range in nm that a sensor for these bands may see: silicon's, or else any."""
    return SILICON if SILICON[0] <= grid[0] and grid[-1] <= SILICON[1] else (0.0, np.inf)


def responsivity(efficiency: AnyArray, wavelengths: Grid | np.ndarray) -> AnyArray:
    """Convert a quantum efficiency, in electrons a photon, to amperes a watt.

    Lights and cameras' responses are in terms of power, and a watt holds more photons the longer
    their wavelength is.
    """
    return efficiency * np.asarray(wavelengths) / _NM_OF_AN_ELECTRONVOLT


def channel_responses(
    filters: Float[AnyArray, "channels bands"],
    illuminant: ArrayLike = 1.0,
    sensor: ArrayLike = 1.0,
) -> Float[AnyArray, "channels bands"]:
    """Multiply filter, illuminant and sensor: ``f e q / sum(e q)``.

    So clear glass reads 1.0 on white. It is the discrete form of Eq. 1 of Xu et al. (2023).

    Args:
        filters: Each channel's transmittance f, from 0 to 1.
        illuminant: The light's power e in each band, in any unit.
        sensor: Its response q to a unit of power in each band, in any unit. On an uneven grid,
            multiply it by the bands' widths.

    Returns:
        What each channel reads of a reflectance of 1 in each band, at the exposure of clear glass.

    Example:
        >>> imaging.channel_responses(np.array([[1.0, 0.5]]), illuminant=np.array([3.0, 1.0]))
        array([[0.75 , 0.125]])
    """
    clear_glass = np.ones(filters.shape[-1]) * illuminant * sensor
    return filters * clear_glass / clear_glass.sum()


@jax.jit
def auto_exposure(
    white_readings: Float[AnyArray, "channels *designs"], cap: ArrayLike = MAX_EXPOSURE
) -> Float[Array, " *designs"]:
    """Find the exposure at which the most sensitive channel reads 1: ``min(1 / max(white), cap)``.

    Args:
        white_readings: What each channel reads of white, at the exposure of clear glass. Further
            axes hold other cameras.
        cap: The longest exposure.

    Returns:
        Each camera's exposure, as a multiple of that of clear glass.

    Example:
        >>> print(imaging.auto_exposure(np.array([0.25, 0.1])))
        4.0
    """
    return 1 / jnp.maximum(jnp.max(white_readings, axis=0), 1 / jnp.asarray(cap))
