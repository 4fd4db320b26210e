"""Running the search, with its progress, its clock and its history."""

import itertools
import time
from collections.abc import Iterator

import jax
import numpy as np

from jaxspec.console import progress, track
from jaxspec.design import (
    PAPER_RATES,
    Objective,
    SearchState,
    evolve,
    shard,
)
from jaxspec.design.constraints import cheapest
from jaxspec.design.genetic import NEIGHBOURS, nearest_filters
from jaxspec.design.search import search
from jaxspec.workflows.enumeration import enumerate_all
from jaxspec.workflows.problem import Problem
from jaxspec.workflows.ranking import Ranked, SearchResult, rank

type Steps = Iterator[tuple[str, SearchState]]
"""Each state, with the name of its phase."""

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
        # These are the likeliest runners-up, which a converged population may have lost.
        best, rules = ranked.designs[0], problem.candidates.constraints
        ranked = rank(
            [ranked, *(problem.replacements(best, n, rules) for n in range(len(best.filters)))]
        )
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


def _genetic(problem: Problem, objective: Objective, start: Ranked | None) -> SearchResult:
    settings, size, objective = problem.settings, objective.catalogue, shard(objective)
    responses = problem.candidates.filters.values[:size] * problem.optics.gains[0]
    near = nearest_filters(responses, _REPLACEMENTS if size > _LARGE else settings.count)
    mutations, replacements = (
        near[:, : settings.count + NEIGHBOURS],
        near if size > _LARGE else None,
    )

    def steps(seed: int, generations: int) -> Steps:
        first = problem.random_designs(settings.population, seed, size)
        if start:
            first = jax.tree.map(lambda a, b: np.vstack([a, b])[: len(b)], start.designs, first)
        key = jax.random.fold_in(jax.random.key(seed), 1)
        if not settings.paper:
            return search(key, objective, first, mutations, generations, replacements)
        states = evolve(key, objective, first, mutations, PAPER_RATES)
        return zip(itertools.repeat("evolve", generations + 1), states, strict=False)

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
    descended = []
    for phase, state in track(steps, doing):
        state = jax.device_get(state)
        found = Ranked(state.population, np.asarray(state.errors))
        if phase != "evolve":
            descended.append(found)
        if phase == "polish":
            history["polish"].append(float(state.best_error) ** 0.5)
        elif phase == "evolve":
            survivors = found
            history["best"].append(float(state.best_error) ** 0.5)
            allowed = state.errors[np.isfinite(state.errors)]
            median = np.median(allowed) if len(allowed) else state.best_error
            history["median"].append(float(median) ** 0.5)
    champion = jax.tree.map(
        lambda array: array[None], Ranked(state.best, np.asarray(state.best_error))
    )
    return SearchResult(
        rank([champion, survivors, *descended]), {"candidates": int(state.scored), **history}
    )
