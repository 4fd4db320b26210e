import numpy as np

from jaxspec.settings import TrainingSettings
from jaxspec.training.batches import draw_batch

SCENE = np.random.default_rng(0).random((12, 14, 5), np.float32) / 4


def test_a_batch_depends_on_the_seed_and_step_alone():
    first, again, later, reseeded = (
        draw_batch([SCENE], [], TrainingSettings(), seed, step)
        for seed, step in ((0, 7), (0, 7), (0, 8), (1, 7))
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, later)
    assert not np.array_equal(first, reseeded)


def test_a_batch_has_its_synthetic_share_and_its_range_of_exposure():
    settings = TrainingSettings(batch=400, synthetic=0.25, exposure=1.0, tint=0.0)
    levels = draw_batch([0 * SCENE + 0.25], [0 * SCENE], settings, 0, 0).mean(axis=(1, 2, 3))
    assert np.sum(levels == 0) == 100
    np.testing.assert_allclose([levels[levels > 0].min(), levels.max()], [0.125, 0.5], rtol=0.02)
