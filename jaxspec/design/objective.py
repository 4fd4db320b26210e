"""Scoring designs from one catalogue: tabulated errors, under the camera's exposure and noise."""

import math
from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, chunks, pytree, unchunk
from jaxspec.imaging import MAX_EXPOSURE, Noise, Signal, auto_exposure, noise_for_snr

_NOISE_FLOOR = 1e-20  # At zero noise Eq. 9 is zero; this keeps the ranking of any other level.
_CHUNK, _CHUNK_ENTRIES = 128, 2**15  # Designs scored together: their systems should fit in cache.


@runtime_checkable
class Tables(Protocol):
    def mse(self, cells: Array, variance: Array) -> Array:
        """Errors (designs,), given each cell's filter and positive variance: (cells, designs)."""
        ...


@runtime_checkable
class Model(Protocol):
    """A prior that is factorised for one objective and one shape of tile."""

    def tabulate(self, responses: np.ndarray) -> Tables: ...


@pytree
class Objective:
    tables: Tables
    white: Float[AnyArray, " filters"]
    """Each filter's reading on white, at the exposure of clear glass, as are the next two."""
    mean: Float[AnyArray, " filters"]
    mean_square: Float[AnyArray, " filters"]
    noise: Noise
    snr: Float[AnyArray, ""]
    """In dB. Infinite, unless read noise follows each design's RMS reading."""
    max_exposure: Float[AnyArray, ""]


def make_objective(
    model: Model,
    responses: Float[AnyArray, "filters bands"],
    signal: Signal,
    noise: Noise,
    *,
    snr: float = np.inf,
    max_exposure: float = MAX_EXPOSURE,
) -> Objective:
    """Tabulate a catalogue, given its `channel_responses`."""
    responses = np.asarray(responses, float)
    objective = Objective(
        tables=model.tabulate(responses),
        white=responses.sum(axis=1),
        mean=responses @ np.asarray(signal.mean),
        mean_square=signal.mean_square(responses),
        noise=noise,
        snr=np.asarray(snr, float),
        max_exposure=np.asarray(max_exposure, float),
    )
    with jax.enable_x64():
        return jax.device_put(objective)


def score(objective: Objective, tiles: Int[AnyArray, "designs cells"]) -> Float[Array, " designs"]:
    """The estimated mean squared error of each design, given its cells' filters in row order.

    The tables lose digits to cancellation, so this runs in float64, which JAX cannot switch on
    inside a transformation. To use it under `jit`, make that call within `jax.enable_x64()`.
    """
    with jax.enable_x64():
        return _score(objective, tiles)


@jax.jit
def _score(objective: Objective, tiles: Array) -> Array:
    def score_chunk(chunk: Array) -> Array:
        cells = chunk.T
        exposure = auto_exposure(objective.white[cells], objective.max_exposure)
        variance = objective.noise.variance(exposure * objective.mean[cells]) + _NOISE_FLOOR
        variance /= exposure**2
        variance += noise_for_snr(objective.mean_square[cells].mean(axis=0), objective.snr) ** 2
        return objective.tables.mse(cells, variance)

    size = min(_CHUNK, math.ceil(_CHUNK_ENTRIES / tiles.shape[1] ** 2))
    errors = unchunk(jax.lax.map(score_chunk, chunks(tiles, size)), len(tiles))
    return errors.astype(jnp.float32)
