"""Demosaicing a frame whose filters are unknown, through a camera that is made up to explain it."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import correlate1d

from jaxspec.arrays import AnyArray, matmul, pytree
from jaxspec.imaging import Camera, Noise
from jaxspec.imaging.mosaic import tiled
from jaxspec.priors import NetworkPrior
from jaxspec.reconstruct.base import Footprint, Readings, Reconstructor, Values
from jaxspec.reconstruct.coverage import CHANNELS
from jaxspec.reconstruct.pretrained import build_pretrained
from jaxspec.reconstruct.wiener import build_wiener

# These three were chosen on training scenes, and on parts of real frames that test nothing.
_SMOOTHING = 0.9  # In tiles: the standard deviation of a local mean's weights.
_WEAKEST = 0.1  # Of the made-up camera's strongest gain. Local means hide some of the colour.
_NOISE = 0.003  # Of the made-up camera's full scale.
_REACH = 3  # In tiles, of those weights.


@pytree
class Demosaicer:
    """Estimates every cell's channel at every pixel of one frame. `fit_demosaicer` makes one.

    Attributes:
        gains: What takes each cell's reading to the made-up camera's.
        estimators: Reconstructors for that camera, whose cubes are averaged.
        responses: From such a cube to the channels, in the frame's unit.
    """

    gains: Float[AnyArray, "rows cols"]
    estimators: tuple[Reconstructor, ...]
    responses: Float[AnyArray, "bands cells"]

    def __call__(self, readings: Readings) -> Values:
        scaled = readings * tiled(self.gains, readings.shape)[..., None]
        total = sum(estimator(scaled) for estimator in self.estimators)
        channels = matmul(total, self.responses / len(self.estimators))
        is_read = tiled(
            np.eye(self.gains.size, dtype=bool).reshape(*self.gains.shape, -1), readings.shape
        )
        return jnp.where(is_read, readings, channels)

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        footprints = [estimator.footprint for estimator in self.estimators]
        return footprints[-1]._replace(reach=max(footprint.reach for footprint in footprints))


def fit_demosaicer(
    prior: NetworkPrior,
    frame: Float[np.ndarray, "height width"],
    tile: tuple[int, int],
    usable: Bool[np.ndarray, "height width"] | None = None,
) -> Demosaicer:
    """Make up the responses ``R = U sqrt(a / b) V'``, under which the prior predicts a frame.

    U and a are the eigenvectors and values of the second moment of the cells' local means, and V
    and b those of the prior's spectra. R times a cube for that camera is then the frame's channels.
    The network and Wiener err differently for a camera that is not real, so their mean is taken.

    Args:
        prior: The packaged network, with its Gaussian prior.
        frame: Linear readings in any unit, two tiles or more a side.
        tile: The mosaic's rows and columns.
        usable: False at the readings that must not shape the camera, such as clipped ones.

    Returns:
        The reconstructor of this frame. It keeps each reading at its own pixel.

    Example:
        >>> from jaxspec.datasets.network import packaged_network
        >>> frame = np.tile([[0.2, 0.4], [0.6, 0.8]], (16, 16))
        >>> demosaicer = reconstruct.fit_demosaicer(packaged_network(), frame, (2, 2))
        >>> print(np.asarray(demosaicer(jnp.atleast_3d(frame)))[9, 9].round(1))
        [0.2 0.4 0.6 0.8]
    """
    means = _local_means(frame, tile)
    if usable is not None and (clean := _local_means(1.0 * usable, tile).min(axis=1) > 0.99).any():
        means = means[clean]
    levels = np.sqrt(np.mean(means**2, axis=0))
    levels = np.maximum(levels, max(1e-6 * levels.max(), 1e-30))  # A cell may be blind.
    means /= levels
    powers, cell_axes = _principal_axes(means.T @ means / len(means))
    prior_powers, band_axes = _principal_axes(np.asarray(prior.gaussian.signal.moment, float))
    rank = min(len(powers), len(prior_powers))
    gains = np.sqrt(powers[:rank].clip(1e-12) / prior_powers[:rank])
    responses = cell_axes[:, :rank] * gains.clip(_WEAKEST * gains[0]) @ band_axes[:, :rank].T

    white, cells = responses.sum(axis=1).max(), np.arange(len(levels))
    names = tuple(map(str, cells))
    camera = Camera(responses / white, prior.wavelengths, names, cells.reshape(tile), Noise(_NOISE))
    estimators: list[Reconstructor] = [build_wiener(prior.gaussian, camera)]
    if CHANNELS[0] <= len(cells) <= CHANNELS[1]:
        estimators.append(build_pretrained(prior, camera))
    to_camera = np.float32(1 / (white * levels)).reshape(tile)
    return Demosaicer(to_camera, tuple(estimators), np.float32(responses.T * levels))


def _local_means(frame: np.ndarray, tile: tuple[int, int]) -> Float[np.ndarray, "tiles cells"]:
    """Smooth each cell's readings to the middle of each tile, so that all are of one place."""
    down, across = np.floor_divide(frame.shape, tile)
    planes = []
    for cell in np.ndindex(tile):
        plane = np.float64(frame[cell[0] :: tile[0], cell[1] :: tile[1]][:down, :across])
        for axis, (place, side) in enumerate(zip(cell, tile, strict=True)):
            distances = np.arange(-_REACH, _REACH + 1) + (place + 0.5) / side - 0.5
            weights = np.exp(-0.5 * (distances / _SMOOTHING) ** 2)
            plane = correlate1d(plane, weights / weights.sum(), axis)
        planes.append(plane.ravel())
    return np.stack(planes, axis=1)


def _principal_axes(moment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give eigenvalues from the largest, and their vectors as columns.

    Each vector's largest entry is positive. Its sum is near zero, so that sign would flip easily.
    """
    values, vectors = np.linalg.eigh(moment)
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))]
    return values[::-1], (vectors * np.sign(largest))[:, ::-1]
