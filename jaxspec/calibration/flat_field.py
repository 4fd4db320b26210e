"""What white and dark frames say of each pixel."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding, Noise
from jaxspec.imaging.frame import Frame

_SIGMAS = 6  # Of the noise, beyond which a pixel stands out from its neighbours.
_HOT = 0.02  # Of full scale, above its neighbours in the dark.
_DEAD = 0.5  # Of its neighbours' white, above or below it.
_UNLIT = 0.05  # Of the white of the frame's bright parts.
_MOST_CLIPPED, _MOST_DEFECTS = 0.01, 0.05  # Of the readings.
_DIMMEST = 0.02  # Of full scale: the least that the brightest channel must read of white.
_BLIND = 0.005  # Of full scale.
_BRIGHTEST_DARK = 0.3  # Of full scale, at any cell.
_TYPICAL_REFLECTANCE = 0.25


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


def average(camera: Camera, frames: Iterable[Frame]) -> Average | None:
    """Average frames, holding one at a time. It is None if there are none."""
    found = None
    for frame in frames:
        readings, clipped = frame.readings(camera), np.atleast_3d(frame.clipped)
        mean, before, count, *_ = found or (readings, clipped, 0)
        require(mean.shape == readings.shape, "its frames differ in size")
        mean = mean + (readings - mean) / (count + 1)
        found = Average(mean, before | clipped, count + 1, frame.encoding, frame.phase)
    return found


@dataclasses.dataclass(frozen=True)
class FlatField:
    """Each reading's dark level and white response. Arrays are (height, width, readings a pixel).

    Attributes:
        dark: What it reads with no light.
        white: What it reads of the white target above that, if there was one.
        defects: True where a pixel is dead or hot.
        unlit: True where the white target is too dim to be of use, as outside the image circle.
        levels: The mean of `white` at each cell of the tile: (rows, cols, readings a pixel).
        frames: How many white frames there were.
        phase: The tile's cell at the top left pixel, if it is stated.
    """

    dark: np.ndarray
    white: np.ndarray | None
    defects: np.ndarray
    unlit: np.ndarray
    levels: np.ndarray | None
    frames: int
    phase: tuple[int, int] | None

    def noise(self, own: Noise, gain: np.ndarray, level: float) -> Noise:
        """Give the mean noise of readings after this `gain`, when white reads `level`.

        It grows where the white frame is dim, and takes in that frame's own noise.
        """
        used = gain[gain > 0]
        read = np.asarray(own.read) * np.sqrt(np.mean(used**2))
        shot = np.asarray(own.shot) * used.mean()
        of_white = _TYPICAL_REFLECTANCE * (shot + read**2 / level) / self.frames
        return Noise(float(read), float(shot + of_white))


def measure(
    camera: Camera, white: Average | None, dark: Average | None, phase: tuple[int, int] | None
) -> FlatField:
    """Find the dead, hot and unlit pixels, and each cell's mean white.

    Args:
        camera: Gives the tile, and the noise against which pixels stand out.
        white: Of a white target that fills the frame.
        dark: With no light. One of the two may be None.
        phase: The tile's cell at the top left pixel.
    """
    [shape, *other] = {each.readings.shape for each in (white, dark) if each}
    require(not other, "`white` and `dark`: their frames differ in size")
    black = dark.readings if dark else np.zeros(shape, np.float32)
    defects, unlit = np.zeros(shape, bool), np.zeros(shape, bool)
    signal, levels = white and white.readings - black, np.zeros((*camera.tile_shape, shape[2]))
    for cell in np.ndindex(camera.tile_shape):
        own = tuple(
            slice((n - start) % side, None, side)
            for n, start, side in zip(cell, phase or (0, 0), camera.tile_shape, strict=True)
        )
        if dark:
            require(
                black[own].mean() < _BRIGHTEST_DARK,
                "`dark`: is too bright to be without light; are the white and dark frames swapped?",
            )
            excess = black[own] - (near := _neighbours(black[own]))
            defects[own] = dark.clipped[own] | (excess > _limit(_HOT, camera, near, dark.frames))
        if white and signal is not None:
            near = _neighbours(signal[own])
            bright = np.quantile(near, 0.95, axis=(0, 1))
            # A channel that this light does not reach shows only noise, and so is taken as even.
            blind, even = bright < _BLIND, near.mean(axis=(0, 1)).clip(_BLIND / 100)
            signal[own], near = (np.where(blind, even, each) for each in (signal[own], near))
            unlit[own] = near <= _UNLIT * np.where(blind, even, bright)
            odd = np.abs(signal[own] - near) > _limit(_DEAD * near, camera, near, white.frames)
            defects[own] |= (odd | white.clipped[own] | (signal[own] <= 0)) & ~unlit[own]
            good = ~(defects[own] | unlit[own])
            levels[cell] = (signal[own] * good).sum(axis=(0, 1)) / good.sum(axis=(0, 1)).clip(1)
    if white:
        require(
            (share := white.clipped.mean()) <= _MOST_CLIPPED,
            f"`white`: {share:.0%} of its readings are saturated; shorten the exposure, of the "
            "other frames too",
        )
        require(
            levels.max() >= _DIMMEST,
            "`white`: is hardly brighter than black; are the white and dark frames swapped?",
        )
    require(
        (share := defects.mean()) <= _MOST_DEFECTS,
        f"`white` and `dark`: {share:.0%} of the pixels seem dead or hot; they must be raw frames "
        "of an even white target and of no light",
    )
    return FlatField(
        black, signal, defects, unlit, white and levels, white.frames if white else 0, phase
    )


def _neighbours(plane: np.ndarray) -> np.ndarray:
    return median_filter(plane, (3, 3, 1), mode="mirror")


def _limit(least: float | np.ndarray, camera: Camera, level: np.ndarray, count: int) -> np.ndarray:
    return np.maximum(least, _SIGMAS * np.sqrt(np.asarray(camera.noise.variance(level)) / count))
