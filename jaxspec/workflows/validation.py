"""Measuring cameras and reconstructors on scenes that their prior has not seen."""

from collections.abc import Callable, Mapping, Sequence

import jax
import numpy as np

from jaxspec import metrics
from jaxspec.arrays import AnyArray
from jaxspec.console import track
from jaxspec.datasets.scene import Scene
from jaxspec.imaging import Camera
from jaxspec.reconstruct import Reconstructor, System, build_mixture, build_wiener
from jaxspec.workflows.evaluation import is_black, round_trip
from jaxspec.workflows.priors import Priors

METHODS: dict[str, Callable[[Priors, Camera], Reconstructor]] = {
    "wiener": lambda priors, camera: build_wiener(priors.gaussian, camera),
    "mixture": lambda priors, camera: build_mixture(priors.mixture, camera),
}

_MOST_FOLDS = 6
_LARGEST_SIDE = 512  # Larger scenes are validated on their middle.


def folds(scenes: Sequence[Scene]) -> list[Sequence[Scene]]:
    """Groups to leave out in turn: single scenes, unless there are many."""
    count = min(len(scenes), _MOST_FOLDS)
    return [scenes[fold::count] for fold in range(count)]


def validate[K](
    entrants: Mapping[K, tuple[Camera, str]],
    groups: Sequence[Sequence[Scene]],
    priors_without: Callable[[Sequence[Scene]], Priors],
    seed: int,
    importance: np.ndarray,
) -> dict[K, list[float]]:
    """For each camera and method, its weighted PSNR on each scene of the groups."""
    results: dict[K, list[float]] = {name: [] for name in entrants}
    for group in track(groups, "Validating"):
        priors = priors_without(group)
        systems = {n: System(c, METHODS[method](priors, c)) for n, (c, method) in entrants.items()}
        for scene in group:
            cube = scene.load()
            top, left = (max(side - _LARGEST_SIDE, 0) // 2 for side in cube.values.shape[:2])
            cube = cube.crop(slice(top, top + _LARGEST_SIDE), slice(left, left + _LARGEST_SIDE))
            if is_black(cube):
                continue
            cube = jax.device_put(cube)
            for name, system in systems.items():
                estimate = round_trip(system, scene, cube, seed).values
                results[name].append(float(_psnr(estimate, cube.values, cube.mask, importance)))
    return results


@jax.jit
def _psnr(
    estimate: AnyArray, truth: AnyArray, mask: AnyArray | None, importance: AnyArray
) -> jax.Array:
    return metrics.psnr(estimate.clip(0, 1) * importance**0.5, truth * importance**0.5, mask)
