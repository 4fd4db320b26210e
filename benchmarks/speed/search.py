"""The time to reach a good design, against pymoo and random search on the same objective."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np

from benchmarks.speed.inputs import COUNTS, POPULATION, Inputs
from benchmarks.speed.measure import Row, warm_up
from jaxspec import design
from jaxspec.design.genetic import nearest_filters
from jaxspec.design.search import search as default_search
from jaxspec.settings import DesignSettings

type Search = Callable[[int], Iterator[float]]
"""From a seed to the best error of each step."""

_SEEDS = range(1, 6)
_WITHIN = {2: 1e-5, 4: 0.01}  # Of where the search ends.
_PATIENCE = 15  # A peer is stopped at so many times jaxspec's time.
_PYMOO_SIZES = 100, 1000  # The faster counts.


def measure(inputs: Inputs, side: int) -> list[Row]:
    objective, count = inputs.objective("Posterior trace", side), COUNTS[side]
    near = nearest_filters(inputs.responses, count)

    def draw(key: jax.Array) -> design.Designs:
        return design.random_designs(key, POPULATION, objective.catalogue, count, side**2)

    def ours(seed: int) -> Iterator[float]:
        first, later = jax.random.split(jax.random.key(seed))
        steps = default_search(later, objective, draw(first), near, DesignSettings.generations)
        return (float(state.best_error) for _, state in steps)

    def at_random(seed: int) -> Iterator[float]:
        keys = (jax.random.fold_in(jax.random.key(seed), n) for n in itertools.count())
        return (float(design.score(objective, draw(key).tiles).min()) for key in keys)

    cost, _ = warm_up(lambda: min(ours(0)))
    goal = float(np.median([min(ours(seed)) for seed in range(10, 13)])) * (1 + _WITHIN[side])
    seconds = _time_to(goal, ours, np.inf)
    if np.isinf(seconds):
        raise AssertionError("jaxspec's own search missed the goal from most seeds")
    limit = _PATIENCE * seconds
    pymoo = (functools.partial(_pymoo, objective, count, side**2, size) for size in _PYMOO_SIZES)
    peers = {
        "pymoo": min(_time_to(goal, search, limit) for search in pymoo),
        "random search": _time_to(goal, at_random, limit),
    }
    path = f"Search, {side}x{side}, to " + ("its end" if side == 2 else "within 1% of its end")
    return [
        Row(
            path,
            peer,
            seconds,
            min(theirs, limit),
            cost,
            f"to an RMSE of {goal**0.5:.5f}",
            theirs > limit,
        )
        for peer, theirs in peers.items()
    ]


def _time_to(goal: float, search: Search, limit: float) -> float:
    """The median over seeds, without compilation. A search that never arrives takes for ever."""
    next(search(0))
    times = []
    for seed in _SEEDS:
        started, arrived = time.perf_counter(), False
        for error in search(seed):
            if (arrived := error <= goal) or time.perf_counter() - started > limit:
                break
        times.append(time.perf_counter() - started if arrived else np.inf)
        if np.isinf(times).sum() > len(_SEEDS) / 2:
            return np.inf
    return float(np.median(times))


def _pymoo(
    objective: design.Objective, count: int, cells: int, size: int, seed: int
) -> Iterator[float]:
    """Genes are the filters and each spare cell's slot, so a design never has too many filters.

    Uniform crossover and random resetting suit these unordered genes better than pymoo's defaults.
    """
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.mutation import Mutation
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.ux import UniformCrossover
    from pymoo.operators.sampling.rnd import IntegerRandomSampling

    slots, random = cells * (cells > count), np.random.default_rng(seed)
    choices = np.array([objective.catalogue] * count + [count] * slots)

    class Tiles(Problem):
        def _evaluate(self, genes: np.ndarray, out: dict, *_: object, **__: object) -> None:
            filters, pattern = np.split(
                np.resize(np.int32(genes), (size, len(choices))), [count], 1
            )
            tiles = np.take_along_axis(filters, pattern, axis=1) if slots else filters
            out["F"] = np.asarray(design.score(objective, tiles))[: len(genes)]

    class Resetting(Mutation):
        def _do(self, _: Problem, genes: np.ndarray, **__: object) -> np.ndarray:
            reset = random.random(genes.shape) < 1 / len(choices)
            return np.where(reset, random.integers(choices, size=genes.shape), genes)

    algorithm = GA(
        size,
        sampling=IntegerRandomSampling(),
        crossover=UniformCrossover(),
        mutation=Resetting(),
        eliminate_duplicates=size < 500,  # It takes the square of the size.
    )
    problem = Tiles(len(choices), xl=0, xu=choices - 1)
    algorithm.setup(problem, termination=("n_gen", 10**9), seed=seed)
    while True:
        algorithm.next()
        yield float(algorithm.opt[0].F[0])
