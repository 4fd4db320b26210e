"""`train`: from flags and a recipe to a camera, scenes and a plan, and on to a run folder."""

import dataclasses
import math
from pathlib import Path
from typing import Any

from jaxspec import basis, cluster
from jaxspec.console import say
from jaxspec.datasets.cameras import STAND_IN
from jaxspec.datasets.library_files import read_library
from jaxspec.datasets.ntire import REGISTRATION, lacks_real_photos
from jaxspec.datasets.scenes import Split, split_scenes
from jaxspec.datasets.tables import TableReader
from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, require
from jaxspec.evaluation.scoring import check_test_scenes
from jaxspec.imaging import Camera, Noise, Spread
from jaxspec.io.camera import camera_to_json
from jaxspec.io.folder import produce
from jaxspec.io.run import RECORD, new_record
from jaxspec.losses import WeightedLoss
from jaxspec.recipes import NO_RECIPE, Recipe
from jaxspec.scene import digests
from jaxspec.settings import AugmentSettings, TrainingSettings, TrainSettings
from jaxspec.training.data import TrainingData, photo_digests
from jaxspec.training.linear import check_input_size
from jaxspec.training.loop import DivergedError
from jaxspec.training.plan import Plan, Update, clipped_adam, clipped_muon, schedule
from jaxspec.training.result import PACKAGED, TrainResult
from jaxspec.workflows import train as trainer
from jaxspec.workflows.cameras import camera_grid, designed_on, find_camera


def run_training(
    settings: TrainSettings,
    name: str = "train",
    out: Path | None = None,
    overwrite: bool = False,
    recipe: Recipe = NO_RECIPE,
) -> Path:
    """Make the run folder for these settings, or go on with it, or find it finished."""
    job = TrainingJob(settings, recipe)

    def make(folder: Path) -> None:
        check_test_scenes(job.split.test, settings.protocol, job.camera)
        job.fit(folder).write(folder, job.record)

    return produce(name, job.record, make, out, overwrite, job.fit)


def plan_of(own: TrainingSettings, augment: AugmentSettings, seed: int, **objects: Any) -> Plan:
    """Make the optimiser and the loss. `objects` are fields of `Update` that replace them."""
    decay = own.decay_epochs * own.epoch_steps
    rate = schedule(own.schedule, own.learning_rate, own.steps, own.warmup, decay)
    loss = WeightedLoss(tuple(own.loss_terms()), own.mrae_floor)
    optimizer = clipped_muon if own.optimizer == "muon" else clipped_adam
    update = Update(optimizer(rate, own.clip, own.betas, own.epsilon), loss, augment)
    size, logged = (own.steps, own.epoch_steps, own.batch, own.patch), "optimizer" not in objects
    return Plan(dataclasses.replace(update, **objects), *size, seed, rate if logged else None)


class TrainingJob:
    """Finds and checks the camera and the scenes, and fills in the settings that depend on them."""

    def __init__(self, settings: TrainSettings, recipe: Recipe = NO_RECIPE) -> None:
        self._objects = objects = recipe.objects
        settings, self.split, camera = _camera_and_scenes(settings, objects)
        self._camera_of, self._parameters, self.camera = trainer.starting_camera(
            camera, objects.get("parameters")
        )
        self._network = objects.get("network", settings.network)
        if settings.pretrained and _leaves_the_network_open(settings, objects):
            try:
                self.split = trainer.for_tuning(self.split, self.camera, bool(settings.validation))
                self._network = PACKAGED
            except InputError as reason:
                say(f"Training the compact network from scratch: {reason}.")
        behind = getattr(
            getattr(objects.get("front"), "system", objects.get("front")), "origin", None
        )
        earlier = filter(None, [designed_on(settings.camera), behind])
        origin = trainer.origin_of(self.split, settings.seed, *earlier)
        self._origin = dataclasses.replace(origin, protocol=settings.protocol)
        photos = photo_digests(self.split.own + self.split.test, self.camera)
        require(
            settings.simulate_photos or not lacks_real_photos(self.split.own, self.camera.name),
            f"--scenes {settings.scenes}: holds none of the challenge's real-world photos (.jpg); "
            "unpack them beside the cubes, or add --simulate-photos to train on a stand-in's",
        )
        simulated = {settings.noise, settings.blur, settings.crosstalk} != {None}
        require(not (photos and simulated), "--noise, --blur, --crosstalk: these photos are real")
        require(
            not (photos and settings.input.response == "known" and self.camera.name == STAND_IN),
            f"--input.response known: the curves of {self.camera.name} are not published",
        )
        has_front = "front" in objects or self.camera.tile is not None
        check_input_size(settings.input, self.camera, has_front)
        grid, own = self.camera.wavelengths, settings.training
        steps = own.steps_per_epoch or math.ceil(len(self.split.train) / own.batch)
        step = (grid[-1] - grid[0]) / (len(grid) - 1)
        self.settings = dataclasses.replace(
            settings,
            wavelengths=f"{grid[0]:.12g}:{grid[-1]:.12g}:{step:.12g}",
            training=dataclasses.replace(own, steps_per_epoch=steps),
        )
        data = self.split.record | {
            "sketches": self._origin.sketches,
            "recipe": recipe.digest(),
            "camera": fingerprint(camera_to_json(self.camera)),
            "fitted": self._origin.fitted,
            "validation": digests(self.split.validation),
            "photos": photos,
        }
        stored = dataclasses.asdict(self.settings)
        if "network" in objects:
            stored |= {
                "network": {"name": type(objects["network"]).__name__},
                "input": {"stage": "direct"},
            }
        stored["training"] |= {
            key: "the recipe's own" for key in ("loss", "optimizer") if key in objects
        }
        self.record = new_record("train", stored, data)

    def fit(self, folder: Path | None = None) -> TrainResult:
        """Train, which never reads a test scene. Of several processes, one has a folder."""
        settings, objects = self.settings, self._objects
        own = {
            key: objects[key] for key in ("optimizer", "loss", "camera_optimizer") if key in objects
        }
        plan = plan_of(
            settings.training, settings.augment, settings.seed, camera_of=self._camera_of, **own
        )
        front, _ = trainer.find_front(objects.get("front"), self.camera, self.split)
        data = TrainingData(self.camera, self.split, front, settings.seed)
        rank, bands = basis.estimate_response(data.pixels.pairs)[1], len(self.camera.wavelengths)
        if rank < bands and settings.input.response == "estimated":
            say(
                f"The training spectra have rank {rank} in {bands} bands, so the estimated "
                "response is right only for spectra like them."
            )
        network, rest = self._network, (self._parameters, self._origin, folder)
        try:
            result = trainer.fit(data, network, plan, settings.input, front is not None, *rest)
        except DivergedError as error:
            raise DivergedError(
                f"{error}; lower --training.learning-rate or set --training.clip, with a new --out "
                "or --overwrite"
            ) from None
        cluster.leave()
        return result


def _leaves_the_network_open(settings: TrainSettings, objects: dict[str, Any]) -> bool:
    usual = (settings.network, settings.input) == (TrainSettings.network, TrainSettings.input)
    return usual and not objects.keys() & {"network", "front", "parameters"}


def _camera_and_scenes(
    settings: TrainSettings, objects: dict[str, Any]
) -> tuple[TrainSettings, Split, Any]:
    if camera := objects.get("camera"):
        settings = dataclasses.replace(settings, camera="the recipe's camera")
    require(
        settings.camera, "this recipe needs --camera RUN; make it with `jaxspec design --out RUN`"
    )
    if settings.camera == "paired" and settings.scenes:
        require(
            Path(settings.scenes, RECORD).exists(),
            f"--scenes {settings.scenes}: not a folder from `jaxspec calibrate pairs`; to simulate "
            "photos of these scenes, name a --camera",
        )
        settings = dataclasses.replace(settings, camera=settings.scenes)
    require(settings.library or not settings.unit, "--unit does not apply without --library")
    grid = camera_grid(settings.camera, settings.wavelengths)
    tables = TableReader(settings.tables, settings.unit)
    if camera:
        grid = trainer.starting_camera(camera, objects.get("parameters"))[2].wavelengths
    elif settings.scenes and settings.scenes not in REGISTRATION:
        find_camera(settings.camera, grid, tables)  # To catch a wrong name before reading scenes.
    split = split_scenes(
        objects.get("scenes", settings.scenes),
        grid,
        settings.test,
        validation=settings.validation,
        libraries=settings.augment.libraries,
        library=read_library(settings.library, grid, tables) if settings.library else None,
        files=settings.files,
        assume_grid=settings.wavelengths is not None,
    )
    camera = camera or _adjusted(find_camera(settings.camera, grid, tables, split.target), settings)
    tables.finish()
    if not settings.augment.synthetic and getattr(camera, "tile", True) is None:
        split = dataclasses.replace(split, synthetic=())
    return settings, split, camera


def _adjusted(camera: Camera, settings: TrainSettings) -> Camera:
    given, own = Spread.of(settings.blur or 0.0, settings.crosstalk or 0.0), camera.spread
    spread = Spread(
        (own if settings.blur is None else given).psf,
        (own if settings.crosstalk is None else given).crosstalk,
    )
    noise = camera.noise if settings.noise is None else Noise(settings.noise, camera.noise.shot)
    return dataclasses.replace(camera, noise=noise, spread=spread)
