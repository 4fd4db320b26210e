"""What a file says of its cube, and the values that follow from that alone."""

import dataclasses
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np

from jaxspec.io.limits import STRIP_VALUES
from jaxspec.io.ondisk import Sliceable
from jaxspec.levels import largest_code
from jaxspec.spectra import Georeference, Quantity

type Window = tuple[slice, slice]
"""Rows and columns."""


@dataclasses.dataclass(frozen=True)
class Exposure:
    """As an instrument's header states it, in that instrument's units."""

    time: float | None = None
    gain: str | None = None


@dataclasses.dataclass(frozen=True)
class Contents:
    """Whatever the file leaves open is None. Its methods need the axes in the order h, w, b."""

    format: str
    array: Sliceable
    """Three axes as stored, perhaps still on disk."""
    axes: str | None = None
    """The order of h, w and b, if the file fixes it."""
    usual_axes: str | None = None
    """Or the order that its format's users keep to, which settles a tie."""
    wavelengths: np.ndarray | None = None
    """In nm, in the order of the bands."""
    scale: float | None = None
    """What to divide by, after the gains and offsets."""
    is_image: bool = False
    """Whether its type's largest code is the scale, if its values use that range."""
    doubt: str = ""
    """What to tell the user, if the scale gives values far past full scale."""
    quantity: Quantity = "unknown"
    mask: np.ndarray | None = None
    no_data: tuple[float, ...] = ()
    valid_range: tuple[float, float] | None = None
    gains: np.ndarray | float = 1.0
    """For each band. A value is ``gain * stored + offset``."""
    offsets: np.ndarray | float = 0.0
    good_bands: np.ndarray | None = None
    exposure: Exposure = Exposure()
    fwhm: np.ndarray | None = None
    """Each band's width, in nm."""
    georeference: Georeference | None = None
    in_sequence: bool = False
    """Whether it was written as one frame of a sequence."""

    def with_gains(self, gains: np.ndarray, offsets: np.ndarray | float) -> "Contents":
        """Set the factors from stored values to full scale, so that a given scale replaces them."""
        largest = float(np.abs(gains).max())
        return dataclasses.replace(
            self, scale=1 / largest, gains=gains / largest, offsets=offsets / largest
        )

    @property
    def holds_counts(self) -> bool:
        """Whether its values are integers that no gain calibrates."""
        return self.array.dtype.kind != "f" and bool(np.all(self.gains == 1))

    def windows(self, step: int = 1) -> Iterator[Window]:
        """Cut it into strips that fit in memory, of every `step`-th row and column."""
        height, width, bands = self.array.shape
        rows = step * max(STRIP_VALUES // (width * bands), 1)
        return (np.s_[top : top + rows : step, ::step] for top in range(0, height, rows))

    def stored(self, window: Window, bands: np.ndarray | None = None) -> np.ndarray:
        """Read a window's values as they are stored, in these bands or in all."""
        if bands is None:
            return self.array[*window, :]
        first, last = bands.min(), bands.max()
        values = self.array[*window, first : last + 1]
        in_order = np.array_equal(bands, range(first, last + 1))
        return values if in_order else values[..., bands - first]

    def missing(self, stored: np.ndarray) -> np.ndarray:
        """Mark the stored values that stand for no data."""
        missing = np.zeros_like(stored, bool)
        for mark in self.no_data:
            with np.errstate(over="ignore"):
                marked = ~np.isfinite(stored) if np.isnan(mark) else stored == mark
            # A real spectrum can touch zero, so zero marks only a pixel that has nothing else.
            missing |= marked if mark else marked.all(axis=2, keepdims=True)
        if self.valid_range:
            missing |= (stored < self.valid_range[0]) | (stored > self.valid_range[1])
        return missing

    def calibrated(self, stored: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """Apply these bands' gains and offsets. The result is a new array of float32."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = stored.astype(np.float32)
            if np.any(self.gains != 1) or np.any(self.offsets != 0):
                count = self.array.shape[2]
                values *= np.broadcast_to(np.float32(self.gains), count)[bands]
                values += np.broadcast_to(np.float32(self.offsets), count)[bands]
        return values

    def full_scale(self) -> float | None:
        """Find the value that stands for 1.0, if the file states or implies it."""
        if self.scale or not self.is_image:
            return self.scale
        strips = (self.stored(window) for window in self.windows())
        known = (strip[~self.missing(strip)] if self.no_data else strip for strip in strips)
        return next(filter(None, map(largest_code, known)), None)

    def live_bands(self) -> np.ndarray:
        """Mark the bands that are not listed as bad, and that hold data somewhere."""
        good = np.ones(self.array.shape[2], bool) if self.good_bands is None else self.good_bands
        empty = good & bool(self.no_data or self.valid_range)
        for window in self.windows():
            if not empty.any():
                break
            empty &= self.missing(self.stored(window)).all(axis=(0, 1))
        return good if np.array_equal(empty, good) else good & ~empty


def stated_quantity(text: object) -> Quantity:
    """Read what a file calls its values, in any letter case. Any other word leaves them unknown."""
    return next((name for name in get_args(Quantity) if name == str(text).lower()), "unknown")


def stated_place(crs: object, transform: Any) -> Georeference | None:
    """Read the place that we keep in formats which have none of their own."""
    return (
        Georeference(str(crs or ""), tuple(np.ravel(transform).tolist()))
        if np.size(transform) == 6
        else None
    )
