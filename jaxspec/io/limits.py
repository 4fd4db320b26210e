"""Sizes past which a file is refused, before any memory is set aside for it."""

import math
from collections.abc import Sequence

from jaxspec.errors import require

MAX_VALUES = 2**31
"""In one array that is held in memory: 69 megapixels at 31 bands."""
MAX_PIXELS = 250_000_000
"""In a PNG or a JPEG."""
MAX_CUBE_PIXELS = 2**30
"""In a cube that is read in strips, whose mask is still held whole."""
MAX_BANDS = 10_000
MAX_TABLE_BYTES = 100_000_000
MAX_CELLS = 5_000_000
"""In a file of curves."""

STRIP_VALUES = 2**22
"""Converted at a time, so that a large file is never in memory whole."""

_BEST_RATIO = 2000  # Deflate packs 1032 to 1 at most.
_ALWAYS_PLAUSIBLE = 2**28  # Bytes.


def check_claim(shape: Sequence[int], itemsize: int, held: int, compressed: bool = False) -> None:
    """Refuse a header whose array cannot be in the `held` bytes of its file."""
    size = math.prod(map(int, shape)) * itemsize
    sides = " x ".join(map(str, shape))
    require(min(shape, default=1) > 0, f"its header gives the size {sides}, which is empty")
    room = max(_BEST_RATIO * held, _ALWAYS_PLAUSIBLE) if compressed else held
    require(
        size <= room,
        f"its header claims {sides} values in {size:,} bytes, but it holds "
        f"{max(held, 0):,}; it is cut short or the header is wrong",
    )


def check_fits(shape: Sequence[int]) -> None:
    """Refuse an array that is too large to be held in memory."""
    require(
        math.prod(map(int, shape)) <= MAX_VALUES,
        f"its {' x '.join(map(str, shape))} values pass the limit of {MAX_VALUES:,}; crop it, or "
        "take fewer `wavelengths`",
    )
