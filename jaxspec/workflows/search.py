"""Running the search, with its progress, its clock and its history."""

import itertools
import time
from collections.abc import Iterator

import jax
import numpy as np

from jaxspec.console import progress, track
from jaxspec.design import (
    PAPER_RATES,
    Designs,
    Objective,
    Rates,
    SearchState,
    evolve,
    polish,
    shard,
)
from jaxspec.design.constraints import cheapest
from jaxspec.design.genetic import NEIGHBOURS, nearest_filters
from jaxspec.workflows.enumeration import enumerate_all
from jaxspec.workflows.problem import Problem
from jaxspec.workflows.ranking import Ranked, SearchResult, rank

type Steps = Iterator[tuple[str, SearchState]]
"""Each state, with its phase: `best` for a generation, and then `polish`."""

_LARGE, _REPLACEMENTS = 600, 150  # In a large catalogue, a filter is replaced only by its nearest.


def run_search(problem: Problem) -> SearchResult:
    if problem.settings.search == "exhaustive":
        return enumerate_all(problem)
    singles, plain = problem.candidates.singles, None
    if singles < len(problem.candidates.parts) and _singles_suffice(problem):
        # Stacks start from the best single filters, and so cannot end up worse.
        plain = _genetic(problem, problem.objective_over(singles), None)
    ranked, facts = _genetic(problem, problem.objective, plain and plain.ranked)
    if problem.settings.thorough:
        ranked = rank([ranked, _one_filter_away(problem, ranked.designs[0])])
    if plain:
        good = ranked.errors <= max(ranked.errors[0], plain.ranked.errors[0])
        ranked = Ranked(ranked.designs[good], ranked.errors[good])
        facts |= {key: facts[key] + plain.facts[key] for key in ("candidates", "seconds")}
        facts["unstacked_rmse"] = float(plain.ranked.errors[0]) ** 0.5
    return SearchResult(ranked, facts)


def _singles_suffice(problem: Problem) -> bool:
    singles, count = problem.candidates.singles, problem.settings.count
    rules = problem.candidates.constraints.among_first(singles)
    if singles < count or (rules.required is not None and rules.required.max() >= singles):
        return False
    if rules.prices is None or rules.budget is None:
        return True
    return bool(rules.prices[cheapest(rules, count)].sum() <= rules.budget)


def _one_filter_away(problem: Problem, design: Designs) -> Ranked:
    """The likeliest runners-up, which a converged population may have lost."""
    others = np.setdiff1d(np.arange(len(problem.candidates.parts)), design.filters)
    slots = np.eye(len(design.filters), dtype=bool)[:, None]
    filters = np.where(slots, others[:, None], design.filters).reshape(-1, len(design.filters))
    near = Designs(filters, np.tile(design.pattern, (len(filters), 1)))
    return Ranked(near, problem.errors(filters[:, design.pattern], problem.candidates.constraints))


def _genetic(problem: Problem, objective: Objective, start: Ranked | None) -> SearchResult:
    settings, size, objective = problem.settings, objective.catalogue, shard(objective)
    responses = problem.candidates.filters.values[:size] * problem.optics.gains[0]
    near = nearest_filters(responses, _REPLACEMENTS if size > _LARGE else settings.count)
    mutations, replacements = (
        near[:, : settings.count + NEIGHBOURS],
        near if size > _LARGE else None,
    )
    rates = PAPER_RATES if settings.paper else Rates()

    def steps(seed: int, generations: int) -> Steps:
        first = problem.random_designs(settings.population, seed, size)
        if start:
            first = jax.tree.map(lambda a, b: np.vstack([a, b])[: len(b)], start.designs, first)
        states = evolve(
            jax.random.fold_in(jax.random.key(seed), 1), objective, first, mutations, rates
        )
        for state in itertools.islice(states, generations + 1):
            yield "best", state
        for polished in () if settings.paper else polish(objective, state, replacements):
            yield "polish", polished

    with progress("Compiling the search"):
        jax.block_until_ready(list(itertools.islice(steps(0, 0), 2)))
    started = time.perf_counter()
    seeds = np.random.default_rng(settings.seed).integers(2**31, size=settings.seeds).tolist()
    results = [
        _follow(steps(seed, settings.generations), f"Searching, {n} of {len(seeds)}")
        for n, seed in enumerate(seeds, 1)
    ]
    ends = [float(each.ranked.errors[0]) ** 0.5 for each in results]
    facts = results[int(np.argmin(ends))].facts | {
        "candidates": sum(each.facts["candidates"] for each in results),
        "seconds": time.perf_counter() - started,
        "seeds": ends,
    }
    return SearchResult(rank([each.ranked for each in results]), facts)


def _follow(steps: Steps, doing: str) -> SearchResult:
    """Run one search to its end, noting its estimated RMSE on the way."""
    history: dict[str, list[float]] = {"best": [], "median": [], "polish": []}
    latest = {}
    for phase, state in track(steps, doing):
        state = jax.device_get(state)
        latest[phase] = Ranked(state.population, np.asarray(state.errors))
        history[phase].append(float(state.best_error) ** 0.5)
        if phase == "best":
            allowed = state.errors[np.isfinite(state.errors)]
            median = np.median(allowed) if len(allowed) else state.best_error
            history["median"].append(float(median) ** 0.5)
    champion = jax.tree.map(
        lambda array: array[None], Ranked(state.best, np.asarray(state.best_error))
    )
    return SearchResult(
        rank([champion, *latest.values()]), {"candidates": int(state.scored), **history}
    )
