"""The genetic search of a whole problem, with its progress, its clock and its history."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np

from jaxspec.console import progress, track
from jaxspec.defaults import MANY_CELLS, usual_population
from jaxspec.design.constraints import cheapest
from jaxspec.design.genetic import NEIGHBOURS, PAPER_RATES, nearest_filters
from jaxspec.design.objective import Objective, shard
from jaxspec.design.problem import Problem
from jaxspec.design.ranking import Ranked, SearchHistory, SearchResult, rank, root
from jaxspec.design.search import SearchState, evolve, search
from jaxspec.errors import require, within
from jaxspec.threads import meanwhile

type Steps = Iterator[tuple[str, SearchState]]
"""Each state, with the name of its phase."""

_LARGE, _REPLACEMENTS = 600, 150  # In a large catalogue, a filter is replaced only by its nearest.


@dataclasses.dataclass(frozen=True)
class GeneticSearch:
    """A genetic algorithm with local searches. Called on a problem, it returns the best designs.

    Attributes:
        population: Designs in each generation: 5000 unless given, or fewer on a tile past 5x5.
        generations: How many are bred.
        seeds: How many times it starts afresh.
        as_published: Follow Wu et al. (2019): no elitism, and no local search.
        runners_up: Also rank every design that is one filter away from the best.
        beside: Jobs for another thread while it compiles. They end before its clock starts.
    """

    population: int | None = None
    generations: int = 30
    seeds: int = 3
    as_published: bool = False
    runners_up: bool = True
    beside: tuple[Callable[[], object], ...] = ()

    def __post_init__(self) -> None:
        within("population", self.population, 2, 1_000_000)
        within("generations", self.generations, 0, 100_000)
        within("seeds", self.seeds, 1, 100)

    def __call__(self, problem: Problem, seed: int = 0) -> SearchResult:
        singles, plain = problem.candidates.singles, None
        if singles < len(problem.candidates.parts) and _singles_suffice(problem):
            # Stacks start from the best single filters, and so cannot end up worse.
            plain = self._run(problem, problem.objective_over(singles), None, seed)
        ranked, history = self._run(problem, problem.objective, plain and plain.ranked, seed)
        if self.runners_up:  # A converged population may have lost them.
            best, rules = ranked.designs[0], problem.candidates.constraints
            near = (problem.replacements(best, n, rules) for n in range(problem.count))
            ranked = rank([ranked, *near])
        if not plain:
            return SearchResult(ranked, history)
        good = ranked.errors <= max(ranked.errors[0], plain.ranked.errors[0])
        history = dataclasses.replace(
            history,
            candidates=history.candidates + plain.history.candidates,
            seconds=history.seconds + plain.history.seconds,
            unstacked_rmse=root(plain.ranked.errors[0]),
        )
        return SearchResult(Ranked(ranked.designs[good], ranked.errors[good]), history)

    def _run(
        self, problem: Problem, objective: Objective, start: Ranked | None, seed: int
    ) -> SearchResult:
        size, objective = objective.catalogue, shard(objective)
        responses = problem.candidates.filters.values[:size] * problem.gains[0]
        responses *= problem.acquisition.channels(problem.grid).max(axis=0)
        near = nearest_filters(responses, _REPLACEMENTS if size > _LARGE else problem.count)
        mutations = near[:, : problem.count + NEIGHBOURS]
        replacements = near if size > _LARGE else None

        def steps(seed: int, generations: int) -> Steps:
            sparing = problem.tile and problem.cells > MANY_CELLS and not self.as_published
            population = self.population or usual_population(problem.tile if sparing else None)
            draw = problem.evenly_lit_designs if sparing else problem.random_designs
            first = draw(population, seed, size)
            if start:
                first = jax.tree.map(lambda a, b: np.vstack([a, b])[: len(b)], start.designs, first)
            key = jax.random.fold_in(jax.random.key(seed), 1)
            if not self.as_published:
                return search(key, objective, first, mutations, generations, replacements)
            states = evolve(key, objective, first, mutations, PAPER_RATES)
            return zip(itertools.repeat("evolve", generations + 1), states, strict=False)

        with progress("Compiling the search"), meanwhile(*self.beside):
            jax.block_until_ready(list(itertools.islice(steps(0, 0), 2)))
        started = time.perf_counter()
        seeds = np.random.default_rng(seed).integers(2**31, size=self.seeds).tolist()
        results = [
            _follow(steps(each, self.generations), f"Searching, {n} of {len(seeds)}")
            for n, each in enumerate(seeds, 1)
        ]
        ends = [root(each.ranked.errors[0]) for each in results]
        history = dataclasses.replace(
            results[int(np.argmin(ends))].history,
            candidates=sum(each.history.candidates for each in results),
            seconds=time.perf_counter() - started,
            seeds=ends,
        )
        return SearchResult(rank([each.ranked for each in results]), history)


def _singles_suffice(problem: Problem) -> bool:
    singles = problem.candidates.singles
    rules = problem.candidates.constraints.among_first(singles)
    if singles < problem.count or (rules.required is not None and rules.required.max() >= singles):
        return False
    if rules.prices is None or rules.budget is None:
        return True
    return bool(rules.prices[cheapest(rules, problem.count)].sum() <= rules.budget)


def _follow(steps: Steps, doing: str) -> SearchResult:
    """Run one search to its end, noting its estimated RMSE on the way."""
    best, median, polish, descended = [], [], [], []
    for phase, state in track(steps, doing):
        state = jax.device_get(state)
        found = Ranked(state.population, np.asarray(state.errors))
        if phase != "evolve":
            descended.append(found)
        if phase == "polish":
            polish.append(root(state.best_error))
        elif phase == "evolve":
            survivors, allowed = found, state.errors[np.isfinite(state.errors)]
            best.append(root(state.best_error))
            median.append(root(np.median(allowed) if len(allowed) else state.best_error))
    require(
        float(state.best_error) < np.inf, "`objective`: is not finite for any design that was tried"
    )
    champion = jax.tree.map(lambda x: x[None], Ranked(state.best, np.asarray(state.best_error)))
    history = SearchHistory(int(state.scored), best=best, median=median, polish=polish)
    return SearchResult(rank([champion, survivors, *descended]), history)
