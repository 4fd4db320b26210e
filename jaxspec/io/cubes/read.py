"""From what a file stores to a cube: choose bands, mask, scale and resample, a strip at a time."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.arrays import Numbers
from jaxspec.calibration.references import Window
from jaxspec.console import say_once
from jaxspec.errors import blame, require
from jaxspec.io import npy
from jaxspec.io.cubes import references
from jaxspec.io.cubes.opening import open_cube
from jaxspec.io.files import reading
from jaxspec.io.limits import check_fits
from jaxspec.io.options import CubeSettings, WhiteSettings
from jaxspec.levels import OUTLIER
from jaxspec.reconstruct.alignment import find_motion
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


class CubeReader:
    """An open cube, which is read in strips. The arguments are those of `read_cube`.

    Attributes:
        contents: What its file stores.
        wavelengths: Those of the strips.
        fwhm: The widths of those bands, if the file gives widths.
        scale: The value that stands for 1.0, if it is known. A white reference overrules it.
    """

    def __init__(
        self,
        path: Path,
        settings: CubeSettings,
        grid: Grid | None,
        assume_grid: bool,
        target: WhiteSettings = WhiteSettings(),
        black_level: float | None = None,
    ) -> None:
        # They read ENVI libraries, and so import this package.
        from jaxspec.datasets.lights import target_reflectance
        from jaxspec.datasets.tables import TableReader

        self._path = path
        assumed = (grid or VISIBLE) if assume_grid or npy.is_named(path) else None
        contents = open_cube(path, settings, assumed)
        self._has_white = bool(settings.white or target.panel)
        require(not (settings.scale and target.panel), "`scale` and `panel` both set the scale")
        self.contents = contents = contents._replace(
            quantity=settings.quantity or ("reflectance" if self._has_white else contents.quantity),
            black=contents.black if black_level is None else black_level,
        )
        with reading(path):
            require(
                contents.wavelengths is not None,
                f"has {contents.band_count} bands and no wavelengths in nm or micrometres "
                "(wavenumbers are not read); give `file_wavelengths`, as FIRST:LAST:STEP in nm or "
                f"a list{', and put the bands last' if npy.is_named(path) else ''}",
            )
            opened = references.open_references(path, contents, settings, target)
            if black_level is not None:
                opened = {role: each._replace(black=None) for role, each in opened.items()}
            live = np.all([cube.live_bands() for cube in (contents, *opened.values())], axis=0)
            bands = np.argsort(contents.wavelengths)
            bands = bands[live[bands]]
            require(len(bands) > 1, "fewer than two of its bands are marked as good")
            require(
                np.all(np.diff(contents.wavelengths[bands]) > 0),
                "two of its bands have the same wavelength; give `file_wavelengths`",
            )
            measured = as_grid(contents.wavelengths[bands])
            self.wavelengths = grid or measured
            widths = None if contents.fwhm is None else tuple(contents.fwhm[bands].tolist())
            self.fwhm = resampled_widths(widths, measured, self.wavelengths)
            self._resampling = None
            if self.wavelengths != measured:
                matrix = resampling_matrix(measured, self.wavelengths)
                check_gaps(measured, self.wavelengths)
                used = matrix.any(axis=0)
                bands, self._resampling = bands[used], matrix[:, used].T.astype(np.float32)
            self._bands = bands
            self._levels = references.levels(contents, opened, target, bands)
            nm = tuple(contents.wavelengths[bands])
            self._target = target_reflectance(target.white_reflectance, nm, nm, TableReader())
            require(
                self._has_white or np.all(self._target == 1),
                "`white_reflectance` does not apply without `white`",
            )
            self.scale = settings.scale or contents.full_scale()
        if not live.all():
            say_once(
                f"{path}: {np.sum(~live)} bad or empty bands are left out, for "
                f"{describe(measured)}."
            )

    @property
    def is_scaled(self) -> bool:
        """Whether its strips have 1.0 as full scale, and are not counts as they are stored."""
        return bool(self._has_white or self.scale or not self.contents.holds_counts)

    def strips(
        self, step: int = 1, any_scale: bool = False
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield each strip's rows, values and mask, from the top, of every `step`-th pixel.

        With `any_scale`, values of unknown scale stay as stored, where they would be refused.
        """
        top = known = bright = 0
        with reading(self._path):
            for window in self.contents.windows(step):
                values, mask = self._convert(window)
                known += mask.sum()
                if self._has_white:
                    bright += np.sum(values[mask] > _TOO_BRIGHT) / len(self.wavelengths)
                elif not any_scale and mask.any():
                    self._check_scale(values if mask.all() else values[mask])
                yield slice(top, top + len(mask)), values, mask
                top += len(mask)
            require(
                known,
                "every pixel of it is masked or clipped; check `no_data`, `mask` and its exposure",
            )
            require(
                bright < known / 4,
                "much of it is over twice as bright as `white`; check both exposures",
            )

    def cube(self, step: int = 1, any_scale: bool = False) -> Cube:
        """Gather the `strips` into one cube."""
        sampled = [range(0, side, step) for side in self.contents.size]
        shape = *map(len, sampled), len(self.wavelengths)
        with blame(self._path):
            check_fits(shape)
        values, mask = np.empty(shape, np.float32), np.empty(shape[:2], bool)
        for rows, strip, known in self.strips(step, any_scale):
            values[rows], mask[rows] = strip, known
        place = self.contents.georeference
        return Cube(
            values,
            self.wavelengths,
            self.contents.quantity,
            None if mask.all() else mask,
            self.fwhm,
            place and place.crop(*sampled),
        )

    def aligned(self) -> Cube:
        """Gather the cube with its bands aligned to the first, and say how far they lay."""
        unresampled = copy.copy(self)
        unresampled._resampling = None
        unresampled.wavelengths = as_grid(self.contents.wavelengths[self._bands])
        unresampled.fwhm = None
        cube = unresampled.cube()
        values, known = np.asarray(cube.values), cube.known
        if motion := find_motion(values):
            unknown = np.broadcast_to(~known[..., None], values.shape)
            values, known = motion.undo(values), ~motion.undo_mask(unknown).any(axis=2)
        say_once(f"{self._path}: {motion.describe() if motion else 'its bands have not moved'}.")
        values = values if self._resampling is None else values @ self._resampling
        mask = None if known.all() else known
        return Cube(values, self.wavelengths, cube.quantity, mask, self.fwhm, cube.georeference)

    def _convert(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        contents, (dark, divisor, ceiling) = self.contents, self._levels
        stored = contents.stored(window, self._bands)
        values, missing = contents.calibrated(stored, self._bands), contents.missing(stored)
        with np.errstate(all="ignore"):
            for level, apply in ((dark, np.subtract), (divisor, np.divide)):
                if level:
                    apply(values, amount := level(window), out=values)
                    missing |= np.isnan(amount)
            if self._has_white:
                values *= np.float32(self._target)
                missing |= stored == ceiling
            elif self.scale:
                values /= np.float32(self.scale)
        mask = contents.mask[window]
        if missing.any():
            mask = mask & ~missing.any(axis=2)
            values[missing] = 0
        if not (finite := np.isfinite(values)).all():
            require(
                finite[mask].all(),
                "holds NaN or infinity; replace them, or give `no_data` nan to mask those pixels",
            )
            values[~finite] = 0
        return values if self._resampling is None else values @ self._resampling, mask

    def _check_scale(self, values: np.ndarray) -> None:
        contents, unit = self.contents, self.scale or 1
        low, high = values.min(), values.max()
        ways = "give `scale`, the value that stands for 1.0, or a `white` reference"
        require(
            self.scale or not contents.holds_counts,
            f"holds {contents.array.dtype.name} counts, such as {high:g}; {ways}",
        )
        require(
            low >= -OUTLIER, f"holds values of {low * unit:g}; if that marks a gap, give `no_data`"
        )
        if contents.scale_advice and self.scale == contents.scale:
            require(
                high <= _TOO_BRIGHT, f"would hold values of {high:g}, as {contents.scale_advice}"
            )
        require(
            high <= OUTLIER, f"holds values of {high * unit:g}, but full scale is {unit:g}; {ways}"
        )


def read_cube(
    path: Path | str,
    settings: CubeSettings = CubeSettings(),
    grid: Numbers | None = None,
    *,
    assume_grid: bool = False,
    any_scale: bool = False,
    align: bool = False,
    **options: Any,
) -> Cube:
    """Read a cube from ENVI, MATLAB, HDF5, netCDF-4, TIFF or NumPy, or a folder of band images.

    Args:
        path: The file or folder.
        settings: What the file leaves open.
        grid: Band centres in nm to resample to; the file's own unless given.
        assume_grid: Take a file with no wavelengths to be on `grid`, as a bare .npy file is.
        any_scale: Leave values of unknown scale as stored, where they would be refused.
        align: Align the bands to the first, if they come from cameras side by side or have moved.
        **options: The flags of `jaxspec convert`, such as ``scale=4095``, ``white="white.hdr"`` or
            ``panel=(670, 510, 790, 630)``.
    """
    grid = None if grid is None else as_grid(grid)
    of_white = {name: options.pop(name) for name in vars(WhiteSettings()) if name in options}
    target, black = WhiteSettings.of(**of_white), options.pop("black_level", None)
    reader = CubeReader(Path(path), settings.updated(**options), grid, assume_grid, target, black)
    return reader.aligned() if align else reader.cube(any_scale=any_scale)
