"""Random patches of scenes, varied so that a few scenes stand for many."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter

_CELL = 8  # Pixels that share a chance of being drawn.
_SEAM = 4  # Pixels.
_PIGMENTS = 3  # In a repainted patch.


@dataclasses.dataclass(frozen=True)
class Variation:
    """How patches are varied. Each but the last two is a share of the patches.

    Attributes:
        synthetic: Those from painted scenes.
        halved: Those from scenes at half their size, which are sharper.
        repainted: Those that keep their shading and regions, and take a library's colours.
        shifted: Those whose spectra move by up to two bands, which makes new pigments.
        tint: The standard deviation of a smooth gain over the bands, as a log.
        exposure: That of a gain on the whole patch, as a log.
    """

    synthetic: float = 0.12
    halved: float = 0.2
    repainted: float = 0.2
    shifted: float = 0.3
    tint: float = 0.08
    exposure: float = 0.45

    def milder(self, strength: float) -> "Variation":
        """Scale all but the exposure by a `strength` from 0 to 1."""
        scaled = {name: strength * value for name, value in dataclasses.asdict(self).items()}
        return Variation(**scaled | {"exposure": self.exposure})


class Sheet:
    """Scenes to cut patches from. Places with more detail are drawn more often."""

    def __init__(self, scenes: Sequence[np.ndarray]) -> None:
        self._scenes, chances, places = scenes, [], []
        for number, values in enumerate(scenes):
            detail = sum(np.mean(slope**2, axis=-1) for slope in np.gradient(values, axis=(0, 1)))
            local = uniform_filter(detail + 1e-3 * np.mean(values**2, axis=-1), 3 * _CELL)
            chance = (local[::_CELL, ::_CELL].clip(0) + 1e-7) ** 0.4
            chances.append(chance.ravel() / chance.sum() ** 0.5)
            places += [(number, *place) for place in np.ndindex(chance.shape)]
        self._places, self._cumulative = places, np.cumsum(np.concatenate(chances))

    def cut(self, random: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        """Cut one patch, turned and flipped at random."""
        drawn = np.searchsorted(self._cumulative, random.random() * self._cumulative[-1])
        number, *cell = self._places[drawn]
        values, centre = self._scenes[number], _CELL * (np.array(cell) + random.random(2))
        if random.random() < 0.5:
            values, centre = values.swapaxes(0, 1), centre[::-1]
        room = np.subtract(values.shape[:2], shape)
        top, left = np.clip(centre - np.divide(shape, 2), 0, room).astype(int)
        down, across = random.choice([-1, 1], 2)
        return values[top : top + shape[0], left : left + shape[1]][::down, ::across]


class Patches:
    """Draws varied patches.

    Args:
        real: The values of measured scenes.
        painted: Those of synthetic ones.
        palette: Reflectances to repaint with, (colours, bands).
    """

    def __init__(
        self,
        real: Sequence[np.ndarray],
        painted: Sequence[np.ndarray],
        palette: np.ndarray,
    ) -> None:
        self._sheets = [
            (Sheet(scenes), Sheet([_halved(values) for values in scenes]))
            for scenes in (real, painted)
        ]
        self._palette = palette
        # Libraries are mostly greys and browns, from which there is little to learn.
        saturation = 0.2 + palette.std(axis=1) / palette.mean(axis=1).clip(0.02)
        self._cumulative = np.cumsum(saturation) / saturation.sum()

    def draw(
        self, random: np.random.Generator, shape: tuple[int, int], vary: Variation
    ) -> np.ndarray:
        """Draw one periodic patch, with values from 0 to 1."""
        bands = self._palette.shape[1]
        painted, halved, repainted, shifted = random.random(4) < dataclasses.astuple(vary)[:4]
        larger = shape[0] + _SEAM, shape[1] + _SEAM
        patch = _periodic(self._sheets[int(painted)][int(halved)].cut(random, larger))
        if repainted and not painted:
            patch = self._repainted(random, patch)
        waves = np.cos(np.pi * np.outer(np.arange(1, 5), np.linspace(0, 1, bands)))
        tint = vary.tint * random.normal(0, 1 / np.arange(1, 5)) @ waves
        # Now and then far darker, as in a frame that is underexposed.
        darker = random.exponential(1.2) * (random.random() < 0.08)
        gains = np.exp(tint + random.normal(0, vary.exposure) - darker)
        first, last = random.uniform(-2, 2, 2).tolist()
        sources = np.arange(bands) + shifted * np.linspace(first, last, bands)
        mixing = 1 - np.abs(np.arange(bands)[:, None] - sources.clip(0, bands - 1))
        patch = patch @ np.float32(mixing.clip(0) * gains)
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


def _periodic(patch: np.ndarray) -> np.ndarray:
    """Fade its far sides into its near ones, so that wrapping around makes no false edge."""
    ramp = (np.arange(_SEAM, dtype=np.float32)[:, None, None] + 0.5) / _SEAM
    for _ in range(2):
        near, middle, far = np.split(patch, [_SEAM, len(patch) - _SEAM])
        patch = np.concatenate([far + ramp * (near - far), middle]).swapaxes(0, 1)
    return patch


def _halved(values: np.ndarray) -> np.ndarray:
    height, width = np.array(values.shape[:2]) // 2
    return values[: 2 * height, : 2 * width].reshape(height, 2, width, 2, -1).mean(axis=(1, 3))
