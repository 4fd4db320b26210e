"""HSCNN-D (Shi et al., 2018): densely connected blocks, each with two paths."""

import functools
import itertools

import jax.numpy as jnp
from flax import nnx
from jax.nn import relu

from jaxspec.networks.layers import conv3, pointwise
from jaxspec.networks.shapes import Images, join

# Blocks' outputs are joined in groups of this many. Joining them all for each block would copy,
# and keep for the gradient, an amount that grows with the square of the depth.
_GROUP = 6


class Paths(nnx.Module):
    """Two paths of a 3x3 and then a 1x1 convolution, with all four outputs joined."""

    def __init__(self, inputs: int, wide: int, narrow: int, bias: bool, rngs: nnx.Rngs) -> None:
        self.spatial = conv3(inputs, 2 * wide, rngs, bias)  # Both paths' at once.
        self.mixers = nnx.List([pointwise(wide, narrow, rngs, bias) for _ in range(2)])

    def __call__(self, features: Images) -> Images:
        both = relu(self.spatial(features))
        paths = zip(self.mixers, jnp.split(both, 2, axis=-1), strict=True)
        return join(both, *(relu(mix(path)) for mix, path in paths))


class Block(nnx.Module):
    def __init__(self, inputs: int, growth: int, bias: bool, rngs: nnx.Rngs) -> None:
        self.squeeze = pointwise(inputs, 4 * growth, rngs, bias)
        self.paths = Paths(4 * growth, growth, growth // 2, bias, rngs)
        self.fuse = pointwise(2 * (growth + growth // 2), growth, rngs, bias)

    def __call__(self, earlier: list[Images]) -> Images:
        """`earlier` are the parts of its input, which is never joined."""
        ends = list(itertools.accumulate(part.shape[-1] for part in earlier))
        kernels = jnp.split(self.squeeze.kernel[...], ends[:-1])
        squeezed = functools.reduce(jnp.add, map(jnp.matmul, earlier, kernels))
        if self.squeeze.bias is not None:
            squeezed += self.squeeze.bias[...]
        return relu(self.fuse(self.paths(relu(squeezed))))


class Stack(nnx.Module):
    def __init__(self, inputs: int, growth: int, depth: int, bias: bool, rngs: nnx.Rngs) -> None:
        self.stem = Paths(inputs, growth, growth, bias, rngs)
        self.blocks = nnx.List([Block((4 + n) * growth, growth, bias, rngs) for n in range(depth)])

    def __call__(self, images: Images) -> Images:
        groups = [self.stem(images)]
        for count, block in enumerate(self.blocks, 1):
            new = block(groups)
            groups[-1:] = [groups[-1], new] if count % _GROUP == 0 else [join(groups[-1], new)]
        return join(*groups)


class HSCNND(nnx.Module):
    def __init__(
        self,
        inputs: int,
        bands: int,
        growth: int,
        depth: int,
        stacks: int,
        bias: bool,
        rngs: nnx.Rngs,
    ) -> None:
        self.stacks = nnx.List([Stack(inputs, growth, depth, bias, rngs) for _ in range(stacks)])
        self.head = pointwise(stacks * (4 + depth) * growth, bands, rngs, bias)

    def __call__(self, images: Images) -> Images:
        return self.head(join(*(stack(images) for stack in self.stacks)))
