"""Batches of patches. A batch is a function of the seed and the step, and of nothing else."""

from collections.abc import Sequence

import numpy as np

from jaxspec.settings import TrainingSettings


def draw_batch(
    scenes: Sequence[np.ndarray],
    synthetic: Sequence[np.ndarray],
    settings: TrainingSettings,
    seed: int,
    step: int,
) -> np.ndarray:
    """Randomly placed, flipped and relit patches: (batch, patch, patch, bands)."""
    random = np.random.default_rng([seed, step])
    mixed_in = round(settings.batch * settings.synthetic) if synthetic else 0

    def patch(pool: Sequence[np.ndarray]) -> np.ndarray:
        values = pool[int(random.integers(len(pool)))]
        top, left = random.integers(np.array(values.shape[:2]) - settings.patch + 1)
        down, across = 2 * random.integers(2, size=2) - 1
        return values[top : top + settings.patch, left : left + settings.patch][::down, ::across]

    patches = np.stack(
        [patch(synthetic if n < mixed_in else scenes) for n in range(settings.batch)]
    )
    relit = patches * _lights(random, settings, patches.shape[-1])[:, None, None]
    return np.minimum(relit, np.maximum(patches, 1))


def _lights(random: np.random.Generator, settings: TrainingSettings, bands: int) -> np.ndarray:
    """A smooth random gain over wavelength for each patch, so that no scene is learned by heart."""
    waves = np.cos(np.pi * np.outer([1, 2, 3], np.linspace(0, 1, bands)))
    tints = random.normal(0, settings.tint, (settings.batch, len(waves))) @ waves
    return np.exp(tints).astype(np.float32)
