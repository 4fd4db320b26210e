"""The network that serves any camera: stages that alternate with checks against the readings.

It never sees a camera's filters. It works on a Wiener estimate, in the leading spectra of its
prior, and after each stage the Wiener estimator says what the new estimate fails to explain.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxspec.networks.blocks import (
    BLOCK,
    Image,
    Padding,
    blurs,
    convolved,
    from_blocks,
    kept,
    to_blocks,
)
from jaxspec.networks.shapes import unfold

SPECTRA = 16
"""How many of the prior's leading spectra it corrects. Fewer do not fill a CPU's vectors."""
CODE = 112
"""The numbers that describe a camera to it."""
PERIOD = 4
"""An image's sides are multiples of this."""

_EMBEDDING = 48
_DIMMEST = 0.04  # A brightness, where 1 is typical. Colours darker than this are mostly noise.
_STEP = 0.2  # Of a pixel's level, so that a stage's output is near unit scale.
_GENTLE = nnx.initializers.variance_scaling(0.25, "fan_in", "normal")


class Feedback(NamedTuple):
    """What the readings say of an estimate ``z``, for the camera's operator A.

    Attributes:
        correction: ``W (y - A z)``, the Wiener image of what is not explained.
        shading: The share by which each pixel's own readings say that it is brighter.
        certainty: How far those readings rise above their noise, from 0 to 1.
    """

    correction: Image
    shading: Image
    certainty: Image


class Block(nnx.Module):
    """A 3x3 convolution, whose input the camera scales and shifts."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.modulation = nnx.Linear(
            _EMBEDDING, 2 * width, kernel_init=nnx.initializers.zeros, rngs=rngs
        )
        self.conv = nnx.Conv(width, width, (3, 3), padding="VALID", kernel_init=_GENTLE, rngs=rngs)

    def __call__(self, features: Image, camera: Array, padding: Padding) -> Image:
        scale, shift = jnp.split(self.modulation(camera), 2)
        active = nnx.relu(features * (1 + scale) + shift)
        return convolved(self.conv, active, padding)


class Stage(nnx.Module):
    """Reshapes an estimate's detail, by blocks on 2x2 pixels as one around a block on 4x4."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        coarse, cells = 3 * width // 2, BLOCK[0] * BLOCK[1]
        self.stem = nnx.Linear(cells * 3 * SPECTRA, width, rngs=rngs)
        self.first, self.last = Block(width, rngs), Block(width, rngs)
        self.down = nnx.Linear(cells * width, coarse, rngs=rngs)
        self.middle = Block(coarse, rngs)
        self.up = nnx.Linear(coarse, cells * width, kernel_init=_GENTLE, rngs=rngs)
        zeros = nnx.initializers.zeros
        self.head = nnx.Linear(width, cells * (3 * SPECTRA + 8), kernel_init=zeros, rngs=rngs)

    def __call__(
        self,
        estimate: Image,
        feedback: Feedback,
        level: Image,
        features: Array,
        camera: Array,
        padding: Padding,
    ) -> tuple[Image, Image, Image]:
        """Return a new estimate, the trust to put in its feedback, and the features so far."""
        along_rows, along_cols, smooth, smoother = blurs(estimate, padding)
        scale, dimming = kept((1 / level, 1 / _brightness(smooth)))
        hints = (
            8 * scale * (smooth - smoother)[..., :6],
            scale / _STEP * feedback.correction[..., :8],
            feedback.shading * level / _STEP,
            feedback.certainty,
        )
        # Detail is scaled to about the size of the rest.
        shown = scale * smooth, 12 * scale * (estimate - smooth), jnp.concatenate(hints, axis=-1)

        features += from_blocks(self.stem, shown)
        features += self.first(features, camera, padding)
        coarse = from_blocks(self.down, [features])
        coarse += self.middle(coarse, camera, padding)
        features += to_blocks(self.up, nnx.relu(coarse))[0]
        features += self.last(features, camera, padding)
        change, sharpening, edge_colour, scalars = to_blocks(self.head, features, [SPECTRA] * 3)
        gain, trust, gates = jnp.split(scalars, [1, 2], axis=-1)

        # A gain on detail that is there is far quicker to learn than the detail itself.
        detail, gates = estimate - smoother, kept(jnp.tanh(gates))
        parts = estimate - along_rows, estimate - along_cols, smooth - smoother
        new = estimate + _STEP * (level * change + gain * estimate)
        new += jnp.tanh(sharpening) * detail + _STEP * jnp.tanh(edge_colour) * detail[..., :1]
        new += sum(gates[..., n, None] * part for n, part in enumerate(parts))
        in_brightness = sum(gates[..., n + 3, None] * part[..., :1] for n, part in enumerate(parts))
        new += kept(in_brightness * dimming) * smooth
        return new, 1.5 * nnx.sigmoid(trust), features


class Polish(nnx.Module):
    """Mends what the last check undid, for most of a stage's gain at a quarter of its cost."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        values = BLOCK[0] * BLOCK[1] * SPECTRA
        self.stem = nnx.Linear(values, width, rngs=rngs)
        self.block = Block(width, rngs)
        self.head = nnx.Linear(width, values, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(
        self, correction: Image, level: Image, features: Array, camera: Array, padding: Padding
    ) -> tuple[Image, Image]:
        """Return a change to the estimate, and the features so far."""
        features += from_blocks(self.stem, [kept(2 / _STEP / level) * correction])
        features += self.block(features, camera, padding)
        return _STEP * level * to_blocks(self.head, nnx.relu(features))[0], features


class Unrolled(nnx.Module):
    """Improves a Wiener estimate, and starts by changing next to nothing.

    Args:
        width: Features for each 2x2 pixels.
        stages: How many times the estimate is improved and checked against the readings.
        polishes: Whether a `Polish` follows the last check. Runs of format 1 may have none.
        rngs: For the starting weights.
    """

    def __init__(self, width: int, stages: int, polishes: bool = True, *, rngs: nnx.Rngs) -> None:
        self.embedding = nnx.Sequential(
            nnx.Linear(CODE, 2 * _EMBEDDING, rngs=rngs),
            nnx.gelu,
            nnx.Linear(2 * _EMBEDDING, _EMBEDDING, rngs=rngs),
            nnx.gelu,
        )
        self.stages = nnx.List([Stage(width, rngs) for _ in range(stages)])
        self.polish = Polish(width, rngs) if polishes else None
        # The head that states the uncertainty. Stored weights have this name.
        self.doubt = nnx.Sequential(
            nnx.Linear(width + _EMBEDDING, _EMBEDDING, rngs=rngs),
            nnx.relu,
            nnx.Linear(_EMBEDDING, 4, kernel_init=nnx.initializers.zeros, rngs=rngs),
        )

    def __call__(
        self, estimate: Image, code: Array, check: Callable[[Image], Feedback], padding: Padding
    ) -> tuple[Image, Image]:
        """Return a better estimate, and the log of its error over the error that Wiener expects.

        Args:
            estimate: Wiener's, in the leading spectra.
            code: Describes the camera.
            check: Compares an estimate with the readings.
            padding: How features go on past the edge: "wrap" for a patch that is periodic.
        """
        # Dividing by the root of the brightness lets dark pixels teach as much as bright ones, yet
        # keeps brightness as a clue.
        level, camera = jnp.sqrt(_brightness(estimate)), self.embedding(code)
        features, nothing = jnp.zeros(()), jnp.zeros_like(level)
        feedback = Feedback(jnp.zeros_like(estimate), nothing, nothing)
        for stage in self.stages:
            estimate, trust, features = stage(estimate, feedback, level, features, camera, padding)
            feedback = check(estimate)
            estimate += trust * feedback.correction
        if self.polish:
            change, features = self.polish(feedback.correction, level, features, camera, padding)
            estimate += change
        everywhere = jnp.broadcast_to(camera, (*features.shape[:2], _EMBEDDING))
        log_error = self.doubt(jnp.concatenate([features, everywhere], axis=-1))
        return estimate, 5 * jnp.tanh(unfold(log_error[None], BLOCK)[0] / 5) + jnp.log(level)


def _brightness(estimate: Image) -> Image:
    return jnp.sqrt(estimate[..., :1] ** 2 + _DIMMEST**2)
