"""A training run: fit the linear steps, train a network on top, and verify on unseen scenes."""

import contextlib
import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec import basis, cluster
from jaxspec.calibration.response import smooth_response
from jaxspec.console import say, track
from jaxspec.datasets.cameras import STAND_INS
from jaxspec.datasets.scenes import Split
from jaxspec.errors import blame
from jaxspec.imaging import Camera
from jaxspec.io.folder import produce
from jaxspec.io.run import LOG, Run, write_camera, write_run
from jaxspec.metrics import PROTOCOLS
from jaxspec.reconstruct import Reconstructor, System, Wiener, build_wiener
from jaxspec.reconstruct.windows import tile_shape
from jaxspec.report.page import render_report
from jaxspec.settings import TrainSettings
from jaxspec.training import log
from jaxspec.training.batches import Sampler
from jaxspec.training.checkpoints import Checkpoint
from jaxspec.training.loop import Task, train
from jaxspec.training.store import Stored
from jaxspec.workflows import fitting, train_data
from jaxspec.workflows.evaluation import examples, lit_cubes, observe, verify
from jaxspec.workflows.priors import gaussian_prior
from jaxspec.workflows.train_plan import Plan, plan_training

_SMOOTHING = 0.01  # Of an estimated response, beside the norm of the spectra.
_SYNTHETIC_RMS = 0.125  # About half that of synthetic scenes. Below it, they are dimmed to match.


class Fitted(NamedTuple):
    camera: Camera
    """With its responses estimated, if they were unknown."""
    baselines: dict[str, Reconstructor]
    response_rank: int
    end: Checkpoint


def run_training(
    settings: TrainSettings, name: str = "train", out: Path | None = None, overwrite: bool = False
) -> Path:
    """Make the run folder for these settings, or go on with it, or find it finished."""
    plan = plan_training(settings)
    make, assist = functools.partial(_run, plan), functools.partial(fit, plan, None)
    return produce(name, plan.record, make, out, overwrite, assist)


def _run(plan: Plan, folder: Path) -> None:
    settings, split = plan.settings, plan.split
    # Better a damaged test scene now than after days of training.
    for scene, cube in lit_cubes(split.test, "Checking the test scenes"):
        with blame(f"--protocol {settings.protocol}: {scene.name}"):
            PROTOCOLS[settings.protocol].interior(*cube.values.shape[:2])
        observe(plan.camera, scene, cube, settings.seed)

    camera, baselines, rank, end = fit(plan, folder)
    system = System(camera, end.best)
    rivals = {name: System(camera, method) for name, method in baselines.items()}
    metrics = verify(system, rivals, split.test, settings.seed, settings.protocol) | {
        "reconstructor": "network",
        "training": _history(folder, end) | {"response_rank": rank},
        "summary": split.summary,
    }
    run = Run(plan.record, camera, metrics)
    rival = ("wiener", "Wiener") if "wiener" in rivals else ("regression", "linear regression")
    shown = {"this network": system, rival[1]: rivals[rival[0]]}
    write_run(folder, run, end.best, render_report(run, examples(shown, split.test, settings.seed)))


def fit(plan: Plan, folder: Path | None) -> Fitted:
    """Everything that is learned, which never reads a test scene. `folder` is `train`'s."""
    settings, camera, split = plan.settings, plan.camera, plan.split
    noise_key, weights_key, train_key, held_key = jax.random.split(jax.random.key(settings.seed), 4)
    recorded = bool(plan.photos or camera.pipeline or camera.encoding.jpeg)
    with contextlib.ExitStack() as stores:
        own = stores.enter_context(train_data.stored(split.own, camera, recorded, plan.photos))
        scenes, regions = train_data.divide(split, own, max(tile_shape(camera)))
        train_data.check(regions)
        wiener = None if camera.tile is None else _wiener(camera, scenes, split)
        samples = (scene.whole().bucketed() for scene in track(scenes, "Fitting the linear steps"))
        pixels = fitting.gather(noise_key, camera, wiener, samples)
        _, rank = basis.estimate_response(pixels.pairs)
        if rank < len(camera.wavelengths) and settings.input.response == "estimated":
            say(
                f"The training spectra have rank {rank} in {len(camera.wavelengths)} bands, so the "
                "estimated response is right only for spectra like them."
            )
        if plan.photos and camera.name in STAND_INS:
            # Eq. 11's own curves swing wildly with a JPEG's errors, and would simulate badly.
            responses = np.float32(smooth_response(pixels.pairs, _SMOOTHING, positive=False))
            camera = dataclasses.replace(camera, responses=responses, parts=())
        if folder:
            write_camera(folder, camera)

        mixed_in = split.synthetic if settings.augment.synthetic else ()
        synthetic = stores.enter_context(train_data.stored(mixed_in, camera, recorded, {}))
        task = Task(
            camera,
            _sampler(settings, camera, scenes, synthetic, pixels.typical),
            functools.partial(train_data.validate, regions, camera, settings.training),
            settings.training,
            settings.augment,
            train_key,
        )
        network = fitting.untrained_network(weights_key, settings, camera, wiener, pixels)
        end = train(task, network, folder)
        cluster.leave()
        # The baselines have no settings to choose, so they are given the validation pixels too.
        held = (region.read() for region in regions)
        pixels = fitting.gather(held_key, camera, wiener, held, pixels)
    baselines = ({"wiener": wiener} if wiener else {}) | fitting.baselines(settings, camera, pixels)
    return Fitted(camera, baselines, int(rank), end)


def _wiener(camera: Camera, scenes: list[Stored], split: Split) -> Wiener:
    own = ((s.spectra, s.mask) for s in map(Stored.whole, track(scenes, "Fitting the prior")))
    synthetic = [(scene.load().values, None) for scene in split.synthetic]
    return build_wiener(gaussian_prior(own, synthetic), camera)


def _sampler(
    settings: TrainSettings,
    camera: Camera,
    scenes: list[Stored],
    synthetic: list[Stored],
    typical: float,
) -> Sampler:
    patch = min(settings.training.patch, max(max(scene.size) for scene in scenes))
    if patch < settings.training.patch:
        say(f"No scene is wider than {patch} pixels, so patches are cut to that.")
    patch = max(patch, *tile_shape(camera))
    stretched = camera.pipeline and camera.pipeline.stretch
    dimming = 1.0 if stretched else min(typical / _SYNTHETIC_RMS, 1)
    batch, seed = settings.training.batch, settings.seed
    return Sampler(scenes, synthetic, batch, patch, settings.augment, seed, dimming)


def _history(folder: Path, end: Checkpoint) -> dict[str, Any]:
    lines = log.read(folder / LOG)
    return {
        "parameters": int(sum(np.size(leaf) for leaf in end.best.weights.values())),
        "seconds": end.tally.seconds,
        "input_seconds": end.tally.input_seconds,
        "best_step": end.tally.best_step,
        "step": [line["step"] for line in lines],
        "loss": [line["loss"] for line in lines],
        "validation": [{"step": n["step"], **n["validation"]} for n in lines if "validation" in n],
    }
