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
    """Randomly placed and flipped patches: (batch, patch, patch, bands)."""
    random = np.random.default_rng([seed, step])
    mixed_in = round(settings.batch * settings.synthetic) if synthetic else 0

    def patch(pool: Sequence[np.ndarray]) -> np.ndarray:
        values = pool[int(random.integers(len(pool)))]
        top, left = random.integers(np.array(values.shape[:2]) - settings.patch + 1)
        down, across = 2 * random.integers(2, size=2) - 1
        return values[top : top + settings.patch, left : left + settings.patch][::down, ::across]

    return np.stack([patch(synthetic if n < mixed_in else scenes) for n in range(settings.batch)])
