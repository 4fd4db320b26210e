"""A network behind its input stage, alone or correcting a linear estimate."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, matmul, pytree, static
from jaxspec.inputs import InputStage
from jaxspec.networks.architecture import Architecture
from jaxspec.networks.shapes import Images, fold, unfold
from jaxspec.reconstruct.base import Footprint, Reconstructor

_DIMMEST = 0.25  # Of the typical level. Colours darker than this are mostly noise.
_CORRECTION = 0.25  # Of a pixel's level, so that the network's output is near unit scale.


@pytree
class Network:
    architecture: Architecture = static()
    bands: int = static()
    stage: InputStage
    front: Reconstructor | None = None
    """For a mosaic, what first makes an image of the frame."""
    linear: Float[AnyArray, "channels bands"] | None = None
    """From that image to the estimate that is corrected. Without it, the network gives the cube."""
    typical: Float[AnyArray, "1"] = dataclasses.field(default_factory=lambda: jnp.ones(1))
    """The RMS of the training spectra."""
    block: tuple[int, int] = static(default=(1, 1))
    """The pixels that the network takes as one. With a tile as the block, it knows each filter."""
    weights: dict[str, AnyArray] = dataclasses.field(default_factory=dict)

    def __call__(self, readings: Float[Array, "h w r"]) -> Float[Array, "h w bands"]:
        return self.batched(readings[None])[0]

    def batched(self, readings: Float[Array, "batch h w r"]) -> Float[Array, "batch h w bands"]:
        images = readings if self.front is None else jax.vmap(self.front.__call__)(readings)
        if self.linear is None:
            return self._module(self.stage(images))
        # Dividing by the root of the brightness lets dark pixels teach as much as bright ones, yet
        # keeps brightness as a clue.
        estimate = matmul(images, self.linear)
        power = jnp.mean(estimate**2, axis=-1, keepdims=True) / self.typical**2
        level = (power + _DIMMEST**2) ** 0.25
        correction = self._module(self.stage(images) / level)
        return estimate + _CORRECTION * self.typical * level * correction

    @property
    def footprint(self) -> Footprint:
        period, reach, local = self.architecture.footprint()
        rows, cols = self.block
        own = Footprint((rows * period, cols * period), (reach + 1) * max(self.block) - 1, local)
        return own if self.front is None else self.front.footprint.then(own)

    def initialised(self, key: Array) -> "Network":
        from jaxspec.networks import functional  # Flax is slow to import, and few runs need it.

        cells = math.prod(self.block)
        inputs, outputs = cells * self.stage.matrix.shape[1], cells * self.bands
        weights = functional.initial_weights(self.architecture, inputs, outputs, key)
        return dataclasses.replace(self, weights=dict(weights))

    def _module(self, features: Images) -> Images:
        from jaxspec.networks import functional

        outputs = math.prod(self.block) * self.bands
        blocks = functional.apply(
            self.architecture, outputs, self.weights, fold(features, self.block)
        )
        return unfold(blocks, self.block)[:, : features.shape[1], : features.shape[2]]
