"""One look at each scene's values, which is cached: what identifies it, and how bright it is."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from jaxspec.console import progress
from jaxspec.evaluation.identity import sketch
from jaxspec.io.cache import cached
from jaxspec.scene import Scene
from jaxspec.spectra import Grid

_WORTH_A_BAR = 12  # Scenes.


@dataclasses.dataclass(frozen=True)
class Survey:
    """What one look at a scene's values tells."""

    sketch: str
    peak: float
    """Its largest value, but for highlights."""


def survey(scenes: Sequence[Scene], grid: Grid) -> tuple[tuple[Scene, ...], float]:
    """Return the scenes with their sketches, and the highest of their peaks."""

    def look(scene: Scene) -> Survey:
        cube = scene.load()
        peaks = np.asarray(cube.values).max(axis=2)
        known = peaks if cube.mask is None else peaks[cube.mask]
        return Survey(sketch(cube), float(np.percentile(known, 99.9)))

    found = []
    with progress("Reading the scenes", len(scenes), shown=len(scenes) > _WORTH_A_BAR) as bar:
        for scene in scenes:
            found.append(
                cached(["survey", scene.key, grid], [Survey], functools.partial(look, scene))
            )
            bar.advance()
    sketched = (dataclasses.replace(s, sketch=f.sketch) for s, f in zip(scenes, found, strict=True))
    return tuple(sketched), max((each.peak for each in found), default=0.0)
