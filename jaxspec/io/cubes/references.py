"""White and dark references, which turn counts into (cube - dark) / (white - dark)."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from jaxspec.console import say_once
from jaxspec.errors import require
from jaxspec.io.cubes.contents import Contents, Window
from jaxspec.io.cubes.opening import open_cube
from jaxspec.io.cubes.variables import has_variables
from jaxspec.io.files import reading
from jaxspec.io.options import CubeSettings
from jaxspec.levels import OUTLIER

type Level = Callable[[Window], np.ndarray]
"""Values that broadcast against this part of the cube. They are NaN where they are not known."""

_DEAD_BAND = 0.01  # If the white reference is dark in more of a band, the fault is the band's.
_MOST_GAPS = 0.1  # A reference that is unknown over more of the cube shows only a panel.


def open_reference(name: str, cube_file: Path, cube: Contents, settings: CubeSettings) -> Contents:
    """Open a reference that is laid out as the cube is, but has a mask of its own."""
    path = Path(name)
    require(
        not (path.exists() and path.samefile(cube_file)),
        "cannot be its own reference; if it holds one, convert that with `variable` to a file",
    )
    layout = CubeSettings(
        file_wavelengths=settings.file_wavelengths,
        variable=settings.variable if has_variables(path) else None,
        axes=settings.axes,
        mask="none" if settings.ignores_masks else None,
        no_data=settings.no_data,
    )
    reference = open_cube(path, layout, tuple(cube.wavelengths))
    require(
        reference.band_count == cube.band_count
        and np.allclose(reference.wavelengths, cube.wavelengths, atol=0.5),
        f"the reference {path} has other bands",
    )
    gain, other_gain = cube.sensor_gain, reference.sensor_gain
    require(
        None in (gain, other_gain) or gain == other_gain,
        f"its 'gain' is {gain}, but that of {path} is {other_gain}; record both at one gain",
    )
    require(
        not cube.has_gains or not reference.holds_counts or reference.full_scale(),
        f"its header's gains calibrate it, but {path} holds plain counts; give both in one unit",
    )
    return reference._replace(format=name)  # Messages call it that.


def level(reference: Contents, cube: Contents, bands: np.ndarray) -> Level:
    """Use a reference pixel for pixel; or averaged over a scanner's lines; or as one spectrum."""

    def read(window: Window) -> np.ndarray:
        with reading(reference.format):
            stored = reference.stored(window, bands)
            values = reference.calibrated(stored, bands)
            known = reference.mask[window][..., None] & ~reference.missing(stored)
            require(np.isfinite(values[known]).all(), "holds NaN or infinity; give `no_data` nan")
        return np.where(known, values, np.nan)

    height, width = reference.size
    total, count = np.zeros((2, width, len(bands)))
    peak = 0.0
    for values in map(read, reference.windows()):
        total += np.nansum(values, 0, float)
        count += np.isfinite(values).sum(axis=0)
        peak = np.fmax.reduce(values, axis=None, initial=peak)
    require(count.any(axis=0).all(), f"the reference {reference.format} is masked all over a band")

    is_fraction = not reference.holds_counts and peak <= OUTLIER
    scale, cube_scale = reference.full_scale() or float(is_fraction), cube.full_scale()
    to_cubes_unit = float(cube_scale / scale) if cube_scale and scale else 1.0
    if reference.size == cube.size:
        if count.mean() >= (1 - _MOST_GAPS) * height:
            return lambda window: to_cubes_unit * read(window)
    elif width == cube.size[1] and np.mean(count == 0) <= _MOST_GAPS:
        by_column = np.float32(to_cubes_unit * total / np.where(count, count, np.nan))
        return lambda window: by_column[None, window[1]]
    spectrum = np.float32(to_cubes_unit * total.sum(axis=0) / count.sum(axis=0))
    return lambda _: spectrum[None, None]


def span(white: Contents, dark: Level | None, cube: Contents, bands: np.ndarray) -> Level:
    """Return white less dark, at the cube's exposure. It is infinite where a band is dead."""
    bright = level(white, cube, bands)
    time, white_time = cube.exposure_time, white.exposure_time
    longer = time / white_time if time and white_time else 1.0
    if longer != 1:
        say_once(
            f"{white.format} was exposed for {white_time:g}, so it is scaled to the cube's "
            f"{time:g}."
        )

    def difference(window: Window) -> np.ndarray:
        return longer * (bright(window) - (dark(window) if dark else 0))

    dim_share = np.average(
        [np.mean(difference(window) <= 0, axis=(0, 1)) for window in cube.windows()],
        axis=0,
        weights=[len(cube.mask[window]) for window in cube.windows()],
    )
    dead = dim_share > _DEAD_BAND
    require(dead.mean() < 0.5, "`white` is no brighter than `dark`; are they swapped?")
    if dead.any():
        first, last = cube.wavelengths[bands[dead]][[0, -1]]
        say_once(
            f"In {dead.sum()} bands between {first:g} and {last:g} nm the white reference is at "
            "times no brighter than the dark one. Those values are set to 0."
        )
    instead = np.float32(np.where(dead, np.inf, np.nan))
    return lambda window: np.where((amount := difference(window)) <= 0, instead, amount)
