"""The image signal processor (ISP): what a camera does between its sensor and its file."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.imaging.mosaic import apply_tile, demosaic, tiled
from jaxspec.imaging.noise import Noise, add_noise


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Pipeline:
    """What a camera's image signal processor does before it encodes an image.

    Attributes:
        tile: The mosaic that it demosaics, if any.
        metered: The channel of that mosaic whose mean reading is the unit of the camera's noise.
        stretch: Whether each image's extremes are read as black and white, as its gain is unknown.
        mean: The fraction of full scale that each image's mean is brought to, if any.
    """

    tile: tuple[tuple[int, ...], ...] = ()
    metered: int = 0
    stretch: bool = False
    mean: float | None = None


def run_isp(
    pipeline: Pipeline, noise: Noise, image: Float[Array, "height width channels"], key: Array
) -> Float[Array, "height width channels"]:
    """Add noise to a noiseless image, behind the pipeline's mosaic, and then apply its gain."""
    if pipeline.tile:
        tile = np.array(pipeline.tile)
        frame = apply_tile(image, tile)
        level = jnp.mean(frame, where=tiled(tile, frame.shape) == pipeline.metered)
        noisy = add_noise(key, Noise(level * noise.read, level * noise.shot), frame)
        image = demosaic(jnp.maximum(noisy, 0), tile, image.shape[-1])
    else:
        image = jnp.maximum(add_noise(key, noise, image), 0)
    return image * pipeline.mean / jnp.maximum(image.mean(), 1e-12) if pipeline.mean else image
