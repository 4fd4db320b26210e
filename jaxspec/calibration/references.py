"""What white, flat and dark references mean, for frames and for cubes alike.

Reflectance is ``(scene - dark) / exposure``, over the same of the white target. Where the target
does not fill the view, a flat field says what it would have read everywhere else.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import chebyshev
from scipy.ndimage import median_filter

from jaxspec.errors import require

type Window = tuple[slice, slice]
"""Rows and columns."""

type Level = Callable[[Window], np.ndarray]
"""A reference's values in a window, (rows, columns, channels), or what broadcasts to that.

They are NaN where they are not known.
"""

_MOST_CLIPPED = 0.01  # Of a white reference's readings.
_MOST_DARK_CURRENT = 0.05  # Of white: the most that a dark at another exposure may be off by.
UNLIT = 0.05
"""Of a field's bright parts. Dimmer parts, as outside the image circle, are of no use."""

UNEVEN = "is not an even field; if a white target fills only part of it, give `panel` X0 Y0 X1 Y1"

_SAMPLES = 64  # Along each axis, by which a field is judged.
_TOLERANCE, _BRIGHTEST_SPOT = 0.2, 0.5  # Of its brightness. Dust is dark, so no spot may be bright.
_MOST_UNEVEN, _LEAST_LIT = 0.05, 0.25  # Of its area.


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


def check_white_dark(dark: np.ndarray, white: np.ndarray, share: np.ndarray) -> None:
    """Ask for the white's own dark, if the white had this share of the other dark's exposure.

    Both are counted from the black level. It is asked for only if it could matter.
    """
    at_stake = np.nanmean(dark * abs(1 - share))
    require(
        at_stake <= _MOST_DARK_CURRENT * abs(np.nanmean(white) - np.nanmean(dark)),
        "`dark` and `white` differ in exposure, and the dark level grows with it; give "
        "`white_dark`, taken at the white's exposure",
    )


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
    require(np.shape(panel) == (4,), "`panel`: give X0 Y0 X1 Y1, in pixels")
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
        is_even(panel.__getitem__, panel.shape, tile, degree=0),
        "is not one even target there; give a `panel` that lies well within the white target",
    )
    cells = panel.reshape(-1, tile[0], panel.shape[1] // tile[1], tile[1], panel.shape[2])
    return _known_mean(cells, (0, 2))


def is_even(level: Level, size: Sequence[int], tile: tuple[int, int], degree: int = 6) -> bool:
    """Check that an image's brightness, where it is lit, follows a polynomial of this degree."""
    stops = np.subtract(size[:2], np.mod(size[:2], tile))
    steps = tile * (stops // tile // _SAMPLES).clip(1)
    cells = [level(tuple(map(slice, cell, stops, steps))) for cell in np.ndindex(tile)]  # type: ignore[arg-type]
    sample = np.concatenate(cells, axis=2)
    known = np.isfinite(sample).any(axis=2)
    brightness = median_filter(_known_mean(sample, 2), 3, mode="mirror")
    lit = known & (brightness > UNLIT * brightness.max()) if degree else known & (brightness != 0)
    if lit.sum() <= _LEAST_LIT * known.sum():
        return False
    down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in lit.shape), indexing="ij")
    terms = chebyshev.chebvander2d(down[lit], across[lit], (degree, degree))
    terms = terms[:, np.add.outer(range(degree + 1), range(degree + 1)).ravel() <= degree]
    # A fit of the brightness itself, and not of its logarithm, forgives an image circle's rim.
    smooth = terms @ np.linalg.lstsq(terms, brightness[lit])[0]
    errors = (brightness[lit] - smooth) / np.median(brightness[lit])
    return bool(
        np.mean(abs(errors) > _TOLERANCE) <= _MOST_UNEVEN and errors.max() < _BRIGHTEST_SPOT
    )


def _known_mean(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """Average what is not NaN. Where nothing is, it is 0."""
    return np.nansum(values, axis, float) / np.isfinite(values).sum(axis).clip(1)
