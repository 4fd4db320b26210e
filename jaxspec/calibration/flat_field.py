"""What white, flat and dark frames say of each pixel."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from jaxspec.calibration import references
from jaxspec.errors import InputError, blame, require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.frame import Frame
from jaxspec.reconstruct.references import FlatField

_SIGMAS = 6  # Of the noise, beyond which a pixel stands out from its neighbours.
_HOT = 0.02  # Of full scale, above its neighbours in the dark.
_DEAD = 0.5  # Of its neighbours' white, above or below it.
_MOST_DEFECTS = 0.05  # Of the readings.
_DIMMEST = 0.02  # Of full scale: the least that the brightest channel must read of white.
_BLIND = 0.005  # Of full scale.
_BRIGHTEST_DARK, _MOST_IN_THE_DARK = 0.3, 0.1  # Of full scale: its level, and its contrast.


class Average(NamedTuple):
    """The mean of some frames.

    Attributes:
        readings: Linear, (height, width, readings a pixel).
        clipped: True where any of them was clipped.
        frames: How many there were.
        first: The first of them, whose levels, phase and exposure stand for all.
    """

    readings: np.ndarray
    clipped: np.ndarray
    frames: int
    first: Frame

    @property
    def codes(self) -> Encoding | None:
        """The levels of its frames, if they are 16-bit codes, whose full scale is a guess."""
        return self.first.encoding if self.first.values.dtype == np.uint16 else None


def average(camera: Camera, frames: Iterable[Frame]) -> Average:
    """Average frames, holding one at a time."""
    mean: Average | None = None
    for count, frame in enumerate(frames, 1):
        readings, clipped = frame.readings(camera), np.atleast_3d(frame.clipped)
        if mean:
            require(mean.readings.shape == readings.shape, "its frames differ in size")
            require(np.all(mean.first.exposure == frame.exposure), "its frames differ in exposure")
            readings = mean.readings + (readings - mean.readings) / count
            clipped = clipped | mean.clipped
        mean = Average(readings, clipped, count, mean.first if mean else frame)
    if not mean:
        raise InputError("holds no frames")
    return mean


def measure(
    camera: Camera,
    white: Average | None = None,
    dark: Average | None = None,
    flat: Average | None = None,
    white_dark: Average | None = None,
    panel: Sequence[int] | None = None,
    is_even: bool = False,
) -> FlatField:
    """Find the dead, hot and unlit pixels, the shading, and each cell's white.

    Args:
        camera: Gives the tile, and the noise against which pixels stand out.
        white: The frames of a white target. At least one kind of frames must be given.
        dark: With no light, at the scenes' exposure.
        flat: An even field. Without it or a `panel`, that is `white`.
        white_dark: With no light, at the white's exposure, if that is another.
        panel: Where the target lies in `white`, as X0 Y0 X1 Y1, unless it fills the view.
        is_even: Whether to trust that `white` is an even field, as `flat` is trusted.
    """
    given = [mean for mean in (white, flat, dark, white_dark) if mean]
    shape = given[0].readings.shape
    require(
        all(mean.readings.shape == shape for mean in given), "the reference frames differ in size"
    )
    dark = dark or white_dark  # The scenes have an offset too.
    black = dark.readings if dark else np.zeros(shape, np.float32)
    field = FlatField(
        black,
        np.zeros(shape, bool),
        phase=given[0].first.phase,
        codes=given[0].codes,
        dark_exposure=dark.first.exposure if dark else None,
    )
    for name, mean in (("`dark`", dark), ("`white_dark`", white_dark)):
        with blame(name):
            field.defects[:] |= _hot(camera, mean) if mean else False
    if flat:
        with blame("`flat`"):
            field = _with_shading(camera, field, flat, None, is_even=True)
            field = field._replace(white=None)
    if white:
        with blame("`white`"):
            if not (white_dark or field.dark_exposure is None or white.first.exposure is None):
                share = white.first.exposure / field.dark_exposure
                references.check_dark_serves(black, share, white.readings - black, "white_dark")
            if flat or panel:
                field = with_panel(camera, field, white, panel, white_dark)
            else:
                field = _with_shading(camera, field, white, white_dark, is_even)
        field = field._replace(exposure=white.first.exposure)
    require(
        field.defects.mean() <= _MOST_DEFECTS,
        f"`white` and `dark`: {field.defects.mean():.0%} of the pixels seem dead or hot; they must "
        "be raw frames of an even white target and of no light",
    )
    return field


def with_panel(
    camera: Camera,
    field: FlatField,
    white: Average,
    panel: Sequence[int] | None,
    dark: Average | None = None,
) -> FlatField:
    """Take each cell's white from the part of a frame that the target fills, or else from all."""
    require(white.readings.shape == field.dark.shape, "differs in size from the reference frames")
    tile = camera.tile_shape
    window = references.panel_window(panel, field.dark.shape, tile, white.first.corner)
    references.check_saturation(white.clipped[window].mean())

    def signal(part: references.Window) -> np.ndarray:
        above_dark = white.readings[part] - (dark.readings if dark else field.dark)[part]
        return np.where(white.clipped[part] | field.defects[part], np.nan, above_dark)

    shading = np.ones_like(field.dark) if field.shading is None else field.shading
    levels = references.panel_level(signal, shading.__getitem__, window, tile)
    return field._replace(white=_checked_white(levels, white.first.phase), phase=white.first.phase)


def _hot(camera: Camera, dark: Average) -> np.ndarray:
    hot, levels = dark.clipped.copy(), []
    for pixels, plane, near in planes(camera, dark.readings):
        hot[pixels] |= plane - near > _noise_limit(camera, near, dark).clip(_HOT)
        levels += [np.quantile(near, (0.02, 0.98), axis=(0, 1))]
    contrast = np.ptp(levels, axis=(0, 1)) - _noise_limit(camera, np.zeros(1), dark) / 2
    require(
        np.max(levels) < _BRIGHTEST_DARK and contrast.max() < _MOST_IN_THE_DARK,
        "shows light; is it a scene, or are the white and dark frames swapped?",
    )
    return hot


def _with_shading(
    camera: Camera, field: FlatField, even: Average, dark: Average | None, is_even: bool
) -> FlatField:
    """Add the shading, the dead pixels and the white that the frames of an even field show."""
    references.check_saturation(even.clipped.mean())
    signal, defects = even.readings - (dark.readings if dark else field.dark), field.defects.copy()
    unlit, means = references.unlit_level(signal.__getitem__, signal.shape, camera.tile_shape), []
    for pixels, plane, near in planes(camera, signal):
        bright = np.quantile(near, 0.95, axis=(0, 1))
        # A channel that this light does not reach shows only noise, and so is taken as even.
        blind = bright < _BLIND
        level = near.mean(axis=(0, 1)).clip(_BLIND / 100)[blind]
        plane[..., blind] = near[..., blind] = bright[blind] = level
        lit = near > (unlit or references.UNLIT) * bright
        odd = abs(plane - near) > _noise_limit(camera, near, even).clip(_DEAD * near)
        defects[pixels] |= (odd | even.clipped[pixels]) & lit
        good = lit & ~defects[pixels] & (plane > 0)  # Noise takes a dim channel below zero.
        means.append((plane * good).sum(axis=(0, 1)) / good.sum(axis=(0, 1)).clip(1))
        plane[:] = lit * np.where(good, plane, near) / means[-1].clip(1e-9)
    white = _checked_white(np.reshape(means, (*camera.tile_shape, -1)), field.phase)
    require(is_even or unlit, references.UNEVEN)
    return field._replace(defects=defects, shading=signal, white=white, frames=even.frames)


def _checked_white(levels: np.ndarray, phase: tuple[int, int] | None) -> np.ndarray:
    """Move levels that are counted from the frame's top left to the tile's own cells."""
    require(
        levels.max() >= _DIMMEST,
        "is hardly brighter than black; are the white and dark frames swapped?",
    )
    return np.roll(levels, phase or 0, (0, 1))


def planes(camera: Camera, readings: np.ndarray) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Yield the pixels of each cell in turn, a view of their readings, and their local median."""
    rows, cols = camera.tile_shape
    for row, col in np.ndindex(rows, cols):
        pixels = np.s_[row::rows, col::cols]
        yield pixels, readings[pixels], median_filter(readings[pixels], (3, 3, 1), mode="mirror")


def _noise_limit(camera: Camera, level: np.ndarray, mean: Average) -> np.ndarray:
    return _SIGMAS * np.sqrt(np.asarray(camera.noise.variance(level)) / mean.frames)
