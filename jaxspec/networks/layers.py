"""The layers that the networks share."""

import math

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxspec.networks import convolutions
from jaxspec.networks.shapes import Images


class Layer(nnx.Module):
    """A kernel whose last axis is the outputs, and perhaps a bias.

    Unless `initial` is given, the kernel starts as in PyTorch, where the networks were published.
    """

    taps: tuple[int, ...]

    def __init__(
        self,
        inputs: int,
        outputs: int,
        rngs: nnx.Rngs,
        bias: bool = True,
        initial: nnx.Initializer | None = None,
    ) -> None:
        shape = (*self.taps, inputs, outputs)
        self.kernel = nnx.Param((initial or _uniform)(rngs.params(), shape, jnp.float32))
        self.bias = nnx.Param(jnp.zeros(outputs, jnp.float32)) if bias else nnx.data(None)

    def biased(self, features: Images) -> Images:
        return features if self.bias is None else features + self.bias[...]


class Pointwise(Layer):
    taps = ()

    def __call__(self, features: Images) -> Images:
        return self.biased(convolutions.pointwise(features, self.kernel[...]))


class Conv3(Layer):
    taps = 3, 3

    def __call__(self, features: Images) -> Images:
        return self.biased(convolutions.dense(features, self.kernel[...]))


class Halving(Layer):
    taps = 4, 4

    def __call__(self, features: Images) -> Images:
        return self.biased(convolutions.halving(features, self.kernel[...]))


class Depthwise(nnx.Module):
    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(_uniform(rngs.params(), (9, width), jnp.float32))

    def __call__(self, features: Images) -> Images:
        return convolutions.depthwise(features, self.kernel[...])


def _uniform(key: Array, shape: tuple[int, ...], dtype: type) -> Array:
    # Compiling a draw takes longer than making it, so kernels of like size share one.
    drawn = jax.random.uniform(key, 8 ** math.ceil(math.log(math.prod(shape), 8) + 1e-9), dtype, -1)
    return _shaped(drawn, shape)


@jax.jit(static_argnames="shape")
def _shaped(drawn: Array, shape: tuple[int, ...]) -> Array:
    return drawn[: math.prod(shape)].reshape(shape) / math.sqrt(math.prod(shape[:-1]))
