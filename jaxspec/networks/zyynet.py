"""ZYYNet: a U-Net with a residual bottleneck before each upsampling.

The basis paper says only "a modified UNet". This is the network of its likeliest source, Zhao et
al., *Hyperspectral Imaging with Random Printed Mask*, so the details are an inference.
"""

import jax.numpy as jnp
from flax import nnx
from jax import Array, lax
from jax.nn import relu

from jaxspec.networks.layers import Conv3, Pointwise
from jaxspec.networks.shapes import Images, join, pad_to_multiple


def _double(inputs: int, outputs: int, rngs: nnx.Rngs) -> nnx.Sequential:
    return nnx.Sequential(Conv3(inputs, outputs, rngs), relu, Conv3(outputs, outputs, rngs), relu)


def _pool(features: Images) -> Images:
    batch, height, width, _ = features.shape
    return features.reshape(batch, height // 2, 2, width // 2, 2, -1).max(axis=(2, 4))


def upsample(features: Images) -> Images:
    """Bilinear doubling. `jax.image.resize` gives the same, at a cost cubic in the side."""

    def along(axis: int, values: Array) -> Array:
        padded = jnp.pad(values, [(int(n == axis),) * 2 for n in range(4)], mode="edge")
        neighbours = (lax.slice_in_dim(padded, a, b, axis=axis) for a, b in ((0, -2), (2, None)))
        halves = jnp.stack([0.75 * values + 0.25 * near for near in neighbours], axis + 1)
        return lax.collapse(halves, axis, axis + 2)

    return along(2, along(1, features))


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
        return self.merge(join(upsample(coarse + self.bottleneck(coarse)), skip))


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
