"""Sliding a window over a mosaic, and fusing the overlapping patches estimated from it."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, product
from jaxspec.devices import chunk_size
from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.reconstruct.base import Footprint

NOISE_FLOOR = 1e-8  # Keeps a noiseless camera's estimator within float32's precision.
_LARGEST_TILE = 32


@dataclasses.dataclass(frozen=True)
class Span:
    """Windows along one axis. Each serves one block of `stride` pixels, and is placed from it."""

    period: int
    """The tile's side. The stride is a multiple, so every window has the same filters."""
    stride: int
    window: tuple[int, int]
    """Start and stop of the pixels that are read."""
    output: tuple[int, int]
    """Start and stop of the pixels that are estimated. They include the block."""

    @classmethod
    def centred(cls, period: int, stride: int, window: int, output: int) -> "Span":
        """Make windows and outputs of these sizes, around their block."""

        def around(size: int) -> tuple[int, int]:
            return -((size - stride) // 2), size - (size - stride) // 2

        return cls(period, stride, around(window), around(output))

    def sources(self, length: int) -> Int[np.ndarray, " padded"]:
        """Give the pixel at each position that windows read."""
        last = (math.ceil(length / self.stride) - 1) * self.stride
        return mirror(np.arange(self.window[0], last + self.window[1]), length, self.period)

    @property
    def reach(self) -> int:
        """From an estimated pixel to the farthest that is read for it."""
        return max(self.output[1] - self.window[0], self.window[1] - self.output[0]) - 1


def mirror(positions: Int[np.ndarray, " n"], length: int, period: int) -> Int[np.ndarray, " n"]:
    """Give the pixel to read at each position. Past an edge, whole tiles are mirrored."""
    require(length >= period, "the frame is smaller than the camera's tile")
    tile, phase = np.divmod(positions, period)
    tiles = (length - phase - 1) // period + 1
    folded = tile % (2 * tiles)
    return np.minimum(folded, 2 * tiles - 1 - folded) * period + phase


def window_footprint(rows: Span, cols: Span) -> Footprint:
    """Give the footprint of a method that slides these windows."""
    return Footprint((rows.stride, cols.stride), max(rows.reach, cols.reach))


def pixels(rows: tuple[int, int], cols: tuple[int, int]) -> Int[np.ndarray, "pixels 2"]:
    """List the coordinates of a rectangle, in row order."""
    return np.mgrid[slice(*rows), slice(*cols)].reshape(2, -1).T


class Window(NamedTuple):
    """A camera's operator on one window, in the form that covariances need.

    Attributes:
        sites: The place of each photosite that the window's readings draw on.
        curves: The row of the operator's `curves` that each lies behind.
        variances: The noise of each reading, in the order of the flattened window.
        mix: Takes an array whose first axis is the photosites' to one whose first is the readings'.
    """

    sites: np.ndarray
    curves: AnyArray
    variances: AnyArray
    mix: Callable[[AnyArray], AnyArray]

    def among_readings(self, among_sites: AnyArray) -> AnyArray:
        """Apply `mix` along the first two axes."""
        return self.mix(self.mix(among_sites).swapaxes(0, 1))


def too_large(camera: Camera) -> str | None:
    """Name the limit if a tile passes it, as memory grows with the square of its cells."""
    rows, cols = camera.tile_shape
    limit = f"the tile is {rows} x {cols}, and may be at most {_LARGEST_TILE} a side"
    return limit if max(rows, cols) > _LARGEST_TILE else None


def window_of(camera: Camera, rows: Span, cols: Span, mean: AnyArray) -> Window:
    """Describe one window. Shot noise is taken at the `mean` spectrum."""
    require(not too_large(camera), f"`camera`: {too_large(camera)}")
    operator, spread = camera.operator, camera.operator.optics
    down, across = (
        (s.window[0] - spread.margin, s.window[1] + spread.margin) for s in (rows, cols)
    )
    curves = operator.curve_map(len(range(*down)), len(range(*across)), (down[0], across[0]))

    def mix(values: AnyArray) -> AnyArray:
        rest = values.shape[1:]
        return spread.mix(values.reshape(*curves.shape, *rest)).reshape(-1, *rest)

    levels = mix(product(operator.curves, mean)[curves.ravel()])
    inside = slice(spread.margin, -spread.margin or None)
    variances = camera.variance(levels, curves[inside, inside].ravel())
    sites = pixels(down, across).repeat(curves.shape[2], axis=0)
    return Window(sites, curves.ravel(), variances.clip(NOISE_FLOOR), mix)


def pad(readings: Float[Array, "h w r"], rows: Span, cols: Span) -> Float[Array, "hp wp r"]:
    """Mirror readings out to all that the windows read."""
    height, width, _ = readings.shape
    return readings[rows.sources(height)][:, cols.sources(width)]


def map_windows(
    estimate: Callable[[Array], Array],
    readings: Float[Array, "h w r"],
    rows: Span,
    cols: Span,
    window_bytes: int = 2**16,
) -> Float[Array, "h w values"]:
    """Estimate a patch from every window, and average the patches where they overlap.

    `estimate` takes a row of flattened windows to a row of flattened patches, with about
    `window_bytes` of memory for each. A CPU takes one row at a time, and an accelerator many.
    """
    height, width, _ = readings.shape
    padded = pad(readings, rows, cols)
    patch = len(range(*rows.output)), len(range(*cols.output))

    def members(span: Span, length: int) -> np.ndarray:
        return np.arange(0, length, span.stride)[:, None] + np.arange(len(range(*span.window)))

    def strip(lines: Array) -> Array:
        windows = padded[lines][:, members(cols, width)].swapaxes(0, 1)
        patches = estimate(windows.reshape(len(windows), -1)).reshape(len(windows), *patch, -1)
        return fuse(patches.swapaxes(1, 2), cols, width).swapaxes(0, 1)

    lines = members(rows, height)
    together = min(chunk_size(1, window_bytes * len(members(cols, width))), len(lines))
    strips = jax.lax.map(strip, lines, batch_size=together if together > 1 else None)
    return fuse(strips, rows, height)


def fuse(
    patches: Float[Array, "blocks size *rest"], span: Span, length: int
) -> Float[Array, "length *rest"]:
    """Average overlapping patches along one axis."""
    blocks, size, *rest = patches.shape
    layers = math.ceil(size / span.stride)
    untouched = [(0, 0)] * len(rest)
    padded = jnp.pad(patches, [(0, 0), (0, layers * span.stride - size), *untouched])
    total = sum(
        jnp.pad(part, [(layer, layers - 1 - layer), (0, 0), *untouched])
        for layer, part in enumerate(jnp.split(padded, layers, axis=1))
    )
    counts = np.bincount((np.arange(blocks)[:, None] * span.stride + np.arange(size)).ravel())
    inside = slice(-span.output[0], length - span.output[0])
    return jnp.reshape(total, (-1, *rest))[inside] / counts[inside].reshape(-1, *[1] * len(rest))
