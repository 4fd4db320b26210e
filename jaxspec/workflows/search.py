"""Running the search, with its progress, its clock and its history."""

import dataclasses
import itertools
import math
import time

import jax
import numpy as np

from jaxspec.console import progress, track
from jaxspec.design import PAPER_RATES, Designs, Objective, Rates, evolve, polish, random_designs
from jaxspec.design.genetic import nearest_filters
from jaxspec.settings import DesignSettings


@dataclasses.dataclass(frozen=True)
class SearchResult:
    best: Designs
    mse: float
    candidates: int
    seconds: float
    """Without compilation."""
    history: dict[str, list[float]]
    """Estimated RMSE: `best` and `median` after each generation, `polish` after each move."""
    random: Designs
    """The first population, which is drawn at random."""
    random_mse: np.ndarray


def run_search(
    key: jax.Array, objective: Objective, responses: np.ndarray, settings: DesignSettings
) -> SearchResult:
    first_key, search_key = jax.random.split(key)
    neighbours = nearest_filters(responses, settings.count)
    rates = PAPER_RATES if settings.paper else Rates()
    with progress("Compiling the search"):
        cells = math.prod(settings.tile_shape or [settings.count])
        first = random_designs(
            first_key, settings.population, len(responses), settings.count, cells
        )
        state = start = next(evolve(search_key, objective, first, neighbours, rates))
        jax.block_until_ready(state if settings.paper else next(polish(objective, state)))

    history: dict[str, list[float]] = {"best": [], "median": [], "polish": []}
    started = time.perf_counter()
    steps = settings.generations + 1
    generations = itertools.islice(evolve(search_key, objective, first, neighbours, rates), steps)
    for state in track(generations, "Searching", steps):
        history["best"].append(float(state.best_error) ** 0.5)
        history["median"].append(float(np.median(state.errors)) ** 0.5)
    if not settings.paper:
        for state in track(polish(objective, state), "Polishing"):  # noqa: B020 (it goes on)
            history["polish"].append(float(state.best_error) ** 0.5)
    seconds = time.perf_counter() - started
    state, start = jax.device_get((state, start))
    return SearchResult(
        best=state.best,
        mse=float(state.best_error),
        candidates=int(state.scored),
        seconds=seconds,
        history=history,
        random=start.population,
        random_mse=np.asarray(start.errors),
    )
