"""Each cell's local mean at a grid of places in a frame, and smooth fields through such a grid."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxspec.arrays import AnyArray, compiled_for_jax, product, round_up

_TAPER = 4  # Tiles over which a window fades at the frame's edge, where it would alias.
_REACH = 5  # Standard deviations. Farther weights would be subnormal numbers, which are slow.


class CellMeans(NamedTuple):
    """The mean reading of each cell of the tile, in Gaussian windows that are evenly spaced.

    Attributes:
        values: (down, across, tile rows, tile columns, readings a pixel).
        samples: How many tiles a window averages, in effect.
    """

    values: Float[np.ndarray, "down across rows cols depth"]
    samples: float


def cell_means(
    readings: Float[AnyArray, "height width depth"],
    left_out: Bool[np.ndarray, "tall wide"],
    tile: tuple[int, int],
    spacing: int,
    most: int,
    width: float | None = None,
) -> CellMeans:
    """Average each cell, counted from the frame's top left.

    Args:
        readings: Linear.
        left_out: The whole tiles that count as black, so that every cell loses alike.
        tile: Its rows and columns.
        spacing: The tiles from one place to the next, or more if there would be too many.
        most: The most places along each axis.
        width: A window's standard deviation in tiles, if it is not the spacing.
    """

    def windows(length: int, side: int) -> np.ndarray:
        count = min(max(round(length / (side * spacing)), 1), most)
        inside = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
        taper = np.sin(np.pi / 2 * np.minimum(inside / min(_TAPER * side, length / 2), 1)) ** 2
        weights = _gaussians(length, count, width and width * side) * np.float32(taper)
        by_cell = weights.reshape(count, -1, side)
        return by_cell / by_cell.sum(axis=1, keepdims=True)

    whole = np.subtract(readings.shape[:2], np.mod(readings.shape[:2], tile)).tolist()
    down, across = map(windows, whole, tile)
    spread = np.prod([np.sum(weights**2, axis=1).mean() for weights in (down, across)])
    means = _weighted(readings, ~left_out, down, across)
    return CellMeans(np.asarray(means, float), float(1 / spread))


def scaled_by(
    readings: Float[AnyArray, "height width depth"],
    factors: Float[np.ndarray, "down across rows cols depth"],
) -> Float[AnyArray, "height width depth"]:
    """Multiply readings by factors for each cell, which blend smoothly between their places."""

    def blends(axis: int) -> np.ndarray:
        count, side = factors.shape[axis], factors.shape[2 + axis]
        weights = _gaussians(round_up(readings.shape[axis], side), count)
        return (weights / weights.sum(axis=0)).reshape(count, -1, side)

    return _blended(readings, np.float32(factors), blends(0), blends(1))


@compiled_for_jax
def _weighted(readings: AnyArray, kept: AnyArray, down: AnyArray, across: AnyArray) -> AnyArray:
    (_, tall, rows), (_, wide, cols) = down.shape, across.shape
    lines = readings[: tall * rows, : wide * cols].reshape(tall, rows, -1).swapaxes(0, 1)
    lines = lines * kept.repeat(cols * readings.shape[2], axis=1)
    tiles = product(down.transpose(2, 0, 1), lines).reshape(rows, len(down), wide, cols, -1)
    return product(across.transpose(2, 0, 1), tiles.swapaxes(2, 3)).transpose(1, 3, 0, 2, 4)


@compiled_for_jax
def _blended(readings: AnyArray, factors: AnyArray, down: AnyArray, across: AnyArray) -> AnyArray:
    (height, width, depth), (count, _, rows) = readings.shape, down.shape
    lines = product(across.transpose(2, 1, 0), factors.transpose(2, 0, 3, 1, 4)).swapaxes(2, 3)
    field = product(down.transpose(2, 1, 0), lines.reshape(rows, count, -1)).swapaxes(0, 1)
    return readings * field.reshape(len(field) * rows, -1, depth)[:height, :width]


@functools.lru_cache(maxsize=16)
def _gaussians(length: int, count: int, width: float | None = None) -> np.ndarray:
    """Make a row of weights for each of so many places along an axis."""
    centres = (np.arange(count, dtype=np.float32)[:, None] + 0.5) * length / count - 0.5
    distances = (np.arange(length, dtype=np.float32) - centres) / (width or length / count)
    return np.exp(-(distances.clip(-_REACH, _REACH) ** 2) / 2) * (abs(distances) < _REACH)
