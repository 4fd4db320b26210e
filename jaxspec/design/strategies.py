"""The searches of a whole problem: what they return, and the genetic one."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec.defaults import MANY_CELLS, usual_population
from jaxspec.design.constraints import cheapest, required_filters
from jaxspec.design.genetic import NEIGHBOURS, PAPER_RATES, nearest_filters
from jaxspec.design.objective import Objective, shard
from jaxspec.design.problem import Problem
from jaxspec.design.search import SearchState, evolve, search
from jaxspec.design.space import Ranked, rank, root
from jaxspec.errors import require, within
from jaxspec.threads import meanwhile

type Track = Callable[[Iterable[Any], str], Iterable[Any]]
"""Passes on the steps of a job, given its description, and may show their progress."""

_LARGE, _REPLACEMENTS = 600, 150  # In a large catalogue, a filter is replaced only by its nearest.


def untracked(steps: Iterable[Any], description: str) -> Iterable[Any]:
    """Show no progress."""
    return steps


@dataclasses.dataclass(frozen=True)
class SearchHistory:
    """The work of a search. Its errors are estimated RMSEs.

    Attributes:
        candidates: How many designs were scored, repeats included.
        seconds: How long that took, without compilation.
        proved: Whether every design was scored.
        best: The best error so far, at each generation.
        median: That generation's median.
        polish: The best error at each step of the last local search.
        seeds: The error at the end of each start.
        unstacked_rmse: The best error without stacks, if they were allowed.
    """

    candidates: int
    seconds: float = 0.0
    proved: bool = False
    best: Sequence[float] | None = None
    median: Sequence[float] | None = None
    polish: Sequence[float] | None = None
    seeds: Sequence[float] | None = None
    unstacked_rmse: float | None = None

    @property
    def excesses(self) -> np.ndarray:
        """How far each start ends above the best one, as a share of its mean squared error."""
        rmses = np.array(self.seeds)
        ends = rmses * np.abs(rmses)
        return (ends - ends.min()) / max(abs(ends.min()), 1e-30)


class SearchResult(NamedTuple):
    """The best few designs, and how they were found."""

    ranked: Ranked
    history: SearchHistory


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

    def __call__(self, problem: Problem, seed: int = 0, track: Track = untracked) -> SearchResult:
        singles, plain = problem.candidates.singles, None
        if singles < len(problem.candidates.parts) and _singles_suffice(problem):
            # Stacks start from the best single filters, and so cannot end up worse.
            plain = self._run(problem, problem.objective_over(singles), None, seed, track)
        ranked, history = self._run(problem, problem.objective, plain and plain.ranked, seed, track)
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
        self, problem: Problem, objective: Objective, start: Ranked | None, seed: int, track: Track
    ) -> SearchResult:
        size, objective = objective.catalogue, shard(objective)
        responses = problem.candidates.filters.values[:size] * problem.gains[0]
        responses *= problem.bare.responses.max(axis=0)
        near = nearest_filters(responses, _REPLACEMENTS if size > _LARGE else problem.count)
        mutations = near[:, : problem.count + NEIGHBOURS]
        replacements = near if size > _LARGE else None

        def steps(seed: int, generations: int) -> Iterator[tuple[str, SearchState]]:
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

        with meanwhile(*self.beside):
            rehearsal = itertools.islice(steps(0, 0), 2)
            jax.block_until_ready(list(track(rehearsal, "Compiling the search")))
        started = time.perf_counter()
        seeds = np.random.default_rng(seed).integers(2**31, size=self.seeds).tolist()
        results = [
            _follow(track(steps(seed, self.generations), f"Searching, {n} of {len(seeds)}"))
            for n, seed in enumerate(seeds, 1)
        ]
        ends = [root(result.ranked.errors[0]) for result in results]
        history = dataclasses.replace(
            results[int(np.argmin(ends))].history,
            candidates=sum(result.history.candidates for result in results),
            seconds=time.perf_counter() - started,
            seeds=ends,
        )
        return SearchResult(rank([result.ranked for result in results]), history)


def _singles_suffice(problem: Problem) -> bool:
    singles = problem.candidates.singles
    rules = problem.candidates.constraints.among_first(singles)
    if singles < problem.count or any(required_filters(rules) >= singles):
        return False
    if rules.prices is None or rules.budget is None:
        return True
    return bool(rules.prices[cheapest(rules, problem.count)].sum() <= rules.budget)


def _follow(steps: Iterable[tuple[str, SearchState]]) -> SearchResult:
    """Run one search to its end, noting its estimated RMSE on the way."""
    best, median, polish, descended = [], [], [], []
    for phase, state in steps:
        state = jax.device_get(state)
        scored = Ranked(state.population, np.asarray(state.errors))
        if phase == "evolve":
            survivors, allowed = scored, state.errors[np.isfinite(state.errors)]
            best.append(root(state.best_error))
            median.append(root(np.median(allowed) if len(allowed) else state.best_error))
        else:
            descended.append(scored)
        if phase == "polish":
            polish.append(root(state.best_error))
    require(
        float(state.best_error) < np.inf, "`objective`: is not finite for any design that was tried"
    )
    champion = jax.tree.map(lambda x: x[None], Ranked(state.best, np.asarray(state.best_error)))
    history = SearchHistory(int(state.scored), best=best, median=median, polish=polish)
    return SearchResult(rank([champion, survivors, *descended]), history)
