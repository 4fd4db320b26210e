"""Periodic filter arrays."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int, Shaped

from jaxspec.arrays import AnyArray

BAYER = np.array([[0, 1], [1, 2]])
"""RGGB, for channels in the order red, green, blue."""


def repeat_tile(
    tile: Shaped[AnyArray, "rows cols *rest"], height: int, width: int
) -> Shaped[AnyArray, "height width *rest"]:
    """Cover an image with a tile, starting at the top left."""
    rows, cols = tile.shape[:2]
    return tile[np.arange(height) % rows][:, np.arange(width) % cols]


def apply_tile(
    image: Float[AnyArray, "height width channels"], tile: Int[AnyArray, "rows cols"]
) -> Float[Array, "height width"]:
    """Keep at each pixel the one channel that the tile puts there."""
    channel = repeat_tile(tile, *image.shape[:2])
    return jnp.take_along_axis(image, channel[..., None], axis=-1)[..., 0]
