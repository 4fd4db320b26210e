"""Reconstructing a frame: whole, or in overlapping parts that hold little memory."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray
from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding, linearise
from jaxspec.imaging.camera import check_shape
from jaxspec.reconstruct.base import Reconstructor
from jaxspec.reconstruct.own import OwnFunction, as_reconstructor, has_own_code
from jaxspec.reconstruct.wiener import Wiener
from jaxspec.reconstruct.wiener_strips import wiener_strips
from jaxspec.reconstruct.windows import mirror
from jaxspec.spectra import Cube
from jaxspec.threads import ahead

SIDE = 256
"""The least side of a part. A method that reaches far, or is not local, gets larger ones."""

_FADE = 64  # Pixels over which the parts of a method that is not local blend into each other.


def apply(reconstructor: Reconstructor, readings: Array) -> Array:
    """Call it compiled. Its fitted arrays are arguments, so equal shapes share the compilation."""
    own = isinstance(reconstructor, OwnFunction)
    values = reconstructor(readings) if own else _compiled(reconstructor, readings)
    require(
        values.ndim == 3 and values.shape[:2] == readings.shape[:2],
        f"the reconstructor made shape {values.shape} of readings of shape {readings.shape}; it "
        "must keep their height and width, and put the bands last",
    )
    return values


@jax.jit
def _compiled(reconstructor: Reconstructor, readings: Array) -> Array:
    return reconstructor(readings)


def recover(camera: Camera, reconstructor: Callable, stored: Float[AnyArray, "..."]) -> Cube:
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
    height, width, _ = readings.shape
    rows, cols = (
        mirror(np.arange(_round_up(length, period)), length, cell)
        for length, period, cell in zip(
            (height, width), reconstructor.footprint.period, camera.tile_shape, strict=True
        )
    )
    if (len(rows), len(cols)) == (height, width):
        return apply(reconstructor, readings)
    return apply(reconstructor, readings[rows][:, cols])[:height, :width]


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
    if fitted and not any(phase) and math.prod(stored.shape[:2]) <= most_pixels:
        return iter([_in_one_piece(camera, reconstructor, stored.astype(np.float32, copy=False))])
    if camera.pipeline and camera.pipeline.stretch:  # By the frame's extremes, not by a part's.
        black = float(stored.min())
        levels = Encoding(black=black, white=max(float(stored.max()), black + 1e-6))
        camera = dataclasses.replace(camera, encoding=levels, pipeline=None)
    map_parts = functools.partial(_map_parts, camera, stored, has_own_code(reconstructor))
    if isinstance(reconstructor := jax.device_put(reconstructor), Wiener):
        return wiener_strips(reconstructor, map_parts, stored.shape[:2], phase, side)
    periods, reach, local = reconstructor.footprint
    fade = 0 if local else _FADE
    wanted, side = side, max(side if local else 2 * side, 4 * (reach + fade))

    def parts(axis: int) -> list[_Part]:
        along = stored.shape[axis], phase[axis], camera.tile_shape[axis], periods[axis]
        if not (fitted and local):
            return _parts(*along, reach, fade, side, shrink=side > wanted)
        total, margin = (_round_up(n, periods[axis]) for n in (along[0] + along[1], reach))
        return _parts(*along, reach, fade, _fitted_side(total, 2 * margin, 2 * side), True)

    rows, cols = parts(0), parts(1)
    sources = [row.sources for row in rows], [col.sources for col in cols]
    estimates = map_parts(functools.partial(apply, reconstructor), *sources)

    def strip(row: _Part) -> np.ndarray:
        parts = (next(estimates)[row.kept, col.kept].swapaxes(0, 1) for col in cols)
        return _side_by_side(_blend(parts, fade), stored.shape[1])

    return _blend(map(strip, rows), fade)


def _map_parts(
    camera: Camera,
    stored: np.ndarray,
    one_by_one: bool,
    estimate: Callable[[Array], Array],
    rows: list[np.ndarray],
    cols: list[np.ndarray],
) -> Iterator[np.ndarray]:
    """Estimate parts side by side and ahead of need, as XLA keeps few cores busy with each."""

    def of_part(place: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        part = place[0].take(place[1], axis=1).astype(np.float32, copy=False)
        return np.asarray(estimate(linearise(camera, part)))

    places = ((lines, col) for lines in (stored[row] for row in rows) for col in cols)
    if one_by_one or len(rows) == len(cols) == 1:
        return map(of_part, places)
    return ahead(of_part, places, spare=len(cols) // 2 + 1)


def _fitted_side(total: int, overlap: int, most: int) -> int:
    """Give the least side with which as few parts as possible cover this length."""
    return overlap + math.ceil(
        (total - overlap) / max(math.ceil((total - overlap) / (most - overlap)), 1)
    )


def _side_by_side(transposed: Iterator[np.ndarray], width: int) -> np.ndarray:
    """Join parts into a strip one at a time, where `numpy.concatenate` would hold them all."""
    first, left = next(transposed), 0
    strip = np.empty((first.shape[1], width, first.shape[2]), first.dtype)
    for part in itertools.chain([first], transposed):
        strip[:, left : left + len(part)] = part.swapaxes(0, 1)
        left += len(part)
    return strip


class _Part(NamedTuple):
    sources: np.ndarray
    """The frame's pixels that it reads, along one axis."""
    kept: slice
    """Of its own pixels. Each part's last `fade` are the next one's first."""


def _parts(
    length: int, phase: int, cell: int, period: int, reach: int, fade: int, side: int, shrink: bool
) -> list[_Part]:
    total, margin = _round_up(phase + length, period), _round_up(reach, period)
    step = _round_up(max(side - 2 * margin - fade, 1), period)
    side = _round_up(step + 2 * margin + fade, period)
    if shrink or total < 2 * margin:
        side = min(side, total)
    # The last part ends where the frame does, so that it meets the same edge as a whole frame. In a
    # frame smaller than a part, it starts before the frame.
    starts = [*range(0, total - side, step), total - side] if total >= side else [0, total - side]
    stops = [min(start + margin + step + fade, total - margin) for start in starts[:-1]]
    stops = [min(max(stop, phase), phase + length) for stop in stops] + [phase + length]
    firsts = [phase] + [stop - fade for stop in stops[:-1]]
    return [
        _Part(
            mirror(np.arange(side) + start - phase, length, cell),
            slice(first - start, stop - start),
        )
        for start, first, stop in zip(starts, firsts, stops, strict=True)
        if stop > first
    ]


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


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
