"""Designs from Roscolux gels, and networks, on the CAVE test scenes.

python -m benchmarks.accuracy
"""

import dataclasses
from pathlib import Path

import tyro

import jaxspec as js
from jaxspec.io.run import read_run
from jaxspec.recipes import load_recipe
from jaxspec.report.tables import BASELINES, score_table
from jaxspec.report.terminal import print_table
from jaxspec.settings import DesignSettings
from jaxspec.workflows.design.command import run_design
from jaxspec.workflows.train.command import train_arguments

SMALL = DesignSettings(filters=("roscolux",), scenes="cave")
LARGE = dataclasses.replace(SMALL, tile="4x4", count=8)
DESIGNS = {
    "2x2": SMALL,
    "4x4": LARGE,
    "2x2-paper": dataclasses.replace(SMALL, paper=True),
    "4x4-paper": dataclasses.replace(LARGE, paper=True),
}


def main(out: Path = Path("runs/accuracy")) -> None:
    """Makes run folders in `out`. Those that are finished are not made again."""
    folders = [run_design(settings, out / name) for name, settings in DESIGNS.items()]
    recipes = {"4x4-tuned": dataclasses.replace(load_recipe("mosaic"), camera=str(out / "4x4"))}
    recipes |= {name: load_recipe(name) for name in ("cave", "srgb")}
    for name, settings in recipes.items():
        js.train(**train_arguments(settings), out=out / name)
        folders.append(out / name)
    for folder in folders:
        metrics = read_run(folder).metrics
        estimate = {key: metrics[key] for key in metrics.keys() & {"estimated_rmse"}}
        baselines = {BASELINES.get(name, name): row for name, row in metrics["baselines"].items()}
        print_table(score_table(folder.name, {"This run": metrics["test"] | estimate, **baselines}))


if __name__ == "__main__":
    tyro.cli(main)
