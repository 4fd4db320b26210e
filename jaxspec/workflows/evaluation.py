"""Measuring a camera and its reconstructor: simulate a scene, recover it and compare."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec import metrics
from jaxspec.console import say, track
from jaxspec.datasets.scene import Scene
from jaxspec.datasets.scenes import load_scenes
from jaxspec.errors import require
from jaxspec.imaging import Camera, capture
from jaxspec.io.run import read_reconstructor, read_run
from jaxspec.reconstruct import Reconstructor, recover
from jaxspec.report.summary import Example
from jaxspec.spectra import Cube

type Scores = dict[str, float]

_MOST_EXAMPLES = 4


class System(NamedTuple):
    camera: Camera
    reconstructor: Reconstructor


def noise_key(seed: int, digest: str) -> jax.Array:
    """Noise depends on the scene, not on its place in a list, so figures can be reproduced."""
    return jax.random.fold_in(jax.random.key(seed), int(digest[:7], 16))


def round_trip(system: System, cube: Cube, key: jax.Array) -> Cube:
    return recover(*system, capture(system.camera, cube, key))


def measure(
    systems: Mapping[str, System], scenes: Sequence[Scene], seed: int
) -> dict[str, dict[str, Scores]]:
    """Scores by system and then by scene. Each scene is read once."""
    results: dict[str, dict[str, Scores]] = {name: {} for name in systems}
    for scene in track(scenes, "Simulating and reconstructing"):
        cube = scene.load()
        if not cube.values.any():
            say(f"{scene.name} is entirely black and would flatter any camera, so it is left out.")
            continue
        cube = jax.device_put(cube)
        for name, system in systems.items():
            estimate = round_trip(system, cube, noise_key(seed, scene.digest))
            scores = metrics.score(estimate.values, cube.values)
            results[name][scene.name] = {metric: float(scores[metric]) for metric in metrics.NAMES}
    require(all(results.values()), "every scene to be measured is black; choose others")
    return results


def mean_scores(scores: Iterable[Scores]) -> Scores:
    rows = list(scores)
    return {metric: float(np.mean([row[metric] for row in rows])) for metric in metrics.NAMES}


def verify(
    system: System, baselines: Mapping[str, System], scenes: Sequence[Scene], seed: int
) -> dict[str, Any]:
    """The part of metrics.json that every run has."""
    results = measure({"test": system, **baselines}, scenes, seed)
    return {
        "protocol": "default",
        "test": mean_scores(results["test"].values()),
        "scenes": results["test"],
        "baselines": {name: mean_scores(results[name].values()) for name in baselines},
    }


def examples(
    systems: Mapping[str, System], scenes: Sequence[Scene], seed: int
) -> Iterator[Example]:
    """The first few scenes as each system recovers them, for a report."""
    for scene in track(scenes[:_MOST_EXAMPLES], "Drawing the report"):
        cube, key = scene.load(), noise_key(seed, scene.digest)
        estimates = {name: round_trip(system, cube, key) for name, system in systems.items()}
        yield Example(scene.name, cube, estimates)


def evaluate_run(folder: Path, source: str) -> dict[str, Any]:
    """A stored run's scores on any scenes. `test` is the mean over those it was not fitted on."""
    run = read_run(folder)
    system = System(run.camera, read_reconstructor(folder))
    scenes = load_scenes(source, run.camera.wavelengths)
    scores = measure({"run": system}, scenes, run.record["seed"])["run"]
    fitted = [s.name for s in scenes if s.digest in run.record["data"]["fitted"].values()]
    unseen = [row for name, row in scores.items() if name not in fitted]
    return {"test": mean_scores(unseen) if unseen else None, "scenes": scores, "fitted_on": fitted}
