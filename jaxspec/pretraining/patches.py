"""Random patches of scenes, varied so that a few scenes stand for many."""

from collections.abc import Sequence

import numpy as np

from jaxspec.training.batches import Sampler
from jaxspec.training.options import AugmentSettings
from jaxspec.training.scenes import Stored

# Shares of the patches, at full strength.
_PHOTOS = 0.16  # From photographs. A quarter throughout costs 0.3 dB on CAVE in a short run.
_SYNTHETIC = 0.12  # From painted scenes.
_HALVED = 0.2  # From scenes at half their size, which are sharper.
_REPAINTED = 0.2  # They keep their shading and regions, and take a library's colours.
_SHIFTED = 0.3  # Their spectra move by up to two bands, which makes new pigments.

_PHOTOS_REPAINTED = 0.5  # Of those from photographs, whose spectra are only a guess.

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
        photos: Cubes that were estimated from photographs, which are sharper and busier.
        palette: Reflectances to repaint with, (colours, bands).
        seed: The seed of the places and of the changes.
    """

    def __init__(
        self,
        real: Sequence[Stored],
        painted: Sequence[Stored],
        photos: Sequence[Stored],
        palette: np.ndarray,
        seed: int,
    ) -> None:
        self._photos = photos
        self._whole, self._palette, self._seed = (real, painted), palette, seed
        self._halved = list(map(_halved, real)), list(map(_halved, painted))
        # Libraries are mostly greys and browns, from which there is little to learn.
        saturation = 0.2 + palette.std(axis=1) / palette.mean(axis=1).clip(0.02)
        running = np.cumsum(saturation)
        self._cumulative = running / running[-1]  # Rounding would leave it short of their sum.

    def draw(self, step: int, count: int, shape: tuple[int, int], strength: float) -> np.ndarray:
        """Draw a step's patches. A `strength` from 0 to 1 scales the shares and the tints."""
        random = np.random.default_rng([self._seed, step, 2])
        scenes = self._halved if random.random() < strength * _HALVED else self._whole
        of_photos = random.binomial(count - 1, strength * _PHOTOS) if self._photos else 0
        sources = [(scenes, count - of_photos, strength * _REPAINTED)]
        sources += [((self._photos, ()), of_photos, _PHOTOS_REPAINTED)] if of_photos else []
        augment, side = AugmentSettings(synthetic=strength * _SYNTHETIC), max(shape) + _SEAM
        patches = []
        for (main, mixed_in), size, repainted in sources:
            squares = Sampler(main, mixed_in, size, side, augment, self._seed, tries=_TRIES)(step)
            turned = np.swapaxes(squares.spectra, 1, random.integers(1, 3))  # Half the time.
            patches += [
                self._repainted(random, patch) if random.random() < repainted else patch
                for patch in _periodic(turned, shape)
            ]
        return np.stack([self._varied(random, patch, strength) for patch in patches])

    def _varied(
        self, random: np.random.Generator, patch: np.ndarray, strength: float
    ) -> np.ndarray:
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
