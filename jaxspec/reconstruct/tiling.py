"""Reconstructing a frame: whole, or in overlapping parts that hold little memory."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.arrays import AnyArray
from jaxspec.imaging import Camera, Encoding, linearise
from jaxspec.imaging.camera import check_shape
from jaxspec.reconstruct.base import Reconstructor, apply
from jaxspec.reconstruct.windows import mirror, tile_shape
from jaxspec.spectra import Cube

SIDE = 256
"""The least side of a part. A method that reaches far, or is not local, gets larger ones."""

_FADE = 64  # Pixels over which the parts of a method that is not local blend into each other.


def recover(camera: Camera, reconstructor: Reconstructor, stored: Float[AnyArray, "..."]) -> Cube:
    """The cube behind what a camera stored, in one piece. It is not clipped."""
    readings = linearise(camera, stored)
    height, width, _ = readings.shape
    rows, cols = (
        mirror(np.arange(_round_up(length, period)), length, cell)
        for length, period, cell in zip(
            (height, width), reconstructor.footprint.period, tile_shape(camera), strict=True
        )
    )
    if (len(rows), len(cols)) == (height, width):
        return Cube(apply(reconstructor, readings), camera.wavelengths, camera.target)
    values = apply(reconstructor, readings[rows][:, cols])[:height, :width]
    return Cube(values, camera.wavelengths, camera.target)


def recover_strips(
    camera: Camera,
    reconstructor: Reconstructor,
    stored: np.ndarray,
    phase: tuple[int, int] = (0, 0),
    side: int = SIDE,
) -> Iterator[np.ndarray]:
    """The same values as `recover` for any local method, as strips of rows from the top.

    All parts have one size, so one compilation serves every frame that is larger than a part.
    `phase` is the cell of the tile at the frame's top left pixel.
    """
    check_shape(camera, stored.shape)
    if camera.pipeline and camera.pipeline.stretch:  # By the frame's extremes, not by a part's.
        black = float(stored.min())
        levels = Encoding(black=black, white=max(float(stored.max()), black + 1e-6))
        camera = dataclasses.replace(camera, encoding=levels, pipeline=None)
    periods, reach, local = reconstructor.footprint
    fade = 0 if local else _FADE
    side = max(side if local else 2 * side, 4 * (reach + fade))
    rows, cols = (
        _parts(length, offset, cell, period, reach, fade, side)
        for length, offset, cell, period in zip(
            stored.shape[:2], phase, tile_shape(camera), periods, strict=True
        )
    )

    def strip(row: _Part) -> np.ndarray:
        lines = stored[row.sources]

        def part(col: _Part) -> np.ndarray:
            readings = linearise(camera, lines.take(col.sources, axis=1).astype(np.float32))
            return np.asarray(apply(reconstructor, readings))[row.kept, col.kept].swapaxes(0, 1)

        parts = _blend(map(part, cols), fade)
        return np.concatenate([each.swapaxes(0, 1) for each in parts], axis=1)

    return _blend(map(strip, rows), fade)


class _Part(NamedTuple):
    sources: np.ndarray
    """The frame's pixels that it reads, along one axis."""
    kept: slice
    """Of its own pixels. Each part's last `fade` are the next one's first."""


def _parts(
    length: int, phase: int, cell: int, period: int, reach: int, fade: int, side: int
) -> list[_Part]:
    total, margin = _round_up(phase + length, period), _round_up(reach, period)
    step = _round_up(max(side - 2 * margin - fade, 1), period)
    side = min(_round_up(step + 2 * margin + fade, period), total)
    # The last part ends where the frame does, so that it meets the same edge as a whole frame.
    starts = [*range(0, total - side, step), total - side]
    stops = [start + margin + step + fade for start in starts[:-1]] + [phase + length]
    firsts = [phase] + [stop - fade for stop in stops[:-1]]
    return [
        _Part(
            mirror(np.arange(side) + start - phase, length, cell),
            slice(first - start, stop - start),
        )
        for start, first, stop in zip(starts, firsts, stops, strict=True)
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
