"""Designs for a task, beside the design for the cube; and gels before a colour camera.

python -m benchmarks.tasks [--samson Samson.mat] [--parts leaves materials ...]
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import scipy.io
import tyro

import jaxspec as js
from jaxspec.console import silence
from jaxspec.datasets.libraries import angers
from jaxspec.datasets.scenes import split_scenes
from jaxspec.evaluation.tasks import score_on_spectra, with_task
from jaxspec.report.table import Table
from jaxspec.report.terminal import print_table
from jaxspec.spectra import as_grid, even_grid
from jaxspec.workflows.design.result import DesignResult

Part = Literal["leaves", "species", "materials", "samson", "colour", "gels"]

GRID = even_grid(400, 1000, 10)
LEAF_TASKS = "index:750,710", "predict:chlorophyll"
RIVALS = "cube", "evenly_spaced", "bayer", "spectrometer"
_FOLDS = 5


def show(designs: Mapping[str, DesignResult]) -> None:
    rows = []
    for name, found in designs.items():
        scores = found.task_scores
        errors = scores["error"], *(scores["baselines"].get(each, np.nan) for each in RIVALS)
        rows.append([name, scores["measure"], *(f"{error:.3g}" for error in errors)])
    print_table(Table(["Task", "Measure", "This design", *RIVALS], rows))


def on_a_wheel(library: str, *tasks: str) -> None:
    scenes = js.load_library(library, GRID)
    show({task: js.design_camera("generic", scenes, None, task=task) for task in tasks})


def over_all_species() -> None:
    """Hold out each species once, but for the one that has two thirds of the leaves."""
    leaves = angers(GRID)
    species = np.argsort(-np.bincount(leaves.samples), stable=True)[1:]
    squares, count = np.zeros((len(LEAF_TASKS), 2)), 0
    for fold in range(_FOLDS):
        held = np.isin(leaves.samples, species[fold::_FOLDS])
        train, test = (leaves.take(np.flatnonzero(part)) for part in (~held, held))
        scenes = split_scenes("synthetic", GRID, library=train)
        plain, *own = (
            js.design_camera("generic", scenes, None, task=task, method="wiener")
            for task in (None, *LEAF_TASKS)
        )
        for row, found in zip(squares, own, strict=True):
            systems = found.system, with_task(plain.system, found.problem.task, scenes.train)
            row += [held.sum() * score_on_spectra(each, test).error ** 2 for each in systems]
        count += len(test.samples)
    pooled = zip(LEAF_TASKS, np.sqrt(squares / count), strict=True)
    rows = [[task, *(f"{error:.3g}" for error in errors)] for task, errors in pooled]
    print_table(Table([f"{count} leaves, by Wiener", "This design", "cube"], rows))


def unmixing(path: Path) -> None:
    """Design on three strips of the scene, and test on the two between them."""
    stored, grid = scipy.io.loadmat(path), even_grid(410, 880, 10)
    bands = as_grid(np.linspace(401, 889, 156))
    scene = js.Cube(np.float32(stored["Y"].T.reshape(95, 95, -1, order="F")), bands).resample(grid)
    strips = {f"strip {n}": scene.crop(slice(19 * n, 19 * n + 19), slice(None)) for n in range(5)}
    task = js.tasks.Unmix(js.Curves(stored["GT"], bands, ("rock", "tree", "water")), "Samson")
    scenes = js.load_scenes(strips, test=["strip 1", "strip 3"])
    found = js.design_camera("generic", scenes, None, task=task)
    show({"Samson": found})
    apart = np.sqrt(np.mean((found.task(scene) - stored["S_GT"]) ** 2))
    print(f"From the true cube, the abundances are {apart:.3f} RMS from the published ones.")


def colour() -> None:
    problems = {"generic": None, "roscolux": "cave"}
    show({name: js.design_camera(name, scenes, task="colour") for name, scenes in problems.items()})


def gels() -> None:
    found = js.design_camera("roscolux", "cave", count=2, behind="nikon5100")
    rows = [[name, f"{each['psnr']:.2f}"] for name, each in found.evaluation.items()]
    print_table(Table([" and ".join(found.filters.names), "PSNR dB"], rows))


def main(parts: tuple[Part, ...] = get_args(Part), samson: Path | None = None) -> None:
    """Each design has four filters, or two shots.

    Args:
        samson: The Samson scene, as a MATLAB file with Y, GT and S_GT. It is left out unless given.
    """
    silence()
    work = {
        "leaves": lambda: on_a_wheel("angers", *LEAF_TASKS),
        "species": over_all_species,
        "materials": lambda: on_a_wheel("usgs", "classify:chapter"),
        "samson": lambda: unmixing(samson) if samson else None,
        "colour": colour,
        "gels": gels,
    }
    for part in parts:
        work[part]()


if __name__ == "__main__":
    tyro.cli(main)
