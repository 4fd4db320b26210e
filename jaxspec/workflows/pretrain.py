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
from jaxspec.arrays import centred
from jaxspec.console import track
from jaxspec.datasets import standards
from jaxspec.datasets.catalogues import load_filters
from jaxspec.datasets.libraries import palette
from jaxspec.datasets.scenes import Split, split_scenes
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.errors import require
from jaxspec.evaluation.scoring import Trial, measured_over_stated
from jaxspec.imaging import Encoding
from jaxspec.io import hdf5
from jaxspec.io.digests import file_digest
from jaxspec.io.folder import produce
from jaxspec.io.frames import frame_files, read_frame
from jaxspec.io.run import NETWORK, new_record
from jaxspec.levels import FrameSettings
from jaxspec.networks.functional import arrays_of
from jaxspec.networks.unrolled import Unrolled
from jaxspec.pretraining.cameras import FAMILIES, Flaws, Parts, random_camera, random_flaws
from jaxspec.pretraining.options import PretrainSettings
from jaxspec.pretraining.patches import Patches
from jaxspec.pretraining.step import Batch, Weights, gradients, make_batch, stackable, take_step
from jaxspec.priors.network import NetworkPrior, principal_spectra
from jaxspec.reconstruct import Pretrained, System, build_pretrained, recover
from jaxspec.scene import digests
from jaxspec.spectra import VISIBLE, Cube, covers, sampled
from jaxspec.training import step
from jaxspec.training.linear import fit_prior
from jaxspec.training.loop import Checkpoint, Loop
from jaxspec.training.plan import Plan, Update, clipped
from jaxspec.training.scenes import Stored
from jaxspec.training.validation import middle, validate, validation_trials
from jaxspec.workflows.storage import load
from jaxspec.workflows.train.running import run

_FIRST_SEED = 1000  # Of the painted scenes, clear of those that validate and test designs.
_PHOTO_SIDES = 128, 1024  # The least, and the most that is used.
_PHOTO_WHITE = 0.7  # Photographs are exposed to be brighter than measured scenes.
_VALIDATED_SIDE = 320
_VALIDATED_FAMILIES = 2 * sorted(FAMILIES, key=lambda family: -family.share)[:4]


def run_pretraining(settings: PretrainSettings, out: Path | None, overwrite: bool) -> Path:
    """Make the folder for these settings, or go on with it, or find it finished."""
    split = split_scenes(settings.scenes, VISIBLE, validation=())
    require(split.validation, "`scenes`: it takes ten training scenes, so that some can validate")
    photos = frame_files(Path(settings.photos)) if settings.photos else []
    hashes = {path.name: file_digest(path) for path in photos}
    data = split.record | {"fitted": digests(split.own), "photos": hashes}
    record = new_record("pretrain", dataclasses.asdict(settings), data)
    make = functools.partial(_pretrain, settings, split, photos)
    return produce("network", record, make, out, overwrite)


def _pretrain(settings: PretrainSettings, split: Split, photos: list[Path], folder: Path) -> None:
    """Train one network on random cameras. It never reads a test scene."""
    # Roscolux, which the manual's figures use, is not trained on, and validates.
    parts, unseen_parts = _parts("lee", "camspec"), _parts("roscolux", "rawtoaces")
    colours, seeds = palette(VISIBLE), range(_FIRST_SEED, _FIRST_SEED + settings.painted)
    guessed = list(map(_cube_of_photo, track(photos, "Estimating the photographs' spectra")))
    real = [Stored.of(scene.load()) for scene in track(split.train, "Reading")]
    painted = [Stored.of(Cube(dead_leaves(seed, colours), VISIBLE)) for seed in seeds]
    regions = [
        middle(Stored.of(s.load()), _VALIDATED_SIDE, _VALIDATED_SIDE) for s in split.validation
    ]
    gaussian = fit_prior(real, painted, VISIBLE, share=0.5, equally=True)
    scenes = digests(split.train), digests(split.validation)
    network = Unrolled(settings.width, settings.stages, rngs=nnx.Rngs(settings.seed))
    weights = arrays_of(network)[0]
    prior = NetworkPrior(gaussian, principal_spectra(gaussian), VISIBLE, weights, 1.0, *scenes)

    random, plan = np.random.default_rng(settings.seed), _plan(settings)
    bank = {family: list[tuple[Pretrained, Flaws]]() for family in FAMILIES}
    families = [each for each in FAMILIES for _ in range(math.ceil(settings.cameras * each.share))]
    for family in track(families, "Making cameras"):
        flaws = random_flaws(random)
        camera = random_camera(random, family, parts, gaussian, flaws)
        bank[family].append((stackable(prior, camera), flaws))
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

    patches, optimizer = Patches(real, painted, guessed, colours, plan.seed), plan.update.optimizer
    draw = functools.partial(make_batch, patches, np.linalg.inv(prior.spectra), plan)

    def memory(state: step.TrainState, _: Batch) -> int:
        """Compile each family's step now, so that the first steps show the true pace."""
        batches = (draw({family: bank[family]}, 0) for family in bank)
        return max(step.program_bytes(gradients, state.model, batch) for batch in batches)

    loop = Loop(
        plan,
        devices.batch_mesh(jax.local_devices()[:1]),  # The network is too small to gain from more.
        functools.partial(draw, bank),
        lambda state, batch, _: take_step(state, batch, optimizer),
        memory,
        scores,
    )
    fresh = Checkpoint(step.TrainState(weights, jax.jit(optimizer.init)(weights)), weights)
    best = run(loop, fresh, folder, lambda into, now: hdf5.save(into / NETWORK, finished(now))).best
    # The stated errors are scaled to these scenes, as errors on the training scenes are smaller.
    ratios = [measured_over_stated(*pair) for pair in validated(best)]
    calibration = float(np.exp(np.log(ratios).mean()))
    hdf5.save(folder / NETWORK, dataclasses.replace(finished(best), calibration=calibration))


def _cube_of_photo(path: Path) -> Stored:
    """Estimate the spectra in the middle of a photograph, as `--model srgb` does."""
    model = load("srgb")
    frame = read_frame(path, model.camera, FrameSettings())
    require(min(frame.values.shape[:2]) >= _PHOTO_SIDES[0], f"{path}: is too small to train on")
    rows, cols = (centred(side, _PHOTO_SIDES[1]) for side in frame.values.shape[:2])
    cube = recover(
        dataclasses.replace(model.camera, encoding=Encoding()),
        model.reconstructor,
        frame.readings(model.camera)[rows, cols],
    )
    return Stored.of(Cube(_PHOTO_WHITE * np.clip(cube.values, 0, 1), VISIBLE))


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
