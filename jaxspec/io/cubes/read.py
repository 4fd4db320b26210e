"""From what a file stores to a cube: choose bands, mask, scale and resample, a strip at a time."""

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.arrays import Numbers
from jaxspec.console import say_once
from jaxspec.errors import InputError, blame, require
from jaxspec.io.cubes import references
from jaxspec.io.cubes.contents import Contents, Window
from jaxspec.io.cubes.opening import NPY, open_cube
from jaxspec.io.files import reading
from jaxspec.io.limits import check_fits
from jaxspec.io.options import CubeSettings
from jaxspec.levels import OUTLIER
from jaxspec.spectra import (
    VISIBLE,
    Cube,
    Grid,
    as_grid,
    check_gaps,
    describe,
    resampled_widths,
    resampling_matrix,
)

_TOO_BRIGHT = 2.0  # Times full scale. Few real values pass it.


@dataclasses.dataclass(frozen=True)
class CubeReader:
    """An open cube, with all that it takes to turn any part of it into values."""

    path: Path
    contents: Contents
    wavelengths: Grid
    """Of the result."""
    fwhm: tuple[float, ...] | None
    """The widths of those bands, if the file gives its own."""
    bands: np.ndarray
    """The file's bands that are read, by ascending wavelength."""
    resampling: np.ndarray | None
    dark: references.Level | None
    span: references.Level | None
    """What to divide by, if there is a white reference."""
    scale: float | None
    """Or else the value that stands for 1.0, if it is known."""

    @property
    def size(self) -> tuple[int, int]:
        """The cube's height and width."""
        return self.contents.array.shape[0], self.contents.array.shape[1]

    def strips(self, step: int = 1, any_scale: bool = False) -> Iterator[Cube]:
        """Yield strips of rows from the top, each with its mask, of every `step`-th pixel.

        With `any_scale`, values of unknown scale stay as stored, where they would be refused.
        """
        known = bright = 0
        with reading(self.path):
            for window in self.contents.windows(step):
                values, mask = self._convert(window)
                known += mask.sum()
                if self.span:
                    bright += np.sum(values[mask] > _TOO_BRIGHT) / len(self.wavelengths)
                elif not any_scale and mask.any():
                    self._check_scale(values if mask.all() else values[mask])
                yield Cube(values, self.wavelengths, self.contents.quantity, mask)
            require(known, "every pixel of it is masked; check `no_data`, or give `mask` none")
            require(
                bright < known / 4,
                "much of it is over twice as bright as `white`; check both exposures",
            )

    def cube(self, step: int = 1, any_scale: bool = False) -> Cube:
        """Gather the `strips` into one cube."""
        shape = (*(math.ceil(side / step) for side in self.size), len(self.wavelengths))
        with blame(self.path):
            check_fits(shape)
        values, mask, top = np.empty(shape, np.float32), np.empty(shape[:2], bool), 0
        for strip in self.strips(step, any_scale):
            rows, top = slice(top, top + len(strip.values)), top + len(strip.values)
            values[rows], mask[rows] = strip.values, strip.mask
        place = self.contents.georeference
        whole = Cube(values, self.wavelengths, self.contents.quantity, None if mask.all() else mask)
        sampled = (range(0, side, step) for side in self.size)
        return dataclasses.replace(
            whole, fwhm=self.fwhm, georeference=place and place.crop(*sampled)
        )

    def _convert(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        contents = self.contents
        stored = contents.stored(window, self.bands)
        values, missing = contents.calibrated(stored, self.bands), contents.missing(stored)
        with np.errstate(all="ignore"):
            for level, apply in ((self.dark, np.subtract), (self.span, np.divide)):
                if level:
                    apply(values, amount := level(window), out=values)
                    missing |= np.isnan(amount)
            if self.scale and not self.span:
                values /= np.float32(self.scale)
        mask = ~missing.any(axis=2) if missing.any() else np.ones(values.shape[:2], bool)
        mask &= True if contents.mask is None else contents.mask[window]
        if not np.isfinite(values).all():
            require(
                np.isfinite(values[mask]).all(),
                "holds NaN or infinity; replace them, or give `no_data` nan to mask those pixels",
            )
            missing |= ~np.isfinite(values)
        if missing.any():
            values[missing] = 0
        return values if self.resampling is None else values @ self.resampling, mask

    def _check_scale(self, values: np.ndarray) -> None:
        low, high, unit = values.min(), values.max(), self.scale or 1
        ways = "give `scale`, the value that stands for 1.0, or a `white` reference"
        require(
            self.scale or not self.contents.holds_counts,
            f"holds {self.contents.array.dtype.name} counts, such as {high:g}; {ways}",
        )
        require(
            low >= -OUTLIER, f"holds values of {low * unit:g}; if that marks a gap, give `no_data`"
        )
        doubt = self.contents.doubt if self.scale == self.contents.scale else ""
        require(not doubt or high <= _TOO_BRIGHT, f"would hold values of {high:g}, as {doubt}")
        require(
            high <= OUTLIER, f"holds values of {high * unit:g}, but full scale is {unit:g}; {ways}"
        )


def open_reader(
    path: Path, settings: CubeSettings, grid: Grid | None = None, assume_grid: bool = False
) -> CubeReader:
    """Open a cube to be read in strips. The arguments are those of `read_cube`."""
    is_npy = path.suffix.lower() == ".npy"
    contents = open_cube(path, settings, (grid or VISIBLE) if assume_grid or is_npy else None)
    with reading(path):
        _require_wavelengths(contents)
        white, dark = (
            references.open_reference(name, contents, path, settings)
            for name in (settings.white, settings.dark)
        )
        live = np.all([each.live_bands() for each in (contents, white, dark) if each], axis=0)
        bands, own = _in_order(contents, live)
        matrix, fwhm = None, None if contents.fwhm is None else tuple(contents.fwhm[bands].tolist())
        if grid and grid != own:
            matrix = resampling_matrix(own, grid)
            check_gaps(own, grid)
            used = matrix.any(axis=0)
            bands, matrix = bands[used], matrix[:, used].T.astype(np.float32)
        floor = references.level(dark, contents, bands)
        span = references.span(white, floor, contents, bands) if white else None
        scale = settings.scale or contents.full_scale()
    if not live.all():
        say_once(f"{path}: {np.sum(~live)} bad or empty bands are left out, for {describe(own)}.")
    fwhm = resampled_widths(fwhm, own, grid or own)
    return CubeReader(
        path, contents, grid or own, fwhm, bands, matrix, floor if dark else None, span, scale
    )


def read_cube(
    path: Path | str,
    settings: CubeSettings = CubeSettings(),
    grid: Numbers | None = None,
    *,
    assume_grid: bool = False,
    any_scale: bool = False,
    **options: Any,
) -> Cube:
    """Read a cube from ENVI, MATLAB, HDF5, netCDF-4, TIFF or NumPy, or a folder of band images.

    Args:
        path: The file or folder.
        settings: What the file leaves open.
        grid: Band centres in nm to resample to; the file's own unless given.
        assume_grid: Take a file with no wavelengths to be on `grid`, as a bare .npy file is.
        any_scale: Leave values of unknown scale as stored, where they would be refused.
        **options: Fields of `settings`, such as ``scale=4095`` or ``white="white.hdr"``.
    """
    grid = None if grid is None else as_grid(grid)
    reader = open_reader(Path(path), settings.updated(**options), grid, assume_grid)
    return reader.cube(any_scale=any_scale)


def _require_wavelengths(contents: Contents) -> None:
    if contents.wavelengths is None:
        hint = ", and put the bands last" if contents.format == NPY else ""
        raise InputError(
            f"has {contents.array.shape[2]} bands and no wavelengths in nm or micrometres "
            "(wavenumbers are not read); give `file_wavelengths`, as FIRST:LAST:STEP in nm or a "
            f"list{hint}"
        )


def _in_order(contents: Contents, live: np.ndarray) -> tuple[np.ndarray, Grid]:
    """Sort the live bands by wavelength, and return their indices and their grid."""
    wavelengths = np.asarray(contents.wavelengths)
    bands = np.argsort(wavelengths)
    bands = bands[live[bands]]
    require(len(bands) > 1, "fewer than two of its bands are marked as good")
    require(
        np.all(np.diff(wavelengths[bands]) > 0),
        "two of its bands have the same wavelength; give `file_wavelengths`",
    )
    return bands, as_grid(wavelengths[bands])
