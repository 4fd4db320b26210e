"""Choosing between reconstructors on scenes that their prior has not seen."""

from collections.abc import Callable, Sequence

import numpy as np

from jaxspec import metrics
from jaxspec.console import track
from jaxspec.datasets.scene import Scene
from jaxspec.imaging import Camera
from jaxspec.reconstruct import Reconstructor, build_mixture, build_wiener, recover
from jaxspec.workflows.evaluation import is_black, observe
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


def validate(
    camera: Camera,
    groups: Sequence[Sequence[Scene]],
    priors_without: Callable[[Sequence[Scene]], Priors],
    seed: int,
) -> dict[str, float]:
    """Each method's mean PSNR on the groups of scenes, under priors that were fitted without."""
    results: dict[str, list[float]] = {method: [] for method in METHODS}
    for group in track(groups, "Validating the reconstructors"):
        priors = priors_without(group)
        models = {method: fit(priors, camera) for method, fit in METHODS.items()}
        for scene in group:
            cube = scene.load()
            top, left = (max(side - _LARGEST_SIDE, 0) // 2 for side in cube.values.shape[:2])
            cube = cube.crop(slice(top, top + _LARGEST_SIDE), slice(left, left + _LARGEST_SIDE))
            if is_black(cube):
                continue
            stored = observe(camera, scene, cube, seed)
            for method, model in models.items():
                estimate = recover(camera, model, stored).values
                scores = metrics.score(estimate, cube.values, cube.mask)
                results[method].append(float(scores["psnr"]))
    return {method: float(np.mean(values)) for method, values in results.items() if values}
