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


def test_a_batch_has_its_synthetic_share_and_its_tint():
    settings = TrainingSettings(batch=2000, patch=1, synthetic=0.25, tint=0.1)
    first_band = draw_batch([0 * SCENE + 0.25], [0 * SCENE], settings, 0, 0)[:, 0, 0, 0]
    assert np.sum(first_band == 0) == 500
    # All three cosines are 1 in the first band.
    np.testing.assert_allclose(np.log(first_band[first_band > 0]).std(), 0.1 * 3**0.5, rtol=0.06)
