"""`pretrain`: training the network that serves any camera, into a folder that holds it."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import optax
from flax import nnx

from jaxspec import devices, metrics
from jaxspec.console import track
from jaxspec.datasets import standards
from jaxspec.datasets.catalogues import load_filters
from jaxspec.datasets.libraries import palette
from jaxspec.datasets.scenes import Split, split_scenes
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.errors import require
from jaxspec.evaluation.scoring import Trial, measured_over_stated
from jaxspec.io import hdf5
from jaxspec.io.folder import produce
from jaxspec.io.run import NETWORK, new_record
from jaxspec.networks.functional import arrays_of
from jaxspec.networks.unrolled import Unrolled
from jaxspec.pretraining.cameras import FAMILIES, Parts, random_camera
from jaxspec.pretraining.options import PretrainSettings
from jaxspec.pretraining.patches import Patches
from jaxspec.pretraining.step import Weights, gradients, make_batch, stackable, take_step
from jaxspec.priors.network import NetworkPrior, principal_spectra
from jaxspec.reconstruct import System, build_pretrained
from jaxspec.scene import digests
from jaxspec.spectra import VISIBLE, Cube, covers, sampled
from jaxspec.training import step
from jaxspec.training.linear import fit_prior
from jaxspec.training.loop import Checkpoint, Loop
from jaxspec.training.plan import Plan, Update, clipped
from jaxspec.training.scenes import Stored
from jaxspec.training.validation import middle, validate, validation_trials
from jaxspec.workflows.train.running import run

_FIRST_SEED = 1000  # Of the painted scenes, clear of those that validate and test designs.
_VALIDATED_SIDE = 320
_VALIDATED_FAMILIES = 2 * sorted(FAMILIES, key=lambda family: -family.share)[:4]


def run_pretraining(settings: PretrainSettings, out: Path | None, overwrite: bool) -> Path:
    """Make the folder for these settings, or go on with it, or find it finished."""
    split = split_scenes(settings.scenes, VISIBLE, validation=())
    require(split.validation, "`scenes`: it takes ten training scenes, so that some can validate")
    data = split.record | {"fitted": digests(split.own)}
    record = new_record("pretrain", dataclasses.asdict(settings), data)
    return produce("network", record, functools.partial(_pretrain, settings, split), out, overwrite)


def _pretrain(settings: PretrainSettings, split: Split, folder: Path) -> None:
    """Train one network on random cameras. It never reads a test scene."""
    # Roscolux, which the manual's figures use, is never trained on.
    parts, unseen_parts = _parts("lee", "camspec"), _parts("roscolux", "rawtoaces")
    colours, seeds = palette(VISIBLE), range(_FIRST_SEED, _FIRST_SEED + settings.painted)
    real = [Stored.of(scene.load()) for scene in track(split.train, "Reading")]
    painted = [Stored.of(Cube(dead_leaves(seed, colours), VISIBLE)) for seed in seeds]
    regions = [
        middle(Stored.of(s.load()), _VALIDATED_SIDE, _VALIDATED_SIDE) for s in split.validation
    ]
    gaussian = fit_prior(real, painted, VISIBLE, share=0.5, equally=True)
    scenes = digests(split.train), digests(split.validation)
    prior = NetworkPrior(gaussian, principal_spectra(gaussian), VISIBLE, {}, 1.0, *scenes)

    random, plan = np.random.default_rng(settings.seed), _plan(settings)
    bank = {
        family: [
            stackable(prior, random_camera(random, family, parts, gaussian))
            for _ in range(math.ceil(settings.cameras * family.share))
        ]
        for family in track(FAMILIES, "Making cameras")
    }
    unseen = [random_camera(random, f, unseen_parts, gaussian) for f in _VALIDATED_FAMILIES]

    def finished(weights: Weights) -> NetworkPrior:
        """Round the weights to half precision, which halves the file and changes no figure."""
        return dataclasses.replace(prior, weights=jax.tree.map(np.float16, jax.device_get(weights)))

    def validated(weights: Weights) -> Iterator[tuple[System, Iterator[Trial]]]:
        for camera in unseen:
            system = System(camera, build_pretrained(finished(weights), camera))
            yield system, validation_trials(regions, VISIBLE, system)

    def scores(weights: Weights) -> dict[str, float]:
        """Take as the loss the geometric mean of the errors, as the cameras' differ widely."""
        each = (validate(trials, metrics.rmse, system) for system, trials in validated(weights))
        psnr = metrics.mean_scores(each)["psnr"]
        return {"loss": 10 ** (-psnr / 20), "psnr": psnr}

    patches, optimizer = Patches(real, painted, colours, plan.seed), plan.update.optimizer
    loop = Loop(
        plan,
        devices.batch_mesh(jax.local_devices()[:1]),  # The network is too small to gain from more.
        functools.partial(make_batch, bank, patches, np.linalg.inv(prior.spectra), plan),
        lambda state, batch, _: take_step(state, batch, optimizer),
        lambda state, batch: step.program_bytes(gradients, state.model, batch),
        scores,
    )
    weights = arrays_of(Unrolled(settings.width, settings.stages, rngs=nnx.Rngs(settings.seed)))[0]
    fresh = Checkpoint(step.TrainState(weights, jax.jit(optimizer.init)(weights)), weights)
    best = run(loop, fresh, folder, lambda into, now: hdf5.save(into / NETWORK, finished(now))).best
    # The stated errors are scaled to these scenes, as errors on the training scenes are smaller.
    ratios = [measured_over_stated(*pair) for pair in validated(best)]
    calibration = float(np.exp(np.log(ratios).mean()))
    hdf5.save(folder / NETWORK, dataclasses.replace(finished(best), calibration=calibration))


def _parts(gels: str, cameras: str) -> Parts:
    """Gather a catalogue of gels, one of colour cameras, and the CIE's lights."""
    filters, colour = (load_filters(name, VISIBLE).filters for name in (gels, cameras))
    # The Nikon 5100 is the manual's yardstick, so it is left out.
    channels = np.asarray(colour.values)[["5100" not in name for name in colour.names]]
    lights = [
        each for each in standards.illuminants().values() if covers(each.wavelengths, VISIBLE)
    ]
    powers = np.array([sampled("illuminant", light, VISIBLE) for light in lights])
    return Parts(VISIBLE, np.asarray(filters.values), channels.reshape(-1, 3, len(VISIBLE)), powers)


def _plan(settings: PretrainSettings) -> Plan:
    """Plan the run. The rate rises briefly, holds, and falls linearly over the last four fifths."""
    steps, peak = settings.epochs * settings.steps_per_epoch, settings.learning_rate
    rising, held = math.ceil(steps / 200), steps // 5
    rate = optax.join_schedules(
        [optax.linear_schedule(0, peak, rising), optax.linear_schedule(peak, 0, steps - held)],
        [held],
    )
    update = Update(clipped("muon", rate, betas=(0.9, 0.99), decay=settings.weight_decay))
    return Plan(
        update, steps, settings.steps_per_epoch, settings.batch, settings.patch, settings.seed, rate
    )
