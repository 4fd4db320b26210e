"""The basis paper's two steps: recover basis coefficients, then map them by a network."""

from typing import Any

import jax
from flax import nnx
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, matmul, pytree, static
from jaxspec.basis import recover_coefficients
from jaxspec.networks.compact import Compact


@pytree
class Network:
    responses: Float[AnyArray, "channels bands"]
    """The paper's W, transposed."""
    basis: Float[AnyArray, "bands n"]
    """The paper's U."""
    linear: Float[AnyArray, "channels bands"]
    """The estimate that the network corrects."""
    width: int = static()
    depth: int = static()
    weights: Any = None
    """The module's parameters, as nested dictionaries."""

    def __call__(self, readings: Float[Array, "*batch h w r"]) -> Float[Array, "*batch h w bands"]:
        graph, _ = nnx.split(nnx.eval_shape(lambda: self.module(jax.random.key(0))))
        coefficients = recover_coefficients(self.responses, self.basis, readings)
        return matmul(readings, self.linear) + nnx.merge(graph, self.weights)(coefficients)

    def module(self, key: Array) -> Compact:
        bands, inputs = self.basis.shape
        return Compact(inputs, bands, self.width, self.depth, rngs=nnx.Rngs(key))

    def initial_weights(self, key: Array) -> Any:
        return nnx.to_pure_dict(nnx.state(self.module(key)))
