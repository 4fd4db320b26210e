"""Reconstructing a frame: whole, or in overlapping parts that hold little memory."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxspec.arrays import AnyArray, mirror, round_up
from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding, linearise
from jaxspec.imaging.camera import check_shape
from jaxspec.imaging.function import Size
from jaxspec.reconstruct.base import Reconstructor
from jaxspec.reconstruct.own import OwnFunction, as_reconstructor, has_own_code
from jaxspec.reconstruct.wiener import Wiener
from jaxspec.reconstruct.windows import Span, mirror_out
from jaxspec.spectra import Cube
from jaxspec.threads import ahead

SIDE = 256
"""The least side of a part. A method that reaches far, or is not local, gets larger ones."""

_FADE = 64  # Pixels over which the parts of a method that is not local blend into each other.
_MOST_AHEAD = 4  # Parts that are made while a strip is written.
_LANES = 16  # Floats in a vector register.


def apply(reconstructor: Reconstructor, readings: Array, size: Size | None = None) -> Array:
    """Call it compiled. Its fitted arrays are arguments, so equal shapes share the compilation.

    `size` is that of the scene, if it is not that of the readings.
    """
    wanted = size or readings.shape[:2]
    compiles = not isinstance(reconstructor, OwnFunction)
    values = _compiled(reconstructor, readings) if compiles else reconstructor(readings)
    require(
        values.ndim == 3 and values.shape[:2] == wanted,
        f"the reconstructor made shape {values.shape} of readings of shape {readings.shape}; it "
        f"must make the scene's height and width, {wanted}, and put the bands last",
    )
    return values


@jax.jit
def _compiled(reconstructor: Reconstructor, readings: Array) -> Array:
    return reconstructor(readings)


def recover(camera: Camera, reconstructor: Callable, stored: AnyArray) -> Cube:
    """Estimate the cube behind what a camera stored: ``reconstructor(linearise(stored))``.

    It works in one piece, and under `jit`, `vmap` and `grad`.

    Args:
        camera: Says how the values are encoded, and gives the cube its wavelengths.
        reconstructor: Any function of linear readings.
        stored: A frame (H, W) or an image (H, W, channels), with 1.0 as the largest code.

    Returns:
        The cube, which is not clipped.

    Example:
        >>> camera = js.build_camera(js.band_passes([550], 80))
        >>> flat = reconstruct.Linear(np.ones((1, 31)))
        >>> reconstruct.recover(camera, flat, np.full((4, 6, 1), 0.5))
        Cube(float32[4, 6, 31]; 31 bands, 400-700 nm; reflectance)
    """
    values = _in_one_piece(camera, as_reconstructor(reconstructor), stored)
    return Cube(values, camera.wavelengths, camera.target)


def _in_one_piece(camera: Camera, reconstructor: Reconstructor, stored: AnyArray) -> Array:
    readings = linearise(camera, stored)
    if camera.function:
        return apply(reconstructor, readings, camera.function.scene_size(stored.shape))
    readings = mirror_out(readings, reconstructor.footprint.period, camera.tile_shape)
    return apply(reconstructor, readings)[: stored.shape[0], : stored.shape[1]]


def recover_strips(
    camera: Camera,
    reconstructor: Reconstructor,
    stored: np.ndarray,
    phase: tuple[int, int] = (0, 0),
    side: int = SIDE,
    fitted: bool = False,
) -> Iterator[AnyArray]:
    """Reconstruct in parts, and yield strips of rows from the top.

    For a local method, the values are those of `recover`. All parts have one size, so one
    compilation serves frames of any size. Only a frame narrower than twice the method's reach, or
    than a part that is larger than `side`, is compiled for.

    Args:
        camera: Says how the values are encoded.
        reconstructor: Its `footprint` says how the frame may be cut.
        stored: A frame (H, W) or an image (H, W, channels), with 1.0 as the largest code.
        phase: The cell of the tile at its top left pixel.
        side: The least side of a part, in pixels.
        fitted: Fit the parts to this frame. That wastes less work, but compiles for its size.

    Returns:
        The cube's values, in strips (rows, W, bands) that are computed as they are asked for.

    Example:
        >>> camera = js.build_camera(js.band_passes([550], 80))
        >>> flat = reconstruct.Linear(np.ones((1, 31)))
        >>> strips = reconstruct.recover_strips(camera, flat, np.zeros((300, 20, 1)))
        >>> [strip.shape for strip in strips]
        [(256, 20, 31), (44, 20, 31)]
    """
    check_shape(camera, stored.shape)
    # A method that is not local gives another cube in parts, so it is spared them for longer.
    most_pixels = (2 * side) ** 2 * (1 if reconstructor.footprint.local else 2)
    if camera.function or (
        fitted and not any(phase) and math.prod(stored.shape[:2]) <= most_pixels
    ):
        return iter([_in_one_piece(camera, reconstructor, stored.astype(np.float32, copy=False))])
    if camera.pipeline and camera.pipeline.stretch:  # By the frame's extremes, not by a part's.
        black = float(stored.min())
        levels = Encoding(black=black, white=max(float(stored.max()), black + 1e-6))
        camera = dataclasses.replace(camera, encoding=levels, pipeline=None)
    reconstructor, one_by_one = jax.device_put(reconstructor), has_own_code(reconstructor)
    map_parts = functools.partial(_map_parts, camera, stored, one_by_one)
    if isinstance(reconstructor, Wiener):
        return _wiener_strips(reconstructor, map_parts, stored.shape, phase, side)
    footprint = reconstructor.footprint
    fade = 0 if footprint.local else _FADE
    cut = functools.partial(_cut, footprint.reach, fade, side, fitted and footprint.local)
    rows, cols = map(cut, stored.shape, phase, camera.tile_shape, footprint.period)
    sources = [row.sources for row in rows], [col.sources for col in cols]
    estimates = map_parts(functools.partial(apply, reconstructor), *sources)

    def strip(row: _Part) -> np.ndarray:
        parts = (next(estimates)[row.kept, col.kept].swapaxes(0, 1) for col in cols)
        return _side_by_side(_blend(parts, fade), stored.shape[1])

    return _blend(map(strip, rows), fade)


class _Part(NamedTuple):
    """A part of a frame, along one axis."""

    sources: np.ndarray
    """The frame's pixels that it reads."""
    kept: slice
    """Its pixels that are used. If parts are blended, its last ones are the next one's first."""


def _cut(
    reach: int,
    fade: int,
    side: int,
    fitted: bool,
    length: int,
    phase: int,
    cell: int,
    period: int,
) -> list[_Part]:
    """Cut one axis into parts. Positions count from the corner of the frame's first tile.

    If they are `fitted` to the axis, they are of equal size, and as few as can be.
    """
    end = phase + length
    total, margin = round_up(end, period), round_up(reach, period)
    size = max(2 * side if fade else side, 4 * (reach + fade))
    # A part of the usual size is not shrunk to a small frame, which would compile it again.
    shrinks = fitted or size > side or total < 2 * margin
    step = max(size - 2 * margin - fade, 1)
    if fitted:
        inner = max(total - 2 * margin, 1)
        step = math.ceil(inner / math.ceil(inner / (size - 2 * margin)))
    step = round_up(step, period)
    size = round_up(step + 2 * margin + fade, period)
    size = min(size, total) if shrinks else size

    # The last part ends where the frame does, so that it meets the same edge as a whole frame. In a
    # frame smaller than a part, it starts before the frame.
    starts = [*range(0, total - size, step), total - size] if total >= size else [0, total - size]
    stops = [max(min(start + margin + step + fade, total - margin, end), phase) for start in starts]
    stops[-1] = end
    firsts = [phase] + [stop - fade for stop in stops]
    return [
        _Part(
            mirror(np.arange(size) + start - phase, length, cell),
            slice(first - start, stop - start),
        )
        for start, first, stop in zip(starts, firsts, stops, strict=False)
        if stop > first
    ]


def _wiener_strips(
    wiener: Wiener, map_parts: Callable, shape: tuple[int, ...], phase: tuple[int, int], side: int
) -> Iterator[np.ndarray]:
    """Give Wiener's strips, whose parts need no overlap but their windows.

    It is so cheap that discarding a margin and copying the rest twice, as for other methods, would
    take half as long again.
    """

    def cut(span: Span, length: int, first_cell: int) -> list[np.ndarray]:
        """List the pixels that each part reads. The frame is first mirrored out to whole tiles."""
        step, total = round_up(side, span.stride), round_up(first_cell + length, span.stride)
        whole = mirror(np.arange(total) - first_cell, length, span.period)
        read = np.arange(span.window[0], step - span.stride + span.window[1])
        return [whole[mirror(start + read, total, span.period)] for start in range(0, total, step)]

    rows, cols = map(cut, (wiener.rows, wiener.cols), shape, phase)
    parts = map_parts(functools.partial(_tiles, _with_aligned_rows(wiener)), rows, cols)
    tall, wide = wiener.errors.shape
    step, row_values = round_up(side, tall), wiener.kernel.shape[-1] // tall
    across = math.ceil((phase[1] + shape[1]) / wide)

    def strip(top: int) -> np.ndarray:
        tiles = (next(parts)[..., :row_values].transpose(1, 2, 0, 3) for _ in cols)
        values = _side_by_side(tiles, across).reshape(step, across * wide, -1)
        return values[max(-top, 0) : shape[0] - top, phase[1] :][:, : shape[1]]

    return map(strip, range(-phase[0], shape[0], step))


_tiles = jax.jit(Wiener.tiles)


@jax.jit
def _with_aligned_rows(wiener: Wiener) -> Wiener:
    """Pad each row of a tile to whole vector registers, which a CPU stores faster."""
    window = wiener.kernel.shape[:-1]
    by_row = wiener.kernel.reshape(*window, wiener.rows.stride, -1)
    padded = jnp.pad(by_row, [(0, 0)] * 4 + [(0, -by_row.shape[-1] % _LANES)])
    return dataclasses.replace(wiener, kernel=padded.reshape(*window, -1))


def _map_parts(
    camera: Camera, stored: np.ndarray, one_by_one: bool, estimate: Callable, rows: list, cols: list
) -> Iterator[np.ndarray]:
    """Estimate the part at each pair of lists of rows and columns, in row order.

    They are made side by side and ahead of need, as XLA keeps few cores busy with each.
    """

    def of_part(place: tuple) -> np.ndarray:
        lines, col = place
        part = lines.take(col, axis=1).astype(np.float32, copy=False)
        return np.asarray(estimate(linearise(camera, part)))

    places = ((lines, col) for lines in (stored[row] for row in rows) for col in cols)
    if one_by_one or len(rows) == len(cols) == 1:
        return map(of_part, places)
    return ahead(of_part, places, spare=min(len(cols) // 2, _MOST_AHEAD) + 1)


def _side_by_side(parts: Iterator[np.ndarray], width: int) -> np.ndarray:
    """Join parts one at a time, where `numpy.concatenate` would hold them all.

    Each has its first axis swapped with its last but one, along which they fill `width`.
    """
    first, left = next(parts), 0
    *outer, _, depth = first.swapaxes(0, -2).shape
    strip = np.empty((*outer, width, depth), first.dtype)
    for part in itertools.chain([first], parts):
        strip.swapaxes(0, -2)[left : left + len(part)] = part[: width - left]
        left += len(part)
    return strip


def _blend(pieces: Iterable[np.ndarray], fade: int) -> Iterator[np.ndarray]:
    """Cross-fade pieces that overlap by `fade` along their first axis."""
    if not fade:
        yield from pieces
        return
    ramp, held = (np.arange(fade, dtype=np.float32)[:, None, None] + 0.5) / fade, None
    for piece in pieces:
        if held is not None:
            piece = np.concatenate([held + ramp * (piece[:fade] - held), piece[fade:]])
        held = piece[-fade:]
        if len(piece) > fade:
            yield piece[:-fade]
    if held is not None:
        yield held
