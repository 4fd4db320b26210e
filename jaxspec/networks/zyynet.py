"""ZYYNet: a U-Net with a residual bottleneck before each upsampling.

The basis paper says only "a modified UNet". This is the network of its likeliest source, Zhao et
al., *Hyperspectral Imaging with Random Printed Mask*, so the details are an inference.
"""

from typing import cast

import jax.numpy as jnp
from flax import nnx
from jax import Array, lax
from jax.nn import relu
from jaxtyping import Float

from jaxspec.networks import convolutions
from jaxspec.networks.layers import Conv3, Pointwise
from jaxspec.networks.shapes import Images, pad_to_multiple


def _double(inputs: int, outputs: int, rngs: nnx.Rngs) -> nnx.Sequential:
    return nnx.Sequential(Conv3(inputs, outputs, rngs), relu, Conv3(outputs, outputs, rngs), relu)


def _pool(features: Images) -> Images:
    batch, height, width, _ = features.shape
    return features.reshape(batch, height // 2, 2, width // 2, 2, -1).max(axis=(2, 4))


def _doubled_and_filtered(taps: Array, axis: int) -> Array:
    """The sum of three taps along an axis, each doubled bilinearly. They lie side by side."""

    def moved(values: Array, by: int, mode: str = "constant") -> Array:
        padded = jnp.pad(values, [(int(n == axis),) * 2 for n in range(4)], mode)
        return lax.slice_in_dim(padded, 1 - by, 1 - by + values.shape[axis], axis=axis)

    before, middle, after = jnp.split(taps, 3, axis=-1)

    def even(values: Array) -> Array:
        return 0.75 * values + 0.25 * moved(values, 1, "edge")

    def odd(values: Array) -> Array:
        return 0.75 * values + 0.25 * moved(values, -1, "edge")

    evens = moved(odd(before), 1) + even(middle) + odd(after)
    odds = even(before) + odd(middle) + moved(even(after), -1)
    return lax.collapse(jnp.stack([evens, odds], axis + 1), axis, axis + 2)


def convolve_doubled(coarse: Images, kernel: Float[Array, "3 3 inputs outputs"]) -> Images:
    """A 3x3 convolution of the bilinearly doubled images.

    Doubling commutes with mixing channels, so they are mixed first, on a quarter of the pixels.
    """
    taps = convolutions.pointwise(coarse, lax.collapse(kernel.transpose(2, 0, 1, 3), 1))
    return _doubled_and_filtered(_doubled_and_filtered(taps, 1), 2)


class Up(nnx.Module):
    def __init__(self, width: int, narrow: int, rngs: nnx.Rngs) -> None:
        self.bottleneck = nnx.Sequential(
            Pointwise(2 * width, narrow, rngs),
            relu,
            Conv3(narrow, narrow, rngs),
            Pointwise(narrow, 2 * width, rngs),
        )
        self.merge = _double(3 * width, width, rngs)

    def __call__(self, coarse: Images, skip: Images) -> Images:
        first, second = cast(list[Conv3], self.merge.layers[::2])
        for_coarse, for_skip = jnp.split(first.kernel[...], [coarse.shape[-1]], axis=2)
        risen = convolve_doubled(coarse + self.bottleneck(coarse), for_coarse)
        return relu(second(relu(first.biased(risen + convolutions.dense(skip, for_skip)))))


class ZYYNet(nnx.Module):
    def __init__(self, inputs: int, bands: int, width: int, depth: int, rngs: nnx.Rngs) -> None:
        widths = [width << level for level in range(depth)]
        self.stem = _double(inputs, width, rngs)
        self.downs = nnx.List([_double(each, 2 * each, rngs) for each in widths])
        self.ups = nnx.List([Up(each, width, rngs) for each in reversed(widths)])
        self.head = Conv3(width, bands, rngs)

    def __call__(self, images: Images) -> Images:
        coarsest = 2 ** len(self.downs)
        features, skips = self.stem(pad_to_multiple(images, (coarsest, coarsest))), []
        for down in self.downs:
            skips.append(features)
            features = down(_pool(features))
        for up in self.ups:
            features = up(features, skips.pop())
        return self.head(features)[:, : images.shape[1], : images.shape[2]]
