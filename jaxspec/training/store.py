"""Scenes in one cached HDF5 file, so that a patch is read without its scene."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import h5py
import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.console import track
from jaxspec.datasets.scene import Scene
from jaxspec.io.files import atomic, fingerprint
from jaxspec.io.places import cache_folder

_LAYOUT = 1  # Part of the cache's key: raise it when the file's content changes.
_CHUNK = 64  # Pixels a side.


class Sample(NamedTuple):
    """A scene, a part of one or a batch of patches."""

    spectra: AnyArray
    readings: AnyArray
    """Linear, as recorded. It has no channels if the camera is simulated at each step."""
    mask: AnyArray

    @classmethod
    def of(cls, planes: AnyArray, bands: int) -> "Sample":
        return cls(planes[..., :bands], planes[..., bands:-1], planes[..., -1] > 0)

    def bucketed(self) -> "Sample":
        """One scene, mirrored out to a round size and masked there, so that few sizes compile."""
        padding = [(0, -side % _CHUNK) for side in self.mask.shape]
        spectra, readings = (np.pad(each, [*padding, (0, 0)], "symmetric") for each in self[:2])
        return Sample(spectra, readings, np.pad(self.mask, padding))


@dataclasses.dataclass(frozen=True)
class Stored:
    """One scene: its bands, then its readings, then its mask, along one axis."""

    planes: h5py.Dataset | np.ndarray
    size: tuple[int, int]
    bands: int
    reserved: slice = slice(0, 0)
    """Rows that are kept for validation, and masked in what is read."""

    def read(self, top: int = 0, left: int = 0, side: int | None = None) -> np.ndarray:
        """The planes of a square, or all of them."""
        planes = np.array(self.planes[top : side and top + side, left : side and left + side])
        planes[max(self.reserved.start - top, 0) : max(self.reserved.stop - top, 0), :, -1] = 0
        return planes

    def whole(self) -> Sample:
        return Sample.of(self.read(), self.bands)


@contextlib.contextmanager
def open_store(
    scenes: Sequence[Scene], inputs: Any, read: Callable[[Scene], Sample]
) -> Iterator[dict[Scene, Stored]]:
    """Store the scenes unless they are stored already. `inputs` is all else that `read` uses."""
    names = sorted({scene.key for scene in scenes})
    path = cache_folder() / "scenes" / f"{fingerprint([_LAYOUT, names, inputs])}.h5"
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        if not _is_whole(path):
            # A fixed name, so that the gigabytes of a killed run are reused and not left behind.
            with atomic(path, ".partial") as partial, h5py.File(partial, "w") as file:
                for scene in track(scenes, "Storing the scenes") if scenes else ():
                    if scene.key not in file:
                        _write(file, scene.key, read(scene))
    # Patches fall anywhere, so a cache of chunks would only cost memory.
    with h5py.File(path, "r", rdcc_nbytes=0, locking=False) as file:
        planes = {scene: file[scene.key] for scene in scenes}
        yield {s: Stored(p, p.shape[:2], int(p.attrs["bands"])) for s, p in planes.items()}


def _is_whole(path: Path) -> bool:
    try:
        h5py.File(path, "r", locking=False).close()
    except OSError:
        return False
    return True


def _write(file: h5py.File, name: str, sample: Sample) -> None:
    planes = np.dstack(sample).astype(np.float32, copy=False)
    height, width, count = planes.shape
    chunk = min(height, _CHUNK), min(width, _CHUNK), count
    file.create_dataset(name, data=planes, chunks=chunk).attrs["bands"] = sample.spectra.shape[-1]
