"""One matrix, applied to each pixel of an image."""

from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, matmul, pytree


@pytree
class Linear:
    matrix: Float[AnyArray, "channels bands"]

    def __call__(self, readings: Float[Array, "h w channels"]) -> Float[Array, "h w bands"]:
        return matmul(readings, self.matrix)
