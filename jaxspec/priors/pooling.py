"""From the statistics of single scenes to those of a set of them."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.basis import wiener_matrix
from jaxspec.errors import require
from jaxspec.imaging import Signal
from jaxspec.priors import gaussian
from jaxspec.priors.gaussian import GaussianPrior, fit_gaussian
from jaxspec.priors.patches import spread_patches
from jaxspec.spectra import Cube

SHARES = 0.0, 0.03, 0.1, 0.25, 0.5
"""The weights of synthetic scenes that validation chooses among."""

_PATCHES, _BATCH = 128, 8  # From each scene, and at once.
_ROWS = 16  # That are held in float64 at once.
_COARSE_RINGS = 4  # Waves longer than about 18 pixels, which any mosaic resolves.
_MOST_SPECTRA = 32
_MOST_WEIGHT = 3  # Times that of the median scene.
_PROBE_CHANNELS, _PROBE_NOISE = (3, 4, 8), 0.005


def gaussian_of(cube: Cube) -> GaussianPrior:
    """Fit the Gaussian prior on one scene."""
    cube, shape = jax.device_get(cube), (gaussian.PATCH, gaussian.PATCH)
    batches = (
        spread_patches(cube.values, shape, _BATCH, start, cube.mask)
        for start in range(0, _PATCHES, _BATCH)
    )
    return average(map(fit_gaussian, batches))


def signal_of(cube: Cube) -> Signal:
    """Measure the mean and the second moment of one scene's spectra."""
    cube, bands = jax.device_get(cube), len(cube.wavelengths)
    count, total, moment = 0, np.zeros(bands), np.zeros((bands, bands))
    for top in range(0, len(cube.values), _ROWS):
        strip = cube.crop(slice(top, top + _ROWS), slice(None))
        known = strip.values.reshape(-1, bands) if strip.mask is None else strip.values[strip.mask]
        spectra = np.asarray(known, float)
        count += len(spectra)
        total += spectra.sum(axis=0)
        moment += spectra.T @ spectra
    return Signal(total / count, moment / count)


def leading_spectra(moment: AnyArray) -> np.ndarray:
    """Give orthonormal rows that span nearly all of spectra with this second moment.

    They are the bands themselves, unless those are many. So memory does not grow with the bands.
    """
    if len(moment) <= _MOST_SPECTRA:
        return np.eye(len(moment), dtype=np.float32)
    return np.float32(np.linalg.eigh(np.asarray(moment, float))[1][:, -_MOST_SPECTRA:].T)


def average[T](parts: Iterable[T]) -> T:
    """Average pytrees leaf by leaf, in float32, holding one at a time."""
    stream = iter(parts)
    mean = jax.tree.map(lambda leaf: np.asarray(leaf, float), next(stream))
    for count, part in enumerate(stream, 2):
        mean = jax.tree.map(lambda old, new, n=count: old + (new - old) / n, mean, part)
    return jax.tree.map(lambda leaf: leaf.astype(np.float32), mean)


class Pooled(NamedTuple):
    """A prior of real and synthetic scenes.

    Attributes:
        prior: Their weighted mean.
        gain: What the synthetic scenes were multiplied by, to be as bright as the others.
        share: Their weight, from 0 to 1.
    """

    prior: GaussianPrior
    gain: float = 1.0
    share: float = 0.0


def pool(
    scenes: Iterable[GaussianPrior],
    synthetic: Iterable[GaussianPrior] = (),
    share: float | None = None,
    equally: bool = False,
) -> Pooled:
    """Combine scenes' priors.

    Args:
        scenes: The priors of real scenes.
        synthetic: The priors of painted ones.
        share: The weight of the painted ones. Unless given, it is chosen by validation.
        equally: Give the real scenes one weight, and not those of `scene_weights`.
    """
    real = list(scenes)
    painted = [] if share == 0 else list(synthetic)
    weights = np.ones(len(real)) if equally else scene_weights(real)
    prior = average(map(_scaled, real, weights))
    require(prior.signal.moment.any(), "`scenes`: the training scenes are entirely black")
    if not painted:
        return Pooled(prior)
    extra = average(painted)
    gain = math.sqrt(np.trace(prior.signal.moment) / np.trace(extra.signal.moment))
    extra = extra.transform(gain * np.eye(len(prior.mean)))
    if share is None:
        share = best_share([scene.signal.moment for scene in real], extra.signal.moment)
    blend = jax.tree.map(lambda a, b: np.float32((1 - share) * a + share * b), prior, extra)
    return Pooled(blend, gain, share)


def _scaled(prior: GaussianPrior, weight: float) -> GaussianPrior:
    return jax.tree.map(lambda leaf: weight * leaf, prior)


def scene_weights(priors: Sequence[GaussianPrior]) -> np.ndarray:
    """Weigh each scene by the inverse of its fine detail, with a mean of 1.

    A mean PSNR counts each scene's error beside its own size, which follows the scene's detail.
    With equal weights, the few busiest scenes would rule the prior.
    """
    detail = np.array([np.einsum("jbb->", prior.rings[_COARSE_RINGS:]) for prior in priors], float)
    weights = 1 / detail.clip(max(np.median(detail) / _MOST_WEIGHT, 1e-12))
    return weights / weights.mean()


def best_share(moments: Sequence[AnyArray], synthetic: AnyArray) -> float:
    """Choose the share with which each scene, left out in turn, is best estimated.

    No camera is known yet, so it takes the mean PSNR of linear estimates from several evenly
    spaced band-passes. Their error on a scene follows from its second moment alone.

    Args:
        moments: That of each real scene's spectra.
        synthetic: That of the synthetic scenes, at the same brightness.
    """
    scenes, bands = np.array(moments, float), len(synthetic)
    if len(scenes) < 2:
        return SHARES[-1]
    others, noise = (scenes.sum(axis=0) - scenes) / (len(scenes) - 1), _PROBE_NOISE**2

    def log_error(share: float, channels: int) -> float:
        offsets = (np.arange(bands) + 0.5) * channels / bands - np.arange(channels)[:, None] - 0.5
        responses = 0.5 ** ((2 * offsets) ** 2)
        responses /= responses.sum(axis=1).max()
        blend = (1 - share) * others + share * np.asarray(synthetic)
        gain = wiener_matrix(blend, responses, noise).mT
        missed = np.eye(bands) - gain @ responses
        errors = np.sum(missed @ scenes * missed, axis=(1, 2)) + noise * np.sum(
            gain**2, axis=(1, 2)
        )
        return float(np.log(errors).mean())

    return min(SHARES, key=lambda share: sum(log_error(share, n) for n in _PROBE_CHANNELS))
