"""The levels of stored values: what a user says of them, and what the values themselves show.

It imports no JAX, as the commands' flags hold it.
"""

import dataclasses
import math
from typing import Literal

import numpy as np

from jaxspec.errors import require

OUTLIER = 16.0
"""Highlights and noise may pass full scale, but only counts and no-data marks pass this."""

_LOWEST_CLIP = 0.8  # Of the stated range. Some sensors clip that far below their white level.
_PLATEAU = 16  # Pixels that must share the largest value, for that to be taken as a clip.


@dataclasses.dataclass(frozen=True)
class FrameSettings:
    """How to read images and frames. Each flag is needed only if a file leaves it open."""

    encoding: Literal["linear", "srgb"] | None = None
    """The transfer function of the stored values."""
    black_level: float | None = None
    """The stored value for no light."""
    white_level: float | None = None
    """The stored value for full scale, such as 4095 for 12 bits in a 16-bit file."""
    phase: tuple[int, int] | None = None
    """The row and column, from 0, of the tile's cell that lies at the frame's top left pixel."""

    def __post_init__(self) -> None:
        levels = self.black_level or 0, self.white_level or 0
        require(all(map(math.isfinite, levels)), "`black_level` and `white_level` must be finite")


def largest_code(values: np.ndarray) -> float | None:
    """Return the largest code of an image's type, unless 16 bits seem to hold only 14 or fewer.

    The very largest is no evidence: it often marks gaps or stuck pixels in data of fewer bits.
    """
    if values.dtype.kind != "u" or values.itemsize > 2:
        return None
    top = 2 ** (8 * values.itemsize) - 1
    fills = values.itemsize == 1 or np.any((values >= 2**14) & (values < top))
    return float(top) if fills else None


def plateau(values: np.ndarray, black: float, white: float) -> float:
    """Find where a sensor clips: at a high peak that many values share, or else at `white`."""
    peak = float(values.max())
    is_high = peak - black >= _LOWEST_CLIP * (white - black)
    is_shared = is_high and np.count_nonzero(values == values.max()) >= _PLATEAU
    return min(peak, white) if is_shared else white
