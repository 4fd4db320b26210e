"""Batch orthogonal matching pursuit (Rubinstein, Zibulevsky and Elad, 2008)."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import optimization_barrier
from jax.scipy.linalg import solve_triangular
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, chunks, matmul, unchunk
from jaxspec.devices import chunk_size
from jaxspec.errors import require

_BATCH = 512  # Signals a matrix product, on a CPU.
_CHUNK = 32  # Signals pursued together there: their rows of correlations should fit in cache.
_LANES = 16  # Floats in a vector register.


@functools.partial(jax.jit, static_argnames=("sparsity", "order_recursive"))
def omp(
    dictionary: Float[AnyArray, "m atoms"],
    signals: Float[AnyArray, "n m"],
    sparsity: int,
    order_recursive: bool = False,
) -> tuple[Int[Array, "n sparsity"], Float[Array, "n sparsity"]]:
    """Approximate each signal by `sparsity` distinct columns of the dictionary.

    Each step takes the column most like the residual or, if `order_recursive`, the one that leaves
    the least residual. That fits closer when columns are alike.

    Returns the columns' indices in the order chosen, and their least-squares coefficients.
    Columns may have any norm: the coefficients are for the columns as given. A column that adds
    nothing to those before it, as for a black signal, gets the coefficient zero.
    """
    atoms = dictionary.shape[1]
    require(1 <= sparsity <= atoms, f"sparsity must be from 1 to {atoms}, the number of atoms")
    norms = jnp.linalg.norm(dictionary, axis=0)
    norms = jnp.where(norms > 0, norms, 1)
    lanes = _LANES * math.ceil(2 * math.sqrt(atoms) / _LANES)
    unit = jnp.pad(dictionary / norms, [(0, 0), (0, -atoms % lanes)])
    pursue = functools.partial(_pursue, matmul(unit.T, unit), sparsity, order_recursive, lanes)
    chunk = min(chunk_size(_CHUNK, 8 * sparsity * atoms), max(len(signals), 1))

    def code(batch: Array) -> tuple[Array, Array]:
        coded = jax.lax.map(pursue, chunks(matmul(batch, unit), chunk))
        return jax.tree.map(lambda part: unchunk(part, len(batch)), coded)

    coded = jax.lax.map(code, chunks(signals, max(min(_BATCH, len(signals)), chunk)))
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


def _pursue(
    gram: Array, sparsity: int, order_recursive: bool, lanes: int, correlations: Array
) -> tuple[Array, Array]:
    """Gram-Schmidt on the chosen atoms, seen only through their correlations with every atom.

    The steps are written out, so that each reads just the directions so far, in two fused passes.
    The barriers keep XLA from computing a direction again in each pass that reads it.
    """
    signal, tolerance = jnp.arange(len(correlations)), 16 * jnp.finfo(gram.dtype).eps
    lengths = jnp.diag(gram)
    directions: list[Array] = []
    projections: list[Array] = []
    steps = []

    def known(weights: list[Array]) -> Array | int:
        return sum(w[:, None] * d for w, d in zip(weights, directions, strict=True))

    for step in range(sparsity):
        left, novelty = correlations - known(projections), lengths - sum(d * d for d in directions)
        gain = left**2 / novelty if order_recursive else jnp.abs(left)
        atom = _argmax(jnp.where(novelty > tolerance, gain, -1), lanes)

        overlaps = [direction[signal, atom] for direction in directions]
        novelty = lengths[atom] - sum(o * o for o in overlaps)
        useful = novelty > tolerance
        length = jnp.sqrt(jnp.where(useful, novelty, 1))
        left = correlations[signal, atom] - sum(map(jnp.multiply, projections, overlaps))
        overlaps, scale, left = optimization_barrier((overlaps, useful / length, left))
        directions.append(optimization_barrier((gram[atom] - known(overlaps)) * scale[:, None]))
        projections.append(left * scale)
        column = jnp.pad(jnp.stack([*overlaps, length], 1), [(0, 0), (0, sparsity - step - 1)])
        steps.append((atom, useful, column))

    chosen, useful, triangle = (jnp.stack(part, axis=-1) for part in zip(*steps, strict=True))
    coefficients = solve_triangular(triangle, jnp.stack(projections, axis=1)[..., None])[..., 0]
    return _distinct(chosen, useful), coefficients


def _distinct(chosen: Array, useful: Array) -> Array:
    """Once no atom adds anything, the choice may repeat. Give those places the first spare ones."""
    taken = (jnp.where(useful, chosen, -1)[..., None] == jnp.arange(chosen.shape[1])).any(axis=1)
    spare = jnp.take_along_axis(jnp.argsort(taken), jnp.cumsum(~useful, axis=1) - 1, axis=1)
    return jnp.where(useful, chosen, spare)


def _argmax(values: Array, lanes: int) -> Array:
    """In two levels and by comparison, because XLA vectorises `max` on a CPU but not `argmax`."""

    def place(rows: Array) -> Array:
        best = rows == rows.max(axis=1, keepdims=True)
        return jnp.where(best, jnp.arange(rows.shape[1]), rows.shape[1] - 1).min(axis=1)

    blocks = values.reshape(len(values), -1, lanes)
    lane = place(blocks.max(axis=1))
    return place(blocks[jnp.arange(len(values)), :, lane]) * lanes + lane
