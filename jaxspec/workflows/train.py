"""A training run: fit the linear steps, train a network on top, and verify on unseen scenes."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec import basis
from jaxspec.console import say, track
from jaxspec.datasets.scene import digests
from jaxspec.datasets.scenes import Split, split_scenes
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera, capture, decode
from jaxspec.io.camera import camera_to_json
from jaxspec.io.files import fingerprint
from jaxspec.io.folder import produce
from jaxspec.io.run import Run, new_record, write_run
from jaxspec.reconstruct import Linear
from jaxspec.reconstruct.network import Network
from jaxspec.report.page import render_report
from jaxspec.settings import TrainSettings, parse_wavelengths
from jaxspec.spectra import Cube
from jaxspec.training.batches import draw_batch
from jaxspec.training.loop import train
from jaxspec.workflows.cameras import find_camera
from jaxspec.workflows.evaluation import System, examples, verify

_CURVE_POINTS = 200


def run_training(
    settings: TrainSettings, name: str = "train", out: Path | None = None, overwrite: bool = False
) -> Path:
    """Make the run folder for these settings, unless it is finished already, and return it."""
    grid = parse_wavelengths(settings.wavelengths)
    camera = find_camera(settings.camera, grid)
    require(
        camera.tile is None,
        f"--camera {settings.camera}: has a mosaic, but the network needs every channel at every "
        "pixel; use that run's own reconstructor, or a design with --tile none",
    )
    split = split_scenes(settings.scenes, grid, settings.test, mix=settings.training.synthetic > 0)
    data = {
        "camera": fingerprint(camera_to_json(camera)),
        "fitted": digests(split.fitted),
        "test": digests(split.test),
    }
    record = new_record("train", settings, data)
    make = functools.partial(_train, settings, camera, split, record)
    return produce(name, record, make, out, overwrite)


def _train(
    settings: TrainSettings,
    camera: Camera,
    split: Split,
    record: dict[str, Any],
    folder: Path,
) -> None:
    fit_key, train_key = jax.random.split(jax.random.key(settings.seed))
    cubes = [scene.load() for scene in track(split.fitted, "Reading the scenes")]
    smallest = min(min(cube.values.shape[:2]) for cube in cubes)
    require(
        settings.training.patch <= smallest,
        f"--training.patch {settings.training.patch}: the smallest scene has a side of {smallest}",
    )
    own = len(split.train)
    network, rank = _untrained(fit_key, settings, camera, cubes[:own])

    values = [np.asarray(cube.values) for cube in cubes]
    batch_at = functools.partial(
        draw_batch, values[:own], values[own:], settings.training, settings.seed
    )
    steps = train(train_key, network, camera, batch_at, settings.training)
    losses = []
    for network, loss in track(steps, "Training", settings.training.steps):  # noqa: B007
        losses.append(float(loss))
        require(
            math.isfinite(losses[-1]),
            f"the loss is not finite at step {len(losses)}; lower --training.learning-rate",
        )

    system = System(camera, network)
    identity = jnp.eye(len(camera.responses))
    coefficients = basis.recover_coefficients(network.responses, network.basis, identity)
    baselines = {
        "basis": System(camera, Linear(coefficients @ network.basis.T)),
        "regression": System(camera, Linear(network.linear)),
    }
    spans = np.array_split(np.arange(len(losses)), min(len(losses), _CURVE_POINTS))
    metrics = verify(system, baselines, split.test, settings.seed) | {
        "reconstructor": "network",
        "training": {
            "parameters": sum(leaf.size for leaf in jax.tree.leaves(network.weights)),
            "response_rank": rank,
            "step": [int(span[-1]) + 1 for span in spans],
            "loss": [float(np.mean(losses[span[0] : span[-1] + 1])) for span in spans],
        },
        "summary": split.summary,
    }
    run = Run(record, camera, metrics)
    shown = {"this network": system, "linear regression": baselines["regression"]}
    write_run(folder, run, network, render_report(run, examples(shown, split.test, settings.seed)))


def _untrained(
    key: jax.Array, settings: TrainSettings, camera: Camera, cubes: Sequence[Cube]
) -> tuple[Network, int]:
    """The network with its linear steps fitted, and the rank behind its estimated response."""
    weights_key, *noise_keys = jax.random.split(key, len(cubes) + 1)
    pairs: list[basis.Pairs] = []
    for cube, noise_key in zip(cubes, noise_keys, strict=True):
        readings = decode(camera.encoding, capture(camera, cube, noise_key))
        pixels = (part.reshape(-1, part.shape[-1]) for part in (cube.values, readings))
        pairs = [basis.compress(*pairs, basis.Pairs(*pixels))]
    responses, rank = basis.estimate_response(pairs[0])
    require(rank, "--scenes: the training scenes are entirely black")
    if rank < len(camera.wavelengths):
        say(
            f"The training spectra have rank {rank} in {len(camera.wavelengths)} bands, so the "
            "estimated response is right only for spectra like them."
        )
    with blame("--network.basis"):
        size = settings.network.basis or min(camera.responses.shape)
        vectors = basis.svd_basis(pairs[0].spectra[: len(camera.wavelengths)], size)
    shape = settings.network
    network = Network(responses, vectors, basis.regress(pairs[0]), shape.width, shape.depth)
    return dataclasses.replace(network, weights=network.initial_weights(weights_key)), int(rank)
