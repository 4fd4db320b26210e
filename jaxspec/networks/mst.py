"""MST++ (Cai et al., 2022): U-shaped stages of attention across channels."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxspec.networks import layers
from jaxspec.networks.shapes import Images, pad_to_multiple, unfold

_conv = functools.partial(layers.conv, use_bias=False)
_pointwise = functools.partial(layers.linear, use_bias=False)
_linear = functools.partial(layers.linear, kernel_init=nnx.initializers.normal(0.02))


def _gelu(values: Array) -> Array:
    """Compute the exact GELU.

    `jax.nn.gelu` goes through erfc, which takes a CPU three times as long.
    """
    return values * (0.5 + 0.5 * jax.lax.erf(values * 0.5**0.5))


class Attention(nnx.Module):
    """Within a head, each channel becomes a mixture of those whose images resemble its own."""

    def __init__(self, width: int, heads: int, rngs: nnx.Rngs) -> None:
        self.query, self.key, self.value = (
            _linear(width, width, rngs, use_bias=False) for _ in range(3)
        )
        self.sharpness = nnx.Param(jnp.ones((heads, 1, 1)))
        self.projection = _linear(width, width, rngs)
        self.position = nnx.Sequential(
            layers.depthwise(width, rngs), _gelu, layers.depthwise(width, rngs)
        )

    def __call__(self, features: Images) -> Images:
        by_head = len(features), -1, len(self.sharpness), features.shape[-1] // len(self.sharpness)
        query, key = (f(features).reshape(by_head).astype("f4") for f in (self.query, self.key))
        value = self.value(features)

        def inverse_length(images: Array) -> Array:
            return jax.lax.rsqrt(jnp.maximum(jnp.sum(images**2, axis=1), 1e-12))

        cosines = jnp.einsum("bphk,bphq->bhkq", key, query)
        cosines *= inverse_length(key)[..., None] * inverse_length(query)[:, :, None]
        shares = nnx.softmax(cosines * self.sharpness).astype(value.dtype)
        mixed = jnp.einsum("bhkq,bphq->bphk", shares, value.reshape(by_head))
        return self.projection(mixed.reshape(value.shape)) + self.position(value)


class Block(nnx.Module):
    """Attention and then a feed-forward network, each beside a shortcut."""

    def __init__(self, head_width: int, heads: int, rngs: nnx.Rngs) -> None:
        width = head_width * heads
        self.attention = Attention(width, heads, rngs)
        self.feed_forward = nnx.Sequential(
            nnx.LayerNorm(width, epsilon=1e-5, use_fast_variance=False, rngs=rngs),
            _pointwise(width, 4 * width, rngs),
            _gelu,
            layers.depthwise(4 * width, rngs),
            _gelu,
            _pointwise(4 * width, width, rngs),
        )

    def __call__(self, features: Images) -> Images:
        features += self.attention(features)
        return features + self.feed_forward(features)


class Level(nnx.Module):
    """One level of a U, around all those below it."""

    def __init__(self, head_width: int, heads: int, below: nnx.Module, rngs: nnx.Rngs) -> None:
        width = head_width * heads
        self.encoder, self.decoder = (Block(head_width, heads, rngs) for _ in range(2))
        self.down = _conv(width, 2 * width, rngs, side=4, strides=2)
        self.below = below
        # A 2x2 transposed convolution of stride 2 is a 1x1 convolution to four pixels.
        self.up = _pointwise(2 * width, 4 * width, rngs)
        self.up_bias = nnx.Param(jnp.zeros(width))
        self.fuse = _pointwise(2 * width, width, rngs)

    def __call__(self, features: Images) -> Images:
        skip = self.encoder(features)
        risen = unfold(self.up(self.below(self.down(skip))), (2, 2)) + self.up_bias
        return self.decoder(self.fuse(jnp.concatenate([risen, skip], axis=-1)))


class Stage(nnx.Module):
    """A U of three levels, beside a shortcut."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        u = Level(width, 1, Level(width, 2, Block(width, 4, rngs), rngs), rngs)
        self.body = nnx.Sequential(_conv(width, width, rngs), u, _conv(width, width, rngs))

    def __call__(self, features: Images) -> Images:
        return features + self.body(features)


class MST(nnx.Module):
    """`depth` stages, as wide as the cube has bands. Any other `width` ends in a 1x1 head."""

    period = 8  # Its attention spans the whole image, so it has no reach.

    def __init__(
        self, inputs: int, bands: int, width: int | None = None, depth: int = 3, *, rngs: nnx.Rngs
    ) -> None:
        width = width or bands
        self.stem = _conv(inputs, width, rngs)
        stages = (Stage(width, rngs) for _ in range(depth))
        self.body = nnx.Sequential(*stages, _conv(width, width, rngs))
        self.head = nnx.identity if width == bands else _pointwise(width, bands, rngs)

    def __call__(self, images: Images) -> Images:
        stem = self.stem(pad_to_multiple(images, (self.period, self.period)))
        return self.head(stem + self.body(stem))[:, : images.shape[1], : images.shape[2]]
