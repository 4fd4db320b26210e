"""The trace of a solve, for very many small symmetric systems at once.

The congruence that clears one row and column of M, applied to H too, leaves ``trace(inv(M) @ H)``
as it was and splits off one term of it. Done with the batch on the last axes, that vectorises, and
is many times faster than a LAPACK call for each system.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray

_LARGEST_UNROLLED = 10  # Up to here XLA fuses the written-out elimination into a single loop.
_STAGES = 4


def trace_of_solve(
    matrix: Float[Array, "entries *batch"], other: Float[AnyArray, "entries *#batch"]
) -> Float[Array, " *batch"]:
    """Compute ``trace(inv(M) @ H)`` for positive definite M and symmetric H.

    Both are given as their lower triangles, in the order of `numpy.tril_indices`.
    """
    size = int(np.sqrt(2 * len(matrix)))
    return (_unrolled if size <= _LARGEST_UNROLLED else _looped)(matrix, other, size)


def _unrolled(matrix: Array, other: AnyArray, size: int) -> Array:
    positions = [(i, j) for i in range(size) for j in range(i + 1)]
    m, h = (dict(zip(positions, entries, strict=True)) for entries in (matrix, other))
    trace = jnp.zeros_like(matrix[0])
    for k in range(size):
        inverse = 1 / m[k, k]
        trace += h[k, k] * inverse
        rest = range(k + 1, size)
        factors = {i: m[i, k] * inverse for i in rest}
        halves = {i: h[i, k] - factors[i] * (h[k, k] / 2) for i in rest}
        for i in rest:
            for j in range(k + 1, i + 1):
                m[i, j] -= factors[i] * m[j, k]
                h[i, j] -= factors[i] * halves[j] + factors[j] * halves[i]
    return trace


def _looped(matrix: Array, other: AnyArray, size: int) -> Array:
    def step(k: Array, state: tuple) -> tuple:
        # Applying each pivot one step late lets XLA update the matrices in place.
        m, h, (row, factors, halves), trace = state
        m -= factors[:, None] * row
        h -= factors[:, None] * halves + halves[:, None] * factors
        inverse = 1 / m[k, k]
        factors = m[k] * inverse
        pivot = [m[k], factors, h[k] - factors * (h[k, k] / 2)]
        return m, h, pivot, trace + h[k, k] * inverse

    position = np.zeros((size, size), int)
    position[np.tril_indices(size)] = np.arange(len(matrix))
    position = np.maximum(position, position.T)
    m, h = matrix[position], jnp.broadcast_to(other, matrix.shape)[position]
    pivot, trace = list(jnp.zeros_like(m[:3])), jnp.zeros_like(m[0, 0])
    for stage in np.array_split(np.arange(size), _STAGES):
        done = len(stage)
        m, h, pivot, trace = jax.lax.fori_loop(0, done, step, (m, h, pivot, trace))
        m, h, pivot = m[done:, done:], h[done:, done:], [part[done:] for part in pivot]
    return trace
