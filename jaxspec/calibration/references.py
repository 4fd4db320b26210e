"""What white, flat and dark references mean, for frames and for cubes alike.

Reflectance is ``(scene - dark) / exposure``, over the same of the white target. Where the target
does not fill the view, a flat field says what it would have read everywhere else.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import chebyshev
from scipy import ndimage

from jaxspec.arrays import Numbers, as_floats
from jaxspec.errors import require
from jaxspec.imaging import Camera

type Window = tuple[slice, slice]
"""Rows and columns."""

type Level = Callable[[Window], np.ndarray]
"""A reference's values in a window, (rows, columns, channels), or what broadcasts to that.

They are NaN where they are not known.
"""

_MOST_CLIPPED = 0.01  # Of a white reference's readings.
_MOST_DARK_CURRENT = 0.05  # Of white: the most that a dark at another exposure may be off by.
_USUAL_BLACK = 1 / 16  # Of full scale: the highest offset that sensors commonly add.
UNLIT = 0.05
"""Of a field's brightest. Dimmer parts, as outside an image circle, are of no use."""

_SURROUND = 0.25  # The same, for a dim surround that has an edge.

UNEVEN = "is not an even field; if a white target fills only part of it, give `panel` X0 Y0 X1 Y1"

_SAMPLES = 64  # Along each axis, by which a field is judged.
_TOLERANCE, _BRIGHTEST_SPOT = 0.2, 0.5  # Of its brightness. Dust is dark, so no spot may be bright.
_MOST_UNEVEN, _MOST_STEPS, _LEAST_LIT = 0.05, 0.005, 0.2  # Of its area.
_DEGREE, _STEP, _RIM = 6, 0.2, 4  # Of its polynomial; of its brightness; in samples.


def stated_exposures(
    scene: Sequence[float], white: Sequence[float], count: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Give the exposure of each of so many channels or shots, if the user states them."""
    require(scene or not white, "`white_exposure`: give the scene's `exposure` too")
    require(
        len(scene) != 1 or white or count > 1,
        "`exposure`: one time alone changes nothing; give `white_exposure` too",
    )
    for name, times in (("exposure", scene), ("white_exposure", white)):
        require(
            len(times) in (0, 1, count) and all(0 < time < np.inf for time in times),
            f"`{name}`: give one time above zero{f', or {count} of them' * (count > 1)}",
        )
    return (np.full(count, scene, float), np.full(count, white or scene, float)) if scene else None


def stated_for(
    camera: Camera, scene: Numbers, white: Numbers
) -> tuple[np.ndarray, np.ndarray] | None:
    """Give the `stated_exposures` for each reading of a pixel. A rig has one for each shot."""
    depth = camera.operator.depth
    count = camera.shots if camera.shots > 1 else depth
    times = (np.ravel(as_floats(each, "exposure")).tolist() for each in (scene, white))
    stated = stated_exposures(next(times), next(times), count)
    return stated and (stated[0].repeat(depth // count), stated[1].repeat(depth // count))


def check_dark_serves(dark: np.ndarray, share: np.ndarray, white: np.ndarray, role: str) -> None:
    """Refuse a dark for a frame that had this share of its exposure, if that could matter.

    Args:
        dark: Counted from the black level.
        share: The frame's exposure over the dark's.
        white: What the white target reads above the dark, at the frame's exposure.
        role: The argument that would give this frame its own dark.
    """
    require(
        np.nanmean(dark * abs(1 - share)) <= _MOST_DARK_CURRENT * abs(np.nanmean(white)),
        f"`dark` has another exposure, and a dark level may grow with that; give a `{role}` at "
        "this one's, or `black_level` for the part that stays the same",
    )


def check_one_dark_serves(
    dark: np.ndarray, share: np.ndarray, white: np.ndarray, role: str, full_scale: float = 1.0
) -> None:
    """The same for stated exposures, where no file gives a black level: a usual one is assumed."""
    check_dark_serves((dark - _USUAL_BLACK * full_scale).clip(0), share, white, role)


def check_saturation(share: float) -> None:
    """Refuse a white reference of whose readings this share is clipped."""
    require(
        share <= _MOST_CLIPPED,
        f"{share:.0%} of its readings are saturated; take it at a shorter exposure, and state "
        "that with `white_exposure` and `exposure`",
    )


def panel_window(
    panel: Sequence[int] | None, size: Sequence[int], tile: tuple[int, int], corner: tuple[int, int]
) -> Window:
    """Find the whole tiles within X0 Y0 X1 Y1, in an image that starts at `corner` of its file.

    With no panel, the target fills the image.
    """
    panel = panel or (*corner[::-1], corner[1] + size[1], corner[0] + size[0])
    require(np.shape(panel) == (4,), "give the `panel` as X0 Y0 X1 Y1, in pixels")
    left, top, right, bottom = panel
    starts, stops = np.subtract([(top, left), (bottom, right)], corner).astype(int)
    is_inside = min(starts) >= 0 and np.all(stops <= size[:2])
    starts, stops = starts + -starts % tile, stops - stops % tile
    require(
        is_inside and np.all(starts < stops),
        f"`panel` {left} {top} {right} {bottom}: give X0 Y0 X1 Y1 within x {corner[1]} to "
        f"{corner[1] + size[1]} and y {corner[0]} to {corner[0] + size[0]}, around a whole tile "
        "or more",
    )
    rows, cols = map(slice, starts, stops)
    return rows, cols


def panel_level(white: Level, shading: Level, window: Window, tile: tuple[int, int]) -> np.ndarray:
    """Measure what each cell reads of the panel in a window, where the shading is 1."""
    field = shading(window)
    panel = white(window) / np.where(field > 0, field, np.nan)
    require(
        is_flat(panel.__getitem__, panel.shape, tile),
        "is not one even target there; give a `panel` that lies well within the white target",
    )
    cells = panel.reshape(-1, tile[0], panel.shape[1] // tile[1], tile[1], panel.shape[2])
    return _known_mean(cells, (0, 2))


def unlit_level(level: Level, size: Sequence[int], tile: tuple[int, int]) -> float | None:
    """Find the share of its brightest level above which an image is an even field, if it is one.

    Such a field is smooth and has no steps. What is dimmer, as outside an image circle, is no use.
    """
    brightness = _brightness(level, size, tile)
    for share in (UNLIT, _SURROUND):
        known = ~np.isnan(brightness)
        lit = brightness > share * np.max(brightness, where=known, initial=0)
        # The rim between lit and unlit is neither.
        dim = known & ~lit
        is_circle = dim.mean() > _MOST_STEPS and min(dim.shape) > 4 * _RIM  # It may graze an edge.
        inside = lit & ~ndimage.binary_dilation(
            dim, np.ones((3, 3)), _RIM, border_value=int(is_circle)
        )
        if lit.sum() <= _LEAST_LIT * known.sum() or not inside.any():
            continue
        logs = np.log(brightness, where=inside, out=np.full(lit.shape, np.nan))
        bends = [abs(each[4:] - 2 * each[2:-2] + each[:-4]) > _STEP for each in (logs, logs.T)]
        down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in lit.shape), indexing="ij")
        terms = chebyshev.chebvander2d(down[inside], across[inside], (_DEGREE, _DEGREE))
        terms = terms[:, np.add.outer(*[range(_DEGREE + 1)] * 2).ravel() <= _DEGREE]
        errors = logs[inside] - terms @ np.linalg.lstsq(terms, logs[inside])[0]
        if _is_within(errors) and sum(map(np.sum, bends)) <= _MOST_STEPS * inside.sum():
            return share
    return None


def is_flat(level: Level, size: Sequence[int], tile: tuple[int, int]) -> bool:
    """Check that an image has one brightness, wherever that is known."""
    brightness = _brightness(level, size, tile)
    known = brightness[~np.isnan(brightness)]
    return known.size > 0 and np.median(known) > 0 and _is_within(known / np.median(known) - 1)


def _is_within(errors: np.ndarray) -> bool:
    return bool(
        np.mean(abs(errors) > _TOLERANCE) <= _MOST_UNEVEN and errors.max() < _BRIGHTEST_SPOT
    )


def _brightness(level: Level, size: Sequence[int], tile: tuple[int, int]) -> np.ndarray:
    """Sample the mean of some tiles, less lone odd ones. It is NaN where it is not known."""
    stops = np.subtract(size[:2], np.mod(size[:2], tile))
    steps = tile * (stops // tile // _SAMPLES).clip(1)
    cells = [
        level(np.s_[row : stops[0] : steps[0], col : stops[1] : steps[1]])
        for row, col in np.ndindex(tile)
    ]
    sample = np.concatenate(cells, axis=2)
    smoothed = ndimage.median_filter(_known_mean(sample, 2), 3, mode="mirror")
    return np.where(
        np.isfinite(sample).any(axis=2) & (smoothed != 0) | (sample == 0).all(axis=2),
        smoothed,
        np.nan,
    )


def _known_mean(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """Average what is not NaN. Where nothing is, it is 0."""
    return np.nansum(values, axis, float) / np.isfinite(values).sum(axis).clip(1)
