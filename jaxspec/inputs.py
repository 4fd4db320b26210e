"""Input stages: the linear map from a pixel's readings to what a network is shown."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, matmul, pytree
from jaxspec.basis import recover_coefficients, svd_basis

_LEAST_SPREAD = 0.05  # Of the largest. A component with less is mostly noise: it is not blown up.


@pytree
class InputStage:
    """A matrix that is applied to each pixel's readings."""

    matrix: Float[AnyArray, "channels features"]
    responses: Float[AnyArray, "channels bands"] | None = None
    """For coefficients, the paper's W, transposed."""
    basis: Float[AnyArray, "bands features"] | None = None
    """For coefficients, the paper's U."""

    def __call__(self, image: Float[Array, "*pixels channels"]) -> Float[Array, "*pixels features"]:
        return matmul(image, self.matrix)


def direct(channels: int) -> InputStage:
    """Make the stage that passes so many channels on as they are."""
    return InputStage(jnp.eye(channels))


def coefficients(
    responses: Float[AnyArray, "channels bands"], basis: Float[AnyArray, "bands features"]
) -> InputStage:
    """Make the stage that recovers basis coefficients: Eq. 5 of Xu et al. (2023).

    Args:
        responses: The camera's, known or estimated.
        basis: From `basis.svd_basis`.
    """
    matrix = recover_coefficients(responses, basis, jnp.eye(len(responses)))
    return InputStage(matrix, responses, basis)


def whitened(readings: Float[AnyArray, "rows channels"], pixels: int, size: int) -> InputStage:
    """Make the stage that gives the leading principal components, each with a mean square of 1.

    Black stays zero. `readings` are those of so many pixels, or their `basis.compress`.
    """
    axes = svd_basis(readings, size)
    spreads = jnp.linalg.norm(matmul(readings, axes), axis=0) / pixels**0.5
    return InputStage(axes / jnp.maximum(spreads, _LEAST_SPREAD * spreads[0]))
