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
    scores = metrics.score(estimate, truth)
    actual = {name: float(scores[name]) for name in expected}
    assert actual == pytest.approx(expected, rel=1e-4)


def test_black_scenes_and_black_estimates_are_finite():
    black = np.zeros((8, 8, 3))
    perfect = {"psnr": 200, "rmse": 0, "mrae": 0, "ssim": 1, "sam": 0, "mpsnr": 200, "ergas": 0}
    assert {k: float(v) for k, v in metrics.score(black, black).items()} == pytest.approx(perfect)
    assert metrics.sam(black, black + 1) == pytest.approx(90)
    assert np.isfinite(jax.grad(metrics.sam)(black, black)).all()


def test_ntires_protocols_have_no_floor_and_2022_crops_and_clips_for_psnr_alone():
    random = np.random.default_rng(0)
    truth = random.random((266, 270, 4)) ** 3 + 1e-4
    estimate, responses = truth + random.normal(0, 0.2, truth.shape), random.random((2, 4))
    for name, inside in (("ntire2020", np.s_[:]), ("ntire2022", np.s_[128:-128, 128:-128])):
        ours, true = estimate[inside], truth[inside]
        shown = ours.clip(0, 1) if name == "ntire2022" else ours
        expected = {
            "mrae": np.mean(np.abs(ours - true) / true),
            "rmse": np.sqrt(np.mean((ours - true) ** 2)),
            "psnr": peak_signal_noise_ratio(true, shown, data_range=1),
            "backprojection": np.mean(np.abs((ours - true) @ responses.T) / (true @ responses.T)),
        }
        actual = metrics.score(estimate, truth, None, metrics.PROTOCOLS[name], responses)
        assert {key: float(actual[key]) for key in expected} == pytest.approx(expected, rel=1e-4)
    assert metrics.mrae(np.array([[1.0, 3.0]]), np.array([[0.0, 2.0]]), floor=0.0) == 0.5


def test_masking_is_as_cropping():
    estimate, truth = np.random.default_rng(0).random((2, 20, 24, 3))
    mask = np.ones((20, 24), bool) & (np.arange(24) < 15)
    masked, cropped = (
        metrics.score(estimate, truth, mask),
        metrics.score(estimate[:, :15], truth[:, :15]),
    )
    assert jax.tree.map(float, masked) == pytest.approx(jax.tree.map(float, cropped), rel=1e-4)


def test_a_scene_of_several_strips_scores_as_scikit_image_has_it():
    random = np.random.default_rng(0)
    truth = random.random((45, 600, 31)) * np.linspace(0, 1, 45)[:, None, None]
    estimate = (truth + random.normal(0, 0.1, truth.shape)).clip(0, 1)
    scores = metrics.score(estimate, truth)
    expected = structural_similarity(truth, estimate, data_range=1, channel_axis=-1)
    assert scores["ssim"] == pytest.approx(expected, rel=1e-4)
    assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(truth, estimate), rel=1e-5)
