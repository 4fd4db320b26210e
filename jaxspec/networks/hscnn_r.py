"""HSCNN-R (Shi et al., 2018): a residual network."""

from flax import nnx
from jax.nn import relu

from jaxspec.networks.layers import Conv3
from jaxspec.networks.shapes import Images


class Block(nnx.Module):
    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.first, self.second = Conv3(width, width, rngs), Conv3(width, width, rngs)

    def __call__(self, features: Images) -> Images:
        return relu(features + self.second(relu(self.first(features))))


class HSCNNR(nnx.Module):
    def __init__(self, inputs: int, bands: int, width: int, depth: int, rngs: nnx.Rngs) -> None:
        self.stem = Conv3(inputs, width, rngs)
        blocks = (Block(width, rngs) for _ in range(depth))
        self.body = nnx.Sequential(*blocks, Conv3(width, width, rngs))
        self.head = Conv3(width, bands, rngs)

    def __call__(self, images: Images) -> Images:
        stem = self.stem(images)
        return self.head(relu(stem + self.body(stem)))
