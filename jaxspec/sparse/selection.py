"""Choosing varied training patches by volume maximisation."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, matmul
from jaxspec.errors import require

_RIDGE = 1e-5  # Of the mean squared norm: above float32's rounding, below any useful direction.


@jax.jit(static_argnames="count")
def select_by_volume(patches: Float[AnyArray, "n m"], count: int) -> Int[Array, " count"]:
    """Choose varied patches X that greedily maximise ``det(X X' + ridge I)``.

    Wu et al. (2019) names volume maximisation without defining it, and a plain volume is zero
    once there are more patches than dimensions. This is pivoted Cholesky: each pick is the patch
    furthest from the span of those before.

    Args:
        patches: Flattened patches, one a row. Memory grows with the square of their number, so take
            a large pool in groups.
        count: How many to choose.

    Returns:
        Their indices, in the order chosen.

    Example:
        >>> print(sparse.select_by_volume(np.array([[1.9, 0.0], [2.0, 0.0], [0.0, 1.0]]), 2))
        [1 2]
    """
    require(count <= len(patches), f"cannot select {count} of {len(patches)} patches")
    gram = matmul(patches, patches.T)
    ridge = _RIDGE * jnp.mean(jnp.diag(gram)) + jnp.finfo(gram.dtype).tiny
    gram += ridge * jnp.eye(len(patches))

    def pick(state: tuple, step: Array) -> tuple:
        factor, distance = state
        chosen = jnp.argmax(distance)
        row = gram[chosen] - matmul(factor[:, chosen], factor)
        row /= jnp.sqrt(jnp.maximum(distance[chosen], ridge))
        return (factor.at[step].set(row), (distance - row**2).at[chosen].set(-jnp.inf)), chosen

    start = jnp.zeros((count, len(patches)), gram.dtype), jnp.diag(gram)
    return jax.lax.scan(pick, start, jnp.arange(count))[1]
