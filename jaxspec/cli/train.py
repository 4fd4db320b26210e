"""`jaxspec train`."""

import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import tyro

from jaxspec.cli.parsing import RunOutput, parse, was_typed
from jaxspec.cli.recipes import find_recipe
from jaxspec.errors import require
from jaxspec.recipes import Recipe
from jaxspec.settings import TrainSettings


@dataclasses.dataclass(frozen=True)
class Train(RunOutput):
    """Train a network that recovers cubes from a camera's images, and measure it."""

    config: str
    """A recipe file, or the name of a packaged one: demo, cave, mosaic, srgb, ntire_clean,
    ntire_real, ntire2022 or real_world. The other flags override it."""
    settings: Annotated[TrainSettings, tyro.conf.arg(name="")]


_OPTIMISER = (
    "optimizer",
    "learning-rate",
    "schedule",
    "decay-epochs",
    "warmup",
    "betas",
    "epsilon",
    "clip",
)
_REPLACES = {
    "network": ("--network.", "--input."),
    "front": ("--input.demosaic",),
    "loss": ("--training.loss", "--training.mrae-floor"),
    "optimizer": tuple(f"--training.{name}" for name in _OPTIMISER),
    "scenes": ("--scenes", "--library"),
    "camera": ("--camera", "--noise", "--blur", "--crosstalk", "--wavelengths"),
    "parameters": (),
    "camera_optimizer": (),
}


def parse_flags(arguments: Sequence[str]) -> tuple[Train, Recipe]:
    """Return the flags over their recipe's settings, and that recipe."""
    config, recipe = find_recipe(arguments, TrainSettings(), _REPLACES)
    require(
        config or {"-h", "--help"} & set(arguments),
        "--config is required; try --config demo, which needs no download",
    )
    settings = recipe.settings
    if was_typed("--library", arguments):  # It replaces the recipe's scenes, unless they are named.
        settings = dataclasses.replace(settings, scenes="synthetic")
    return parse(Train, "train", arguments, Train(config or tyro.MISSING, settings)), recipe


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    flags, recipe = parse_flags(arguments)
    from jaxspec import cluster
    from jaxspec.datasets.scenes import NotAtHandError
    from jaxspec.report.terminal import print_run
    from jaxspec.workflows.train import train
    from jaxspec.workflows.train.command import train_arguments

    cluster.join()
    try:
        named = train_arguments(flags.settings, recipe, Path(flags.config).stem)
    except NotAtHandError as error:
        command = shlex.join(["jaxspec", "train", *_trial(flags.settings)])
        error.add_note(f"Until then, this trains another network in minutes:\n  {command}")
        raise
    result = train(**named, out=flags.out, overwrite=flags.overwrite)
    if result.folder and cluster.leads():
        print_run(result.folder)


def _trial(settings: TrainSettings) -> list[str]:
    """List the flags of a short run for a like camera, which needs no download."""
    from jaxspec.io.places import data_folder

    camera = "ntire-clean" if settings.camera == "ntire-clean" else "ntire-real"
    return ["--config", "cave" if (data_folder() / "cave").is_dir() else "demo", "--camera", camera]
