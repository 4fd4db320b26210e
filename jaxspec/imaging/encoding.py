"""From linear readings to stored values and back."""

import dataclasses
import math
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, Floats, is_traced
from jaxspec.errors import require

SATURATED = 0.99
"""Of full scale. A real reading from here up may have been clipped."""


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Encoding:
    """How readings are stored. Levels are fractions of the largest code.

    Codes are rounded. Lowering both levels by half a code truncates them instead.

    Attributes:
        transfer: The curve from readings to codes, "linear" or "srgb".
        bits: How many bits a code has. None keeps floats.
        black: The level of a reading of 0.
        white: The level of a reading of 1.
        jpeg: The quality of a JPEG compression, from 1 to 100, if the camera stores JPEG files.
    """

    transfer: Literal["linear", "srgb"] = "linear"
    bits: int | None = None
    black: float = 0.0
    white: float = 1.0
    jpeg: int | None = None

    def __post_init__(self) -> None:
        require(self.transfer in ("linear", "srgb"), "the transfer must be linear or srgb")
        require(self.bits is None or 1 <= self.bits <= 24, "bits must be from 1 to 24")
        require(self.black < self.white, "the black level must be below the white level")
        require(
            self.jpeg is None or (1 <= self.jpeg <= 100 and self.bits == 8),
            "JPEG needs 8 bits and a quality from 1 to 100",
        )

    @property
    def rounding_variance(self) -> float:
        """The noise that quantisation adds to a linear reading."""
        if self.bits is None:
            return 0.0
        return ((2**self.bits - 1) * (self.white - self.black)) ** -2 / 12


def srgb_from_linear(linear: Floats) -> Floats:
    """Apply the transfer function of IEC 61966-2-1. A NumPy array stays on the host."""
    xp = linear.__array_namespace__()
    curved = 1.055 * xp.maximum(linear, 0.0031308) ** (1 / 2.4) - 0.055
    return xp.where(linear > 0.0031308, curved, 12.92 * linear)


def linear_from_srgb(stored: Floats) -> Array:
    """Undo the transfer function of IEC 61966-2-1."""
    curved = ((jnp.maximum(stored, 0.04045) + 0.055) / 1.055) ** 2.4
    return jnp.where(stored > 0.04045, curved, stored / 12.92)


def encode(encoding: Encoding, readings: Floats) -> Float[Array, " *shape"]:
    """Turn readings into stored values: ``round(black + (white - black) * transfer(readings))``.

    Gradients pass through the rounding.

    Args:
        encoding: The transfer function, the levels and the bits.
        readings: Linear, with 1.0 as full scale.

    Returns:
        Values with 1.0 as the largest code. With `bits`, they are whole codes, clipped at white.

    Example:
        >>> grey = imaging.encode(imaging.Encoding("srgb", bits=8), np.array([0.18]))
        >>> print(jnp.round(255 * grey))
        [118.]
    """
    curved = srgb_from_linear(readings) if encoding.transfer == "srgb" else readings
    stored = encoding.black + (encoding.white - encoding.black) * jnp.asarray(curved)
    if encoding.bits is None:
        return stored
    largest_code = 2**encoding.bits - 1
    stored = jnp.clip(stored, 0, math.ceil(encoding.white * largest_code - 0.1) / largest_code)
    rounded = jnp.round(stored * largest_code) / largest_code
    return jax.lax.stop_gradient(rounded) + (stored - jax.lax.stop_gradient(stored))


def compress(stored: Float[Array, "h w channels"], quality: int) -> Float[Array, "h w channels"]:
    """Pass an 8-bit image through JPEG with 4:2:0 chroma, on the host. Gradients pass through."""

    def through_jpeg(image: AnyArray) -> np.ndarray:
        import imagecodecs

        codes = np.rint(255 * np.asarray(image)).astype(np.uint8)
        file = imagecodecs.jpeg8_encode(codes, quality, subsampling="420")
        return (imagecodecs.jpeg8_decode(file) / np.float32(255)).astype(stored.dtype)

    if not is_traced(stored):
        return jnp.asarray(through_jpeg(stored))
    fixed, like = jax.lax.stop_gradient(stored), jax.ShapeDtypeStruct(stored.shape, stored.dtype)
    return jax.pure_callback(through_jpeg, like, fixed, vmap_method="sequential") + (stored - fixed)


def decode(encoding: Encoding, stored: Floats) -> Float[Array, " *shape"]:
    """Undo `encode`: ``inverse_transfer((stored - black) / (white - black))``.

    Args:
        encoding: The transfer function and the levels.
        stored: Values in the unit of those levels.

    Returns:
        Linear readings, with 1.0 as full scale.

    Example:
        >>> print(f"{imaging.decode(imaging.Encoding('srgb'), np.array(118 / 255)):.2f}")
        0.18
    """
    curved = (jnp.asarray(stored) - encoding.black) / (encoding.white - encoding.black)
    return linear_from_srgb(curved) if encoding.transfer == "srgb" else curved
