"""`jaxspec train`."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import tyro

from jaxspec.cli.parsing import RunOutput, parse
from jaxspec.errors import require
from jaxspec.recipes import load_recipe
from jaxspec.settings import TrainSettings


@dataclasses.dataclass(frozen=True)
class Train(RunOutput):
    """Train a network that recovers cubes from a camera's images, and verify it."""

    config: str
    """A recipe file, or the name of a packaged one: demo or cave. The other flags override it."""
    settings: Annotated[TrainSettings, tyro.conf.arg(name="")]


def main(arguments: Sequence[str]) -> None:
    # The recipe supplies the other flags' defaults, so it is read before they are.
    scout = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    scout.add_argument("--config", nargs="?")
    config = scout.parse_known_args(arguments)[0].config
    require(
        config or {"-h", "--help"} & set(arguments),
        "--config is required; try --config demo, which needs no download",
    )
    recipe = load_recipe(config) if config else TrainSettings()
    flags = parse(Train, "train", arguments, Train(config or tyro.MISSING, recipe))
    from jaxspec.report.terminal import print_run
    from jaxspec.workflows.train import run_training

    print_run(run_training(flags.settings, Path(flags.config).stem, flags.out, flags.overwrite))
