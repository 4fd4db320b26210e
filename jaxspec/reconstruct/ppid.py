"""Demosaicing by pseudo-panchromatic image difference (Mihoubi, Losson, Mathon and Macaire, 2017).

The pseudo-panchromatic image (PPI) is the mean of all channels. It has a value at every pixel, and
each channel differs from it smoothly, so that difference is what is interpolated.
"""

import itertools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from jaxspec.arrays import AnyArray, Numbers, mirror, positions, pytree
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import Tile, channel_map, smooth, triangle
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct.base import Footprint, Reconstructor, Values
from jaxspec.reconstruct.linear import demosaiced_responses, pixel_estimator

_WAYS = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]
_CODES = 255  # The paper's weights are of 8-bit values.


@pytree
class PPID:
    """PPID demosaicing, and `then` a reconstructor of images.

    Attributes:
        tile: The channel at each cell.
        whites: What each channel reads of white. Readings are divided by it, to be alike in scale.
        then: From the channels at each pixel to its spectrum.
    """

    tile: Tile
    whites: Float[AnyArray, " channels"]
    then: Reconstructor

    def __call__(self, readings: Float[Array, "h w 1"]) -> Values:
        height, width, _ = readings.shape
        rows, cols = self.tile.shape
        # Each step reads less far than two tiles, so nothing that is kept wraps around.
        down, across = (
            mirror(positions(length + 8 * side) - 4 * side, length, side)
            for length, side in ((height, rows), (width, cols))
        )
        channel = channel_map(self.tile, down.shape[0], across.shape[0])
        frame = readings[down][:, across, 0] / jnp.asarray(self.whites)[channel]
        # Fused with the division, differences that should be zero get signs that spoil gradients.
        frame = lax.optimization_barrier(frame)
        image = _demosaic(frame, channel, (rows, cols), len(self.whites)) * self.whites
        return self.then(image[4 * rows :, 4 * cols :][:height, :width])

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        rows, cols = self.tile.shape
        return Footprint((rows, cols), 3 * max(rows, cols) + 1).then(self.then.footprint)


def outside_ppid(camera: Camera) -> str | None:
    """Say what PPID takes, if this camera is not that."""
    suits = camera.tile is not None and camera.shots == 1 and not camera.unused
    return None if suits else "it takes one shot through a tile, all of whose channels are used"


def build_ppid(prior: GaussianPrior, camera: Camera) -> PPID:
    """Demosaic by PPID, and then estimate each pixel's spectrum from its channels alone.

    A channel is ``PPI + interpolate(readings - PPI)``, for the pseudo-panchromatic image of Mihoubi
    et al. (2017).

    Args:
        prior: Gives the second moment of the spectra.
        camera: One that takes a single shot through a mosaic.

    Returns:
        The reconstructor.

    Example:
        >>> cube = js.load_scenes("synthetic").test[0].load()
        >>> camera = js.build_camera(js.band_passes([450, 550, 650], 90), [[0, 1], [1, 2]])
        >>> prior = priors.fit_gaussian(priors.spread_patches(cube.values, (64, 64), 8))
        >>> frame = imaging.capture(camera, cube, jax.random.key(0))
        >>> estimate = reconstruct.recover(camera, reconstruct.build_ppid(prior, camera), frame)
        >>> print(f"{metrics.psnr(estimate.values, cube.values):.1f} dB")
        32.6 dB
    """
    whites = np.abs(demosaiced_responses(camera)).sum(axis=1).clip(1e-6).astype(np.float32)
    return PPID(np.asarray(camera.tile), whites, pixel_estimator(prior.signal, camera))


def _demosaic(frame: Array, channel: AnyArray, tile: tuple[int, int], channels: int) -> Array:
    weights = {way: _likeness(frame, way, tile) for way in _WAYS}
    # The mean over a tile is blurred. Its error is taken from the eight nearest pixels that have
    # this one's filter, and most from those whose surroundings are most like its own.
    gap = smooth(frame, map(_box, tile)) - frame
    gaps = sum(weight * _at(gap, np.multiply(way, tile)) for way, weight in weights.items())
    panchromatic = frame + gaps / sum(weights.values())

    read = 1.0 * (channel[..., None] == jnp.arange(channels))
    known = jnp.stack([read * (frame - panchromatic)[..., None], read], axis=-1)
    total = known
    for way, weight in weights.items():
        total += weight[..., None, None] * smooth(known, map(_one_sided, tile, way))
    # A channel that is on no cell has no weights.
    estimate = panchromatic[..., None] + total[..., 0] / (total[..., 1] + (total[..., 1] == 0))
    return jnp.where(read > 0, frame[..., None], estimate)


def _at(image: Array, offset: Numbers) -> Array:
    return jnp.roll(image, np.negative(offset).tolist(), (0, 1))


def _likeness(frame: Array, way: tuple[int, int], tile: tuple[int, int]) -> Array:
    """Compare six pixels, on the side that faces `way`, with those a tile further that way."""
    down, across = way
    difference = jnp.abs(frame - _at(frame, np.multiply(way, tile)))
    total = jnp.zeros_like(frame)
    for ahead, aside in itertools.product((0, 1), (-1, 0, 1)):
        if down and across:
            offset = (ahead + (aside < 0)) * down, (ahead + (aside > 0)) * across
        else:
            offset = (ahead * down, aside) if down else (aside, ahead * across)
        total += (2 - ahead) * (2 - abs(aside)) * _at(difference, offset)
    return 1 / (1 + _CODES * total)


def _box(side: int) -> np.ndarray:
    """Give the smallest odd window that holds each cell, with equal weight for each."""
    return (triangle(side // 2 + 1) - (1 - side % 2) / 2).clip(max=1) / side


def _one_sided(side: int, way: int) -> np.ndarray:
    """Give the part of bilinear interpolation's triangle that lies this way: -1, 0 or 1."""
    return triangle(side) / side * (np.sign(np.arange(1 - side, side)) == way)
