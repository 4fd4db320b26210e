"""The references of a cube of counts: their files, and how each lies over the cube."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxspec.calibration import references
from jaxspec.calibration.references import Level, Window
from jaxspec.console import say_once
from jaxspec.errors import blame, require
from jaxspec.imaging.encoding import SATURATED
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.cubes.opening import open_cube
from jaxspec.io.cubes.variables import has_variables
from jaxspec.io.files import reading
from jaxspec.io.options import CubeSettings, WhiteSettings
from jaxspec.levels import OUTLIER

_DEAD_BAND = 0.01  # If the white reference is dark in more of a band, the fault is the band's.
_MOST_GAPS = 0.1  # A reference that is unknown over more of the cube shows only a panel.
_MOST_IN_THE_DARK = 0.1  # Of white: a dark's contrast.
_PLATEAU = 16  # Values that share a peak, far more than share the next.
_STEADY = 0.8  # Of a white's brightest line: the least that any may read.
_ONE_CELL = 1, 1  # A cube has no mosaic.


class Levels(NamedTuple):
    """What takes a cube's values to ``(values - dark) / divisor``.

    Attributes:
        dark: What it reads with no light.
        divisor: What it reads above that of white, or else its shading. Infinite in a dead band.
        ceiling: The stored value at which it is clipped.
    """

    dark: Level | None = None
    divisor: Level | None = None
    ceiling: float = np.inf


def open_references(
    file: Path, cube: Contents, settings: CubeSettings, target: WhiteSettings
) -> dict[str, Contents]:
    """Open those of `white`, `dark`, `flat` and `white_dark` that are named."""
    names = {"white": settings.white, "dark": settings.dark}
    for role, paths in ("flat", target.flat), ("white_dark", target.white_dark):
        require(len(paths) <= 1, f"`{role}`: give one cube")
        names[role] = str(paths[0]) if paths else None
    for name in ("white_dark", "white_exposure"):
        require(
            settings.white or not getattr(target, name), f"`{name}` does not apply without `white`"
        )
    opened = {role: _open(name, file, cube, settings) for role, name in names.items() if name}
    for other in opened.values():
        require(
            target.exposure or len({cube.sensor_gain, other.sensor_gain} - {None}) < 2,
            f"its 'gain' is {cube.sensor_gain}, but that of {other.format} is {other.sensor_gain}; "
            "record both at one gain, or multiply `exposure` and `white_exposure` by theirs",
        )
    return opened


def _open(name: str, cube_file: Path, cube: Contents, settings: CubeSettings) -> Contents:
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
    require(
        not cube.has_gains or not reference.holds_counts or reference.full_scale(),
        f"its header's gains calibrate it, but {path} holds plain counts; give both in one unit",
    )
    return reference._replace(format=name)  # Messages call it that.


def levels(
    cube: Contents, opened: dict[str, Contents], target: WhiteSettings, bands: np.ndarray
) -> Levels:
    """Lay the references over these bands of a cube, in its unit and at its exposure."""
    scene, white = _Scene(cube, opened, bands), opened.get("white", cube if target.panel else None)
    has_dark = opened.keys() & {"dark", "white_dark"} or cube.black is not None
    dark = scene.dark(cube, "dark", "white_dark") if has_dark else None
    stated = references.stated_exposures(target.exposure, target.white_exposure, cube.band_count)
    if white:
        with blame("`panel`" if white is cube else "`white`"):
            factor, field = scene.white(white, target.panel)
        longer = stated[0] / stated[1] if stated else scene.longer_than(white)
        if not stated and np.any(longer != 1):
            say_once(f"{white.format} is scaled to the cube's exposure, as their files state them.")
        factor = factor * longer[bands]
        scene.check_dark(factor * field(_sample(cube)), longer[bands] if stated else None)
    elif stated or "flat" in opened:
        factor, field = stated[0][bands] / stated[0].max() if stated else 1, scene.shading(cube)
    else:
        return Levels(dark)
    divisor = _checked(lambda window: np.float32(factor) * field(window), cube, bands)
    return Levels(dark, divisor, _ceiling(cube) if white else np.inf)


class _Scene(NamedTuple):
    """A cube with its references, by their roles. Levels are in its unit, and in these bands."""

    cube: Contents
    opened: dict[str, Contents]
    bands: np.ndarray

    def read(self, reference: Contents) -> Level:
        """Read a reference's own pixels. Clipped ones are not known."""
        is_fraction = not reference.holds_counts and _peak(reference) <= OUTLIER
        scale, cube_scale = reference.full_scale() or float(is_fraction), self.cube.full_scale()
        to_cubes_unit = float(cube_scale / scale) if cube_scale and scale else 1.0
        ceiling = _ceiling(reference)

        def level(window: Window) -> np.ndarray:
            with reading(reference.format):
                stored = reference.stored(window, self.bands)
                values = reference.calibrated(stored, self.bands)
                known = reference.mask[window][..., None] & ~reference.missing(stored)
                require(
                    np.isfinite(values[known]).all(), "holds NaN or infinity; give `no_data` nan"
                )
            return np.where(known & (stored != ceiling), to_cubes_unit * values, np.nan)

        return level

    def dark(self, over: Contents, *roles: str) -> Level:
        """Lay the first of these darks that there is over an image, or else its black level."""
        for dark in filter(None, map(self.opened.get, roles)):
            return _laid_over(dark, over, self.read(dark))
        black = 0 if self.cube.black is None else self.cube.black
        if self.cube.black is not None and over.black is not None:
            black = over.black
        level = np.full(over.band_count, black, np.float32)[None, None, self.bands]
        return lambda _: level

    def shading(self, over: Contents) -> Level:
        """Lay the flat field over an image, as a share of its mean. Without one, that is 1."""
        if not (flat := self.opened.get("flat")):
            return lambda _: np.ones((1, 1, 1), np.float32)
        with blame("`flat`"):
            field = _checked_field(
                flat, over, self.read(flat), self.dark(over, "dark", "white_dark"), None
            )
        mean = np.nanmean(field(_sample(over)), axis=(0, 1))
        return lambda window: field(window) / mean

    def white(self, white: Contents, panel: tuple[int, ...] | None) -> tuple[Any, Level]:
        """Give what the cube would read of the white target, as a factor and a field."""
        read, darks = self.read(white), ("white_dark", "dark")
        dark, unlit = self.opened.get("dark"), self.dark(white, *darks)
        if dark and "white_dark" not in self.opened and dark.exposure is not None:
            part, black = _sample(white), self.dark(white)(_sample(white))
            share = 1 / self._replace(cube=dark).longer_than(white)[self.bands]
            signal = read(part) - unlit(part)
            references.check_dark_serves(unlit(part) - black, share, signal, "white_dark")
        if not (panel or "flat" in self.opened):
            has_dark = self.opened.keys() & darks
            over_cube = self.dark(self.cube, *darks) if has_dark else unlit
            return 1, _checked_field(white, self.cube, read, over_cube, unlit)
        window = references.panel_window(panel, white.size, _ONE_CELL, (0, 0))
        _check_saturation(white, [window])
        level = references.panel_level(
            lambda part: read(part) - unlit(part), self.shading(white), window, _ONE_CELL
        )
        return level, self.shading(self.cube)

    def check_dark(self, white: np.ndarray, stated: np.ndarray | None) -> None:
        """Refuse a dark that shows a scene, or is of another exposure, beside this white signal.

        `stated` is the cube's exposure over the white's, if the user gave those.
        """
        if not (dark := self.opened.get("dark")):
            return
        level = self.read(dark)(_sample(dark)) - self.dark(dark)(_sample(dark))
        contrast = np.ptp(np.nanquantile(np.nanmean(level, axis=2), (0.02, 0.98)))
        require(
            contrast <= _MOST_IN_THE_DARK * abs(np.nanmean(white)),
            "`dark`: shows light; is it a scene, or is it swapped with `white`?",
        )
        if stated is None:
            references.check_dark_serves(level, self.longer_than(dark)[self.bands], white, "dark")
        elif "white_dark" not in self.opened:
            signal = white / stated
            top = 2 ** np.ceil(np.log2(np.max(signal, where=np.isfinite(signal), initial=1)))
            references.check_one_dark_serves(level, 1 / stated, signal, "white_dark", top)

    def longer_than(self, white: Contents) -> np.ndarray:
        """Give each band's exposure over a reference's, as their files state them."""
        is_stated = self.cube.exposure is not None and white.exposure is not None
        return np.full(white.band_count, self.cube.exposure / white.exposure if is_stated else 1.0)


def _sample(contents: Contents) -> Window:
    step = max(min(contents.size) // 32, 1)
    return np.s_[::step, ::step]


def _peak(contents: Contents) -> float:
    known = (strip[~contents.missing(strip) & np.isfinite(strip)] for strip in contents.strips())
    return max(float(values.max(initial=0)) for values in known)


def _ceiling(contents: Contents) -> float:
    """Find where counts are clipped: at their peak, if that fills its bits or is a plateau."""
    if (peak := _peak(contents)) <= 2**7 or peak % 1:
        return np.inf
    if peak >= SATURATED * (2 ** math.ceil(math.log2(peak + 1)) - 1):
        return peak
    highest = [strip[(strip >= 0.98 * peak) & (strip <= peak)] for strip in contents.strips()]
    counts = np.unique(np.concatenate(highest), return_counts=True)[1]
    return peak if len(counts) > 3 and counts[-1] >= _PLATEAU * counts[:-1].max() else np.inf


def _check_saturation(contents: Contents, windows: Iterable[Window]) -> None:
    ceiling = _ceiling(contents)
    shares = [np.mean(contents.array[each] == ceiling) for each in windows]
    references.check_saturation(float(np.mean(shares)))


def _laid_over(reference: Contents, cube: Contents, read: Level) -> Level:
    """Use a reference pixel for pixel; or averaged over a scanner's lines; or as one spectrum."""
    total = count = np.zeros(1)
    for values in map(read, reference.windows()):
        total, count = total + np.nansum(values, 0, float), count + np.isfinite(values).sum(axis=0)
    require(count.any(axis=0).all(), f"{reference.format} is masked or saturated all over a band")
    if reference.size == cube.size:
        if count.mean() >= (1 - _MOST_GAPS) * cube.size[0]:
            return read
    elif reference.size[1] == cube.size[1] and np.mean(count == 0) <= _MOST_GAPS:
        by_column = np.float32(total / np.where(count, count, np.nan))
        return lambda window: by_column[None, window[1]]
    spectrum = np.float32(total.sum(axis=0) / count.sum(axis=0))
    return lambda _: spectrum[None, None]


def _checked_field(
    reference: Contents, cube: Contents, read: Level, dark: Level, own_dark: Level | None
) -> Level:
    """Lay the image of an even target over a cube, less its dark level.

    Given its `own_dark`, which lies over the image itself, it is refused if it is not even.
    """
    _check_saturation(reference, reference.windows())
    bright, unlit = _laid_over(reference, cube, read), 0.0
    is_spectrum = bright(np.s_[:2, :2]).shape[1] < min(cube.size[1], 2)
    sample = bright(_sample(cube)) - dark(_sample(cube))
    require(np.nanmean(sample) > 0, "is no brighter than `dark`; are they swapped?")
    require(
        not is_spectrum or references.is_flat(read, reference.size, _ONE_CELL),
        f"does not match the cube's {cube.size[1]} columns, and is too uneven to serve as one "
        "spectrum; crop or bin it as the cube is, or give `panel` X0 Y0 X1 Y1",
    )
    if own_dark and not is_spectrum:
        share = references.unlit_level(
            lambda part: read(part) - own_dark(part), reference.size, _ONE_CELL
        )
        lines = np.nanmean(read(_sample(reference)) - own_dark(_sample(reference)), axis=(1, 2))
        # A scanner's lines are averaged, so a dim one cannot be masked.
        is_steady = reference.size == cube.size or np.nanmin(lines) > _STEADY * np.nanmax(lines)
        require(share and is_steady, references.UNEVEN)
        unlit = (share or 0) * np.nanmax(np.nanmean(sample, axis=2))

    def field(window: Window) -> np.ndarray:
        signal = bright(window) - dark(window)
        return np.where(np.mean(signal, axis=2, keepdims=True) < unlit, np.nan, signal)

    return field


def _checked(divisor: Level, cube: Contents, bands: np.ndarray) -> Level:
    """Make a divisor infinite where a band is dead, and unknown wherever else it is not above 0."""
    dim_share = np.average(
        [np.mean(divisor(window) <= 0, axis=(0, 1)) for window in cube.windows()],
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
    return lambda window: np.where((amount := divisor(window)) <= 0, instead, amount)
