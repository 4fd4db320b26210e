"""Recognising a scene by its values, whatever file or format they are in."""

import base64
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from importlib import resources

import numpy as np

from jaxspec.scene import Scene
from jaxspec.spectra import Cube, band_edges

_WINDOWS = np.arange(400, 1001, 100)  # In nm. Their means hardly depend on the grid.
_PROJECTIONS = 3  # Along each side of the image.
_SAME = 0.01  # Of a scene's RMS. Rounding to 8 bits changes it by less.


def sketch(cube: Cube) -> str:
    """Sum a scene up in a few random projections, which keep the distance between two scenes.

    There is a set for each window of wavelengths that it covers, or else one for its whole range.
    """
    edges, (height, width, _) = band_edges(cube.wavelengths), cube.values.shape
    overlap = np.diff(edges.clip(_WINDOWS[:-1, None], _WINDOWS[1:, None]), axis=1)
    whole = np.isclose(overlap.sum(axis=1), np.diff(_WINDOWS))
    weights = np.vstack([overlap / np.diff(_WINDOWS)[:, None], np.diff(edges) / np.ptp(edges)])
    images = np.asarray(cube.values) @ weights.T.astype(np.float32)
    random = np.random.RandomState([height, width])  # Unlike a Generator's, its stream is frozen.
    down, across = (random.randn(side, _PROJECTIONS) / side**0.5 for side in (height, width))
    projections = np.einsum("hp,hwb,wq->bpq", down, images, across, optimize=True)
    projections[~np.append(whole, not whole.any())] = np.nan
    return base64.b64encode(projections.astype("<f2").tobytes()).decode()


@functools.cache
def published_sketches() -> dict[str, str]:
    """Return the sketch of each CAVE scene by its digest. Packaged models keep only digests."""
    lines = (resources.files(__package__) / "cave.sketches").read_text().splitlines()
    return {digest: sketch for _, digest, sketch in map(str.split, lines)}


def sketches(scenes: Iterable[Scene]) -> dict[str, str]:
    """Give each scene's sketch by its digest."""
    return {scene.digest: scene.sketch for scene in scenes if scene.sketch}


class KnownScenes:
    """A set of scenes, in which any copy of one is found."""

    def __init__(self, digests: Iterable[str], sketches: Mapping[str, str]) -> None:
        self._digests = set(digests)
        known = {**published_sketches(), **sketches}
        self._sketched = sorted(self._digests & set(known))
        self._projections = np.array([_decode(known[digest]) for digest in self._sketched])

    @classmethod
    def of(cls, scenes: Iterable[Scene]) -> "KnownScenes":
        """Gather these scenes."""
        scenes = list(scenes)
        return cls((scene.digest for scene in scenes), sketches(scenes))

    def find(self, scene: Scene) -> str | None:
        """Return the digest under which this scene is known, if it is."""
        if scene.digest in self._digests:
            return scene.digest
        if not (scene.sketch and self._sketched):
            return None
        projections = _decode(scene.sketch)
        errors = (self._projections - projections) ** 2
        shared = np.isfinite(errors)
        near = np.nansum(errors, axis=1) <= _SAME**2 * np.nansum(shared * projections**2, axis=1)
        return next((self._sketched[n] for n in np.flatnonzero(near & shared.any(axis=1))), None)

    def __contains__(self, scene: Scene) -> bool:
        return self.find(scene) is not None

    def recognise(self, scene: Scene) -> Scene:
        """Give a copy its original's digest, and so the noise that the original was given."""
        return dataclasses.replace(scene, digest=self.find(scene) or scene.digest)


def _decode(sketch: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(sketch), "<f2").astype(float)
