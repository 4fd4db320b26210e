"""Batch orthogonal matching pursuit (Rubinstein, Zibulevsky and Elad, 2008)."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, chunks, matmul, unchunk
from jaxspec.errors import require

_BATCH = 512  # Signals a matrix product.
_CHUNK = 16  # Signals pursued together: their rows of correlations should fit in cache.


@functools.partial(jax.jit, static_argnames="sparsity")
def omp(
    dictionary: Float[AnyArray, "m atoms"], signals: Float[AnyArray, "n m"], sparsity: int
) -> tuple[Int[Array, "n sparsity"], Float[Array, "n sparsity"]]:
    """Approximate each signal by `sparsity` distinct columns of the dictionary.

    Returns the columns' indices in the order chosen, and their least-squares coefficients.
    Columns may have any norm: the coefficients are for the columns as given. A column that adds
    nothing to those before it, as for a black signal, gets the coefficient zero.
    """
    atoms = dictionary.shape[1]
    require(1 <= sparsity <= atoms, f"sparsity must be from 1 to {atoms}, the number of atoms")
    norms = jnp.linalg.norm(dictionary, axis=0)
    norms = jnp.where(norms > 0, norms, 1)
    unit = dictionary / norms
    pursue = functools.partial(_pursue, matmul(unit.T, unit), sparsity=sparsity)

    def code(batch: Array) -> tuple[Array, Array]:
        coded = jax.lax.map(pursue, chunks(matmul(batch, unit), _CHUNK))
        return jax.tree.map(lambda part: unchunk(part, len(batch)), coded)

    coded = jax.lax.map(code, chunks(signals, min(_BATCH, max(len(signals), 1))))
    indices, coefficients = (unchunk(part, len(signals)) for part in coded)
    return indices, coefficients / norms[indices]


def synthesise(
    dictionary: Float[AnyArray, "m atoms"],
    indices: Int[AnyArray, "n sparsity"],
    coefficients: Float[AnyArray, "n sparsity"],
) -> Float[Array, "n m"]:
    """The signals that sparse codes stand for."""
    atoms = jnp.asarray(dictionary).T
    terms = [atoms[indices[:, k]] * coefficients[:, k, None] for k in range(indices.shape[1])]
    return functools.reduce(jnp.add, terms)


class _Pursuit(NamedTuple):
    correlations: Array  # Of the residual with every atom: (n, atoms).
    used: Array  # (n, atoms)
    directions: Array  # Of the orthonormalised chosen atoms with every atom: (sparsity, n, atoms).
    newest: Array  # The last direction. Storing it a step late lets XLA do so in place.


def _pursue(gram: Array, correlations: Array, sparsity: int) -> tuple[Array, Array]:
    """Gram-Schmidt on the chosen atoms, seen only through their correlations with every atom."""
    signal = jnp.arange(len(correlations))
    tolerance = 16 * jnp.finfo(gram.dtype).eps

    def choose(state: _Pursuit, step: Array) -> tuple[_Pursuit, tuple[Array, ...]]:
        directions = state.directions.at[step - 1].set(state.newest)
        atom = _argmax(jnp.where(state.used, -1, jnp.abs(state.correlations)))
        overlaps = directions[:, signal, atom]
        novelty = gram[atom, atom] - jnp.sum(overlaps**2, axis=0)
        length = jnp.sqrt(jnp.where(novelty > tolerance, novelty, 1))
        scale = (novelty > tolerance) / length
        known = sum(o[:, None] * d for o, d in zip(overlaps, directions, strict=True))
        newest = (gram[atom] - known) * scale[:, None]
        projection = state.correlations[signal, atom] * scale
        left = state.correlations - projection[:, None] * newest
        state = _Pursuit(left, state.used.at[signal, atom].set(True), directions, newest)
        return state, (atom, overlaps.at[step].set(length), projection)

    zeros = jnp.zeros_like(correlations)
    start = _Pursuit(correlations, zeros.astype(bool), jnp.stack([zeros] * sparsity), zeros)
    chosen, columns, projections = jax.lax.scan(choose, start, jnp.arange(sparsity))[1]
    return chosen.T, solve_triangular(columns.T, projections.T[..., None])[..., 0]


def _argmax(values: Array) -> Array:
    """In two levels, because XLA vectorises `max` on a CPU but not `argmax`."""
    width = math.isqrt(values.shape[1])
    padded = jnp.pad(values, ((0, 0), (0, -values.shape[1] % width)), constant_values=-1)
    blocks = padded.reshape(len(values), -1, width)
    block = jnp.argmax(blocks.max(axis=2), axis=1)
    return block * width + jnp.argmax(blocks[jnp.arange(len(values)), block], axis=1)
