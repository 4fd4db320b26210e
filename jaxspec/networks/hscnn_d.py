"""HSCNN-D (Shi et al., 2018): densely connected blocks, each with two paths."""

import functools
import itertools

import jax.numpy as jnp
from flax import nnx
from jax.nn import relu
from jax.scipy.linalg import block_diag

from jaxspec.networks.convolutions import pointwise
from jaxspec.networks.layers import Conv3, Pointwise
from jaxspec.networks.shapes import Images, join

# So many blocks read all that came before them in one matrix product. Joining it for each block
# would copy, and keep for the gradient, an amount that grows with the square of the depth.
_GROUP = 6


class Paths(nnx.Module):
    """Two paths of a 3x3 and then a 1x1 convolution, with all four outputs joined."""

    def __init__(self, inputs: int, wide: int, narrow: int, bias: bool, rngs: nnx.Rngs) -> None:
        self.spatial = Conv3(inputs, 2 * wide, rngs, bias)  # Both paths' at once.
        self.mixers = nnx.List([Pointwise(wide, narrow, rngs, bias) for _ in range(2)])

    def __call__(self, features: Images) -> Images:
        both = relu(self.spatial(features))
        mixed = pointwise(both, block_diag(*(mixer.kernel[...] for mixer in self.mixers)))
        biases = [mixer.bias[...] for mixer in self.mixers if mixer.bias is not None]
        return join(both, relu(mixed + jnp.concatenate(biases) if biases else mixed))


class Block(nnx.Module):
    def __init__(self, inputs: int, growth: int, bias: bool, rngs: nnx.Rngs) -> None:
        self.squeeze = Pointwise(inputs, 4 * growth, rngs, bias)
        self.paths = Paths(4 * growth, growth, growth // 2, bias, rngs)
        self.fuse = Pointwise(2 * (growth + growth // 2), growth, rngs, bias)

    def __call__(self, squeezed: Images, recent: Images | None) -> Images:
        """`recent` is the end of its input, and `squeezed` the rest times the first kernel."""
        if recent is not None:
            squeezed += pointwise(recent, self.squeeze.kernel[-recent.shape[-1] :])
        return relu(self.fuse(self.paths(relu(self.squeeze.biased(squeezed)))))


class Stack(nnx.Module):
    def __init__(self, inputs: int, growth: int, depth: int, bias: bool, rngs: nnx.Rngs) -> None:
        self.stem = Paths(inputs, growth, growth, bias, rngs)
        self.blocks = nnx.List([Block((4 + n) * growth, growth, bias, rngs) for n in range(depth)])

    def __call__(self, images: Images) -> Images:
        features = self.stem(images)
        for group in itertools.batched(self.blocks, _GROUP):
            kernels = [block.squeeze.kernel[: features.shape[-1]] for block in group]
            shares = jnp.split(pointwise(features, jnp.hstack(kernels)), len(group), axis=-1)
            new: list[Images] = []
            for block, squeezed in zip(group, shares, strict=True):
                new.append(block(squeezed, join(*new) if new else None))
            features = join(features, *new)
        return features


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
        self.head = Pointwise(stacks * (4 + depth) * growth, bands, rngs, bias)

    def __call__(self, images: Images) -> Images:
        kernels = jnp.split(self.head.kernel[...], len(self.stacks))
        parts = map(pointwise, (stack(images) for stack in self.stacks), kernels)
        return self.head.biased(functools.reduce(jnp.add, parts))
