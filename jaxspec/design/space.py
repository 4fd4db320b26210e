"""Designs, in a form in which every move keeps the number of distinct filters."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Int

from jaxspec.arrays import AnyArray, pytree
from jaxspec.errors import require

KEPT = 16
"""How many of the best designs a search returns."""

_FEWEST_DRAWN = 5000


@pytree
class Designs:
    """One design, or a batch of them."""

    filters: Int[AnyArray, "*designs count"]
    """Distinct indices into the catalogue."""
    pattern: Int[AnyArray, "*designs cells"]
    """For each cell in row order, an index into `filters`. Each occurs at least once."""

    @property
    def tiles(self) -> Int[Array, "*designs cells"]:
        """Each cell's index into the catalogue: Wu et al.'s encoding."""
        return jnp.take_along_axis(self.filters, self.pattern, axis=-1)

    def __getitem__(self, index: int | slice | AnyArray) -> "Designs":
        return Designs(self.filters[index], self.pattern[index])


class Ranked(NamedTuple):
    """Designs and their errors. From `rank`, their filters differ and the best is first."""

    designs: Designs
    errors: np.ndarray


def rank(parts: Sequence[Ranked], most: int = KEPT) -> Ranked:
    """Keep the best allowed design for each of the best few sets of filters."""
    designs, errors = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    order = np.argsort(errors, kind="stable")[: np.isfinite(errors).sum()]
    filter_sets = np.sort(designs.filters[order], axis=1)
    best = order[np.sort(np.unique(filter_sets, axis=0, return_index=True)[1])[:most]]
    return Ranked(designs[best], errors[best])


def root(error: Any) -> float:
    """Turn a mean squared error into an RMSE. A user's objective that is below zero stays so."""
    return math.copysign(abs(float(error)) ** 0.5, float(error))


def require_tile(responses: AnyArray, tile: tuple[int, int]) -> None:
    """Refuse responses that do not fit a tile.

    They are (*shots, rows, cols, bands), or (channels, bands) for no mosaic or a 1x1 tile.
    """
    require(
        (responses.shape[-3:-1] if responses.ndim > 2 else (1, 1)) == tile,
        f"responses of shape {responses.shape} do not fit a prior for a {tile[0]}x{tile[1]} tile",
    )


def error_weights(importance: ArrayLike, bands: int, floor: float = 0.0) -> np.ndarray:
    """Return the symmetric W for which the weighted squared error is ``|W @ error|**2``.

    `importance` is each band's weight, or a task matrix. No eigenvalue of ``W @ W`` is left below
    `floor`.
    """
    given = np.asarray(importance, float)
    powers, axes = np.linalg.eigh(given.T @ given if given.ndim == 2 else given * np.eye(bands))
    return axes * np.sqrt(powers.clip(floor)) @ axes.T


def join(*batches: Designs) -> Designs:
    """Concatenate batches of designs."""
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *batches)


def replace_filter(design: Designs, slot: Array, new: Array) -> Designs:
    """Change a filter in all its cells, unless the design has the new one already."""
    filters = jnp.asarray(design.filters)
    change = (jnp.arange(len(filters)) == slot) & jnp.all(filters != new)
    return Designs(jnp.where(change, new.astype(filters.dtype), filters), design.pattern)


def swap_cells(design: Designs, first: Array, second: Array) -> Designs:
    """Give two cells each other's filters."""
    pattern = jnp.asarray(design.pattern)
    return Designs(design.filters, pattern[_transposition(len(pattern), first, second)])


def swap_filters(design: Designs, first: Array, second: Array) -> Designs:
    """Give two filters each other's cells."""
    filters = jnp.asarray(design.filters)
    return Designs(filters[_transposition(len(filters), first, second)], design.pattern)


def _transposition(length: int, first: Array, second: Array) -> Array:
    place = jnp.arange(length)
    return jnp.where(place == first, second, jnp.where(place == second, first, place))


def copy_cell(design: Designs, target: Array, source: Array) -> Designs:
    """Give a cell another's filter, unless it is the last cell of its own filter."""
    pattern = jnp.asarray(design.pattern)
    change = (jnp.arange(len(pattern)) == target) & (jnp.sum(pattern == pattern[target]) > 1)
    return Designs(design.filters, jnp.where(change, pattern[source], pattern))


def random_designs(key: Array, number: int, catalogue: int, count: int, cells: int) -> Designs:
    """Draw designs that put distinct filters on a tile, each at least once. It runs on the host.

    Args:
        key: The random key of the draw.
        number: How many designs to draw.
        catalogue: How many filters there are to choose from.
        count: How many filters each design has.
        cells: How many cells the tile has.

    Returns:
        The batch of designs.

    Example:
        >>> designs = design.random_designs(jax.random.key(0), 100, catalogue=50, count=3, cells=4)
        >>> designs.tiles.shape, len(set(designs[0].tiles.tolist()))
        ((100, 4), 3)
    """
    require(
        1 <= count <= min(catalogue, cells), f"{count} filters do not fit the tile or catalogue"
    )
    # A longer draw begins with the shorter one, so all small populations share compiled code.
    draws = np.asarray(jax.random.uniform(key, (max(number, _FEWEST_DRAWN), count + 2 * cells)))
    filter_draws, fill_draws, order_draws = np.split(draws[:number], [count, count + cells], axis=1)
    filters = np.full((number, count), -1, np.int32)
    for slot, last in enumerate(range(catalogue - count, catalogue)):
        # Floyd's sampling, whose cost does not grow with the catalogue.
        picks = np.minimum(filter_draws[:, slot] * (last + 1), last).astype(np.int32)
        filters[:, slot] = np.where((filters == picks[:, None]).any(axis=1), last, picks)
    slots = (fill_draws * count).astype(np.int32) % count
    slots[:, :count] = np.arange(count)
    return Designs(filters, np.take_along_axis(slots, order_draws.argsort(stable=True), axis=1))
