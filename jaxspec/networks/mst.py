"""MST++ (Cai et al., 2022): U-shaped stages of attention across channels."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxspec.networks.layers import INITIAL, conv3, pointwise
from jaxspec.networks.shapes import Images, join, pad_to_multiple, unfold

_gelu = functools.partial(jax.nn.gelu, approximate=False)


class Depthwise(nnx.Module):
    """A 3x3 filter for each channel, as nine shifts: grouped convolutions are slow on a CPU."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(INITIAL(rngs.params(), (9, width)))

    def __call__(self, features: Images) -> Images:
        _, height, width, _ = features.shape
        padded = jnp.pad(features, [(0, 0), (1, 1), (1, 1), (0, 0)])
        shifts = (padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3))
        return functools.reduce(jnp.add, map(jnp.multiply, shifts, self.kernel[...]))


class Attention(nnx.Module):
    """Within a head, each channel becomes a mixture of those whose images resemble its own."""

    def __init__(self, width: int, heads: int, rngs: nnx.Rngs) -> None:
        self.query, self.key, self.value = (pointwise(width, width, rngs, False) for _ in range(3))
        self.sharpness = nnx.Param(jnp.ones((heads, 1, 1)))
        self.projection = pointwise(width, width, rngs)
        self.position = nnx.Sequential(Depthwise(width, rngs), _gelu, Depthwise(width, rngs))

    def __call__(self, features: Images) -> Images:
        batch, height, width, _ = features.shape

        def by_head(images: Images) -> Array:
            return images.reshape(batch, height * width, self.sharpness.shape[0], -1)

        def unit(channels: Array) -> Array:
            return channels * jax.lax.rsqrt(jnp.sum(channels**2, axis=1, keepdims=True) + 1e-12)

        query, key = (unit(by_head(layer(features))) for layer in (self.query, self.key))
        shares = jax.nn.softmax(jnp.einsum("bphi,bphj->bhij", key, query) * self.sharpness[...])
        value = self.value(features)
        mixed = jnp.einsum("bhij,bphj->bphi", shares, by_head(value))
        return self.projection(mixed.reshape(features.shape)) + self.position(value)


class Block(nnx.Module):
    def __init__(self, head_width: int, heads: int, rngs: nnx.Rngs) -> None:
        width = head_width * heads
        self.attention = Attention(width, heads, rngs)
        self.feed_forward = nnx.Sequential(
            nnx.LayerNorm(width, epsilon=1e-5, use_fast_variance=False, rngs=rngs),
            pointwise(width, 4 * width, rngs, bias=False),
            _gelu,
            Depthwise(4 * width, rngs),
            _gelu,
            pointwise(4 * width, width, rngs, bias=False),
        )

    def __call__(self, features: Images) -> Images:
        features += self.attention(features)
        return features + self.feed_forward(features)


class Level(nnx.Module):
    """One level of a U, around all those below it."""

    def __init__(self, head_width: int, heads: int, below: nnx.Module, rngs: nnx.Rngs) -> None:
        width = head_width * heads
        self.encoder, self.decoder = (Block(head_width, heads, rngs) for _ in range(2))
        self.down = nnx.Conv(
            width, 2 * width, (4, 4), 2, padding=1, use_bias=False, kernel_init=INITIAL, rngs=rngs
        )
        self.below = below
        # A 2x2 transposed convolution of stride 2 is a 1x1 convolution to four pixels.
        self.up = pointwise(2 * width, 4 * width, rngs, bias=False)
        self.up_bias = nnx.Param(jnp.zeros(width))
        self.fuse = pointwise(2 * width, width, rngs, bias=False)

    def __call__(self, features: Images) -> Images:
        skip = self.encoder(features)
        risen = unfold(self.up(self.below(self.down(skip))), (2, 2)) + self.up_bias[...]
        return self.decoder(self.fuse(join(risen, skip)))


class Stage(nnx.Module):
    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        u = Level(width, 1, Level(width, 2, Block(width, 4, rngs), rngs), rngs)
        self.body = nnx.Sequential(
            conv3(width, width, rngs, bias=False), u, conv3(width, width, rngs, bias=False)
        )

    def __call__(self, features: Images) -> Images:
        return features + self.body(features)


class MST(nnx.Module):
    """As published, it is as wide as the cube has bands. Any other width ends in a 1x1 head."""

    def __init__(self, inputs: int, bands: int, width: int, depth: int, rngs: nnx.Rngs) -> None:
        self.stem = conv3(inputs, width, rngs, bias=False)
        stages = (Stage(width, rngs) for _ in range(depth))
        self.body = nnx.Sequential(*stages, conv3(width, width, rngs, bias=False))
        self.head = nnx.identity if width == bands else pointwise(width, bands, rngs, bias=False)

    def __call__(self, images: Images) -> Images:
        stem = self.stem(pad_to_multiple(images, (8, 8)))
        return self.head(stem + self.body(stem))[:, : images.shape[1], : images.shape[2]]
