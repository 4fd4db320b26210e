"""MST++ (Cai et al., 2022): U-shaped stages of attention across channels."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxspec.arrays import einsum
from jaxspec.networks import convolutions
from jaxspec.networks.activations import gelu
from jaxspec.networks.layers import Conv3, Depthwise, Halving, Pointwise
from jaxspec.networks.shapes import Images, join, pad_to_multiple, unfold


class Attention(nnx.Module):
    """Within a head, each channel becomes a mixture of those whose images resemble its own."""

    def __init__(self, width: int, heads: int, rngs: nnx.Rngs) -> None:
        self.query, self.key, self.value = (Pointwise(width, width, rngs, False) for _ in range(3))
        self.sharpness = nnx.Param(jnp.ones((heads, 1, 1)))
        self.projection = Pointwise(width, width, rngs)
        self.position = nnx.Sequential(Depthwise(width, rngs), gelu, Depthwise(width, rngs))

    def __call__(self, features: Images) -> Images:
        # Queries and keys enter only through inner products over pixels, so the features' Gram
        # matrix serves for both, and the mixing and the projection become one matrix an image.
        gram = jax.vmap(convolutions.gram)(features)
        shape = len(gram[0]), len(self.sharpness), -1
        query, key = (layer.kernel[...].reshape(shape) for layer in (self.query, self.key))

        def unit(kernel: Array) -> Array:
            squares = einsum("ihc,bij,jhc->bhc", kernel, gram, kernel)
            return kernel * jax.lax.rsqrt(jnp.maximum(squares, 1e-12))[:, None]

        cosines = einsum("bihk,bij,bjhq->bhkq", unit(key), gram, unit(query))
        shares = jax.nn.softmax(cosines * self.sharpness[...])
        projection = self.projection.kernel[...].reshape(*shares.shape[1:3], -1)
        mixing = einsum("bhkq,hko->bhqo", shares, projection).reshape(gram.shape)
        value = self.value(features)
        mixed = jax.vmap(convolutions.pointwise)(value, mixing.astype(value.dtype))
        return self.projection.biased(mixed) + self.position(value)


class Block(nnx.Module):
    def __init__(self, head_width: int, heads: int, rngs: nnx.Rngs) -> None:
        width = head_width * heads
        self.attention = Attention(width, heads, rngs)
        self.feed_forward = nnx.Sequential(
            nnx.LayerNorm(width, epsilon=1e-5, use_fast_variance=False, rngs=rngs),
            Pointwise(width, 4 * width, rngs, bias=False),
            gelu,
            Depthwise(4 * width, rngs),
            gelu,
            Pointwise(4 * width, width, rngs, bias=False),
        )

    def __call__(self, features: Images) -> Images:
        features += self.attention(features)
        return features + self.feed_forward(features)


class Level(nnx.Module):
    """One level of a U, around all those below it."""

    def __init__(self, head_width: int, heads: int, below: nnx.Module, rngs: nnx.Rngs) -> None:
        width = head_width * heads
        self.encoder, self.decoder = (Block(head_width, heads, rngs) for _ in range(2))
        self.down = Halving(width, 2 * width, rngs, bias=False)
        self.below = below
        # A 2x2 transposed convolution of stride 2 is a 1x1 convolution to four pixels.
        self.up = Pointwise(2 * width, 4 * width, rngs, bias=False)
        self.up_bias = nnx.Param(jnp.zeros(width))
        self.fuse = Pointwise(2 * width, width, rngs, bias=False)

    def __call__(self, features: Images) -> Images:
        skip = self.encoder(features)
        risen = unfold(self.up(self.below(self.down(skip))), (2, 2)) + self.up_bias[...]
        return self.decoder(self.fuse(join(risen, skip)))


class Stage(nnx.Module):
    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        u = Level(width, 1, Level(width, 2, Block(width, 4, rngs), rngs), rngs)
        self.body = nnx.Sequential(
            Conv3(width, width, rngs, bias=False), u, Conv3(width, width, rngs, bias=False)
        )

    def __call__(self, features: Images) -> Images:
        return features + self.body(features)


class MST(nnx.Module):
    """As published, it is as wide as the cube has bands. Any other width ends in a 1x1 head."""

    def __init__(self, inputs: int, bands: int, width: int, depth: int, rngs: nnx.Rngs) -> None:
        self.stem = Conv3(inputs, width, rngs, bias=False)
        stages = (Stage(width, rngs) for _ in range(depth))
        self.body = nnx.Sequential(*stages, Conv3(width, width, rngs, bias=False))
        self.head = nnx.identity if width == bands else Pointwise(width, bands, rngs, bias=False)

    def __call__(self, images: Images) -> Images:
        stem = self.stem(pad_to_multiple(images, (8, 8)))
        return self.head(stem + self.body(stem))[:, : images.shape[1], : images.shape[2]]
