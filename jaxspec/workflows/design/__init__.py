"""Choosing a camera's filters, from start to finish."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxspec.catalogue import Catalogue
from jaxspec.console import say_once
from jaxspec.datasets.catalogues import load_filters
from jaxspec.datasets.options import DictionarySettings
from jaxspec.datasets.scenes import Scenes, Split, load_scenes, split_scenes
from jaxspec.datasets.tables import TableReader
from jaxspec.design.problem import Problem
from jaxspec.design.strategies import GeneticSearch
from jaxspec.errors import require, updated
from jaxspec.io.options import parse_range
from jaxspec.names import bands_for
from jaxspec.reconstruct.methods import MethodLike
from jaxspec.specification import Requirements, Tolerances
from jaxspec.spectra import VISIBLE
from jaxspec.tasks import Unmix
from jaxspec.workflows.design.acquisition import Acquisition, read_acquisition, read_requirements
from jaxspec.workflows.design.result import DesignResult, Search
from jaxspec.workflows.fitting import find_priors
from jaxspec.workflows.priors import Prior, ScenePriors
from jaxspec.workflows.tasks import as_task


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
    prior: Prior | ScenePriors | None = None,
    method: MethodLike = "best",
    search: Search = GeneticSearch(),
    thorough: bool = True,
    tolerances: Tolerances = Tolerances(),
    seed: int = 0,
    dictionary: DictionarySettings = DictionarySettings(),
    lazy: bool = False,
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
        prior: One to use in place of that fitted on the scenes; or another design's `.priors`, to
            share its scenes and all that is fitted on them.
        method: The reconstructor, as for `fit_reconstructor`.
        search: A `GeneticSearch`, or `design.enumeration.exhaustive_search`.
        thorough: Validate finalists, and report a custom coating, tolerances and more baselines.
        tolerances: How real cameras differ from the design.
        seed: The seed of the search and of the simulated noise.
        dictionary: The size of the sparse prior, as a `settings.DictionarySettings`.
        lazy: Only check the problem now, and search when the result is first used.
        **conditions: Fields of `acquisition`, such as ``noise=0.01`` or ``blur=1.5``.
    """
    require(
        tile is None or np.shape(tile) == (2,),
        "`tile`: give (rows, cols); a fixed layout is the `pattern` of `requirements`",
    )
    scenes = prior.split if isinstance(prior, ScenePriors) else scenes
    grid = filters.filters.wavelengths if isinstance(filters, Catalogue) else None
    # As for the command, an index widens the usual bands.
    named = task if isinstance(task, str) else getattr(task, "name", "")
    if (wider := parse_range(bands_for(named), 256)) != VISIBLE and not isinstance(scenes, Split):
        filters = filters.on(wider) if grid and filters.on else filters
        grid = filters.filters.wavelengths if grid else wider
    split = scenes if scenes is None or isinstance(scenes, Split) else load_scenes(scenes, grid)
    grid = split.wavelengths if split else grid or VISIBLE
    task = as_task(task, grid)
    if split is prior is None and (isinstance(task, Unmix) or objective == method == "sparse"):
        mixtures = task.mixtures(grid) if isinstance(task, Unmix) else None
        split = split_scenes("synthetic", grid, library=mixtures)  # The packaged prior is no use.
    priors = (
        prior if isinstance(prior, ScenePriors) else find_priors(split, grid, prior, dictionary)
    )

    conditions |= {} if behind is None else {"behind": behind}
    tables = TableReader()
    problem = Problem(
        filters if isinstance(filters, Catalogue) else load_filters(filters, grid),
        priors,
        None if tile is None else (tile[0], tile[1]),
        count,
        read_acquisition(updated(acquisition, **conditions), grid, tables),
        read_requirements(requirements, tables),
        objective,
        task,
    )
    tables.finish()
    for note in problem.candidates.notes:
        say_once(note)
    result = DesignResult(problem, priors, search, method, thorough, tolerances, seed)
    if not lazy:
        _ = result.system
    return result
