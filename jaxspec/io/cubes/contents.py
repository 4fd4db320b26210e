"""What a file says of its cube, and the values that follow from that alone."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, get_args

import numpy as np

from jaxspec.calibration.references import Window
from jaxspec.io.limits import STRIP_VALUES
from jaxspec.io.ondisk import Sliceable
from jaxspec.levels import largest_code
from jaxspec.spectra import Georeference, Quantity


class Contents(NamedTuple):
    """A cube as its file stores it, with what the file states. What it leaves open is None.

    The methods that read values need the axes in the order h, w, b, as `open_cube` leaves them.

    Attributes:
        format: The format's name, for the user.
        array: The values, on three axes. They may still be on disk.
        axes: The stored order of h, w and b, if the file fixes it.
        usual_axes: Or else the order that its format's users keep to, which settles a tie.
        wavelengths: The bands' centres in nm, in their stored order.
        fwhm: The bands' widths in nm.
        gains: A factor for each band or for all. A value is ``gain * stored + offset``.
        offsets: An offset for each band or for all.
        scale: The value that stands for 1.0, after the gains and offsets.
        scale_advice: What to tell the user if that scale gives values far past 1.0.
        is_image: Whether its type's largest code is the scale, if its values use that range.
        quantity: What the values are.
        mask: Zero at the pixels that are not known. After `open_cube` there always is one, which is
            boolean and (height, width).
        no_data: The stored values that mark a gap.
        valid_range: The least and the greatest stored value that is no gap.
        good_bands: False for each band that the file lists as bad.
        exposure: Its time multiplied by its gain, in the instrument's own unit, for each band or
            for all.
        black: The value for no light, for each band or for all.
        sensor_gain: The instrument's setting, as its header words it.
        georeference: Its place on the earth.
        in_sequence: Whether it was written as one frame of a sequence.
    """

    format: str
    array: Sliceable
    axes: str | None = None
    usual_axes: str | None = None
    wavelengths: Any = None
    fwhm: np.ndarray | None = None
    gains: np.ndarray | float = 1.0
    offsets: np.ndarray | float = 0.0
    scale: float | None = None
    scale_advice: str = ""
    is_image: bool = False
    quantity: Quantity = "unknown"
    mask: Any = None
    no_data: tuple[float, ...] = ()
    valid_range: tuple[float, float] | None = None
    good_bands: np.ndarray | bool = True
    exposure: Any = None
    black: Any = None
    sensor_gain: str | None = None
    georeference: Georeference | None = None
    in_sequence: bool = False

    def with_gains(self, gains: np.ndarray) -> "Contents":
        """Set the factors from stored values to full scale, so that a given scale replaces them."""
        largest = float(np.abs(gains).max())
        return self._replace(
            scale=1 / largest, gains=gains / largest, offsets=self.offsets / largest
        )

    def with_notes(self, notes: Mapping[str, Any]) -> "Contents":
        """Add what jaxspec's writers note by name, where a format has no field for it."""
        quantity: Any = str(notes.get("quantity", self.quantity)).lower()
        transform = tuple(np.ravel(notes.get("affine_transform", ())).tolist())
        place = Georeference(str(notes.get("crs") or ""), transform)
        return self._replace(
            quantity=quantity if quantity in get_args(Quantity) else "unknown",
            georeference=place if len(transform) == 6 else self.georeference,
            in_sequence="sequence" in notes,
        )

    @property
    def size(self) -> tuple[int, ...]:
        """The height and the width."""
        return self.array.shape[:2]

    @property
    def band_count(self) -> int:
        """The number of bands, bad ones included."""
        return self.array.shape[2]

    @property
    def has_gains(self) -> bool:
        """Whether any band has a gain other than 1."""
        return bool(np.any(self.gains != 1))

    @property
    def holds_counts(self) -> bool:
        """Whether its values are integers that no gain calibrates."""
        return self.array.dtype.kind != "f" and not self.has_gains

    def windows(self, step: int = 1) -> Iterator[Window]:
        """Cut it into strips that fit in memory, of every `step`-th row and column."""
        height, width, bands = self.array.shape
        rows = step * max(STRIP_VALUES // (width * bands), 1)
        return (np.s_[top : top + rows : step, ::step] for top in range(0, height, rows))

    def strips(self) -> Iterator[np.ndarray]:
        """Read each of its `windows` in turn, as it is stored."""
        return (self.array[window] for window in self.windows())

    def stored(self, window: Window, bands: np.ndarray) -> np.ndarray:
        """Read a window's values in these bands, as they are stored."""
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
            if self.has_gains or np.any(self.offsets):
                values *= np.full(self.band_count, self.gains, np.float32)[bands]
                values += np.full(self.band_count, self.offsets, np.float32)[bands]
        return values

    def full_scale(self) -> float | None:
        """Find the value that stands for 1.0, if the file states or implies it."""
        if self.scale or not self.is_image:
            return self.scale
        known = (strip[~self.missing(strip)] if self.no_data else strip for strip in self.strips())
        return next(filter(None, map(largest_code, known)), None)

    def live_bands(self) -> np.ndarray:
        """Mark the bands that are not listed as bad, and that hold data somewhere."""
        good = np.full(self.band_count, self.good_bands)
        empty = good & bool(self.no_data or self.valid_range)
        for window in self.windows():
            if not empty.any():
                break
            empty &= self.missing(self.array[window]).all(axis=(0, 1))
        return good if np.array_equal(empty, good) else good & ~empty
