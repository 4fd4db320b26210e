"""Root-polynomial regression (Finlayson et al., 2015): nonlinear, but in step with exposure."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, matmul, pytree, safe_sqrt
from jaxspec.reconstruct.base import Footprint, Readings, Values

_FARTHEST = 7  # Of more than eight channels, only near ones are paired, which keeps the terms few.


def root_terms(readings: Float[AnyArray, "*pixels channels"]) -> Float[Array, "*pixels terms"]:
    """List the readings, and then the root of the product of each pair."""
    first, second = np.triu_indices(readings.shape[-1], 1)
    near = second - first <= _FARTHEST
    roots = safe_sqrt(jnp.asarray(readings))
    return jnp.concatenate([readings, roots[..., first[near]] * roots[..., second[near]]], -1)


@pytree
class RootPolynomial:
    """Root-polynomial regression at each pixel: ``spectrum = [y_i, sqrt(y_i y_j)] @ matrix``.

    Attributes:
        matrix: A row for each reading y_i, and then one for each pair that is at most 7 apart.
    """

    matrix: Float[AnyArray, "terms bands"]
    footprint = Footprint()

    def __call__(self, readings: Readings) -> Values:
        return matmul(root_terms(readings), self.matrix)
