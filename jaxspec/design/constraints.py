"""What a design must satisfy. The objective is infinite for one that does not."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxspec.arrays import AnyArray, pytree
from jaxspec.design.space import Designs
from jaxspec.errors import require

_ROUNDING = 1 + 1e-9  # So that prices which add up to the budget are within it.
_BARGAINS = 64  # Tries at a cheaper filter, before a design falls back on the cheapest ones.


@pytree
class Constraints:
    """What a design must meet. Leave the filters that may not be used out of the catalogue.

    Attributes:
        required: The indices of the filters that it must have.
        pattern: Each cell's slot. Which filter takes which slot is still free.
        prices: Each filter's price.
        budget: The most that its distinct filters may cost together.
    """

    required: Int[AnyArray, " required"] | None = None
    pattern: Int[AnyArray, " cells"] | None = None
    prices: Float[AnyArray, " filters"] | None = None
    budget: Float[AnyArray, ""] | None = None

    def among_first(self, filters: int) -> "Constraints":
        """Restrict the constraints to the first so many filters of the catalogue."""
        return (
            self if self.prices is None else dataclasses.replace(self, prices=self.prices[:filters])
        )

    def allows(self, tiles: Int[AnyArray, "designs cells"]) -> Bool[Array, " designs"]:
        """Mark the designs that meet the constraints."""
        tiles, allowed = jnp.asarray(tiles), jnp.ones(len(tiles), bool)
        same = tiles[:, :, None] == tiles[:, None]
        if self.required is not None:
            allowed &= (tiles[:, :, None] == self.required).any(axis=1).all(axis=1)
        if self.pattern is not None:
            allowed &= (same == (self.pattern[:, None] == self.pattern)).all(axis=(1, 2))
        if self.prices is not None and self.budget is not None:
            cost = jnp.sum(jnp.asarray(self.prices)[tiles] / same.sum(axis=2), axis=1)
            rounding = max(_ROUNDING, 1 + 8 * float(jnp.finfo(cost.dtype).eps))  # For float32.
            allowed &= cost <= self.budget * rounding
        return allowed


def required_filters(constraints: Constraints) -> Int[np.ndarray, " required"]:
    """List the filters that a design must have, which may be none."""
    return np.asarray([] if constraints.required is None else constraints.required, int)


def cheapest(constraints: Constraints, count: int) -> Int[np.ndarray, " count"]:
    """List the required filters, and then the least costly of the rest."""
    required = required_filters(constraints)
    order = np.argsort(np.asarray(constraints.prices), kind="stable")
    return np.concatenate([required, order[~np.isin(order, required)]])[:count]


def satisfy(constraints: Constraints, designs: Designs, seed: int) -> Designs:
    """Change random designs as little as is easy, so that each is allowed. It runs on the host.

    Args:
        constraints: What they must meet.
        designs: A batch, such as `random_designs` draws.
        seed: The seed of the changes.

    Returns:
        As many designs, all allowed.

    Example:
        >>> drawn = design.random_designs(jax.random.key(0), 100, catalogue=50, count=3, cells=4)
        >>> rules = design.Constraints(required=np.array([7]))
        >>> print(rules.allows(design.satisfy(rules, drawn, seed=0).tiles).all())
        True
    """
    random, filters = np.random.default_rng(seed), np.array(designs.filters)
    (number, count), everyone = filters.shape, np.arange(len(filters))
    required = required_filters(constraints)
    require(len(required) <= count, f"{len(required)} required filters do not fit in {count}")
    for slot, wanted in enumerate(required):
        filters = np.where(filters == wanted, filters[:, slot, None], filters)
        filters[:, slot] = wanted

    if constraints.budget is not None:
        prices, budget = np.asarray(constraints.prices), float(constraints.budget) * _ROUNDING
        least = cheapest(constraints, count)
        require(prices[least].sum() <= budget, "no design is within the budget")
        order = np.argsort(prices)
        for _ in range(_BARGAINS if len(required) < count else 0):
            slots = random.integers(len(required), count, number)
            replaced: np.ndarray = filters[everyone, slots]
            cheaper = np.searchsorted(prices.take(order), prices.take(replaced))
            shares: np.ndarray = random.random(number)
            places = shares * cheaper
            new = order[places.astype(int)]
            change = (prices[filters].sum(axis=1) > budget) & (filters != new[:, None]).all(axis=1)
            filters[everyone[change], slots[change]] = new[change]
        filters[prices[filters].sum(axis=1) > budget] = least

    if constraints.pattern is None:
        return Designs(filters, np.asarray(designs.pattern))
    pattern = np.broadcast_to(constraints.pattern, designs.pattern.shape)
    return Designs(random.permuted(filters, axis=1), pattern.astype(designs.pattern.dtype))
