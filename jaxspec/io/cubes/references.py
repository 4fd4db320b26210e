"""White and dark references, which turn counts into (cube - dark) / (white - dark)."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np

from jaxspec.console import say_once
from jaxspec.errors import require
from jaxspec.io.cubes.contents import Contents, Window
from jaxspec.io.cubes.opening import has_variables, open_cube
from jaxspec.io.files import reading
from jaxspec.io.options import CubeSettings
from jaxspec.levels import OUTLIER

type Level = Callable[[Window], np.ndarray]
"""Values that broadcast against this part of the cube. They are NaN where they are not known."""

_DEAD_BAND = 0.01  # If the white reference is dark in more of a band, the fault is the band's.
_MOST_GAPS = 0.1  # A reference that is unknown over more of the cube shows only a panel.


def open_reference(
    name: str | None, of: Contents, cube: Path, settings: CubeSettings
) -> Contents | None:
    """Open a reference that is laid out as the cube is, with its own mask."""
    if not name:
        return None
    require(
        not (Path(name).exists() and cube.samefile(name)),
        "cannot be its own reference; if it holds one, convert that with `variable` to a file",
    )
    path, own = Path(name), np.asarray(of.wavelengths)
    layout = CubeSettings(
        file_wavelengths=settings.file_wavelengths,
        variable=settings.variable if has_variables(path) else None,
        axes=settings.axes,
        mask="none" if settings.ignores_masks else None,
        no_data=settings.no_data,
    )
    reference = open_cube(path, layout, tuple(own))
    require(
        reference.array.shape[2] == len(own)
        and np.allclose(np.asarray(reference.wavelengths), own, atol=0.5),
        f"the reference {path} has other bands",
    )
    gains = of.exposure.gain, reference.exposure.gain
    require(
        None in gains or gains[0] == gains[1],
        f"its 'gain' is {gains[0]}, but that of {path} is {gains[1]}; record both at one gain",
    )
    require(
        np.all(of.gains == 1) or not reference.holds_counts or reference.full_scale(),
        f"its header's gains calibrate it, but {path} holds plain counts; give both in one unit",
    )
    return dataclasses.replace(reference, format=name)


def level(reference: Contents | None, of: Contents, bands: np.ndarray) -> Level:
    """Use a reference pixel for pixel; or averaged over a scanner's lines; or as one spectrum."""
    if reference is None:
        return lambda _: np.zeros((1, 1, 1), np.float32)

    def read(window: Window) -> np.ndarray:
        with reading(reference.format):
            stored = reference.stored(window, bands)
            values, unknown = reference.calibrated(stored, bands), reference.missing(stored)
            if reference.mask is not None:
                unknown |= ~reference.mask[window][..., None]
            require(
                np.isfinite(values[~unknown]).all(), "holds NaN or infinity; give `no_data` nan"
            )
        return np.where(unknown, np.nan, values)

    (height, width, _), peak = reference.array.shape, 0.0
    total, count = np.zeros((2, 1, width, len(bands)))
    for values in map(read, reference.windows()):
        total, count = total + np.nansum(values, 0, float), count + np.isfinite(values).sum(axis=0)
        peak = np.fmax.reduce(values, axis=None, initial=peak)
    require(count.any(axis=1).all(), f"the reference {reference.format} is masked all over a band")
    unit = _to_cubes_unit(reference, of, float(peak))
    if (height, width) == of.array.shape[:2] and count.mean() >= (1 - _MOST_GAPS) * height:
        return lambda window: unit * read(window)
    if (height, width) != of.array.shape[:2] and width == of.array.shape[1]:
        by_column = np.float32(unit * total / np.where(count, count, np.nan))
        if np.mean(count == 0) <= _MOST_GAPS:
            return lambda window: by_column[:, window[1]]
    spectrum = np.float32(unit * total.sum(axis=1) / count.sum(axis=1))[None]
    return lambda _: spectrum


def _to_cubes_unit(reference: Contents, of: Contents, peak: float) -> float:
    own = reference.full_scale() or (
        1.0 if not reference.holds_counts and peak <= OUTLIER else None
    )
    scale = of.full_scale()
    return scale / own if scale and own else 1.0


def span(white: Contents, dark: Level, of: Contents, bands: np.ndarray) -> Level:
    """Return white less dark, at the cube's own exposure. It is infinite where a band is dead."""
    times, bright = (of.exposure.time, white.exposure.time), level(white, of, bands)
    longer = times[0] / times[1] if times[0] and times[1] else 1.0
    if longer != 1:
        say_once(
            f"{white.format} was exposed for {times[1]:g}, so it is scaled to the cube's "
            f"{times[0]:g}."
        )
    dim = np.zeros(len(bands))
    for window in of.windows():
        rows = len(range(of.array.shape[0])[window[0]])
        dim += rows * np.mean(bright(window) <= dark(window), axis=(0, 1))
    dead = dim / of.array.shape[0] > _DEAD_BAND
    require(dead.mean() < 0.5, "`white` is no brighter than `dark`; are they swapped?")
    if dead.any():
        listed = np.asarray(of.wavelengths)[bands[dead]]
        say_once(
            f"In {dead.sum()} bands between {listed[0]:g} and {listed[-1]:g} nm the white "
            "reference is at times no brighter than the dark one. Those values are set to 0."
        )
    instead = np.where(dead, np.inf, np.nan).astype(np.float32)

    def at(window: Window) -> np.ndarray:
        difference = longer * (bright(window) - dark(window))
        return np.where(difference <= 0, instead, difference)

    return at
