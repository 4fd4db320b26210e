"""`design`: from flags to a design problem, and from its result to a run folder."""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from jaxspec import cluster
from jaxspec.datasets.catalogues import Catalogue, load_catalogue, load_filters
from jaxspec.datasets.library_files import read_library
from jaxspec.datasets.lights import sampled
from jaxspec.datasets.tables import TableReader
from jaxspec.design.acquisition import Acquisition
from jaxspec.design.candidates import Requirements
from jaxspec.design.designer import searched
from jaxspec.design.enumeration import exhaustive_search
from jaxspec.design.problem import Problem
from jaxspec.design.ranking import SearchResult
from jaxspec.design.result import DesignResult
from jaxspec.design.space import Designs
from jaxspec.design.strategies import GeneticSearch
from jaxspec.design.tolerance import Tolerances
from jaxspec.errors import InputError, renaming, require
from jaxspec.evaluation.scoring import scores_of, trials
from jaxspec.imaging import Camera, Noise
from jaxspec.io.folder import produce
from jaxspec.io.run import new_record
from jaxspec.recipes import NO_RECIPE, Recipe
from jaxspec.reconstruct.methods import (
    NETWORK,
    MethodLike,
)
from jaxspec.settings import DesignSettings, parse_wavelengths
from jaxspec.spectra import VISIBLE, Grid
from jaxspec.tasks import Unmix, Weights
from jaxspec.workflows.cameras import find_camera
from jaxspec.workflows.fit_prior import find_priors
from jaxspec.workflows.fitting import build_system
from jaxspec.workflows.priors import ScenePriors
from jaxspec.workflows.tasks import as_task


def run_design(
    settings: DesignSettings,
    out: Path | None = None,
    overwrite: bool = False,
    recipe: Recipe = NO_RECIPE,
) -> Path:
    """Make the run folder for these settings, unless it is finished already, and return it."""
    problem, own = problem_of(settings, None, recipe), settings.resolved()
    data = {
        "filters": problem.digest,
        "fitted": problem.priors.fitted_on,
        "recipe": recipe.digest(),
    }
    stored = dataclasses.asdict(own) | {"filters": problem.catalogue.sources}
    stored |= {"lights": problem.catalogue.sources} if problem.catalogue.lamps else {}
    stored |= {"behind": "the recipe's camera"} if "behind" in recipe.objects else {}
    if problem.task:
        data["task"] = problem.task.name
    stored |= {"objective": "from the recipe"} if "objective" in recipe.objects else {}
    record = new_record("design", stored, data | problem.priors.split.record)

    method = recipe.objects.get("method", str(own.reconstruct))

    def search() -> tuple[SearchResult, Designs | None]:
        """Search, which is the part of a run that several processes share."""
        beside = [functools.cache(lambda: _rehearse(problem, method))] if cluster.leads() else []
        found = searched(problem, search_of(own, beside), own.seed)
        cluster.leave()
        return found

    def make(folder: Path) -> None:
        *levels, samples = dataclasses.astuple(own.tolerance)
        found, plain = search()
        DesignResult(
            problem, found, plain, method, own.thorough, Tolerances(*levels), samples, own.seed
        ).write(folder, record)

    sources = [Path(name).resolve().stem[:40] for name in problem.catalogue.sources[:3]]
    name = "-".join([*sources, "shots" if problem.rig else own.tile])
    return produce(f"{name}-paper" if own.paper else name, record, make, out, overwrite, search)


def problem_of(
    settings: DesignSettings, priors: ScenePriors | None = None, recipe: Recipe = NO_RECIPE
) -> Problem:
    """Read the files that the flags name. Problems may share their `priors`."""
    own, objects = settings.resolved(), recipe.objects
    grid, tables = parse_wavelengths(str(own.wavelengths)), TableReader(own.tables, own.unit)
    behind = _behind(own.behind, grid, tables, bool(settings.wavelengths)) if own.behind else None
    with renaming(lights="illuminant"):
        acquisition = Acquisition(
            [tables.named(name) if Path(name).is_file() else name for name in own.illuminant],
            tables.quantum_efficiency(own.sensor) if own.sensor else None,
            [tables.named(name, absolute=True) for name in own.fixed],
            Noise(own.read_noise / well, 1 / well) if (well := own.full_well) else own.noise,
            **{
                key: getattr(own, key)
                for key in ("snr", "max_exposure", "exposure", "blur", "crosstalk")
            },
            behind=objects.get("behind", behind),
            lamps=bool(own.lights),
        )
        acquisition.gains(grid)  # A mistake in them is caught before any scene is read.
    filters = objects.get("filters") or load_catalogue(
        own.lights or own.filters, grid, tables, bool(own.lights)
    )
    catalogue = filters if isinstance(filters, Catalogue) else load_filters(filters, grid)
    prices = tables.prices(own.prices) if own.prices else None
    pattern = own.layout or (own.pattern and own.pattern.lower())
    rules = Requirements(
        own.require, own.ban, own.min_throughput, own.budget, prices, pattern, own.stack
    )
    wanted = _weights(own.weights, grid, tables) if own.weights else own.task
    task = as_task(objects.get("task", wanted), grid, tables)
    library = read_library(own.library, grid, tables) if own.library else None
    if isinstance(task, Unmix) and not (
        library or own.scenes or {"scenes", "prior"} & set(objects)
    ):
        library = task.mixtures(grid)
    tables.finish()
    priors = priors or find_priors(
        settings, objects.get("scenes"), objects.get("prior"), 0, library
    )
    goal = objects.get("objective", str(own.objective))
    return Problem(catalogue, priors, own.tile_shape, own.count, acquisition, rules, goal, task)


def search_of(
    settings: DesignSettings, beside: Sequence[Callable[[], object]] = ()
) -> Callable[[Problem, int], SearchResult]:
    """Give the search that the flags ask for."""
    own = settings.resolved()
    if own.search == "exhaustive":
        return exhaustive_search
    return GeneticSearch(
        own.population, own.generations, own.seeds, own.paper, own.thorough, tuple(beside)
    )


def _rehearse(problem: Problem, method: MethodLike) -> None:
    """Measure any camera on one scene, so that the code for that is imported and compiled."""
    camera, priors = problem.camera(problem.random_designs(1, 0)[0]), problem.priors
    if method in ("best", NETWORK.name) and NETWORK in priors.methods(camera):
        for trial in trials({"": build_system(priors, camera, NETWORK)}, priors.split.test[:1]):
            scores_of(trial, "default")


def _behind(name: str, grid: Grid, tables: TableReader, stated: bool) -> Camera:
    """Find a rig's camera. Advice to narrow the bands is no use if an index widened them."""
    try:
        return find_camera(name, grid, tables, flag="--behind")
    except InputError as error:
        if stated or grid == VISIBLE:
            raise
        find_camera(name, VISIBLE, tables, flag="--behind")
        raise InputError(
            f"--behind {name}: is not measured in the near infrared, which --task needs; give the "
            f"curves of a camera that sees {grid[0]:g}-{grid[-1]:g} nm, or other --wavelengths"
        ) from error


def _weights(text: str, grid: Grid, tables: TableReader) -> Weights:
    weights, centres, number = np.ones(len(grid)), np.array(grid), r"(\d+(?:\.\d+)?)"
    if Path(text).is_file():
        weights = sampled("weights", tables.named(text), grid)
    for term in () if Path(text).is_file() else text.replace(" ", "").split(","):
        if (match := re.fullmatch(f"{number}-{number}:{number}", term)) is None:
            raise InputError(f"--weights {text}: name a table, or write ranges as in 650-700:5")
        first, last, weight = map(float, match.groups())
        inside = (centres >= first) & (centres <= last)
        require(inside.any(), f"--weights {term}: no band lies in that range")
        weights[inside] = weight
    require(weights.any(), "--weights: they are all zero")
    return Weights(weights)
