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

from jaxspec.arrays import AnyArray, is_symbolic, mirror, namespace, positions, product, round_up
from jaxspec.devices import chunk_size
from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.reconstruct.base import Footprint, Readings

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

    @property
    def size(self) -> int:
        """How many pixels a window reads."""
        return len(range(*self.window))

    def sources(self, length: int) -> AnyArray:
        """Give the pixel at each position that the windows read, along a frame of this length."""
        count = round_up(length, self.stride) - self.stride + self.size
        return mirror(positions(count) + self.window[0], length, self.period)

    def windows(self, length: int) -> AnyArray:
        """Give the pixels that each of those windows reads, a row for each."""
        starts = positions(-(-length // self.stride)) * self.stride
        return mirror(starts[:, None] + np.arange(*self.window), length, self.period)

    @property
    def reach(self) -> int:
        """From an estimated pixel to the farthest that is read for it."""
        return max(self.output[1] - self.window[0], self.window[1] - self.output[0]) - 1


def mirror_out(readings: Array, period: tuple[int, int], tile: tuple[int, int]) -> Array:
    """Extend readings down and to the right, to a multiple of `period`."""
    size = tuple(map(round_up, readings.shape, period))
    if size == readings.shape[:2]:
        return readings
    rows, cols = map(mirror, map(positions, size), readings.shape, tile)
    return readings[rows][:, cols]


class Windowed:
    """A reconstructor that slides a window over the frame."""

    rows: Span
    cols: Span

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        return Footprint(
            (self.rows.stride, self.cols.stride), max(self.rows.reach, self.cols.reach)
        )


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


def without_channels(camera: Camera) -> str | None:
    """Say why a camera's channels cannot be interpolated to each pixel, if they cannot."""
    if camera.function:
        return "it is a linear function of your own"
    rows, cols = camera.tile_shape
    limit = f"the tile is {rows} x {cols}, and may be at most {_LARGEST_TILE} a side"
    return limit if max(rows, cols) > _LARGEST_TILE else None


def beyond_windows(camera: Camera) -> str | None:
    """Say why windows cannot serve a camera, if they cannot."""
    lens = "its lens is asymmetric, or differs between bands"
    return without_channels(camera) or (None if camera.spread.is_symmetric else lens)


def window_of(camera: Camera, rows: Span, cols: Span, mean: AnyArray) -> Window:
    """Describe one window. Shot noise is taken at the `mean` spectrum."""
    require(not beyond_windows(camera), f"`camera`: {beyond_windows(camera)}")
    operator, edge = camera.operator, camera.operator.optics.margin
    corner = rows.window[0], cols.window[0]
    curves = operator.photosites(rows.size, cols.size, *corner)
    sites = np.argwhere(np.ones(curves.shape))[:, :2] + corner - edge

    def mix(values: AnyArray) -> AnyArray:
        rest = values.shape[1:]
        return operator.optics.mix(values.reshape(*curves.shape, *rest)).reshape(-1, *rest)

    levels = mix(product(operator.curves, mean)[curves.ravel()])
    inside = slice(edge, -edge or None)
    variances = camera.variance(levels, curves[inside, inside].ravel())
    return Window(sites, curves.ravel(), variances.clip(NOISE_FLOOR), mix)


def map_windows(
    estimate: Callable[[Array], Array],
    readings: Readings,
    rows: Span,
    cols: Span,
    window_bytes: int = 2**16,
) -> Float[Array, "h w values"]:
    """Estimate a patch from every window, and average the patches where they overlap.

    `estimate` takes a row of flattened windows to a row of flattened patches, with about
    `window_bytes` of memory for each. A CPU takes one row at a time, and an accelerator many.
    """
    height, width, _ = readings.shape
    down, across = rows.windows(height), cols.windows(width)
    patch = len(range(*rows.output)), len(range(*cols.output))

    count = across.shape[0]

    def strip(lines: Array) -> Array:
        windows = jnp.asarray(readings)[lines][:, across].swapaxes(0, 1).reshape(count, -1)
        patches = estimate(windows).reshape(count, *patch, -1)
        return _fuse(patches.swapaxes(1, 2), cols, width).swapaxes(0, 1)

    together = (
        1 if is_symbolic(height, width) else min(chunk_size(1, window_bytes * count), len(down))
    )
    strips = jax.lax.map(strip, down, batch_size=together if together > 1 else None)
    return _fuse(strips, rows, height)


def _fuse(patches: Array, span: Span, length: int) -> Array:
    """Average overlapping patches along one axis: from (blocks, size, ...) to (length, ...)."""
    blocks, size, *rest = patches.shape
    layers = math.ceil(size / span.stride)
    untouched = [(0, 0)] * len(rest)

    def summed(values: AnyArray) -> AnyArray:
        xp = namespace(values)
        padded = xp.pad(values, [(0, 0), (0, -size % span.stride), *untouched])
        total = sum(
            xp.pad(part, [(layer, layers - 1 - layer), (0, 0), *untouched])
            for layer, part in enumerate(xp.split(padded, layers, axis=1))
        )
        return xp.reshape(total, (-1, *values.shape[2:]))[-span.output[0] :][:length]

    ones = (jnp if is_symbolic(blocks) else np).ones((blocks, size, *[1] * len(rest)), "f4")
    return jnp.divide(summed(patches), summed(ones))
