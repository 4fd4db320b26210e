"""Periodic filter arrays."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, Numbers, as_floats, is_symbolic, is_traced, positions
from jaxspec.errors import require

Tile = Int[AnyArray, "rows cols"]
"""The channel at each cell of a mosaic's period."""

BAYER = np.array([[0, 1], [1, 2]])
"""RGGB, for channels in the order red, green, blue."""


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class ActiveArea:
    """The rectangle of a sensor that has filters, in pixels. The tile starts at its top left."""

    sensor_height: int
    sensor_width: int
    top: int
    left: int
    height: int
    width: int

    def box(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Give the rows and columns to keep: the area of a whole sensor's frame, and else all."""
        if shape[:2] != (self.sensor_height, self.sensor_width):
            return slice(None), slice(None)
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


def as_tile(tile: Numbers) -> Tile:
    """Make an array of indices from rows of whole numbers of any type."""
    cells = as_floats(tile, "tile")
    require(
        cells.ndim == 2 and cells.size and (is_traced(cells) or not np.any(np.asarray(cells) % 1)),
        "`tile`: give rows of channel indices, as in [[0, 1], [2, 3]]",
    )
    return cells.astype(int)


def check_tile(tile: AnyArray | None, channels: int) -> None:
    """Refuse a tile that names a missing channel. One that is being traced cannot be checked."""
    if tile is not None and not is_traced(tile):
        cells = np.asarray(tile)
        missing = cells[(cells < 0) | (cells >= channels)].tolist()
        require(
            not missing, f"the tile names channels {missing}, but they run from 0 to {channels - 1}"
        )


def channel_map(tile: Tile, height: int, width: int) -> Int[AnyArray, "height width"]:
    """Give the channel at each pixel, with the tile repeated from the top left."""
    return tiled(tile, (height, width))


def tiled(cells: Any, shape: tuple[int, ...], phase: tuple[int, int] | None = None) -> Any:
    """Repeat an array's first two axes over a frame, whose top left is the cell at `phase`."""
    rows, cols = ((positions(shape[n]) + (phase or (0, 0))[n]) % cells.shape[n] for n in (0, 1))
    return (jnp.asarray(cells) if is_symbolic(*shape) else cells)[rows][:, cols]


def apply_tile(
    image: Float[AnyArray, "height width channels"], tile: Tile
) -> Float[Array, "height width"]:
    """Keep at each pixel the channel that the tile puts there: m in Eq. 1 of Wu et al. (2019).

    Args:
        image: Every channel at every pixel.
        tile: The channel at each cell, repeated from the top left.

    Returns:
        The frame ``image[y, x, tile[y % rows, x % cols]]``.

    Example:
        >>> image = np.ones((2, 4, 3)) * [10, 20, 30]
        >>> print(imaging.apply_tile(image, np.array([[0, 1], [1, 2]])))
        [[10. 20. 10. 20.]
         [20. 30. 20. 30.]]
    """
    check_tile(tile, image.shape[-1])
    return jnp.take_along_axis(image, tiled(tile, image.shape)[..., None], axis=-1)[..., 0]


def triangle(side: int) -> np.ndarray:
    """Give the weights of linear interpolation between pixels `side` apart, times `side`."""
    return side - np.abs(np.arange(1 - side, side))


def smooth(image: Array, kernels: Iterable[np.ndarray]) -> Array:
    """Correlate images (H, W, ...) with one kernel down and one across. Past an edge is zero."""
    for kernel in kernels:
        padded = jnp.pad(image, [(len(kernel) // 2,) * 2] + [(0, 0)] * (image.ndim - 1))
        terms = (float(w) * padded[n : n + image.shape[0]] for n, w in enumerate(kernel) if w)
        image = sum(terms, jnp.zeros_like(image)).swapaxes(0, 1)
    return image


def demosaic(
    frame: Float[AnyArray, "height width"], tile: Tile, channels: int
) -> Float[Array, "height width channels"]:
    """Demosaic by weighted bilinear interpolation (Brauers and Aach, 2006).

    A missing value is ``(T * (m frame)) / (T * m)``, where m marks its channel's pixels and T is a
    triangle that reaches a tile to each side. On Bayer's pattern that is plain bilinear.

    Args:
        frame: One reading at each pixel.
        tile: The channel at each cell, repeated from the top left.
        channels: How many channels there are.

    Returns:
        Every channel at every pixel. The values that were read are unchanged.

    Example:
        >>> frame = np.array([[1.0, 9.0, 3.0, 9.0]])
        >>> print(imaging.demosaic(frame, np.array([[0, 1]]), 2)[0, :, 0])
        [1. 2. 3. 3.]
    """
    read = tiled(tile, frame.shape)[..., None] == jnp.arange(channels)
    known, kernels = jnp.where(read, frame[..., None], 0), list(map(triangle, tile.shape))
    return jnp.where(read, known, smooth(known, kernels) / smooth(1.0 * read, kernels).clip(1))


def demosaic_shots(
    readings: Float[AnyArray, "height width shots"], tile: Tile, channels: int
) -> Float[Array, "height width channels"]:
    """Demosaic each shot, and list all their `channels` shot by shot."""
    shots = readings.shape[-1]
    return jnp.dstack([demosaic(readings[..., n], tile, channels // shots) for n in range(shots)])
