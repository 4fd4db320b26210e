"""Random patches of scenes, varied so that a few scenes stand for many."""

from collections.abc import Sequence

import numpy as np

from jaxspec.training.batches import Sampler
from jaxspec.training.options import AugmentSettings
from jaxspec.training.scenes import Stored

# Shares of the patches, at full strength.
_SYNTHETIC = 0.12  # From painted scenes.
_HALVED = 0.2  # From scenes at half their size, which are sharper.
_REPAINTED = 0.2  # They keep their shading and regions, and take a library's colours.
_SHIFTED = 0.3  # Their spectra move by up to two bands, which makes new pigments.

_TINT = 0.08  # The standard deviation of a smooth gain over the bands, as a log.
_EXPOSURE = 0.45  # That of a gain on the whole patch.
_TRIES = 4  # Places for each patch, as there is little to learn from flat ones.
_SEAM = 4  # Pixels.
_PIGMENTS = 3  # In a repainted patch.


class Patches:
    """Draws batches of varied, periodic patches, with values from 0 to 1.

    Args:
        real: Measured scenes.
        painted: Synthetic ones.
        palette: Reflectances to repaint with, (colours, bands).
        seed: The seed of the places and of the changes.
    """

    def __init__(
        self, real: Sequence[Stored], painted: Sequence[Stored], palette: np.ndarray, seed: int
    ) -> None:
        self._whole, self._palette, self._seed = (real, painted), palette, seed
        self._halved = list(map(_halved, real)), list(map(_halved, painted))
        # Libraries are mostly greys and browns, from which there is little to learn.
        saturation = 0.2 + palette.std(axis=1) / palette.mean(axis=1).clip(0.02)
        self._cumulative = np.cumsum(saturation) / saturation.sum()

    def draw(self, step: int, count: int, shape: tuple[int, int], strength: float) -> np.ndarray:
        """Draw a step's patches. A `strength` from 0 to 1 scales every change but the exposure."""
        random = np.random.default_rng([self._seed, step, 2])
        scenes = self._halved if random.random() < strength * _HALVED else self._whole
        augment = AugmentSettings(synthetic=strength * _SYNTHETIC)
        sampler = Sampler(*scenes, count, max(shape) + _SEAM, augment, self._seed, tries=_TRIES)
        squares = np.swapaxes(sampler(step).spectra, 1, random.integers(1, 3))  # Turned, or not.
        return np.stack(
            [self._varied(random, each, strength) for each in _periodic(squares, shape)]
        )

    def _varied(
        self, random: np.random.Generator, patch: np.ndarray, strength: float
    ) -> np.ndarray:
        if random.random() < strength * _REPAINTED:
            patch = self._repainted(random, patch)
        bands, orders = np.arange(patch.shape[-1]), np.arange(1, 5)
        waves = np.cos(np.pi * np.outer(orders, bands / bands[-1]))
        tint = strength * _TINT * random.normal(0, 1 / orders) @ waves
        # Now and then far darker, as in a frame that is underexposed.
        darker = random.exponential(1.2) * (random.random() < 0.08)
        gains = np.exp(tint + random.normal(0, _EXPOSURE) - darker)
        first, last = random.uniform(-2, 2, 2) * (random.random() < strength * _SHIFTED)
        sources = (bands + np.linspace(first, last, len(bands))).clip(0, bands[-1])
        mixing = (1 - np.abs(bands[:, None] - sources)).clip(0)
        patch = patch @ np.float32(mixing * gains)
        return patch / max(patch.max(), 1)

    def _repainted(self, random: np.random.Generator, patch: np.ndarray) -> np.ndarray:
        """Repaint a patch with new pigments.

        A pixel blends them by how like its colour is to a few of the patch's own.
        """
        spectra = patch.reshape(-1, patch.shape[-1])
        brightness = np.linalg.norm(spectra, axis=1, keepdims=True)
        colours = spectra / (brightness + 0.02)
        anchors = colours[random.integers(len(colours), size=_PIGMENTS)]
        distances = np.sum(anchors**2, axis=1) - 2 * colours @ anchors.T
        sharpness = np.float32(1 / (np.ptp(distances, axis=1).mean() / 3 + 0.03))
        shares = np.exp(sharpness * (distances.min(axis=1, keepdims=True) - distances))
        pigments = self._palette[np.searchsorted(self._cumulative, random.random(_PIGMENTS))]
        pigments = pigments / np.linalg.norm(pigments, axis=1, keepdims=True).clip(1e-3)
        blend = (brightness * shares / shares.sum(axis=1, keepdims=True)) @ pigments
        return blend.reshape(patch.shape)


def _periodic(patches: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Crop patches, and fade what lay past each far side into the near one, so that they wrap."""
    ramp = (np.arange(_SEAM, dtype=np.float32)[:, None, None] + 0.5) / _SEAM
    for side in shape:
        patches[:, :_SEAM] += (1 - ramp) * (patches[:, side : side + _SEAM] - patches[:, :_SEAM])
        patches = patches[:, :side].swapaxes(1, 2)
    return patches


def _halved(scene: Stored) -> Stored:
    height, width = np.array(scene.shape[:2]) // 2
    blocks = scene.planes()[: 2 * height, : 2 * width].reshape(height, 2, width, 2, -1)
    return Stored(blocks.mean(axis=(1, 3)).view, scene.bands)
