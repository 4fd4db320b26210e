"""A network behind its input stage, alone or correcting a linear estimate."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, matmul, pytree, static
from jaxspec.errors import require
from jaxspec.inputs import InputStage
from jaxspec.networks.architecture import Architecture, OwnModule
from jaxspec.networks.shapes import Images, fold, pad_to_multiple, unfold
from jaxspec.reconstruct.base import (
    UNKNOWN_REACH,
    Footprint,
    Readings,
    Reconstructor,
    Values,
)
from jaxspec.reconstruct.iterative import IterativeWiener

_DIMMEST = 0.25  # Of the typical level. Colours darker than this are mostly noise.
_CORRECTION = 0.25  # Of a pixel's level, so that the network's output is near unit scale.


@pytree
class Network:
    """A Flax module as a reconstructor: ``module(stage(front(readings)))``.

    Attributes:
        architecture: The name and sizes of a built-in network, or the user's own module.
        bands: How many bands it puts out.
        stage: The matrix that makes the module's input of each pixel's channels.
        front: What first makes an image of the readings, such as demosaicing or Wiener's estimate.
        linear: From that image to the estimate that is corrected. Without it, the network gives
            the cube.
        typical: The RMS of the training spectra.
        block: The pixels that the network takes as one. With a tile as the block, it knows each
            filter.
        weights: The module's learned arrays, by their path.
        state: Its arrays that are not learned by gradient, such as batch norm's statistics.
        feedback: The share of an iterative front's estimate of the unexplained readings that is
            added to the result. Training does without it.
    """

    architecture: Architecture | OwnModule = static()
    bands: int = static()
    stage: InputStage
    front: Reconstructor | None = None
    linear: Float[AnyArray, "channels bands"] | None = None
    typical: Float[AnyArray, "1"] = dataclasses.field(default_factory=lambda: jnp.ones(1))
    block: tuple[int, int] = static(default=(1, 1))
    weights: dict[str, AnyArray] = dataclasses.field(default_factory=dict)
    state: dict[str, AnyArray] = dataclasses.field(default_factory=dict)
    feedback: float = static(default=0.0)

    @classmethod
    def of(cls, module: Any, bands: int, stage: InputStage, front: Any = None) -> "Network":
        """Wrap the user's own `nnx.Module`, which is left as it is."""
        from jaxspec.networks import functional

        architecture = OwnModule(type(module).__name__, functional.GraphDefinition.of(module))
        weights, state = functional.arrays_of(module)
        return cls(architecture, bands, stage, front, weights=weights, state=state)

    def __call__(self, readings: Readings) -> Values:
        estimate = self.batched(readings[None])[0][0]
        if not (self.feedback and isinstance(self.front, IterativeWiener)):
            return estimate
        return estimate + self.feedback * self.front(readings - self.front.operator(estimate))

    def batched(
        self, readings: Float[Array, "batch h w r"], key: Array | None = None
    ) -> tuple[Float[Array, "batch height width bands"], "Network"]:
        """Run on a batch, in training mode if there is a `key`. Also returns its next self."""
        images = readings if self.front is None else jax.vmap(self.front.__call__)(readings)
        if self.linear is None:
            return self._run(self.stage(images), key)
        # Dividing by the root of the brightness lets dark pixels teach as much as bright ones, yet
        # keeps brightness as a clue.
        estimate = matmul(images, self.linear)
        power = jnp.mean(estimate**2, axis=-1, keepdims=True) / self.typical**2
        level = (power + _DIMMEST**2) ** 0.25
        correction, after = self._run(self.stage(images) / level, key)
        return estimate + _CORRECTION * self.typical * level * correction, after

    @property
    def module(self) -> Any:
        """A new Flax module with these weights, in evaluation mode."""
        return self._outline.module(self.weights, self.state)

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        period, reach = self._outline.period, self._outline.reach
        rows, cols = self.block
        pixels = ((UNKNOWN_REACH if reach is None else reach) + 1) * max(self.block) - 1
        alone = Footprint((rows * period, cols * period), pixels, reach is not None)
        return alone if self.front is None else self.front.footprint.then(alone)

    def initialised(self, key: Array) -> "Network":
        """Give a built-in architecture its starting weights."""
        from jaxspec.networks import functional  # Flax is slow to import, and few runs need it.

        assert isinstance(self.architecture, Architecture)
        weights = functional.initial_weights(self.architecture, *self._channels, key)
        return dataclasses.replace(self, weights=weights)

    @property
    def _channels(self) -> tuple[int, int]:
        cells = math.prod(self.block)
        return cells * self.stage.matrix.shape[1], cells * self.bands

    @property
    def _outline(self) -> Any:
        from jaxspec.networks import functional

        if isinstance(self.architecture, OwnModule):
            return self.architecture.outline
        return functional.definition_of(self.architecture, *self._channels)

    def _run(self, features: Images, key: Array | None) -> tuple[Images, "Network"]:
        from jaxspec.networks import functional

        is_own, precision = isinstance(self.architecture, OwnModule), self.architecture.precision
        period = self._outline.period if is_own and self.front else 1
        images = fold(pad_to_multiple(features, (period, period)), self.block)
        blocks, state = functional.run(
            self._outline, self.weights, self.state, images, precision, key
        )
        # A function's readings may have another size than the scene, which its module then makes.
        is_free = is_own and not self.front and blocks.ndim == images.ndim
        wanted = len(images), *(blocks if is_free else images).shape[1:3], self._channels[1]
        require(
            blocks.shape == wanted,
            f"`network`: from images of shape {images.shape} it must make {wanted}, with a channel "
            f"for each band, but it makes {blocks.shape}",
        )
        height, width = (blocks if is_free else features).shape[1:3]
        images = unfold(blocks, self.block)[:, :height, :width]
        return images, dataclasses.replace(self, state=state)
