"""The one loop that measures systems: simulate each scene, recover it and compare."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec import metrics
from jaxspec.errors import blame, require
from jaxspec.evaluation.identity import KnownScenes
from jaxspec.imaging import Camera, capture, linearise
from jaxspec.reconstruct import System, Uncertainty
from jaxspec.reconstruct.own import has_own_code
from jaxspec.reconstruct.tiling import apply
from jaxspec.scene import Scene
from jaxspec.spectra import Cube
from jaxspec.tasks import Colour, Readout
from jaxspec.tasks.colour import has_colour
from jaxspec.threads import ahead

type Scores = dict[str, float]

RECORDED = "recorded"
"""The camera of a photo that holds linear readings."""


class Trial(NamedTuple):
    """What one system, given by its name, made of one scene."""

    system: Any
    scene: Scene
    stored: np.ndarray
    truth: Cube
    estimate: Cube


def trials(systems: Mapping[Any, System], scenes: Iterable[Scene]) -> Iterator[Trial]:
    """Run every system on each scene, which is read once. Black scenes flatter, and are skipped."""
    # A copy of a system's test scene gets the noise that the original got.
    tested = {
        name: KnownScenes(system.origin.test.values(), system.origin.sketches)
        for name, system in systems.items()
    }

    # So that all are scored on the same pixels.
    cropping = [s.camera for s in systems.values() if s.camera.function and s.camera.function.crops]

    def run(job: tuple[Any, Scene, Cube]) -> Trial:
        (name, scene, cube), system = job, systems[job[0]]
        for camera in [*cropping, system.camera] if system.camera.active_area else cropping:
            cube = cube.crop(*camera.view(cube.shape))
        stored = observe(system.camera, tested[name].recognise(scene), cube, system.origin.seed)
        with blame(scene.name):
            estimate = jax.block_until_ready(system.recover(jnp.asarray(stored)))
        # A camera's clipping is part of its error, so every pixel is scored.
        return Trial(name, scene, stored, cube, dataclasses.replace(estimate, mask=None))

    loaded = ahead(lambda scene: (scene, scene.load()), scenes, threads=1, spare=0)
    lit = ((scene, jax.device_put(cube)) for scene, cube in loaded if not is_black(cube))
    jobs = ((name, scene, cube) for scene, cube in lit for name in systems)
    one_by_one = has_own_code(list(map(tuple, systems.values())))
    return map(run, jobs) if one_by_one else ahead(run, jobs, spare=0)


def noise_key(seed: int, digest: str) -> jax.Array:
    """Seed the noise by the scene, not by its place in a list, so that figures repeat."""
    return jax.random.fold_in(jax.random.key(seed), int(digest[:7], 16))


def observe(camera: Camera, scene: Scene, cube: Cube, seed: int) -> np.ndarray:
    """Return what a camera stores of a scene: its real photo if there is one, or a simulation."""
    photo = scene.photo(camera.name)
    if photo is None:
        with blame(scene.name):
            return np.asarray(capture(camera, cube, noise_key(seed, scene.digest)))
    image, shape = photo.load(), (*cube.values.shape[:2], len(camera.responses))
    require(
        image.shape == shape,
        f"{scene.name}: its photo has shape {image.shape}, not {shape} as its cube and camera ask",
    )
    return image


def readings_of(trial: Trial, camera: Camera) -> jax.Array:
    """Decode a trial's frame, unless it is a photo that was `RECORDED` as linear readings."""
    is_linear = trial.scene.photo(RECORDED)
    return jnp.atleast_3d(trial.stored) if is_linear else linearise(camera, trial.stored)


def is_black(cube: Cube) -> bool:
    """Check that no pixel is both known and above zero."""
    return not (cube.values.any(axis=-1) & cube.known).any()


def scores_of(
    trial: Trial, rules: metrics.Protocol, camera: Camera | None = None, task: Readout | None = None
) -> Scores:
    """Score a trial. With the camera, add back-projection error and visible colour difference."""
    _, scene, _, truth, estimate = trial
    with blame(scene.name):
        responses = camera.responses if camera and not camera.function else None
        computed = metrics.score(estimate.values, truth.values, truth.mask, rules, responses)
        scores = {name: float(computed[name]) for name in (*metrics.NAMES, *computed)}
        require(np.isfinite(list(scores.values())).all(), "its estimate is not finite")
    visible = camera and has_colour(truth.wavelengths)
    readouts = {"delta_e": Colour() if visible else None, "task": task}
    for name, readout in readouts.items():
        if readout and not math.isnan(error := readout.error(*as_judged(trial, rules, name))):
            scores[name] = error
    return scores


def as_judged(trial: Trial, rules: metrics.Protocol, metric: str = "rmse") -> tuple[Cube, Cube]:
    """Give a trial's estimate and truth, cropped and clipped as the rules have it for a metric."""
    truth, values = trial.truth, trial.estimate.values
    inside = rules.interior(*truth.shape[:2])
    values = values.clip(0, 1) if metric in rules.clipped else values
    return Cube(values, truth.wavelengths, truth.quantity).crop(*inside), truth.crop(*inside)


def measured_over_stated(system: System, its_trials: Iterable[Trial]) -> np.ndarray:
    """Divide a system's RMS error in its trials by its stated uncertainty.

    Returns the ratio in each fifth of the pixels, from the least uncertain.
    """
    stated, squared = [], []
    for trial in its_trials:
        uncertainty = apply(Uncertainty(system.reconstructor), readings_of(trial, system.camera))
        errors, known = trial.estimate.values.clip(0, 1) - trial.truth.values, trial.truth.known
        stated.append(np.asarray(uncertainty)[known, 0] ** 2)
        squared.append(np.mean(np.asarray(errors) ** 2, axis=-1)[known])
    expected, measured = np.concatenate(stated), np.concatenate(squared)
    fifths = np.array_split(np.argsort(expected), 5)
    return np.sqrt([measured[part].mean() / expected[part].mean() for part in fifths])
