"""The measurement operator, and all that derives from it, under blur and crosstalk."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from benchmarks import dense
from jaxspec import design
from jaxspec.design.posterior import period, periodic_density
from jaxspec.design.tolerance import Tolerances, monte_carlo
from jaxspec.errors import InputError
from jaxspec.imaging import Noise, Operator, Spread, build_camera, capture, gaussian_psf
from jaxspec.io.camera import camera_from_json, camera_to_json
from jaxspec.priors import gaussian
from jaxspec.reconstruct import build_mixture, build_sparse, build_wiener, recover
from jaxspec.spectra import Cube
from tests.test_objectives import exposed, some_tiles, support_atoms

KEY, TILE = jax.random.key(0), np.array([[0, 1, 2], [2, 3, 0]])
STREAK = np.outer([1, 2, 1], [1, 3, 4, 3, 1]) / 48  # It treats rows and columns differently.
SPREADS = [(np.ones((1, 1)), 0.2), (gaussian_psf(1.0), 0.0), (STREAK, 0.1)]
SHAPES = [((2, 2), 4), ((2, 3), 4), ((4, 4), 8), (None, 3)]
WIDE_BANDS = [65, 74, 82, 90]


def random(*shape):
    return np.random.default_rng(shape).random(shape)


@pytest.mark.parametrize("tile", [TILE, None])
@pytest.mark.parametrize(("psf", "crosstalk"), SPREADS)
def test_it_is_the_dense_matrix_and_its_adjoint_is_the_transpose(tile, psf, crosstalk):
    responses, scene = random(4, 5), random(7, 8, 5)
    cells = responses if tile is None else responses[tile]
    matrix = dense.spread_matrix(cells, 7, 8, psf, crosstalk, "reflect")
    operator = Operator(responses, tile, Spread.of(psf, crosstalk))
    chex.assert_trees_all_close(operator(scene).ravel(), matrix @ scene.ravel(), atol=1e-12)
    readings = random(*operator(scene).shape) - 0.5
    compiled, back = jax.jit(Operator.__call__)(operator, scene), operator.adjoint(readings)
    np.testing.assert_allclose(back.ravel(), matrix.T @ readings.ravel(), atol=1e-5)
    assert np.vdot(compiled, readings) == pytest.approx(np.vdot(scene, back), abs=1e-4)


def test_each_shot_through_one_mosaic_is_a_reading():
    shots, scene, spread = random(2, 4, 5), random(7, 8, 5), Spread.of(1.0, 0.1)
    apart = [Operator(responses, TILE, spread)(scene) for responses in shots]
    np.testing.assert_allclose(Operator(shots, TILE, spread)(scene), np.dstack(apart))


def test_a_gaussian_lens_is_scipys_filter():
    scene = random(20, 9, 1)
    expected = ndimage.gaussian_filter(scene, (1.5, 1.5, 0))
    np.testing.assert_allclose(Operator(np.eye(1), spread=Spread.of(1.5))(scene), expected)


@pytest.mark.parametrize("blur", [[[0, 1, -2]], [[1, 1]], -1, 5])
def test_a_lens_that_cannot_be_modelled_is_refused(blur):
    with pytest.raises(InputError, match="blur"):
        Spread.of(blur)


def test_readings_stop_at_full_scale_unless_a_stored_camera_did_not(catalogue, grid):
    camera = build_camera(catalogue.take(WIDE_BANDS), TILE, blur=STREAK, crosstalk=0.1)
    bright, stored = Cube(np.full((4, 6, 16), 3.0), grid), camera_to_json(camera)
    assert capture(camera, bright, KEY).max() == 1
    chex.assert_trees_all_close(camera_from_json(stored).spread, camera.spread)
    del stored["clips"]
    assert capture(camera_from_json(stored), bright, KEY).max() > 2


@pytest.mark.parametrize(("shape", "count"), SHAPES)
@pytest.mark.parametrize(("psf", "crosstalk"), SPREADS)
def test_each_objective_is_its_dense_formula(
    gaussian_prior, dictionary_for, responses, shape, count, psf, crosstalk
):
    spread, tiles = Spread.of(psf, crosstalk), some_tiles(shape, count, len(responses))[:2]
    dictionary, size = dictionary_for(shape), [period(side) for side in shape or (1, 1)]
    scene = dense.covariance(periodic_density(gaussian_prior, *size))
    supports = support_atoms(dictionary), dictionary.correlations, dictionary.probabilities

    def posterior(cells):
        sensing = dense.spread_matrix(cells, *size, psf, crosstalk, "wrap")
        return dense.posterior_mse(scene, sensing, 1e-4)

    def sparse(cells):
        sensing = dense.spread_matrix(cells, *dictionary.atoms.shape[:2], psf, crosstalk, "reflect")
        return dense.sparse_mse(*supports, sensing, 1e-4)

    cameras = [exposed(responses, tile, shape) for tile in tiles]
    for model, formula in (
        (design.periodic_prior(gaussian_prior, shape, spread=spread), posterior),
        (design.support_prior(dictionary, shape, spread=spread), sparse),
    ):
        expected = list(map(formula, cameras))
        objective = design.make_objective(model, responses, gaussian_prior.signal, Noise(0.01))
        np.testing.assert_allclose(design.score(objective, tiles), expected, rtol=1e-3)
        direct = jax.jit(type(model).mse)(model, cameras[0], 1e-4)
        assert direct == pytest.approx(expected[0], rel=1e-3)


def test_a_task_matrix_scores_its_outputs(gaussian_prior, responses):
    task, cells = random(2, 16) - 0.5, exposed(responses, np.array([40, 52, 70, 88]), (2, 2))
    scene = dense.covariance(periodic_density(gaussian_prior, 8, 8))
    sensing, outputs = dense.sensing_matrix(cells, 8, 8), np.kron(np.eye(64), task)
    cross = sensing @ scene
    left = scene - cross.T @ np.linalg.solve(cross @ sensing.T + 1e-4 * np.eye(64), cross)
    found = design.periodic_prior(gaussian_prior, (2, 2), task).mse(cells, 1e-4)
    assert found == pytest.approx(np.trace(outputs @ left @ outputs.T) / len(scene), rel=1e-3)


def test_a_streaked_lens_has_no_transposed_twin(gaussian_prior, responses):
    cells = 4 * responses[[40, 52, 70, 88]]
    for blur, count in ((1.0, 8), (STREAK, 4)):
        model = design.periodic_prior(gaussian_prior, (2, 2), spread=Spread.of(blur))
        errors = [model.mse(cells[order].reshape(2, 2, -1), 1e-4) for order in model.symmetries()]
        np.testing.assert_allclose(errors, np.full(count, errors[0]), rtol=1e-4)


def test_tolerances_start_from_the_designs_own_lens_and_crosstalk(gaussian_prior, responses, grid):
    model = design.periodic_prior(gaussian_prior, (2, 2), spread=Spread.of(1.0, 0.1))
    filters, pattern = 4 * responses[WIDE_BANDS], np.arange(4).reshape(2, 2)
    camera = filters, pattern, np.ones(16), np.full(4, 1e-4), grid, 16
    exact = monte_carlo(0, model, Tolerances(0.0, 0.0, 0.0), *camera)
    np.testing.assert_allclose(exact, model.mse(filters[pattern], 1e-4), rtol=1e-3)
    as_designed, calibrated = monte_carlo(0, model, Tolerances(0.0, 0.0, 0.05), *camera)
    assert np.all((as_designed > calibrated) & (calibrated > exact[0]))


@pytest.mark.slow
def test_wieners_kernel_is_the_dense_estimator(gaussian_prior, catalogue):
    tile, noise = np.array([[0, 1], [2, 3]]), Noise(0.01)
    camera = build_camera(catalogue.take(WIDE_BANDS), tile, blur=STREAK, crosstalk=0.1, noise=noise)
    wiener = build_wiener(gaussian_prior, camera)
    window, side = len(wiener.kernel), 22  # The scene reaches past all that the window draws on.
    density = np.tensordot(gaussian.RING_SHARES, np.float64(gaussian_prior.rings), (0, 0))
    y, x = np.indices((side, side)).reshape(2, -1)
    blocks = np.fft.fft2(density, axes=(0, 1)).real[y[:, None] - y, x[:, None] - x]
    scene = blocks.transpose(0, 2, 1, 3).reshape(side**2 * 16, -1)
    first = 10 + wiener.rows.window[0]
    read = (np.minimum(y, x) >= first) & (np.maximum(y, x) < first + window)
    cells = np.float64(camera.responses)[tile]
    sensing = dense.spread_matrix(cells, side, side, STREAK, 0.1, "wrap")[read]
    cross = sensing @ scene
    kernel = np.linalg.solve(cross @ sensing.T + 1e-4 * np.eye(window**2), cross)
    expected = kernel.reshape(window, window, side, side, 16)[:, :, 10:12, 10:12]
    np.testing.assert_allclose(wiener.kernel.ravel(), expected.ravel(), atol=1e-6)


@pytest.mark.parametrize("tile", [[[0, 1], [2, 3]], None])
@pytest.mark.parametrize("spread", [{"blur": 1.5}, {"crosstalk": 0.3}])
@pytest.mark.parametrize("method", ["wiener", "mixture", "sparse"])
def test_a_reconstructor_gains_by_knowing_the_spread(
    method, spread, tile, catalogue, scenes, gaussian_prior, mixture_prior, dictionary_for
):
    build, prior = {
        "wiener": (build_wiener, gaussian_prior),
        "mixture": (build_mixture, mixture_prior),
        "sparse": (build_sparse, dictionary_for((2, 2))),
    }[method]
    camera = build_camera(catalogue.take(WIDE_BANDS), tile, noise=0.002, **spread)
    cube = scenes[0].load().crop(slice(96), slice(96))
    frame, unaware = capture(camera, cube, KEY), dataclasses.replace(camera, spread=Spread())
    knowing, ignoring = (
        np.mean((recover(camera, build(prior, each), frame).values - cube.values) ** 2)
        for each in (camera, unaware)
    )
    assert knowing < ignoring


@pytest.mark.slow
def test_wiener_is_built_under_jit_vmap_and_grad(gaussian_prior, catalogue, scenes):
    camera = build_camera(catalogue.take(WIDE_BANDS), TILE, blur=0.8, crosstalk=0.05, noise=0.01)
    cube = scenes[0].load().crop(slice(24), slice(24))

    def error(tilt):
        tilted = camera.responses * jnp.exp(tilt * jnp.linspace(-1, 0, 16))
        own = dataclasses.replace(camera, responses=tilted)
        estimate = recover(own, build_wiener(gaussian_prior, own), capture(own, cube, KEY))
        return jnp.mean((estimate.values - cube.values) ** 2)

    on_the_host = np.array([error(tilt) for tilt in (0.9, 1.0, 1.1)])
    np.testing.assert_allclose(
        jax.jit(jax.vmap(error))(jnp.array([0.9, 1, 1.1])), on_the_host, 2e-3
    )
    slope = (on_the_host[2] - on_the_host[0]) / 0.2
    assert jax.jit(jax.grad(error))(1.0) == pytest.approx(slope, rel=0.02)
