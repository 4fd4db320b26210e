"""Batch orthogonal matching pursuit (Rubinstein, Zibulevsky and Elad, 2008)."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import optimization_barrier
from jax.scipy.linalg import solve_triangular
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, map_chunks, matmul
from jaxspec.devices import chunk_size
from jaxspec.errors import require

Dictionary = Float[AnyArray, "m atoms"]
Signals = Float[AnyArray, "n m"]

_BATCH = 512  # Signals a matrix product, on a CPU.
_CHUNK = 32  # Signals pursued together there: their rows of correlations should fit in cache.


@jax.jit(static_argnames=("sparsity", "order_recursive"))
def omp(
    dictionary: Dictionary,
    signals: Signals,
    sparsity: int,
    order_recursive: bool = False,
) -> tuple[Int[Array, "n sparsity"], Float[Array, "n sparsity"]]:
    """Code signals by orthogonal matching pursuit: ``min |y - D a|^2`` for a sparse a.

    With the sensed atoms as D, that is Eq. 5 of Wu et al. (2019).

    Args:
        dictionary: D, with an atom in each column. Atoms may have any norm.
        signals: The signals y, one a row.
        sparsity: How many distinct atoms each signal gets.
        order_recursive: Take at each step the atom that leaves the least residual, and not the one
            most like the residual. That fits closer when atoms are alike.

    Returns:
        The atoms' indices in the order chosen, and their least-squares coefficients. An atom that
        adds nothing to those before it, as for a black signal, gets the coefficient zero.

    Example:
        >>> indices, coefficients = sparse.omp(np.eye(3), np.array([[2.0, 0.1, -5.0]]), 2)
        >>> print(indices, coefficients)
        [[2 0]] [[-5.  2.]]
    """
    atoms = dictionary.shape[1]
    require(1 <= sparsity <= atoms, f"sparsity must be from 1 to {atoms}, the number of atoms")
    if not len(signals):
        return jnp.zeros((0, sparsity), int), jnp.zeros((0, sparsity))
    norms = jnp.linalg.norm(dictionary, axis=0)
    norms = jnp.where(norms > 0, norms, 1)
    width = 2 ** math.ceil(math.log2(2 * math.sqrt(atoms)))
    unit = jnp.pad(dictionary / norms, [(0, 0), (0, -atoms % width)])

    def correlate(rows: Array) -> Array:
        """Correlate with every atom.

        The atoms lie in a grid, whose best row is found before its column.
        """
        return matmul(rows, unit).reshape(len(rows), -1, width)

    lengths = jnp.sum(unit**2, axis=0).reshape(-1, width)
    pursue = functools.partial(_pursue, correlate(unit.T), lengths, sparsity, order_recursive)
    chunk = min(chunk_size(_CHUNK, 8 * sparsity * atoms), len(signals))

    # Batches hold the signals' numbers, since padding the signals would copy them all.
    indices, coefficients = map_chunks(
        lambda numbers: map_chunks(pursue, correlate(signals[numbers]), chunk),
        jnp.arange(len(signals)),
        max(min(_BATCH, len(signals)), chunk),
    )
    return indices, coefficients / norms[indices]


def synthesise(
    dictionary: Dictionary,
    indices: Int[AnyArray, "n sparsity"],
    coefficients: Float[AnyArray, "n sparsity"],
) -> Float[Array, "n m"]:
    """Compute the signals ``s = D a`` that sparse codes stand for, Eq. 6 of Wu et al. (2019).

    Args:
        dictionary: D, with an atom in each column.
        indices: The atoms of each signal, from `omp`.
        coefficients: Their weights.

    Returns:
        The signals, one a row.

    Example:
        >>> print(sparse.synthesise(np.eye(3), np.array([[2, 0]]), np.array([[-5.0, 2.0]])))
        [[ 2.  0. -5.]]
    """
    # Only a flat copy makes XLA lay the atoms out by rows, and not read each with a stride.
    atoms = optimization_barrier(jnp.ravel(dictionary.T)).reshape(dictionary.T.shape)
    terms = [atoms[indices[:, k]] * coefficients[:, k, None] for k in range(indices.shape[1])]
    return functools.reduce(jnp.add, terms)


def _pursue(
    gram: Array, lengths: Array, sparsity: int, order_recursive: bool, left: Array
) -> tuple[Array, Array]:
    """Run Gram-Schmidt on the chosen atoms, seen only through their correlations with all.

    `left` holds the residuals' correlations, and `novelty` each atom's squared distance from those
    chosen. The steps are written out, so that each reads just the directions so far.
    The barriers keep XLA from computing an array again in each pass that reads it.
    """
    signal, tolerance = jnp.arange(len(left)), 16 * jnp.finfo(gram.dtype).eps
    novelty, directions, steps = lengths, list[Array](), []

    def times(weights: Array, grids: Array) -> Array:
        return weights[:, None, None] * grids

    for step in range(sparsity):
        gain = jnp.where(novelty > tolerance, left**2 / novelty, 0) if order_recursive else left
        row = _argmax(jnp.maximum(gain.max(2), -gain.min(2)))
        col = _argmax(jnp.abs(gain[signal, row]))
        atom = row * left.shape[2] + col

        overlaps = [direction[signal, row, col] for direction in directions]
        squared_length = lengths[row, col] - sum(o * o for o in overlaps)
        useful = squared_length > tolerance
        length = jnp.sqrt(jnp.where(useful, squared_length, 1))
        scale = useful / length
        atom, overlaps, scale, projection = optimization_barrier(
            (atom, overlaps, scale, left[signal, row, col] * scale)
        )
        new = optimization_barrier(times(scale, gram[atom] - sum(map(times, overlaps, directions))))
        directions.append(new)
        left = optimization_barrier(left - times(projection, new))
        if order_recursive:
            novelty = optimization_barrier(novelty - new**2)
        column = jnp.pad(jnp.stack([*overlaps, length], 1), [(0, 0), (0, sparsity - step - 1)])
        steps.append((atom, useful, column, projection))

    chosen, useful, triangle, projections = (
        jnp.stack(part, axis=-1) for part in zip(*steps, strict=True)
    )
    return _distinct(chosen, useful), solve_triangular(triangle, projections[..., None])[..., 0]


def _distinct(chosen: Array, useful: Array) -> Array:
    """Replace the repeats, which come once no atom adds anything, by the first spare atoms."""
    taken = (jnp.where(useful, chosen, -1)[..., None] == jnp.arange(chosen.shape[1])).any(axis=1)
    spare = jnp.take_along_axis(jnp.argsort(taken), jnp.cumsum(~useful, axis=1) - 1, axis=1)
    return jnp.where(useful, chosen, spare)


def _argmax(rows: Array) -> Array:
    """Find each row's largest by comparison: on a CPU, XLA vectorises `max` but not `argmax`."""
    best = rows == rows.max(axis=1, keepdims=True)
    return jnp.where(best, jnp.arange(rows.shape[1]), rows.shape[1] - 1).min(axis=1)
