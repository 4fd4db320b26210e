"""Training the network that serves any camera, from start to finish."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
import optax
from flax import nnx

from jaxspec import metrics
from jaxspec.console import track
from jaxspec.datasets import standards
from jaxspec.datasets.arrays import in_memory
from jaxspec.datasets.catalogues import load_filters
from jaxspec.datasets.lights import sampled
from jaxspec.datasets.scenes import Split
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.errors import require
from jaxspec.evaluation.scoring import Trial, measured_over_stated, trials
from jaxspec.imaging import Camera
from jaxspec.io import hdf5
from jaxspec.io.run import NETWORK
from jaxspec.networks.functional import arrays_of
from jaxspec.networks.unrolled import Unrolled
from jaxspec.pretraining.cameras import FAMILIES, Family, Parts, random_camera
from jaxspec.pretraining.options import PretrainSettings
from jaxspec.pretraining.patches import Patches
from jaxspec.pretraining.step import BankSteps, Weights, stackable
from jaxspec.priors import GaussianPrior
from jaxspec.priors.network import NetworkPrior, principal_spectra
from jaxspec.priors.pooling import gaussian_of, pool
from jaxspec.reconstruct import System
from jaxspec.reconstruct.pretrained import build_pretrained
from jaxspec.scene import digests
from jaxspec.spectra import Cube, Grid, covers
from jaxspec.training.checkpoints import CheckpointManager
from jaxspec.training.loop import Loop
from jaxspec.training.plan import Plan, Update, clipped_muon
from jaxspec.training.step import TrainState
from jaxspec.workflows.fitting import middle

_FIRST_SEED = 1000  # Of the painted scenes, clear of those that validate and test designs.
_VALIDATED_SIDE = 320
_VALIDATED = 2  # Cameras of each of the commonest families.


def pretrain(
    split: Split,
    palette: np.ndarray,
    parts: tuple[Parts, Parts],
    settings: PretrainSettings = PretrainSettings(),
    folder: Path | None = None,
    families: Sequence[Family] = FAMILIES,
) -> NetworkPrior:
    """Train one network on random cameras.

    Args:
        split: The scenes, of which some validate. It never reads those that test.
        palette: Reflectances to paint and repaint scenes with, (colours, bands).
        parts: What the cameras that train are made of, and those that validate.
        settings: The size of the network and of the work.
        folder: Where to keep a log and checkpoints, and to go on from the newest.
        families: The kinds of camera.
    """
    require(split.validation, "`scenes`: it takes ten training scenes, so that some can validate")
    own, grid = [scene.load() for scene in track(split.train, "Reading")], split.wavelengths
    painted = [dead_leaves(_FIRST_SEED + n, palette) for n in range(settings.painted)]
    synthetic = (gaussian_of(Cube(values, grid)) for values in painted)
    gaussian = pool(map(gaussian_of, own), synthetic, 0.5, equally=True).prior
    scenes = digests(split.train), digests(split.validation)
    prior = NetworkPrior(gaussian, principal_spectra(gaussian), grid, {}, 1.0, *scenes)

    random, plan = np.random.default_rng(settings.seed), _plan(settings)
    bank = {
        family: [
            stackable(prior, random_camera(random, family, parts[0], gaussian))
            for _ in range(math.ceil(settings.cameras * family.share))
        ]
        for family in track(families, "Making cameras")
    }
    patches = Patches([np.asarray(cube.values) for cube in own], painted, palette)
    steps = BankSteps(bank, patches, np.linalg.inv(prior.spectra), plan)
    middles = [middle(scene, _VALIDATED_SIDE).load() for scene in split.validation]
    validation = _Validation(prior, middles, _held_out(random, families, parts[1], gaussian))

    def publish(into: Path, weights: Weights) -> None:
        hdf5.save(into / NETWORK, validation.finished(weights))

    weights = arrays_of(Unrolled(settings.width, settings.stages, rngs=nnx.Rngs(settings.seed)))[0]
    loop = Loop(plan, steps, validation.scores, CheckpointManager(folder, publish))
    end = loop.run(TrainState(weights, jax.jit(plan.update.optimizer.init)(weights)))
    return validation.calibrated(validation.finished(end.best))


def published_parts(gels: str, cameras: str, grid: Grid) -> Parts:
    """Gather a catalogue of gels, one of colour cameras, and the CIE's lights."""
    filters, colour = (load_filters(name, grid).filters for name in (gels, cameras))
    # The Nikon 5100 is the manual's yardstick, so it is left out.
    channels = np.asarray(colour.values)[["5100" not in name for name in colour.names]]
    lights = [each for each in standards.illuminants().values() if covers(each.wavelengths, grid)]
    powers = np.array([sampled("illuminant", light, grid) for light in lights])
    return Parts(grid, np.asarray(filters.values), channels.reshape(-1, 3, len(grid)), powers)


def _plan(settings: PretrainSettings) -> Plan:
    """Plan the run. The rate rises briefly, holds, and falls linearly over the last four fifths."""
    steps, peak = settings.epochs * settings.steps_per_epoch, settings.learning_rate
    rising, held = math.ceil(steps / 200), steps // 5
    rate = optax.join_schedules(
        [optax.linear_schedule(0, peak, rising), optax.linear_schedule(peak, 0, steps - held)],
        [held],
    )
    size = steps, settings.steps_per_epoch, settings.batch, settings.patch
    return Plan(Update(clipped_muon(rate, decay=settings.weight_decay)), *size, settings.seed, rate)


def _held_out(
    random: np.random.Generator, families: Sequence[Family], parts: Parts, prior: GaussianPrior
) -> list[Camera]:
    commonest = sorted(families, key=lambda family: -family.share)[:4]
    return [random_camera(random, f, parts, prior) for f in commonest for _ in range(_VALIDATED)]


@dataclasses.dataclass(frozen=True)
class _Validation:
    """Cameras that it is not trained on, and the middles of the validation scenes."""

    prior: NetworkPrior
    cubes: Sequence[Cube]
    cameras: Sequence[Camera]

    def finished(self, weights: Weights) -> NetworkPrior:
        """Round the weights to half precision, which halves the file and changes no figure."""
        halved = {name: np.float16(value) for name, value in jax.device_get(weights).items()}
        return dataclasses.replace(self.prior, weights=halved)

    def scores(self, weights: Weights) -> dict[str, float]:
        found = [
            metrics.rmse(trial.estimate.values.clip(0, 1), trial.truth.values, trial.truth.mask)
            for system in self._systems(self.finished(weights))
            for trial in self._trials(system)
        ]
        typical = float(np.exp(np.mean(np.log(found))))
        return {"loss": typical, "psnr": -20 * math.log10(typical)}

    def calibrated(self, prior: NetworkPrior) -> NetworkPrior:
        """Scale the stated errors to these scenes, as errors on the training scenes are smaller."""
        ratios = [measured_over_stated(each, self._trials(each)) for each in self._systems(prior)]
        return dataclasses.replace(prior, calibration=float(np.exp(np.log(ratios).mean())))

    def _systems(self, prior: NetworkPrior) -> Iterator[System]:
        return (System(camera, build_pretrained(prior, camera)) for camera in self.cameras)

    def _trials(self, system: System) -> Iterator[Trial]:
        grid = system.camera.wavelengths
        scenes = in_memory([cube.resample(grid) for cube in self.cubes], grid)
        return trials({"network": system}, scenes)
