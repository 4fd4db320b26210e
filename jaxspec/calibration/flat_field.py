"""What white and dark frames say of each pixel."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.frame import Frame

_SIGMAS = 6  # Of the noise, beyond which a pixel stands out from its neighbours.
_HOT = 0.02  # Of full scale, above its neighbours in the dark.
_DEAD = 0.5  # Of its neighbours' white, above or below it.
_UNLIT = 0.05  # Of the white of the frame's bright parts.
_MOST_CLIPPED, _MOST_DEFECTS = 0.01, 0.05  # Of the readings.
_DIMMEST = 0.02  # Of full scale: the least that the brightest channel must read of white.
_BLIND = 0.005  # Of full scale.
_BRIGHTEST_DARK = 0.3  # Of full scale, at any cell.


class Average(NamedTuple):
    """The mean of some frames.

    Attributes:
        readings: Linear, (height, width, readings a pixel).
        clipped: True where any of them was clipped.
        frames: How many there were.
        encoding: That of the last.
        phase: The tile's cell at the top left pixel, if it is stated.
    """

    readings: np.ndarray
    clipped: np.ndarray
    frames: int
    encoding: Encoding
    phase: tuple[int, int] | None


class White(NamedTuple):
    """What a camera reads of an even white target.

    Attributes:
        signal: Each reading, less its dark level: (height, width, readings a pixel).
        unlit: True where that is too dim to be of use, as outside the image circle.
        levels: Its mean at each cell of the tile: (rows, cols, readings a pixel).
        frames: How many frames were averaged.
    """

    signal: np.ndarray
    unlit: np.ndarray
    levels: np.ndarray
    frames: int


class FlatField(NamedTuple):
    """Each reading's dark level and white response.

    Attributes:
        dark: What it reads with no light: (height, width, readings a pixel).
        white: What it reads above that, if there were white frames.
        defects: True where it is dead or hot.
        phase: The tile's cell at the top left pixel, if it is stated.
    """

    dark: np.ndarray
    white: White | None
    defects: np.ndarray
    phase: tuple[int, int] | None


def average(camera: Camera, frames: Iterable[Frame]) -> Average | None:
    """Average frames, holding one at a time. It is None if there are none."""
    mean: Average | None = None
    for count, frame in enumerate(frames, 1):
        readings, clipped = frame.readings(camera), np.atleast_3d(frame.clipped)
        if mean:
            require(mean.readings.shape == readings.shape, "its frames differ in size")
            readings = mean.readings + (readings - mean.readings) / count
            clipped = clipped | mean.clipped
        mean = Average(readings, clipped, count, frame.encoding, frame.phase)
    return mean


def measure(camera: Camera, white: Average | None, dark: Average | None) -> FlatField:
    """Find the dead, hot and unlit pixels, and each cell's mean white.

    Args:
        camera: Gives the tile, and the noise against which pixels stand out.
        white: The frames of a white target that fills the frame.
        dark: With no light. One of the two may be None.
    """
    given = [mean for mean in (white, dark) if mean]
    require(given, "`white` and `dark`: there are no frames")
    shape = given[0].readings.shape
    require(given[-1].readings.shape == shape, "`white` and `dark`: their frames differ in size")
    black = dark.readings if dark else np.zeros(shape, np.float32)
    defects = _hot(camera, dark) if dark else np.zeros(shape, bool)
    measured = white and _white(camera, white, white.readings - black, defects)
    require(
        defects.mean() <= _MOST_DEFECTS,
        f"`white` and `dark`: {defects.mean():.0%} of the pixels seem dead or hot; they must be "
        "raw frames of an even white target and of no light",
    )
    return FlatField(black, measured, defects, given[0].phase)


def _hot(camera: Camera, dark: Average) -> np.ndarray:
    hot = dark.clipped.copy()
    for pixels, plane, near in _planes(camera, dark.readings):
        require(
            plane.mean() < _BRIGHTEST_DARK,
            "`dark`: is too bright to be without light; are the white and dark frames swapped?",
        )
        hot[pixels] |= plane - near > _noise_limit(camera, near, dark).clip(_HOT)
    return hot


def _white(camera: Camera, white: Average, signal: np.ndarray, defects: np.ndarray) -> White:
    """Measure the white frame's `signal`, and add its dead pixels to `defects`."""
    require(
        white.clipped.mean() <= _MOST_CLIPPED,
        f"`white`: {white.clipped.mean():.0%} of its readings are saturated; shorten the exposure, "
        "of the other frames too",
    )
    unlit, means = np.zeros(signal.shape, bool), []
    for pixels, plane, near in _planes(camera, signal):
        bright = np.quantile(near, 0.95, axis=(0, 1))
        # A channel that this light does not reach shows only noise, and so is taken as even.
        blind = bright < _BLIND
        even = near.mean(axis=(0, 1)).clip(_BLIND / 100)[blind]
        plane[..., blind] = near[..., blind] = bright[blind] = even
        unlit[pixels] = near <= _UNLIT * bright
        odd = abs(plane - near) > _noise_limit(camera, near, white).clip(_DEAD * near)
        defects[pixels] |= (odd | white.clipped[pixels] | (plane <= 0)) & ~unlit[pixels]
        good = ~(defects[pixels] | unlit[pixels])
        means.append((plane * good).sum(axis=(0, 1)) / good.sum(axis=(0, 1)).clip(1))
    levels = np.roll(np.reshape(means, (*camera.tile_shape, -1)), white.phase or 0, (0, 1))
    require(
        levels.max() >= _DIMMEST,
        "`white`: is hardly brighter than black; are the white and dark frames swapped?",
    )
    return White(signal, unlit, levels, white.frames)


def _planes(camera: Camera, readings: np.ndarray) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Yield the pixels of each cell in turn, a view of their readings, and their local median."""
    rows, cols = camera.tile_shape
    for row, col in np.ndindex(rows, cols):
        pixels = np.s_[row::rows, col::cols]
        yield pixels, readings[pixels], median_filter(readings[pixels], (3, 3, 1), mode="mirror")


def _noise_limit(camera: Camera, level: np.ndarray, mean: Average) -> np.ndarray:
    return _SIGMAS * np.sqrt(np.asarray(camera.noise.variance(level)) / mean.frames)
