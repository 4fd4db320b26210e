import jax
import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from jaxspec import metrics


def test_default_protocol_matches_scikit_image_and_the_formulas(scenes):
    truth = scenes[0].load().values[:40, :53].astype(float)
    truth[:5] = 0
    estimate = truth + np.random.default_rng(0).normal(0, 0.05, truth.shape)
    clipped = estimate.clip(0, 1)
    lengths = np.linalg.norm(clipped[5:], axis=-1) * np.linalg.norm(truth[5:], axis=-1)
    expected = {
        "psnr": peak_signal_noise_ratio(truth, clipped, data_range=1),
        "ssim": structural_similarity(truth, clipped, data_range=1, channel_axis=-1),
        "rmse": np.sqrt(np.mean((clipped - truth) ** 2)),
        "mrae": np.mean(np.abs(clipped - truth) / np.maximum(truth, 0.01)),
        "sam": np.degrees(np.arccos(np.sum(clipped[5:] * truth[5:], axis=-1) / lengths)).mean(),
    }
    actual = {name: float(value) for name, value in metrics.score(estimate, truth).items()}
    assert actual == pytest.approx(expected, rel=1e-4)


def test_black_scenes_and_black_estimates_are_finite():
    black = np.zeros((8, 8, 3))
    perfect = {"psnr": 200, "rmse": 0, "mrae": 0, "ssim": 1, "sam": 0}
    assert {k: float(v) for k, v in metrics.score(black, black).items()} == pytest.approx(perfect)
    assert metrics.sam(black, black + 1) == pytest.approx(90)
    assert np.isfinite(jax.grad(metrics.sam)(black, black)).all()
