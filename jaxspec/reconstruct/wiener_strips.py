"""Wiener's parts, which need no overlap but their windows.

It is so cheap that the general way, which discards a margin and copies the rest twice, would take
half as long again.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxspec.reconstruct.wiener import Wiener
from jaxspec.reconstruct.windows import Span, mirror

type Mapper = Callable[
    [Callable[[Array], Array], list[np.ndarray], list[np.ndarray]], Iterator[np.ndarray]
]
"""Applies a function to the readings at each pair of lists of rows and columns, in row order."""

_LANES = 16  # Floats in a vector register.
_tiles = jax.jit(Wiener.tiles)


def wiener_strips(
    wiener: Wiener, map_parts: Mapper, size: Iterable[int], phase: tuple[int, int], side: int
) -> Iterator[np.ndarray]:
    """Yield Wiener's estimate of a frame of this size, in strips of `side` rows."""
    (height, width), (top, left) = size, phase
    rows, cols = _sources(wiener.rows, height, top, side), _sources(wiener.cols, width, left, side)
    padded, tall = _with_aligned_rows(wiener), wiener.rows.stride
    parts = map_parts(lambda readings: _tiles(padded, readings), rows, cols)
    row_values = wiener.kernel.shape[-1] // tall
    across, first = math.ceil((left + width) / wiener.cols.stride), 0

    def strip() -> np.ndarray:
        tiles = next(parts)
        down, step = tiles.shape[:2]
        values = np.empty((down, tall, across, row_values), tiles.dtype)
        for start in range(0, across, step):
            tiles = next(parts) if start else tiles
            kept = tiles[:, : across - start, :, :row_values]
            values[:, :, start : start + step] = kept.swapaxes(1, 2)
        return values.reshape(down * tall, across * wiener.cols.stride, -1)

    for _ in rows:
        yield strip()[max(top - first, 0) : top + height - first, left : left + width]
        first += _step(wiener.rows, side)


@jax.jit
def _with_aligned_rows(wiener: Wiener) -> Wiener:
    """Pad each row of a tile to whole vector registers, which a CPU stores faster."""
    window = wiener.kernel.shape[:-1]
    by_row = wiener.kernel.reshape(*window, wiener.rows.stride, -1)
    padded = jnp.pad(by_row, [(0, 0)] * 4 + [(0, -by_row.shape[-1] % _LANES)])
    return dataclasses.replace(wiener, kernel=padded.reshape(*window, -1))


def _step(span: Span, side: int) -> int:
    return math.ceil(side / span.stride) * span.stride


def _sources(span: Span, length: int, phase: int, side: int) -> list[np.ndarray]:
    """List the pixels that each part reads. The frame is first mirrored out to whole tiles."""
    step, total = _step(span, side), _step(span, phase + length)
    whole = mirror(np.arange(total) - phase, length, span.period)
    read = np.arange(span.window[0], step - span.stride + span.window[1])
    return [whole[mirror(start + read, total, span.period)] for start in range(0, total, step)]
