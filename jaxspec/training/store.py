"""Scenes as cached files of float32, so that a patch is read without its scene."""

import dataclasses
import io
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.console import say_disk_use, track
from jaxspec.errors import InputError
from jaxspec.io import cache
from jaxspec.io.ondisk import Box, DiskArray, Sliceable
from jaxspec.scene import Scene

_BUCKET = 64  # Pixels a side.
_WORTH_MAPPING = 64  # Rows.
_LARGEST_IN_MEMORY = 2**28  # Bytes, of all the scenes together.


class Sample(NamedTuple):
    """A scene, a part of one or a batch of patches."""

    spectra: AnyArray
    readings: AnyArray
    """Linear, as recorded. It has no channels if the camera is simulated at each step."""
    mask: AnyArray

    @classmethod
    def of(cls, planes: AnyArray, bands: int) -> "Sample":
        """Split planes that hold `bands` bands, then the readings, then the mask."""
        return cls(planes[..., :bands], planes[..., bands:-1], planes[..., -1] > 0)

    def bucketed(self) -> "Sample":
        """Mirror one scene out to a round size, masked there, so that few sizes compile."""
        padding = [(0, -side % _BUCKET) for side in self.mask.shape]
        spectra, readings = (np.pad(each, [*padding, (0, 0)], "symmetric") for each in self[:2])
        return Sample(spectra, readings, np.pad(self.mask, padding))


@dataclasses.dataclass(frozen=True)
class Stored:
    """One scene: its bands, then its readings, then its mask, along one axis."""

    planes: Sliceable
    size: tuple[int, int]
    bands: int
    reserved: slice = slice(0, 0)
    """Rows that are kept for validation, and masked in what is read."""

    @property
    def is_recorded(self) -> bool:
        """Whether it has readings of its own, in place of ones simulated at each step."""
        return self.planes.shape[-1] > self.bands + 1

    def read(self, top: int = 0, left: int = 0, side: int | None = None) -> np.ndarray:
        """Read the planes of a square, or all of them."""
        rows, cols = slice(top, side and top + side), slice(left, side and left + side)
        planes = np.array(self.planes[rows, cols, :])
        planes[max(self.reserved.start - top, 0) : max(self.reserved.stop - top, 0), :, -1] = 0
        return planes

    def whole(self) -> Sample:
        """Read all of it."""
        return Sample.of(self.read(), self.bands)


class _Entry(DiskArray):
    """A cache entry, which never shrinks, and so is safe to map for one read at a time.

    Reading a tall patch row by row would take Python's lock for each, and not gain from threads.
    """

    def __getitem__(self, box: Box) -> np.ndarray:
        if len(range(self.shape[0])[box[0]]) < _WORTH_MAPPING:
            return super().__getitem__(box)
        return np.asarray(np.memmap(self.file, self.dtype, "r", self.offset, self.shape)[box])


def store(
    scenes: Sequence[Scene],
    bands: int,
    inputs: Callable[[Scene], Any],
    read: Callable[[Scene], Sample],
) -> list[Stored]:
    """Store each scene unless it is there and whole. `inputs` gives all else that `read` uses."""
    stored: list[Stored] = []
    for scene in track(scenes, "Storing the scenes") if scenes else ():
        path = cache.entry_path("scenes", [scene.key, inputs(scene)])
        if not cache.is_whole(path):
            planes, header = np.ascontiguousarray(np.dstack(read(scene)), np.float32), io.BytesIO()
            np.lib.format.write_array_header_1_0(
                header, np.lib.format.header_data_from_array_1_0(planes)
            )
            try:
                cache.write_entry(path, header.getvalue(), planes.data)
            except OSError as error:
                raise InputError(
                    f"{path.parent}: the training scenes cannot be stored there "
                    f"({error.strerror}); make room, or set JAXSPEC_CACHE to another folder"
                ) from error
        if not stored:
            say_disk_use(f"The scenes in {path.parent}", len(scenes) * path.stat().st_size)
        whole = np.load(path, mmap_mode="r")
        entry = _Entry(path, whole.shape, whole.dtype, whole.offset)
        stored.append(Stored(entry, whole.shape[:2], bands))
    if sum(4 * math.prod(each.planes.shape) for each in stored) > _LARGEST_IN_MEMORY:
        return stored
    return [dataclasses.replace(each, planes=each.read()) for each in stored]
