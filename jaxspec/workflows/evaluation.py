"""Measuring a camera and its reconstructor: simulate a scene, recover it and compare."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxspec import metrics
from jaxspec.console import say, track
from jaxspec.datasets import standards
from jaxspec.datasets.scene import Scene
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera
from jaxspec.io.jpeg import simulate
from jaxspec.reconstruct import System, recover, recover_strips
from jaxspec.report.summary import Example
from jaxspec.spectra import Cube

type Scores = dict[str, float]

MOST_EXAMPLES = 4
_LARGEST_WHOLE = 2**19  # Pixels. Larger scenes are reconstructed in parts.


def noise_key(seed: int, digest: str) -> jax.Array:
    """Noise depends on the scene, not on its place in a list, so figures can be reproduced."""
    return jax.random.fold_in(jax.random.key(seed), int(digest[:7], 16))


def observe(camera: Camera, scene: Scene, cube: Cube, seed: int) -> np.ndarray:
    """What the camera stores of a scene: its real photo if there is one, or else a simulation."""
    photo = scene.photo(camera.name)
    if photo is None:
        with blame(scene.name):
            return simulate(camera, cube, noise_key(seed, scene.digest))
    image, shape = photo.load(), (*cube.values.shape[:2], len(camera.responses))
    require(
        image.shape == shape,
        f"{scene.name}: its photo has shape {image.shape}, not {shape} as its cube and camera ask",
    )
    return image


def round_trip(system: System, scene: Scene, cube: Cube, seed: int) -> Cube:
    stored = observe(system.camera, scene, cube, seed)
    if math.prod(stored.shape[:2]) <= _LARGEST_WHOLE:
        return recover(*system, stored)
    return Cube(np.concatenate(list(recover_strips(*system, stored))), cube.wavelengths)


def is_black(cube: Cube) -> bool:
    lit = cube.values.any(axis=-1)
    return not (lit if cube.mask is None else lit & cube.mask).any()


def scores_of(estimate: Cube, truth: Cube, protocol: str, camera: Camera | None = None) -> Scores:
    """With the camera, also the back-projection error and, in the visible, colour difference."""
    rules, responses = metrics.PROTOCOLS[protocol], camera and camera.responses
    found = metrics.score(estimate.values, truth.values, truth.mask, rules, responses)
    scores = {name: float(found[name]) for name in (*metrics.NAMES, *found)}
    require(np.isfinite(list(scores.values())).all(), "its estimate is not finite")
    if camera and standards.is_visible(truth.wavelengths):
        inside = rules.interior(*truth.values.shape[:2])
        estimate, truth = jax.device_get((estimate.crop(*inside), truth.crop(*inside)))
        if "delta_e" in rules.clipped:
            estimate = Cube(estimate.values.clip(0, 1), estimate.wavelengths)
        differences = standards.colour_difference(estimate, truth)
        scores["delta_e"] = float(
            differences.mean(where=True if truth.mask is None else truth.mask)
        )
    return scores


def lit_cubes(
    scenes: Sequence[Scene], doing: str = "Simulating and reconstructing"
) -> Iterator[tuple[Scene, Cube]]:
    measured = False
    for scene in track(scenes, doing):
        cube = scene.load()
        if is_black(cube):
            say(f"{scene.name} is entirely black and would flatter any camera, so it is left out.")
        else:
            measured = True
            yield scene, jax.device_put(cube)
    require(measured, "every scene to be measured is black; choose others")


def check_test_scenes(
    scenes: Sequence[Scene], protocol: str, camera: Camera | None = None, seed: int = 0
) -> list[Scene]:
    """Those that can be measured. Better a damaged one now than after days of training."""
    lit = []
    for scene, cube in lit_cubes(scenes, "Checking the test scenes"):
        with blame(f"--protocol {protocol}: {scene.name}"):
            metrics.PROTOCOLS[protocol].interior(*cube.values.shape[:2])
        if camera:
            observe(camera, scene, cube, seed)
        lit.append(scene)
    return lit


def mean_scores(scores: Iterable[Scores]) -> Scores:
    rows = list(scores)
    return {metric: float(np.mean([row[metric] for row in rows])) for metric in rows[0]}


def verify(
    system: System,
    baselines: Mapping[str, System],
    scenes: Sequence[Scene],
    seed: int,
    protocol: str = "default",
) -> dict[str, Any]:
    """The part of metrics.json that every run has. Each scene is read once."""
    systems = {"test": system, **baselines}
    results: dict[str, dict[str, Scores]] = {name: {} for name in systems}
    for scene, cube in lit_cubes(scenes):
        for name, each in systems.items():
            estimate = round_trip(each, scene, cube, seed)
            with blame(scene.name):
                results[name][scene.name] = scores_of(estimate, cube, protocol)
    return {
        "protocol": protocol,
        "test": mean_scores(results["test"].values()),
        "scenes": results["test"],
        "baselines": {name: mean_scores(results[name].values()) for name in baselines},
    }


def examples(
    systems: Mapping[str, System], scenes: Sequence[Scene], seed: int
) -> Iterator[Example]:
    """The first few scenes as each system recovers them, for a report."""
    for scene in track(scenes[:MOST_EXAMPLES], "Drawing the report"):
        cube = scene.load()
        estimates = {name: round_trip(each, scene, cube, seed) for name, each in systems.items()}
        yield Example(scene.name, cube, estimates)
