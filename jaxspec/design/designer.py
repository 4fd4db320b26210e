"""Choosing a camera's filters, from start to finish."""

from collections.abc import Callable, Sequence
from typing import Any

from jaxspec.console import say
from jaxspec.datasets.cameras import load_camera
from jaxspec.datasets.catalogues import Catalogue, load_filters
from jaxspec.datasets.scenes import Scenes, Split, load_scenes, split_scenes
from jaxspec.design.acquisition import Acquisition
from jaxspec.design.candidates import Requirements
from jaxspec.design.problem import Problem
from jaxspec.design.ranking import SearchResult
from jaxspec.design.result import DesignResult
from jaxspec.design.space import Designs
from jaxspec.design.strategies import GeneticSearch
from jaxspec.design.task_evidence import check_answerable
from jaxspec.design.tolerance import USUAL, Tolerances
from jaxspec.errors import require, updated
from jaxspec.io.options import parse_range
from jaxspec.names import bands_for
from jaxspec.reconstruct.methods import (
    MethodLike,
)
from jaxspec.spectra import VISIBLE
from jaxspec.tasks import Unmix
from jaxspec.workflows.fitting import find_priors
from jaxspec.workflows.priors import Prior
from jaxspec.workflows.tasks import as_task

type Search = Callable[[Problem, int], SearchResult]


def design_camera(
    filters: Any,
    scenes: Scenes | None = None,
    tile: Sequence[int] | None = (2, 2),
    count: int = 4,
    *,
    task: Any = None,
    behind: Any = None,
    acquisition: Acquisition = Acquisition(),
    requirements: Requirements = Requirements(),
    objective: Any = "posterior",
    prior: Prior | None = None,
    method: MethodLike = "best",
    search: Search = GeneticSearch(),
    thorough: bool = True,
    tolerances: Tolerances = USUAL,
    seed: int = 0,
    **conditions: Any,
) -> DesignResult:
    """Choose filters and their places on a tile, and fit a reconstructor for them.

    By default it minimises the posterior trace, ``Tr(L (C - C P' (P C P' + N)^-1 P C) L')``, for
    scene covariance C, camera P, noise N and the task's matrix L.

    Args:
        filters: From `load_filters`, or anything that it takes; or lamps from `load_lights`.
        scenes: From `load_scenes`, or anything that it takes. Without them, the packaged prior is
            used and the design is checked on synthetic scenes.
        tile: Rows and columns of the filter array, or None for a filter wheel. A rig has none.
        count: How many distinct filters, or shots.
        task: What to design for, in place of the cube: one of `jaxspec.tasks` or its name, a
            matrix (outputs, bands), or a differentiable JAX function of one spectrum.
        behind: An existing camera or its name, which takes a shot through each filter.
        acquisition: The lights, sensor, lens, exposure and noise.
        requirements: Filters that must or must not be used, a budget, a pattern, stacks.
        objective: "posterior"; "sparse", Eq. 9 of Wu et al. (2019); a `design.objective.Model`; or
            a JAX function ``(responses, variance)`` of one camera, to be minimised. Its responses
            are (rows, cols, bands), (count, rows, cols, bands) for a rig, or (count, bands) on a
            wheel, at the exposure of clear glass, and `variance` is each one's noise in that unit.
        prior: One to use in place of that fitted on the scenes.
        method: The reconstructor, as for `fit_reconstructor`.
        search: A `GeneticSearch`, or `design.enumeration.exhaustive_search`.
        thorough: Validate finalists, and report a custom coating, tolerances and more baselines.
        tolerances: How real cameras differ from the design.
        seed: Of the search and the simulated noise.
        **conditions: Fields of `acquisition`, such as ``noise=0.01`` or ``blur=1.5``.
    """
    require(
        tile is None or (len(tile) == 2 and not isinstance(tile, str)), "`tile`: give (rows, cols)"
    )
    grid = filters.filters.wavelengths if isinstance(filters, Catalogue) else None
    # As for the command, an index widens the usual bands.
    wider = parse_range(
        bands_for(task if isinstance(task, str) else getattr(task, "name", "")), 256
    )
    if wider != VISIBLE and not isinstance(scenes, Split):
        filters = filters.on(wider) if grid and filters.on else filters
        grid = filters.filters.wavelengths if grid else wider
    split = scenes if scenes is None or isinstance(scenes, Split) else load_scenes(scenes, grid)
    grid = split.wavelengths if split else grid or VISIBLE
    if isinstance(task := as_task(task, grid), Unmix) and split is prior is None:
        split = split_scenes("synthetic", grid, library=task.mixtures(grid))
    if behind is not None:
        conditions["behind"] = load_camera(behind, grid) if isinstance(behind, str) else behind
    problem = Problem(
        filters if isinstance(filters, Catalogue) else load_filters(filters, grid),
        find_priors(split, grid, prior),
        None if tile is None else (tile[0], tile[1]),
        count,
        updated(acquisition, **conditions),
        requirements,
        objective,
        task,
    )
    found = searched(problem, search, seed)
    return DesignResult(problem, *found, method, thorough, tolerances, seed=seed)


def searched(problem: Problem, search: Search, seed: int) -> tuple[SearchResult, Designs | None]:
    """Search a problem. If it has a task, also find the best design without it."""
    check_answerable(problem)
    found = search(problem, seed)
    if not (problem.task and isinstance(problem.goal, str)):
        return found, None
    say("For comparison, the same search without the task:")
    return found, search(problem.for_the_cube(), seed).ranked.designs[0]
