"""`design`: from its flags to a call of `design_camera`, and from the result to a run folder."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec import cluster
from jaxspec.catalogue import Catalogue
from jaxspec.console import say
from jaxspec.datasets.catalogues import load_catalogue, load_filters
from jaxspec.datasets.library_files import read_library
from jaxspec.datasets.scenes import split_scenes
from jaxspec.datasets.tables import TableReader
from jaxspec.design.enumeration import exhaustive_search
from jaxspec.design.strategies import GeneticSearch
from jaxspec.errors import InputError, renaming, require
from jaxspec.io.folder import produce
from jaxspec.io.options import refuse_options
from jaxspec.io.run import new_record
from jaxspec.recipes import NO_RECIPE, Recipe
from jaxspec.report.design import chosen
from jaxspec.settings import DesignSettings, parse_wavelengths
from jaxspec.specification import Requirements, Sensing
from jaxspec.spectra import Grid, sampled
from jaxspec.tasks import Weights
from jaxspec.workflows.design import design_camera
from jaxspec.workflows.design.acquisition import Acquisition, read_acquisition, read_requirements
from jaxspec.workflows.design.result import DesignResult
from jaxspec.workflows.priors import ScenePriors
from jaxspec.workflows.tasks import as_task


def run_design(
    settings: DesignSettings,
    out: Path | None = None,
    overwrite: bool = False,
    recipe: Recipe = NO_RECIPE,
) -> Path:
    """Make the run folder for these settings, unless it is finished already, and return it."""
    with renaming(lights="illuminant"):
        result = design_of(settings, **recipe.objects)
    problem, settings = result.problem, settings.resolved()
    described = result.settings()
    of_objects = "filters", "lights", *recipe.objects.keys() & {"behind", "objective"}
    stored = dataclasses.asdict(settings) | {key: described[key] for key in of_objects}
    data = {"filters": problem.digest, "fitted": result.priors.fitted_on, "recipe": recipe.digest()}
    data |= {"task": problem.task.name} if problem.task else {}
    record = new_record("design", stored, data | result.priors.split.record)

    def search() -> None:
        """Search, which is the part of a run that several processes share."""
        _ = result.searched_designs
        cluster.leave()

    def make(folder: Path) -> None:
        say(result.priors.summary)
        search()
        names = result.filters.names
        tile = result.camera.tile if problem.tile else None
        say(chosen(names, tile, int(problem.setup.is_rig)))
        result.write(folder, record)

    sources = [Path(name).resolve().stem[:40] for name in problem.catalogue.sources[:3]]
    name = "-".join([*sources, "shots" if settings.is_rig else settings.tile])
    return produce(
        f"{name}-paper" if settings.paper else name, record, make, out, overwrite, search
    )


def design_of(typed: DesignSettings, **objects: Any) -> DesignResult:
    """Read the files that the flags name, and pose their design, which is not searched yet.

    `objects` are arguments of `design_camera`, and take the place of their flags.
    """
    flags = typed.resolved()
    grid, tables = parse_wavelengths(flags.wavelengths), TableReader(flags.tables, flags.unit)
    lamps = bool(flags.lights)
    acquisition = Acquisition(flags.illuminant, **vars(flags.part(Sensing)), lamps=lamps)
    acquisition = read_acquisition(acquisition, grid, tables)
    acquisition.gains(grid)  # A mistake in it is caught before any scene is read.
    filters = objects.pop("filters", None) or load_catalogue(
        flags.lights or flags.filters, grid, tables, lamps
    )
    goal = _weights(flags.weights, grid, tables) if flags.weights else flags.task
    arguments: dict[str, Any] = {
        "task": as_task(goal, grid, tables),
        "acquisition": acquisition,
        "requirements": read_requirements(flags.part(Requirements), tables),
        "objective": flags.objective,
        "method": flags.reconstruct,
        "search": exhaustive_search
        if flags.search == "exhaustive"
        else GeneticSearch(
            flags.population, flags.generations, flags.seeds, flags.paper, flags.thorough
        ),
        "thorough": flags.thorough,
        "tolerances": flags.tolerance,
        "seed": flags.seed,
        "dictionary": flags.dictionary,
    }
    library = read_library(flags.library, grid, tables) if flags.library else None
    tables.finish()
    scenes = objects.pop("scenes", flags.scenes)
    objects.pop("like", None)
    if scenes is library is None:
        refuse_options(flags.files, "no `scenes` are read")
    elif not isinstance(objects.get("prior"), ScenePriors):
        scenes = split_scenes(
            "synthetic" if scenes is None else scenes,
            grid,
            flags.test,
            mix=not flags.objective == flags.reconstruct == "sparse",
            share=flags.synthetic_share,
            library=library,
            files=flags.files,
            assume_grid=bool(typed.wavelengths),
        )
    catalogue = filters if isinstance(filters, Catalogue) else load_filters(filters, grid)
    return design_camera(
        catalogue, scenes, flags.tile_shape, flags.count, lazy=True, **arguments | objects
    )


def _weights(text: str, grid: Grid, tables: TableReader) -> Weights:
    if Path(text).is_file():
        return Weights(sampled("weights", tables.named(text), grid))
    weights, centres, number = np.ones(len(grid)), np.array(grid), r"(\d+(?:\.\d+)?)"
    for term in text.replace(" ", "").split(","):
        if (match := re.fullmatch(f"{number}-{number}:{number}", term)) is None:
            raise InputError(f"--weights {text}: name a table, or write ranges as in 650-700:5")
        first, last, weight = map(float, match.groups())
        inside = (centres >= first) & (centres <= last)
        require(inside.any(), f"--weights {term}: no band lies in that range")
        weights[inside] = weight
    require(weights.any(), "--weights: they are all zero")
    return Weights(weights)
