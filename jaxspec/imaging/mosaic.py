"""Periodic filter arrays."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray

BAYER = np.array([[0, 1], [1, 2]])
"""RGGB, for channels in the order red, green, blue."""


def channel_map(
    tile: Int[AnyArray, "rows cols"], height: int, width: int
) -> Int[AnyArray, "height width"]:
    """The channel at each pixel, with the tile repeated from the top left."""
    rows, cols = tile.shape
    return tile[np.arange(height) % rows][:, np.arange(width) % cols]


def apply_tile(
    image: Float[AnyArray, "height width channels"], tile: Int[AnyArray, "rows cols"]
) -> Float[Array, "height width"]:
    """Keep at each pixel the channel that the tile puts there."""
    channel = channel_map(tile, *image.shape[:2])
    return jnp.take_along_axis(image, channel[..., None], axis=-1)[..., 0]


def demosaic(
    frame: Float[AnyArray, "height width"], tile: Int[AnyArray, "rows cols"], channels: int
) -> Float[Array, "height width channels"]:
    """Weighted bilinear interpolation (Brauers and Aach, 2006), which on Bayer is bilinear.

    A missing value is the mean of its channel's readings within a tile's reach, under a triangle.
    """
    read = channel_map(tile, *frame.shape)[..., None] == jnp.arange(channels)

    def smooth(image: Array) -> Array:
        for side in tile.shape:
            padded = jnp.pad(image, [(side - 1, side - 1), (0, 0), (0, 0)])
            weights = side - np.abs(np.arange(1.0 - side, side))
            shifted = [float(w) * padded[n : n + len(image)] for n, w in enumerate(weights)]
            image = functools.reduce(jnp.add, shifted).swapaxes(0, 1)
        return image

    sparse = jnp.where(read, frame[..., None], 0)
    return jnp.where(read, sparse, smooth(sparse) / jnp.maximum(smooth(1.0 * read), 1))
