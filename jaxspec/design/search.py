"""The search: generations of the genetic algorithm, and descents from their best designs.

All are generators that yield their state after each step, so that a caller can show progress,
record convergence or stop early.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec import devices
from jaxspec.arrays import AnyArray, pytree
from jaxspec.defaults import MANY_CELLS
from jaxspec.design.genetic import Rates, breed
from jaxspec.design.objective import Objective, score
from jaxspec.design.space import (
    Designs,
    Ranked,
    copy_cell,
    join,
    rank,
    replace_filter,
    swap_cells,
    swap_filters,
)

_STARTS = 16  # Distinct sets of filters that the local search descends from.
_START_ENTRIES = 4096  # Fewer for large tiles, whose neighbours are many and slow to score.
_GROUPS = 4  # On a large tile the starts descend in so many groups, one after another.
_COMBINED = 128  # On a tile of many cells, a step combines up to so many of the best moves.
_LEAST_COMBINED_GAIN = 3e-3  # Its last steps would take as long as the rest, for 0.01 dB each.
_LEAST_GAIN = 1e-6  # Relative. Equivalent designs differ by less, through rounding.


@pytree
class SearchState:
    """A search after one of its steps.

    Attributes:
        population: Its present designs.
        errors: Their mean squared errors.
        best: The best design so far, which need not have survived.
        best_error: Its error.
        scored: How many designs it has scored, repeats included.
    """

    population: Designs
    errors: Float[AnyArray, " designs"]
    best: Designs
    best_error: Float[AnyArray, ""]
    scored: Int[AnyArray, ""]


def search(
    key: Array,
    objective: Objective,
    population: Designs,
    neighbours: Int[AnyArray, "filters near"],
    generations: int,
    replacements: Int[AnyArray, "filters _"] | None = None,
) -> Iterator[tuple[Literal["evolve", "descend", "polish"], SearchState]]:
    """Run `evolve`, with a `polish` at its end and a few brief ones before.

    Descents do most of the work, so they come early too, and from populations of every age. Their
    results do not join the population, which would soon hold nothing else.
    """
    due = np.linspace(generations, 0, min(_GROUPS, _starts(population, 1))).round()
    state = _unscored(population, objective)
    for number in range(generations + 1):
        with objective.precision():
            state = _generation(key, number, objective, state, neighbours, Rates())
        yield "evolve", state
        if number in due:
            low = state
            for low in polish(objective, state, replacements, brief=number < generations):
                yield "polish" if number == generations else "descend", low
            state = dataclasses.replace(low, population=state.population, errors=state.errors)


def evolve(
    key: Array,
    objective: Objective,
    population: Designs,
    neighbours: Int[AnyArray, "filters near"],
    rates: Rates,
) -> Iterator[SearchState]:
    """Run the genetic algorithm of Wu et al. (2019), section 5, with the fitness ``1 / error``.

    Args:
        key: The random key of all the generations.
        objective: From `make_objective`.
        population: The first generation, such as `random_designs` draws.
        neighbours: From `nearest_filters`: what a mutation may put in each filter's place.
        rates: How often each operator is applied. `PAPER_RATES` are the published ones.

    Returns:
        The scored first population, and then one generation after another, without end.

    Example:
        >>> prior = priors.fit_gaussian(np.random.default_rng(0).random((1, 64, 64, 2)))
        >>> filters = np.array([[0.5, 0.0], [0.4, 0.1], [0.1, 0.4], [0.0, 0.5]])
        >>> model, key = design.periodic_prior(prior, None), jax.random.key(0)
        >>> objective = design.make_objective(model, filters, prior.signal, js.Noise(0.01))
        >>> first = design.random_designs(key, 20, catalogue=4, count=2, cells=2)
        >>> near = design.nearest_filters(filters, count=2)
        >>> states = design.evolve(key, objective, first, near, design.PAPER_RATES)
        >>> *_, last = (next(states) for _ in range(5))
        >>> print(np.sort(last.best.filters))  # The two that overlap least.
        [0 3]
    """
    state = _unscored(population, objective)
    for number in itertools.count():
        with objective.precision():
            state = _generation(key, number, objective, state, neighbours, rates)
        yield state


def _starts(population: Designs, groups: int) -> int:
    return min(_STARTS, math.ceil(_START_ENTRIES / groups / population.pattern.shape[1] ** 2))


def _unscored(population: Designs, objective: Objective) -> SearchState:
    population = jax.device_get(population)
    errors = np.full(len(population.filters), np.inf, np.float32)
    state = SearchState(population, errors, population[0], np.asarray(errors[0]), np.asarray(0))
    return _placed(state, objective)


def _placed(state: SearchState, objective: Objective) -> SearchState:
    """Place a state as a step's result will be, or the second step would compile again."""
    with objective.precision():
        return devices.replicate(state, objective.mesh) if objective.mesh else state


@jax.jit
def _generation(
    key: Array, number: Array, objective: Objective, state: SearchState, near: Array, rates: Rates
) -> SearchState:
    # The first population is scored as it is. Choosing here spares a second compilation.
    bred = breed(jax.random.fold_in(key, number), state.population, state.errors, near, rates)
    population = jax.tree.map(functools.partial(jnp.where, number > 0), bred, state.population)
    errors = score(objective, population.tiles)
    return devices.keep_whole(_advance(state, population, errors, len(errors)), objective.mesh)


def _advance(state: SearchState, population: Designs, errors: Array, scored: int) -> SearchState:
    champion = jnp.argmin(errors)
    improved = errors[champion] < state.best_error
    best = jax.tree.map(functools.partial(jnp.where, improved), population[champion], state.best)
    best_error = jnp.minimum(errors[champion], state.best_error)
    return SearchState(population, errors, best, best_error, state.scored + scored)


def polish(
    objective: Objective,
    state: SearchState,
    replacements: Int[AnyArray, "filters near"] | None = None,
    brief: bool = False,
) -> Iterator[SearchState]:
    """Move the best distinct designs to their best neighbours, until none has a better one.

    Each step is ``x = argmin(error(neighbour))``. A neighbour has one filter replaced, two filters
    or two cells swapped, or one cell copied.

    Args:
        objective: From `make_objective`.
        state: From `evolve`.
        replacements: For each filter, those that may replace it. Unless given, any may.
        brief: Descend from only the first few designs.

    Returns:
        The state after each step.

    Example:
        >>> prior = priors.fit_gaussian(np.random.default_rng(0).random((1, 64, 64, 2)))
        >>> filters = np.array([[0.5, 0.0], [0.4, 0.1], [0.1, 0.4], [0.0, 0.5]])
        >>> model, key = design.periodic_prior(prior, None), jax.random.key(0)
        >>> objective = design.make_objective(model, filters, prior.signal, js.Noise(0.01))
        >>> first = design.random_designs(key, 20, catalogue=4, count=2, cells=2)
        >>> near = design.nearest_filters(filters, count=2)
        >>> start = next(design.evolve(key, objective, first[:1], near, design.Rates()))
        >>> *_, end = design.polish(objective, start)
        >>> print(np.sort(end.best.filters))
        [0 3]
    """
    population = state.population
    size = _starts(population, _GROUPS)
    least_gain = _LEAST_COMBINED_GAIN if population.pattern.shape[1] > MANY_CELLS else _LEAST_GAIN
    scored = Ranked(population, np.asarray(state.errors))
    starts, errors = rank([scored], size if brief else _starts(population, 1))
    for group in itertools.batched(range(len(errors)), size):
        rows = np.resize(group, size)
        host = dataclasses.replace(
            jax.device_get(state), population=starts[rows], errors=errors[rows]
        )
        state, to_beat = _placed(host, objective), np.full(size, np.inf)
        while np.any((before := np.asarray(state.errors)) < to_beat):
            to_beat = before - least_gain * np.abs(before)
            with objective.precision():
                state = _descend(objective, state, replacements)
            yield state


@jax.jit
def _descend(objective: Objective, state: SearchState, replacements: Array | None) -> SearchState:
    def around(design: Designs) -> Designs:
        everything = jnp.broadcast_to(
            jnp.arange(objective.catalogue), (len(design.filters), objective.catalogue)
        )
        return _neighbourhood(
            design, everything if replacements is None else replacements[design.filters]
        )

    candidates = jax.vmap(around)(state.population)
    starts, moves, cells = candidates.pattern.shape
    errors = score(objective, candidates.tiles.reshape(-1, cells)).reshape(starts, moves)
    scored = errors.size
    if cells > MANY_CELLS:
        best = jax.vmap(Designs.__getitem__)(candidates, jnp.argsort(errors)[:, :_COMBINED])
        candidates = jax.vmap(_combined)(state.population, best)
        errors = score(objective, candidates.tiles.reshape(-1, cells)).reshape(starts, -1)
        scored += errors.size
    population = jax.vmap(Designs.__getitem__)(candidates, errors.argmin(axis=1))
    moved = _advance(state, population, errors.min(axis=1), scored)
    return devices.keep_whole(moved, objective.mesh)


def _combined(start: Designs, neighbours: Designs) -> Designs:
    """Make the first neighbour's move, then the second's too, and so on, unless they clash."""

    def add(design: Designs, neighbour: Designs) -> tuple[Designs, Designs]:
        was, now, to = (jnp.append(d.filters, d.pattern) for d in (start, design, neighbour))
        clashes = jnp.any((to != was) & (now != was))
        new = Designs(*jnp.split(jnp.where(to != was, to, now), [len(start.filters)]))
        slots = jnp.arange(len(new.filters))
        distinct = jnp.sum(new.filters[:, None] == new.filters) == len(slots)
        fits = ~clashes & distinct & jnp.isin(slots, new.pattern).all()
        design = jax.tree.map(functools.partial(jnp.where, fits), new, design)
        return design, design

    return jax.lax.scan(add, start, neighbours)[1]


def _neighbourhood(design: Designs, replacements: Int[Array, "count near"]) -> Designs:
    """List the design itself, and every one that is a move away."""
    (count, near), cells = replacements.shape, len(design.pattern)
    moves: list[tuple[Callable[[Designs, Array, Array], Designs], AnyArray]] = [
        (swap_filters, np.array(np.triu_indices(count))),
        (replace_filter, jnp.stack([np.arange(count).repeat(near), replacements.ravel()])),
        (swap_cells, np.array(np.triu_indices(cells if cells > count else 0, 1))),
        (copy_cell, np.indices((cells, cells if cells > count else 0)).reshape(2, -1)),
    ]
    return join(*(jax.vmap(move, (None, 0, 0))(design, *where) for move, where in moves))
