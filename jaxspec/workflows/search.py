"""Running the search, with its progress, its clock and its history."""

import dataclasses
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec.console import progress, say, track
from jaxspec.design import (
    PAPER_RATES,
    Designs,
    Objective,
    Rates,
    evolve,
    exhaustive,
    polish,
    random_designs,
    satisfy,
    score,
)
from jaxspec.design.constraints import cheapest
from jaxspec.design.genetic import nearest_filters
from jaxspec.design.search import best_distinct
from jaxspec.errors import InputError
from jaxspec.workflows.problem import Problem

KEPT = 16
LONGEST_ENUMERATION = 3600
"""Seconds."""

_LARGE, _REPLACEMENTS = 600, 150  # In a large catalogue, a filter is replaced only by its nearest.
_BATCH_ENTRIES = 2**21


class Ranked(NamedTuple):
    """Designs with distinct sets of filters, best first."""

    designs: Designs
    errors: np.ndarray


class SearchResult(NamedTuple):
    ranked: Ranked
    facts: dict[str, Any]
    """The `search` of metrics.json."""


def run_search(problem: Problem) -> SearchResult:
    if problem.settings.search == "exhaustive":
        return _enumerate(problem)
    singles = problem.candidates.singles
    if singles == len(problem.candidates.parts) or not _singles_suffice(problem):
        return _genetic(problem, problem.objective, None)
    # Stacks start from the best single filters, and so cannot end up worse.
    plain = _genetic(problem, problem.objective_over(singles), None)
    (designs, errors), facts = _genetic(problem, problem.objective, plain.ranked)
    good = errors <= max(errors[0], plain.ranked.errors[0])
    spent = {key: facts[key] + plain.facts[key] for key in ("candidates", "seconds")}
    facts |= spent | {"unstacked_rmse": float(plain.ranked.errors[0]) ** 0.5}
    return SearchResult(Ranked(designs[good], errors[good]), facts)


def _singles_suffice(problem: Problem) -> bool:
    rules, count, singles = (
        problem.candidates.constraints,
        problem.settings.count,
        problem.candidates.singles,
    )
    if singles < count or rules.prices is None or rules.budget is None:
        return singles >= count
    among = dataclasses.replace(rules, prices=rules.prices[:singles])
    return bool(rules.prices[cheapest(among, count)].sum() <= rules.budget)


def allowed_designs(
    problem: Problem, number: int, seed: int, catalogue: int | None = None
) -> Designs:
    """Random designs that meet the constraints."""
    size, rules = catalogue or len(problem.candidates.parts), problem.candidates.constraints
    key = jax.random.key(seed)
    designs = random_designs(key, number, size, problem.settings.count, problem.cells)
    rules = dataclasses.replace(rules, prices=None if rules.prices is None else rules.prices[:size])
    return satisfy(rules, designs, seed)


def _rank(parts: Sequence[Ranked]) -> Ranked:
    designs, errors = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    best = best_distinct(designs, errors, KEPT)
    return Ranked(designs[best], errors[best])


def _genetic(problem: Problem, objective: Objective, start: Ranked | None) -> SearchResult:
    settings, size = problem.settings, objective.catalogue
    responses = problem.candidates.filters.values[:size] * problem.optics.gains[0]
    large = size > _LARGE
    near = nearest_filters(responses, _REPLACEMENTS if large else settings.count)
    rates = PAPER_RATES if settings.paper else Rates()

    def steps(seed: int) -> Iterator[tuple[str, Any]]:
        first = allowed_designs(problem, settings.population, seed, size)
        if start:
            first = jax.tree.map(
                lambda a, b: np.concatenate([a, b])[: len(b)], start.designs, first
            )
        key = jax.random.fold_in(jax.random.key(seed), 1)
        states = evolve(key, objective, first, near[:, : settings.count + 8], rates)
        for state in itertools.islice(states, settings.generations + 1):
            yield "best", state
        if not settings.paper:
            yield from (
                ("polish", each) for each in polish(objective, state, near if large else None)
            )

    seeds = np.random.default_rng(settings.seed).integers(2**31, size=settings.seeds).tolist()
    with progress("Compiling the search"):
        _, state = next(steps(seeds[0]))
        jax.block_until_ready(
            state if settings.paper else next(polish(objective, state, near if large else None))
        )

    found, histories, scored, started = [], [], 0, time.perf_counter()
    for number, seed in enumerate(seeds, 1):
        history: dict[str, list[float]] = {"best": [], "median": [], "polish": []}
        for phase, state in track(
            steps(seed), f"Searching, {number} of {len(seeds)}", settings.generations + 1
        ):
            state = jax.device_get(state)
            history[phase].append(float(state.best_error) ** 0.5)
            if phase == "best":
                allowed = state.errors[np.isfinite(state.errors)]
                history["median"].append(
                    float(np.median(allowed) if len(allowed) else state.best_error) ** 0.5
                )
                bred = Ranked(state.population, state.errors)
        champion = jax.tree.map(lambda array: array[None], Ranked(state.best, state.best_error))
        found.append(_rank([champion, Ranked(state.population, state.errors), bred]))
        histories.append(history)
        scored += int(state.scored)
    ends = [float(each.errors[0]) ** 0.5 for each in found]
    facts = {"candidates": scored, "seconds": time.perf_counter() - started, "seeds": ends}
    return SearchResult(_rank(found), facts | histories[int(np.argmin(ends))])


def _enumerate(problem: Problem) -> SearchResult:
    objective, count, rules = (
        problem.objective,
        problem.settings.count,
        problem.candidates.constraints,
    )
    symmetries = problem.model.symmetries() if problem.settings.tile_shape else None
    patterns = 1 if symmetries is None else exhaustive.count_patterns(count, problem.cells, rules)
    choices = exhaustive.count_choices(objective.catalogue, count, rules)
    about = choices * math.ceil(patterns / (1 if symmetries is None else len(symmetries)))

    size = _BATCH_ENTRIES // problem.cells**2
    with progress("Compiling the search"):
        trial = np.asarray(allowed_designs(problem, size, 0).tiles)
        jax.block_until_ready(score(objective, trial))
    started = time.perf_counter()
    jax.block_until_ready(score(objective, trial))
    pace = (time.perf_counter() - started) / size
    if about * pace > LONGEST_ENUMERATION or patterns > exhaustive.MOST_PATTERNS:
        cost = (
            f"would take {_duration(about * pace)}"
            if about * pace > LONGEST_ENUMERATION
            else "have too many patterns to list"
        )
        raise InputError(
            f"--search exhaustive: about {about:.2g} designs, which {cost}; use --search genetic, "
            "a --pattern, or fewer filters"
        )
    listed = exhaustive.enumerate_designs(objective.catalogue, count, symmetries, rules)
    expected = _duration(len(listed) * pace)
    say(f"Scoring all {len(listed):,} designs up to symmetry, in about {expected}.")

    best: list[Ranked] = []
    started = time.perf_counter()
    for first in track(range(0, len(listed), size), "Enumerating"):
        designs = listed[np.arange(first, first + size).clip(max=len(listed) - 1)]
        errors = np.asarray(
            score(objective, np.take_along_axis(designs.filters, np.asarray(designs.pattern), 1))
        )
        rivals = errors <= (best[0].errors[-1] if best and len(best[0].errors) == KEPT else np.inf)
        best = [_rank([*best, Ranked(designs[rivals], errors[rivals])])]
    facts = {"candidates": len(listed), "seconds": time.perf_counter() - started, "proved": True}
    return SearchResult(best[0], facts)


def _duration(seconds: float) -> str:
    units = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60}
    name, length = next((unit for unit in units.items() if seconds >= 2 * unit[1]), ("s", 1))
    return f"{max(seconds / length, 1):,.0f} {name}" if seconds < 1e14 else "millions of years"
