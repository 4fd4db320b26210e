"""What a file says of its cube. Whatever it leaves open is None."""

import dataclasses

import numpy as np

from jaxspec.spectra import Quantity


@dataclasses.dataclass(frozen=True)
class Contents:
    format: str
    array: np.ndarray
    """Three axes as stored, perhaps still on disk."""
    axes: str | None = None
    """The order of h, w and b, if the file fixes it."""
    usual_axes: str | None = None
    """Or the order that its format's users keep to, which settles a tie."""
    wavelengths: np.ndarray | None = None
    """In nm, in the order of the bands."""
    scale: float | None = None
    quantity: Quantity = "unknown"
    mask: np.ndarray | None = None
    no_data: float | None = None
    gains: np.ndarray | float = 1.0
    """For each band. A value is ``gain * stored + offset``."""
    offsets: np.ndarray | float = 0.0
    good_bands: np.ndarray | None = None


def full_scale(values: np.ndarray) -> float | None:
    """The largest code of an image's type, unless 16 bits seem to hold only 14 or fewer."""
    fills_type = values.dtype == np.uint8 or (values.dtype == np.uint16 and values.max() >= 2**14)
    return float(np.iinfo(values.dtype).max) if fills_type else None
