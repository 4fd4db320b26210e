"""Looking up what the flags of `train` name, to give the arguments of `jaxspec.train`."""

import dataclasses
import math
from pathlib import Path
from typing import Any

from jaxspec.console import say
from jaxspec.datasets.cameras import STAND_IN
from jaxspec.datasets.library_files import read_library
from jaxspec.datasets.ntire import REGISTRATION, lacks_real_photos
from jaxspec.datasets.scenes import Split, split_scenes
from jaxspec.datasets.tables import TableReader
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera, Noise, Spread
from jaxspec.io.run import RECORD
from jaxspec.losses import WeightedLoss
from jaxspec.recipes import NO_RECIPE, Recipe
from jaxspec.settings import AugmentSettings, TrainingSettings, TrainSettings
from jaxspec.training.plan import Plan, Update, clipped, schedule
from jaxspec.workflows.cameras import camera_grid, designed_on, find_camera
from jaxspec.workflows.train.job import for_tuning, starting_camera
from jaxspec.workflows.train.trainer import PACKAGED


def train_arguments(
    settings: TrainSettings, recipe: Recipe = NO_RECIPE, name: str = "train"
) -> dict[str, Any]:
    """Give the arguments of `jaxspec.train` that the command's flags and recipe stand for.

    Args:
        settings: The flags.
        recipe: Its objects replace those that the flags would have made.
        name: What the run's folder is called, unless one is given.
    """
    objects = {key: given for key, given in recipe.objects.items() if key != "like"}
    settings, split, camera = _camera_and_scenes(settings, objects)
    _check_photos(settings, split, camera)
    network: Any = settings.network
    is_usual = (network, settings.input) == (TrainSettings.network, TrainSettings.input)
    if settings.pretrained and is_usual and not objects.keys() & {"network", "front", "parameters"}:
        try:
            split, network = for_tuning(split, camera, bool(settings.validation)), PACKAGED
        except InputError as reason:
            say(f"Training the compact network from scratch: {reason}.")

    (first, *_, last), training = camera.wavelengths, settings.training
    band_step = (last - first) / (len(camera.wavelengths) - 1)
    epoch_steps = training.steps_per_epoch or math.ceil(len(split.train) / training.batch)
    training = dataclasses.replace(training, steps_per_epoch=epoch_steps)
    bands = f"{first:.12g}:{last:.12g}:{band_step:.12g}"
    settings = dataclasses.replace(settings, wavelengths=bands, training=training)
    stored = dataclasses.asdict(settings)
    if "network" in objects:
        stored["network"] = {"name": type(objects["network"]).__name__}
        stored["input"] = {"stage": "direct"}
    stored["training"] |= dict.fromkeys(objects.keys() & {"loss", "optimizer"}, "the recipe's own")
    record = {"name": name, "settings": stored, "data": {"recipe": recipe.digest()}}

    plan = plan_of(training, settings.augment, settings.seed)
    return {
        "network": network,
        "camera": camera,
        "steps": plan.steps,
        "optimizer": plan.update.optimizer,
        "learning_rate": None if "optimizer" in objects else plan.learning_rate,
        "loss": plan.update.loss,
        "batch": plan.batch,
        "patch": plan.patch,
        "epochs": training.epochs,
        "augment": settings.augment,
        "inputs": settings.input,
        "seed": settings.seed,
        "origin": dataclasses.replace(designed_on(settings.camera), protocol=settings.protocol),
        **objects,
        "scenes": split,
        "record": record,
    }


def plan_of(training: TrainingSettings, augment: AugmentSettings, seed: int) -> Plan:
    """Make the schedule, the optimiser and the loss that the `training` flags describe."""
    decay_steps = training.decay_epochs * training.epoch_steps
    rate = schedule(
        training.schedule, training.learning_rate, training.steps, training.warmup, decay_steps
    )
    optimizer = clipped(training.optimizer, rate, training.clip, training.betas, training.epsilon)
    update = Update(
        optimizer, WeightedLoss(tuple(training.loss_terms()), training.mrae_floor), augment
    )
    return Plan(
        update, training.steps, training.epoch_steps, training.batch, training.patch, seed, rate
    )


def _camera_and_scenes(
    settings: TrainSettings, objects: dict[str, Any]
) -> tuple[TrainSettings, Split, Camera]:
    require(settings.library or not settings.unit, "--unit does not apply without --library")
    tables, camera = TableReader(settings.tables, settings.unit), None
    if "camera" in objects:
        settings = dataclasses.replace(settings, camera="the recipe's camera")
        camera = starting_camera(objects["camera"], objects.get("parameters"))[1]
    elif settings.camera == "paired" and settings.scenes:
        require(
            Path(settings.scenes, RECORD).exists(),
            f"--scenes {settings.scenes}: not a folder from `jaxspec calibrate pairs`; to simulate "
            "photos of these scenes, name a --camera",
        )
        settings = dataclasses.replace(settings, camera=settings.scenes)
    require(
        settings.camera, "this recipe needs --camera RUN; make it with `jaxspec design --out RUN`"
    )
    grid = camera.wavelengths if camera else camera_grid(settings.camera, settings.wavelengths)
    if not camera and settings.scenes and settings.scenes not in REGISTRATION:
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
    return settings, split, camera


def _adjusted(camera: Camera, settings: TrainSettings) -> Camera:
    """Replace the camera's noise, blur and crosstalk by any that the flags give."""
    given = Spread.of(settings.blur or 0.0, settings.crosstalk or 0.0)
    spread = Spread(
        (camera.spread if settings.blur is None else given).psf,
        (camera.spread if settings.crosstalk is None else given).crosstalk,
    )
    noise = camera.noise if settings.noise is None else Noise(settings.noise, camera.noise.shot)
    return dataclasses.replace(camera, noise=noise, spread=spread)


def _check_photos(settings: TrainSettings, split: Split, camera: Camera) -> None:
    """Refuse flags that take real photos for simulated ones, or simulated ones for real."""
    require(
        settings.simulate_photos or not lacks_real_photos(split.own, camera.name),
        f"--scenes {settings.scenes}: holds none of the challenge's real-world photos (.jpg); "
        "unpack them beside the cubes, or add --simulate-photos to train on a stand-in's",
    )
    if any(scene.photo(camera.name) for scene in split.own):
        is_unchanged = settings.noise is settings.blur is settings.crosstalk is None
        require(is_unchanged, "--noise, --blur, --crosstalk: these photos are real")
        require(
            settings.input.response != "known" or camera.name != STAND_IN,
            f"--input.response known: the curves of {camera.name} are not published",
        )
