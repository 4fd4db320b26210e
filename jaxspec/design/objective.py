"""Scoring designs from one catalogue, under every light, the camera's noise and the constraints."""

import dataclasses
import functools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int

from jaxspec import devices
from jaxspec.arrays import AnyArray, is_traced, map_chunks, pytree, static
from jaxspec.design.conditions import Conditions, Levels
from jaxspec.design.constraints import Constraints
from jaxspec.errors import require
from jaxspec.imaging import MAX_EXPOSURE, Noise, Signal

_CHUNK, _CHUNK_ENTRIES = 128, 2**15  # Designs scored together: their systems should fit in cache.


@runtime_checkable
class Tables(Protocol):
    """A model's errors for the filters of one catalogue."""

    def mse(self, cells: Array, variance: Array) -> Array:
        """Score designs, given each cell's filter and positive variance as (cells, designs)."""
        ...

    def design_bytes(self, cells: int) -> int:
        """Estimate the memory that `mse` takes for each design."""
        ...


@runtime_checkable
class Model(Protocol):
    """A prior that is factorised for one objective and one shape of tile."""

    def mse(self, responses: AnyArray, variance: ArrayLike) -> Array:
        """Score one camera, given as (rows, cols, bands), or as (channels, bands) for no tile."""
        ...

    def tabulate(self, responses: np.ndarray) -> Tables:
        """Precompute what makes those errors fast for the filters of one catalogue."""
        ...

    def symmetries(self) -> np.ndarray:
        """List the permutations of a tile's cells, one a row, that leave every error as it was."""
        ...


class TileModel:
    """What a model knows from the shape of its tile alone."""

    tile: tuple[int, ...]

    @property
    def cells(self) -> int:
        """How many cells its tile has."""
        return math.prod(self.tile)

    def symmetries(self) -> np.ndarray:
        """Give the identity alone, unless the model knows of more."""
        return np.arange(self.cells)[None]


@pytree
class PlainModel(TileModel):
    """A model made of one JAX function, ``mse(responses, variance)``, with no faster tables."""

    mse: Callable[..., Array] = static()
    tile: tuple[int, ...] = static()
    """Its rows and columns, (shots, rows, cols) for a rig, or (channels,) for a wheel."""

    def tabulate(self, responses: AnyArray) -> "_PlainTables":
        """Prepare to score a catalogue's designs, one by one under `vmap`."""
        return _PlainTables(self, responses)


@pytree
class _PlainTables:
    model: PlainModel
    responses: AnyArray

    def mse(self, cells: Array, variance: Array) -> Array:
        cells, variance = (x.T.reshape(-1, *self.model.tile) for x in (cells, variance))
        return jax.vmap(self.model.mse)(self.responses[cells], variance)

    def design_bytes(self, cells: int) -> int:
        return 2**16 * cells  # Unknown, so it is taken to be generous.


@pytree
class Objective:
    """A model's tables for one catalogue. `make_objective` makes it, and `score` reads it.

    Attributes:
        tables: The model's tables, under each light.
        levels: What each filter reads of white and of the scenes, under each light.
        conditions: The scenes' brightness, the noise and the exposure rule.
        constraints: What a design must keep to.
        shot: For a rig, the channel at each cell of a shot. The tables have a row for each channel
            behind each filter.
        mesh: The devices that share the designs to be scored. `shard` sets it.
        float64: Whether it is scored in float64, which the built-in tables need.
        cells: How many cells each design has. A wheel's or a rig's may have any number.
    """

    tables: tuple[Tables, ...]
    levels: tuple[Levels, ...]
    conditions: Conditions
    constraints: Constraints
    shot: tuple[int, ...] = static(default=(0,))
    mesh: Mesh | None = static(default=None)
    float64: bool = static(default=True)
    cells: int | None = static(default=None)

    def precision(self) -> AbstractContextManager[Any]:
        """Give the context in which to place it, and to call anything jitted that scores it."""
        return jax.enable_x64(self.float64)

    @property
    def catalogue(self) -> int:
        """How many filters it has."""
        return len(self.levels[0].white) // (max(self.shot) + 1)

    def has_filters(self, tiles: Int[AnyArray, "designs cells"]) -> Bool[AnyArray, " designs"]:
        """Mark the designs whose filters are all in the catalogue."""
        return ((tiles >= 0) & (tiles < self.catalogue)).all(axis=1)

    def rows(self, slots: Int[Array, "slots designs"]) -> Int[Array, "cells designs"]:
        """Give each cell's row of the tables, from the filter in each slot of a design."""
        rows = slots[:, None] * (max(self.shot) + 1) + np.array(self.shot, slots.dtype)[:, None]
        return rows.reshape(-1, slots.shape[1])


def make_objective(
    model: Model,
    responses: Float[AnyArray, "*lights filters bands"],
    signal: Signal,
    noise: Noise,
    *,
    snr: float = np.inf,
    max_exposure: float = MAX_EXPOSURE,
    constraints: Constraints = Constraints(),
    behind: Float[AnyArray, "rows cols bands"] | None = None,
    float32_shape: tuple[int, ...] | None = None,
) -> Objective:
    """Tabulate a model for a catalogue, so that `score` can rate thousands of its designs.

    Args:
        model: A prior that is factorised for one objective and one tile.
        responses: The catalogue's `channel_responses`. Of several lights, the worst counts.
        signal: How bright scenes are, which sets the shot noise.
        noise: In units of full scale.
        snr: Adds read noise so many dB below each design's RMS reading.
        max_exposure: As a multiple of the exposure of clear glass.
        constraints: A design that breaks them scores infinity.
        behind: For a rig, the sensitivity at each cell of its camera's tile. Each of a design's
            filters then covers that whole tile, for one shot with its own exposure.
        float32_shape: Give the shape of a design's cells to score it in float32, by the model's
            own `mse`. That needs no tables and works under any `jit`, but is far slower.

    Returns:
        The objective that `score` and the searches take.

    Example:
        >>> prior = priors.fit_gaussian(np.random.default_rng(0).random((1, 64, 64, 2)))
        >>> model, filters = design.periodic_prior(prior, None), np.eye(2) / 2
        >>> objective = design.make_objective(model, filters, prior.signal, js.Noise(0.01))
        >>> objective.catalogue
        2
    """
    model = PlainModel(model.mse, float32_shape) if float32_shape else model
    by_light = np.asarray(responses, float).reshape(-1, *responses.shape[-2:])
    shot, cells = [0], None
    if behind is not None:
        channels, index = np.unique(np.concatenate(behind), axis=0, return_inverse=True)
        by_light = (by_light[:, :, None] * channels).reshape(len(by_light), -1, channels.shape[1])
        shot, cells = index.ravel().tolist(), index.size
    conditions = Conditions(signal, noise, np.float64(snr), np.float64(max_exposure), cells)
    tile_cells = getattr(model, "cells", 1)
    objective = Objective(
        tuple(map(model.tabulate, by_light)),
        tuple(map(conditions.levels, by_light)),
        conditions,
        constraints,
        tuple(shot),
        float64=not float32_shape,
        cells=tile_cells if tile_cells > 1 and behind is None else None,
    )
    with objective.precision():
        return jax.device_put(objective)


def shard(objective: Objective, mesh: Mesh | None = None) -> Objective:
    """Share an objective's scoring among devices. Each scores a part of the designs.

    Args:
        objective: From `make_objective`.
        mesh: The devices; all that there are unless given.

    Returns:
        An objective that gives the same scores. On one device it is the one given.

    Example:
        >>> prior = priors.fit_gaussian(np.random.default_rng(0).random((1, 64, 64, 2)))
        >>> model, filters = design.periodic_prior(prior, None), np.eye(2) / 2
        >>> objective = design.make_objective(model, filters, prior.signal, js.Noise(0.01))
        >>> shared, tiles = design.shard(objective), np.array([[0, 0], [0, 1]])
        >>> np.allclose(design.score(shared, tiles), design.score(objective, tiles))
        True
    """
    mesh = mesh or devices.batch_mesh()
    if mesh.size == 1:
        return objective
    with objective.precision():
        return dataclasses.replace(devices.replicate(objective, mesh), mesh=mesh)


def score(objective: Objective, tiles: Int[AnyArray, "designs cells"]) -> Float[Array, " designs"]:
    """Estimate each design's mean squared error: ``max(camera_mse)`` over the lights.

    Tables lose digits to cancellation, so they are read in float64, which JAX cannot switch on
    inside a transformation. To use them under `jit`, make that call within `objective.precision()`.
    There, a design that names a filter which the catalogue lacks scores NaN.

    Args:
        objective: From `make_objective`.
        tiles: A row for each design, with the catalogue's index of each cell's filter in row order.

    Returns:
        The errors, and infinity for a design that breaks the constraints.

    Example:
        >>> prior = priors.fit_gaussian(np.random.default_rng(0).random((1, 64, 64, 2)))
        >>> model, filters = design.periodic_prior(prior, None), np.eye(2) / 2
        >>> objective = design.make_objective(model, filters, prior.signal, js.Noise(0.01))
        >>> twins, both_bands = design.score(objective, np.array([[0, 0], [0, 1]]))
        >>> print(f"{twins:.2f} {both_bands:.4f}")
        0.04 0.0001
    """
    require(
        tiles.ndim == 2 and objective.cells in (None, tiles.shape[1]),
        f"`tiles`: must have shape (designs, {objective.cells or 'cells'}), not {tiles.shape}",
    )
    require(
        is_traced(tiles) or objective.has_filters(np.asarray(tiles)).all(),
        f"`tiles`: must hold indices into the catalogue, from 0 to {objective.catalogue - 1}",
    )
    with objective.precision():
        return _score(objective, tiles)


@jax.jit
def _score(objective: Objective, tiles: Array) -> Array:
    return devices.map_rows(_score_on_one_device, objective, tiles, objective.mesh)


def _score_on_one_device(objective: Objective, tiles: Array) -> Array:
    def score_chunk(chunk: Array) -> Array:
        rows = objective.rows(chunk.T)

        def under(tables: Tables, levels: Levels) -> Array:
            of_cells = jax.tree.map(lambda level: level[rows], levels)
            # Without the barrier, XLA computes it again for each entry of a design's systems.
            variance = jax.lax.optimization_barrier(objective.conditions.variance(of_cells))
            return tables.mse(rows, variance)

        worst = functools.reduce(jnp.maximum, map(under, objective.tables, objective.levels))
        usable = objective.constraints.allows(chunk) & jnp.isfinite(worst)
        return jnp.where(objective.has_filters(chunk), jnp.where(usable, worst, jnp.inf), jnp.nan)

    cells = tiles.shape[1] * len(objective.shot)
    in_cache = min(_CHUNK, math.ceil(_CHUNK_ENTRIES / cells**2))
    fitting = devices.chunk_size(in_cache, objective.tables[0].design_bytes(cells))
    size = math.ceil(len(tiles) / math.ceil(len(tiles) / fitting)) if fitting > _CHUNK else fitting
    return map_chunks(score_chunk, tiles, size).astype(jnp.float32)


def camera_mse(
    model: Model, conditions: Conditions, responses: Float[AnyArray, "*cells bands"]
) -> Float[Array, ""]:
    """Compute one camera's error at its own exposure t: ``model.mse(t responses, noise)``.

    It is what `score` gives under one light, but for any responses, and with a gradient.

    Args:
        model: From `periodic_prior` or `support_prior`.
        conditions: The scenes' brightness, the noise and the exposure rule.
        responses: Each cell's `imaging.channel_responses`, in the shape that `posterior_mse` takes.

    Returns:
        The mean squared error.

    Example:
        >>> prior = priors.fit_gaussian(np.random.default_rng(0).random((1, 64, 64, 2)))
        >>> model = design.periodic_prior(prior, None)
        >>> conditions = design.Conditions(prior.signal, js.Noise(0.01))
        >>> print(f"{design.camera_mse(model, conditions, np.eye(2) / 2):.4f}")
        0.0001
    """
    levels = conditions.levels(responses.reshape(-1, responses.shape[-1]))
    return model.mse(responses, conditions.variance(levels).reshape(responses.shape[:-1]))
