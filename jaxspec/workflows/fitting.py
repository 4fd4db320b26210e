"""Choosing among cameras and reconstructors, on scenes that their prior has not seen."""

import dataclasses
from collections.abc import Mapping, Sequence

import jax
import numpy as np

from jaxspec.arrays import centred
from jaxspec.console import track
from jaxspec.datasets.network import why_unusable
from jaxspec.datasets.options import DictionarySettings
from jaxspec.datasets.priors import packaged_priors
from jaxspec.datasets.scenes import Scenes, split_scenes, training_scenes
from jaxspec.errors import require
from jaxspec.evaluation.scoring import trials
from jaxspec.evaluation.tasks import score_on_spectra, spectra_for, with_task
from jaxspec.imaging import Camera
from jaxspec.metrics import rmse
from jaxspec.reconstruct import Origin, System
from jaxspec.reconstruct.methods import (
    NETWORK,
    WIENER,
    Method,
    MethodLike,
    as_method,
    first_serving,
)
from jaxspec.scene import LARGEST_SIDE, Scene
from jaxspec.spectra import VISIBLE, Cube, Grid, covers
from jaxspec.tasks import Readout
from jaxspec.workflows.priors import Prior, ScenePriors


def fit_reconstructor(
    camera: Camera,
    scenes: Scenes | None = None,
    method: MethodLike = "best",
    prior: Prior | None = None,
) -> System:
    """Fit a reconstructor that needs no training.

    Args:
        camera: The camera whose readings it will take.
        scenes: From `load_scenes`, or a list of cubes, to fit the prior on. Without them, the
            packaged prior is used.
        method: "network", "mixture", "wiener", "sparse", "bilinear" or "ppid"; or "best", which
            validates Wiener against the network, or against the mixture for a camera that the
            network does not serve; or a function of ``(priors, camera)``.
        prior: A `GaussianPrior`, `MixturePrior`, `DictionaryPrior` or `NetworkPrior`, to use in
            place of the fitted or packaged one.
    """
    priors = find_priors(scenes, camera.wavelengths, prior)
    return build_system(priors, camera, choose_method(priors, camera, method)[0])


def find_priors(
    scenes: Scenes | None,
    grid: Grid,
    prior: Prior | None = None,
    dictionary: DictionarySettings = DictionarySettings(),
) -> ScenePriors:
    """Gather the priors of these scenes, or else the packaged ones if they cover the grid."""
    if scenes is None:
        packaged = packaged_priors(grid) if covers(VISIBLE, grid) and not prior else None
        return ScenePriors(split_scenes("synthetic", grid), prior or packaged, dictionary)
    return ScenePriors(training_scenes(scenes, grid), prior, dictionary)


def build_system(priors: ScenePriors, camera: Camera, method: MethodLike, seed: int = 0) -> System:
    """Build a method's reconstructor for a camera. `seed` is of the noise it is measured with."""
    origin = priors.split.origin(priors.fitted_on, seed)
    return System(camera, as_method(method)(priors, camera), origin)


def choose_method(
    priors: ScenePriors,
    camera: Camera,
    method: MethodLike = "best",
    task: Readout | None = None,
    seed: int = 0,
) -> tuple[Method, dict[str, float]]:
    """Settle what "best" stands for. Also returns each entrant's PSNR, if there was a choice."""
    offered = priors.methods(camera) if method == "best" else [as_method(method)]
    first_serving(offered, priors, camera)
    if offered == [NETWORK]:
        reason = why_unusable(priors.network(), camera, priors.split.test)
        require(not reason, f"the network cannot be used here, as {reason}; choose another method")
    if len(offered) == 1:
        return offered[0], {}
    by_scene = validate({entrant: (camera, entrant) for entrant in offered}, priors, task, seed)
    scores = {entrant: float(np.mean(psnrs)) for entrant, psnrs in by_scene.items() if psnrs}
    # With nothing to validate on, there is one scene, or only scenes that the network knows well.
    unproven = NETWORK if NETWORK in offered and len(priors.split.train) > 1 else WIENER
    best = max(scores, key=scores.__getitem__, default=unproven)
    return best, {entrant.name: psnr for entrant, psnr in scores.items()}


def validate[K](
    entrants: Mapping[K, tuple[Camera, Method]],
    priors: ScenePriors,
    task: Readout | None = None,
    seed: int = 0,
) -> dict[K, list[float]]:
    """Measure each camera and method's PSNR on each scene that the prior was fitted without.

    For a `task`, their mean is that of its own error in dB, ``-20 log10(error)``.
    """
    results: dict[K, list[float]] = {name: [] for name in entrants}
    folds = priors.folds(network=any(method is NETWORK for _, method in entrants.values()))
    for scenes, fitted in track(list(folds), "Validating"):
        systems = {
            name: System(camera, method(fitted, camera), Origin(seed=seed))
            for name, (camera, method) in entrants.items()
        }
        if library := spectra_for(task, scenes):
            for name, system in systems.items():
                tuned = with_task(system, task, fitted.scenes)
                results[name].append(score_on_spectra(tuned, library).error)
            continue
        for name, *_, truth, estimate in trials(systems, map(middle, scenes)):
            results[name].append(float((task.error if task else _rmse)(estimate, truth)))
    about_mean = bool(task and task.layers)
    return {name: _decibels(errors, about_mean) for name, errors in results.items()}


def validate_under_worst_light(
    cameras: Sequence[Sequence[Camera]],
    method: Method,
    priors: ScenePriors,
    task: Readout | None,
    seed: int,
) -> np.ndarray:
    """Validate designs, each given as its camera under each light. Returns (designs, scenes)."""
    entrants = {(n, k): (c, method) for n, lit in enumerate(cameras) for k, c in enumerate(lit)}
    scores = validate(entrants, priors, task, seed)
    lights = range(len(cameras[0]))
    return np.array([min((scores[n, k] for k in lights), key=sum) for n in range(len(cameras))])


@jax.jit
def _rmse(estimate: Cube, truth: Cube) -> jax.Array:
    return rmse(estimate.values.clip(0, 1), truth.values, truth.mask)


def _decibels(errors: list[float], about_mean: bool) -> list[float]:
    """Convert errors to dB.

    A task's error may be zero in one scene, so its logarithm is linearised about their mean.
    """
    known = np.array([error for error in errors if not np.isnan(error)]).clip(1e-10)
    centre = known.mean() if about_mean and known.size else known
    return (-20 * np.log10(centre) - 20 / np.log(10) * (known / centre - 1)).tolist()


def middle(scene: Scene, most: int = LARGEST_SIDE) -> Scene:
    """Crop a scene to at most so many pixels a side."""

    def load() -> Cube:
        cube = scene.load()
        return cube.crop(*(centred(side, most) for side in cube.shape[:2]))

    return dataclasses.replace(scene, load=load, photos=())
