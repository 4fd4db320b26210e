import dataclasses

import chex
import h5py
import jax
import numpy as np
import pytest
from scipy.ndimage import convolve

from jaxspec.cli import main
from jaxspec.datasets.cave import TEST_SCENES
from jaxspec.datasets.priors import PACKAGED, packaged_priors
from jaxspec.datasets.scenes import Split, find_scenes, split_scenes
from jaxspec.datasets.standards import reflectances
from jaxspec.priors import (
    GaussianPrior,
    fit_gaussian,
    fit_mixture,
    gaussian,
    mixture,
    spread_patches,
)
from jaxspec.priors.pooling import best_share, pool, signal_of
from jaxspec.scene import Scene
from jaxspec.spectra import VISIBLE, Cube, even_grid
from jaxspec.workflows.priors import ScenePriors


def test_the_gaussian_fit_finds_a_known_covariance():
    """Blurred noise in one spectrum, on top of another that is constant."""
    detail, level = np.array([1.0, -0.5]), np.array([2.0, 1.0])
    kernel = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 70
    field = convolve(np.random.default_rng(0).standard_normal((700, 700)), kernel, mode="wrap")
    prior = fit_gaussian(spread_patches(field[..., None] * detail + level, (64, 64), 400))
    lags = np.array([[0, 0], [0, 1], [2, 0], [0, 9]])
    table, at = gaussian.by_lag(prior.rings, np.ones((64, 64)), lags, lags[:1])
    actual = table[at[:, 0]]
    expected = [np.outer(level, level) + c / 70 * np.outer(detail, detail) for c in (70, 56, 28, 0)]
    np.testing.assert_allclose(actual, expected, atol=0.04)
    np.testing.assert_allclose(prior.mean, level, atol=0.02)


def test_the_mixture_separates_planted_colours_and_survives_black_patches():
    random = np.random.default_rng(0)
    colours = np.repeat(np.eye(3) * [1, 1, 0], [600, 300, 100], axis=0)
    patches = random.standard_normal((1000, 12, 12, 1)) * colours[:, None, None]
    prior = fit_mixture(jax.random.key(0), patches, 32)
    pixel = mixture.COSINE_IMAGES[3, 7:8]
    shares = mixture.ring_correlations(pixel, pixel).ravel()
    powers = np.einsum("j,kjbb->kb", shares, prior.covariances)
    for band, weight in ((0, 0.6), (1, 0.3)):
        assert prior.weights[powers[:, band] > 0.8].sum() == pytest.approx(weight, abs=0.03)
    np.testing.assert_allclose(np.asarray(prior.weights) @ powers, [0.6, 0.3, 0], atol=0.03)


def test_patches_cover_a_scene_evenly_and_mirror_a_small_one():
    scene = np.indices((100, 60), float).transpose(1, 2, 0)
    corners = spread_patches(scene, (1, 1), 1600)[:, 0, 0]
    np.testing.assert_allclose(np.histogram2d(*corners.T, bins=4)[0], 100, atol=5)
    small = spread_patches(scene[:2, :3], (4, 3), 1)
    assert small[0, :, 0, 0].tolist() == [0, 1, 1, 0]


def test_priors_are_cached_by_content_and_leave_out_what_they_are_told_to():
    grid, loads = even_grid(800.0, 900.0, 50.0), []

    def scene(seed):
        def load():
            loads.append(seed)
            return Cube(np.random.default_rng(seed).random((20, 20, 3), np.float32), grid)

        return Scene("same name", str(seed), load)

    def priors(*seeds):
        return ScenePriors(Split("mine", grid, tuple(map(scene, seeds))))

    first, again, other = (priors(seed).gaussian() for seed in (1, 1, 2))
    assert loads == [1, 2]
    chex.assert_trees_all_equal(first, again)
    assert not np.array_equal(first.rings, other.rings)
    [left_out], rest = next(priors(3, 2).folds())
    chex.assert_trees_all_equal(rest.gaussian(), other)
    assert (left_out.digest, loads) == ("3", [1, 2])


def test_paint_chips_get_no_weight_beside_tissue_and_much_beside_a_few_odd_colours():
    def moment(spectra):
        return spectra.T @ spectra / len(spectra)

    chips, random = np.float64(reflectances(VISIBLE)), np.random.default_rng(0)
    absorbers = np.sin(np.outer([0.9, 1.4], np.arange(31))) ** 2
    tissue = [moment(0.6 * np.exp(-random.uniform(0, 1.5, (50, 2)) @ absorbers)) for _ in range(5)]
    assert best_share(tissue, moment(chips)) == 0
    assert best_share([moment(chips[n : n + 1]) for n in (10, 45, 80)], moment(chips)) >= 0.25


@pytest.mark.slow
def test_a_given_share_weighs_the_synthetic_scenes(cubes, grid):
    def rings(share):
        split = split_scenes(cubes, grid, share=share, assume_grid=True)
        return (
            ScenePriors(dataclasses.replace(split, synthetic=split.synthetic[:1])).gaussian().rings
        )

    assert not np.allclose(rings(0), rings(1), rtol=0.05)
    np.testing.assert_allclose(rings(0.2), 0.8 * rings(0) + 0.2 * rings(1), atol=1e-7)


def test_the_packaged_prior_is_small_and_never_saw_a_test_scene(grid):
    priors = packaged_priors(grid)
    assert PACKAGED.stat().st_size < 2_000_000
    assert priors.gaussian.signal.moment.shape == (16, 16)
    tested = {scene.name for scene in split_scenes("synthetic", grid).test}
    assert not priors.fitted_on.keys() & (tested | set(TEST_SCENES))


@pytest.mark.slow
def test_the_packaged_prior_is_what_its_command_fits(real_data, tmp_path):
    if len(find_scenes("cave", VISIBLE)) != 32:
        pytest.skip("the packaged prior was fitted with all 32 CAVE scenes at hand")
    assert main(["fit-prior", "--out", str(tmp_path / "prior.h5")]) == 0
    with h5py.File(PACKAGED) as packaged, h5py.File(tmp_path / "prior.h5") as refitted:
        assert refitted.attrs["fitted_on"] == packaged.attrs["fitted_on"]
        rings = "gaussian/rings"
        np.testing.assert_allclose(refitted[rings], packaged[rings], atol=1e-6)


@pytest.mark.parametrize("hole", [np.s_[10:14], np.s_[::4, ::4]])
def test_patches_hold_no_masked_pixel(hole):
    values, mask = np.ones((30, 33, 2)), np.ones((30, 33), bool)
    values[hole], mask[hole] = np.nan, False
    assert np.isfinite(spread_patches(values, (8, 5), 200, mask=mask)).all()


def test_a_busy_scene_does_not_rule_the_prior_and_nor_does_a_flat_one():
    def scene(band, detail):
        rings = np.zeros((46, 4, 4))
        rings[[0, 20], band, band] = 1, detail
        return GaussianPrior(np.eye(4)[band], rings)

    scenes = [scene(0, 0.01), scene(1, 0.01), scene(2, 1.0), scene(3, 0.0)]
    rings = pool(scenes).prior.rings
    np.testing.assert_allclose(np.diag(rings[20])[:3], rings[20, 0, 0], rtol=1e-5)
    assert rings[0, 3, 3] == pytest.approx(3 * rings[0, 0, 0])


def test_integer_patches_give_the_same_gaussian_as_floats():
    patches = np.random.default_rng(0).integers(0, 255, (2, 64, 64, 3), np.uint8)
    chex.assert_trees_all_close(fit_gaussian(patches), fit_gaussian(np.float32(patches)))


def test_a_tall_scenes_signal_is_that_of_its_unmasked_spectra():
    rng = np.random.default_rng(0)
    values, mask = rng.random((301, 5, 3), np.float32), rng.random((301, 5)) < 0.7
    mask[:150] = False
    signal = signal_of(Cube(values, even_grid(400, 600, 100), mask=mask))
    spectra = np.float64(values[mask])
    np.testing.assert_allclose(signal.mean, spectra.mean(axis=0))
    np.testing.assert_allclose(signal.moment, spectra.T @ spectra / len(spectra))
