"""Scenes as single arrays of float32, from which a patch is read without the rest."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.imaging.function import Size
from jaxspec.spectra import Cube

_ROUND_SIZE = 64  # Pixels a side.


class Sample(NamedTuple):
    """A scene, a part of one or a batch of patches."""

    spectra: AnyArray
    """The truth. It has no bands if only frames are known."""
    readings: AnyArray
    """Linear, as recorded. It has no channels if the camera is simulated at each step."""
    mask: AnyArray

    @classmethod
    def of(cls, planes: AnyArray, bands: int) -> "Sample":
        """Split an array that `planes_of` made."""
        return cls(planes[..., :bands], planes[..., bands:-1], planes[..., -1] > 0)

    @property
    def has_truth(self) -> bool:
        """Whether its spectra are known."""
        return self.spectra.shape[-1] > 0

    def padded(self) -> "Sample":
        """Mirror one scene out to a round size, masked there, so that few sizes compile."""
        padding = [(0, -side % _ROUND_SIZE) for side in self.mask.shape]
        spectra, readings = (np.pad(part, [*padding, (0, 0)], "symmetric") for part in self[:2])
        return Sample(spectra, readings, np.pad(self.mask, padding))


def planes_of(cube: Cube, *readings: AnyArray) -> np.ndarray:
    """Join a cube's bands, any recorded readings and its mask along the last axis."""
    mask = cube.known
    return np.ascontiguousarray(np.dstack([cube.values, *readings, mask]), np.float32)


@dataclasses.dataclass(frozen=True)
class Stored:
    """One scene, in memory or in a file.

    Attributes:
        planes: Returns its array from `planes_of`, which may be a new memory map each time.
        bands: How many of the planes are bands.
        reserved: Rows that are kept for validation, and masked in what is read.
    """

    planes: Callable[[], np.ndarray]
    bands: int
    reserved: slice = slice(0, 0)

    @classmethod
    def of(cls, cube: Cube) -> "Stored":
        """Hold a cube in memory."""
        return cls(planes_of(cube).view, len(cube.wavelengths))

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """Its height, its width and the number of its planes."""
        return self.planes().shape

    def read(self, top: int = 0, left: int = 0, size: int | Size | None = None) -> np.ndarray:
        """Copy the planes of a square or a rectangle, or all of them."""
        rows, cols = np.broadcast_to(size or self.shape[:2], 2)
        planes = np.array(self.planes()[top : top + rows, left : left + cols])
        planes[max(self.reserved.start - top, 0) : max(self.reserved.stop - top, 0), :, -1] = 0
        return planes

    def whole(self) -> Sample:
        """Read all of it."""
        return Sample.of(self.read(), self.bands)
