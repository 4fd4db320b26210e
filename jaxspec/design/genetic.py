"""The genetic operators of Wu et al. (2019), section 5."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, pytree, static
from jaxspec.design.space import Designs, copy_cell, join, replace_filter, swap_cells

NEIGHBOURS = 8  # The paper gives no number.


@pytree
class Rates:
    """How often the genetic algorithm applies each of its operators."""

    selection: float = static(default=0.7)
    """The part of a generation that survives by roulette. Crossover makes the rest."""
    crossover: float = static(default=0.5)
    """The chance that a pair of filters is exchanged."""
    mutation: float = static(default=0.15)
    """The chance of each of the three mutations."""
    elite: float = static(default=0.01)
    """The best part of a generation, which survives unchanged."""


PAPER_RATES = Rates(elite=0.0)


def nearest_filters(
    responses: Float[AnyArray, "filters bands"], count: int
) -> Int[np.ndarray, "filters near"]:
    """List each filter's nearest by the cosine ``a . b / (|a| |b|)``, itself first.

    Args:
        responses: Each filter's curve.
        count: How many filters a design has. The lists are long enough to hold eight others.

    Returns:
        A row of indices for each filter.

    Example:
        >>> print(design.nearest_filters(np.array([[1.0, 0.0], [0.0, 1.0], [0.9, 0.1]]), 1)[0])
        [0 2 1]
    """
    responses, near = np.asarray(responses, float), min(NEIGHBOURS + count, len(responses))
    unit = responses / np.maximum(np.linalg.norm(responses, axis=1, keepdims=True), 1e-30)

    def of(rows: np.ndarray) -> np.ndarray:
        distances = -rows @ unit.T
        some = np.sort(np.argpartition(distances, near - 1, axis=1)[:, :near], axis=1)
        order = np.argsort(np.take_along_axis(distances, some, 1), axis=1, kind="stable")
        return np.take_along_axis(some, order, 1).astype(np.int32)

    return np.concatenate([of(unit[first : first + 512]) for first in range(0, len(unit), 512)])


def roulette(key: Array, errors: Float[AnyArray, " designs"], number: int) -> Int[Array, " number"]:
    """Draw designs with chances in proportion to their fitness, 1 / error (Eq. 10).

    If an objective is not positive, it is first shifted so that its best lies as far above zero
    as it does below the mean.
    """
    errors = jnp.asarray(errors)
    excess = errors - errors.min()
    shifted = excess + excess.mean(where=jnp.isfinite(errors))
    errors = jnp.where(errors.min() > 0, errors, shifted).clip(jnp.finfo(errors.dtype).tiny)
    return jax.random.choice(key, len(errors), (number,), p=errors.min() / errors)


def crossover(key: Array, first: Designs, second: Designs, rate: float) -> tuple[Designs, Designs]:
    """Pair at random the filters that the parents do not share, and exchange some pairs."""
    order, chance = jax.random.uniform(key, (2, len(first.filters)))
    shared = first.filters[:, None] == second.filters
    only_first, only_second = ~shared.any(axis=1), ~shared.any(axis=0)
    shuffled = jnp.argsort(jnp.argsort(jnp.where(only_first, order, 2)))
    paired = shuffled[:, None] == jnp.where(only_second, jnp.cumsum(only_second) - 1, -1)
    exchange = paired & (chance < rate)[:, None]

    def child(own: Designs, other: Designs, exchange: Array) -> Designs:
        received = jnp.asarray(other.filters)[exchange.argmax(axis=1)]
        return Designs(jnp.where(exchange.any(axis=1), received, own.filters), own.pattern)

    return child(first, second, exchange), child(second, first, exchange.T)


def mutate(
    key: Array, design: Designs, neighbours: Int[AnyArray, "filters near"], rate: float
) -> Designs:
    """Take a neighbouring filter, swap two cells and copy a cell, each with chance `rate`."""
    chance, first, second = jax.random.uniform(key, (3, 3))

    def maybe(mutation: int, mutant: Designs, design: Designs) -> Designs:
        return jax.tree.map(lambda a, b: jnp.where(chance[mutation] < rate, a, b), mutant, design)

    filters = jnp.asarray(design.filters)
    slot = _pick(first[0], jnp.ones_like(filters, bool))
    near = jnp.asarray(neighbours)[filters[slot]]
    unused = jnp.all(near[:, None] != filters, axis=1)
    new = near[_pick(second[0], unused & (jnp.cumsum(unused) <= NEIGHBOURS))]
    design = maybe(0, replace_filter(design, slot, new), design)

    pattern = jnp.asarray(design.pattern)
    cell = _pick(first[1], jnp.ones_like(pattern, bool))
    design = maybe(1, swap_cells(design, cell, _pick(second[1], pattern != pattern[cell])), design)

    pattern = jnp.asarray(design.pattern)
    cell = _pick(first[2], jnp.sum(pattern[:, None] == pattern, axis=1) > 1)
    return maybe(2, copy_cell(design, cell, _pick(second[2], pattern != pattern[cell])), design)


def _pick(draw: Array, allowed: Array) -> Array:
    """Give the allowed index that a uniform draw selects, or 0 if none is allowed."""
    return jnp.argmax(jnp.cumsum(allowed) > draw * allowed.sum())


def breed(
    key: Array,
    population: Designs,
    errors: Float[AnyArray, " designs"],
    neighbours: Int[AnyArray, "filters near"],
    rates: Rates,
) -> Designs:
    """Breed the next generation, by selection, crossover and mutation."""
    size = len(errors)
    select_key, cross_key, mutate_key = jax.random.split(key, 3)
    couples = round(size * (1 - rates.selection)) // 2
    drawn = population[roulette(select_key, errors, size)]
    children = jax.vmap(crossover, (0, 0, 0, None))(
        jax.random.split(cross_key, couples),
        drawn[:couples],
        drawn[couples : 2 * couples],
        rates.crossover,
    )
    mutants = jax.vmap(mutate, (0, 0, None, None))(
        jax.random.split(mutate_key, size),
        join(*children, drawn[2 * couples :]),
        neighbours,
        rates.mutation,
    )
    elite = int(np.ceil(size * rates.elite))
    return join(mutants[: size - elite], population[jax.lax.top_k(-errors, elite)[1]])
