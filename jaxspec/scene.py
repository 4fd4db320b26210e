"""A scene that is loaded only when it is needed."""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np

from jaxspec.digests import fingerprint
from jaxspec.errors import require
from jaxspec.library import Library
from jaxspec.spectra import Cube, Grid

LARGEST_SIDE = 512
"""Larger scenes are validated on their middle."""

_SMALLEST_SIDE = 16
_HIGHLIGHT = 1.1


@dataclasses.dataclass(frozen=True)
class Photo:
    """What a real camera stored of a scene, pixel for pixel, with 1.0 as its largest code."""

    camera: str
    digest: Callable[[], str]
    load: Callable[[], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Scene:
    """A named cube, which `load()` returns."""

    name: str
    digest: str
    """A SHA-256 of its file, or of its seed. It seeds its noise, and names it in a run's record."""
    load: Callable[[], Cube] = dataclasses.field(repr=False)
    photos: tuple[Photo, ...] = ()
    held_out: bool = False
    """Whether its data set keeps it for testing."""
    reading: str = ""
    """A hash of all else that its values depend on: flags, headers, references and masks."""
    sketch: str = dataclasses.field(default="", repr=False)
    """A summary of its values, by which `identity.KnownScenes` recognises a copy."""
    palette: np.ndarray | None = dataclasses.field(default=None, repr=False, compare=False)
    """The spectra that it was painted with, if a prior is to take those and not its pixels."""
    library: Library | None = dataclasses.field(default=None, repr=False, compare=False)
    """The same with their samples and columns, if they are part of a library."""
    wavelengths: Grid = dataclasses.field(default=(), repr=False)
    """Those of its cube, if they are known without loading it."""

    @property
    def key(self) -> str:
        """A hash of all that its values depend on, for caches."""
        return fingerprint([self.digest, self.reading, self.wavelengths])

    def resample(self, grid: Grid) -> "Scene":
        """Give the same scene on other bands. Its key recalls those that it has passed through."""
        if grid == self.wavelengths:
            return self
        return dataclasses.replace(
            self,
            load=lambda: self.load().resample(grid),
            reading=self.key,
            wavelengths=grid,
            palette=None,
            library=None,
        )

    def photo(self, camera: str) -> Photo | None:
        """Find the photo that the camera of this name took of it, if there is one."""
        return next((photo for photo in self.photos if photo.camera == camera), None)


def check_scene(cube: Cube, way_out: str) -> None:
    """Refuse a cube that is too small, or too bright, for which `way_out` is the advice."""
    require(
        min(cube.values.shape[:2]) >= _SMALLEST_SIDE,
        f"a scene must be at least {_SMALLEST_SIDE} pixels on each side",
    )
    # Metrics clip estimates at 1, so brighter truth would be blamed on the camera.
    bright = (cube.values > _HIGHLIGHT).mean(axis=-1)
    require(
        bright.mean(where=True if cube.mask is None else cube.mask) < 0.01,
        f"much of it is above full scale, which is 1.0; {way_out}",
    )


def digests(scenes: Iterable[Scene]) -> dict[str, str]:
    """Give each scene's digest by its name."""
    return {scene.name: scene.digest for scene in scenes}


def keys(scenes: Iterable[Scene]) -> dict[str, str]:
    """Give each scene's cache key by its name."""
    return {scene.name: scene.key for scene in scenes}
