"""Periodic filter arrays."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray

BAYER = np.array([[0, 1], [1, 2]])
"""RGGB, for channels in the order red, green, blue."""


def apply_tile(
    image: Float[AnyArray, "height width channels"], tile: Int[AnyArray, "rows cols"]
) -> Float[Array, "height width"]:
    """Keep at each pixel the channel that the tile, repeated from the top left, puts there."""
    (height, width, _), (rows, cols) = image.shape, tile.shape
    channel = tile[np.arange(height) % rows][:, np.arange(width) % cols]
    return jnp.take_along_axis(image, channel[..., None], axis=-1)[..., 0]
