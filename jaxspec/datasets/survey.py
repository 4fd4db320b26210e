"""One look at each scene's values, which is cached: what identifies it, and how bright it is."""

import dataclasses

import numpy as np

from jaxspec.evaluation.identity import sketch
from jaxspec.io.cache import cached
from jaxspec.scene import Scene


@dataclasses.dataclass(frozen=True)
class Survey:
    """What one look at a scene's values tells."""

    sketch: str
    """What a copy of it is recognised by."""
    peak: float
    """Its largest value, but for highlights."""


def survey(scene: Scene) -> Survey:
    """Look at a scene, or recall the last look at it."""

    def look() -> Survey:
        cube = scene.load()
        peaks = np.asarray(cube.values).max(axis=2)
        known = peaks if cube.mask is None else peaks[cube.mask]
        return Survey(sketch(cube), float(np.percentile(known, 99.9)))

    return cached(["survey", scene.key], [Survey], look)
