"""What every reconstructor is."""

import math
from typing import NamedTuple, Protocol, runtime_checkable

from jax import Array
from jaxtyping import Float

Readings = Float[Array, "h w r"]
"""Linear, with an axis for the readings of each pixel."""
Values = Float[Array, "height width bands"]
"""They have the readings' height and width, unless the camera is a function."""
Plane = Float[Array, "h w"]

UNKNOWN_REACH = 32
"""The pixels of overlap between the parts of a frame, for a method that may see all of it."""


class Footprint(NamedTuple):
    """How a frame may be cut into parts that are reconstructed apart.

    Attributes:
        period: A part starts on a multiple of so many rows and columns.
        reach: How far away a pixel can be and still change an estimate.
        local: False if every pixel has some say, so that `reach` holds only roughly.
    """

    period: tuple[int, int] = (1, 1)
    reach: int = 0
    local: bool = True

    def then(self, other: "Footprint") -> "Footprint":
        """Combine it with that of a method which takes its output."""
        rows, cols = map(math.lcm, self.period, other.period)
        return Footprint((rows, cols), self.reach + other.reach, self.local and other.local)


@runtime_checkable
class Reconstructor(Protocol):
    """A pytree of fitted arrays that is a pure function of readings, and has a `footprint`.

    It takes linear readings (H, W, readings a pixel) to a cube's values (H, W, bands).
    """

    def __call__(self, readings: Readings) -> Values:
        """Estimate a cube's values (H, W, bands) from linear readings (H, W, readings a pixel)."""
        ...

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        ...
